#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# What depends most on the CPU, short enough to run under emulation at each change. Every run of
# splat is checked for what it leaves behind.

load ../system/helpers

setup() {
	common_setup
	in_guest || fail "run this file with tests/guest/run"
}

@test "uprobes and the preload library count every operation exactly" {
	local engine
	for engine in uprobe preload; do
		splat_json --engine $engine --type all -- "$SAMPLE/counts" 5 3
		assert_counts
		assert_exact
		assert_json '[lock("c11_mutex").callers[].function] | all(. != null and . != "mtx_lock")'
	done
}

@test "each path of each type of mutex counts exactly, with return probes too" {
	local probes
	for probes in --exit-probes --return-probes; do
		splat_json --engine uprobe $probes -- "$(program mutex_paths)"
		assert_counts
		assert_json '[.locks[] | select(.callers | map(.function) | unique == ["contend", "use_alone"]) |
			[.hold.count, .wait.count]] | is([range(6) | [41, 1]])'
	done
}

@test "a free mutex takes one event to lock and one to unlock" {
	splat_json --engine uprobe -- "$SAMPLE/loop" -p -t 2 -n 300
	assert_json '.quality.events / 2 | near(600; 10)'
}

@test "the futex engine gives each wait its type, its lock and its site" {
	splat_json --engine futex --type all -- "$(program futex_kinds)"
	assert_json '[lock("mutex", "written", "being_read", "cond", "sem", "barrier") |
		[.type, (.callers | max_by(.wait.total_ns).function)]] | is([
		["mutex", "want_mutex"], ["rwlock", "want_to_read"], ["rwlock", "want_to_write"],
		["cond", "want_work"], ["sem", "want_token"], ["barrier", "want_company"]])'
}

@test "a threshold gives whole stacks under each engine" {
	local engine
	for engine in uprobe preload futex; do
		splat_json -2 --engine $engine --threshold 200ms -- "$SAMPLE/hold_sleep" 400
		assert_json '.analysis.waiter.stack | functions | .[-1] | is("thread_main")' \
			'.analysis.holders[0].stack | functions | includes("sleep_under_lock")' \
			'.analysis.holders[0].stack | functions | .[-1] | IN("main", "thread_main")' \
			'.analysis.verdict | is("sleep")'
	done
}

@test "pointer authentication and BTI change no count and no stack" {
	local engine libs=/opt/debian13/usr/lib/aarch64-linux-gnu on_libc=() lib=()
	if [[ $(uname -m) == aarch64 ]]; then
		grep -q 'paca.*bti' /proc/cpuinfo
		on_libc=("$libs/ld-linux-aarch64.so.1" --library-path "$libs") lib=(--lib "$libs/libc.so.6")
	fi
	splat_json --engine uprobe "${lib[@]}" -- "${on_libc[@]}" "$(program mutex_paths)"
	assert_counts
	for engine in uprobe preload; do
		splat_json -2 --engine $engine "${lib[@]}" --threshold 200ms -- "${on_libc[@]}" \
			"$(program hold_sleep.cet)" 400
		assert_json '.analysis.waiter.stack | functions | .[-1] | is("thread_main")' \
			'.analysis.holders[0].stack | functions | includes("sleep_under_lock")'
		lib=()
	done
}

@test "a stack goes on through a signal handler and the leaf that it interrupted" {
	splat_json -2 --threshold 200ms -- "$(program in_handler)"
	assert_json '.analysis.waiter.stack | functions | [.[0], .[-2], .[-1]] |
		is(["on_signal", "spin_in_leaf", "call_leaf"])'
}

# /proc does not show the link register, and these threads sleep in a leaf function.
@test "a deadlock from before the attach is found, with its stacks" {
	background "$SAMPLE/deadlock" 2 >hung.out
	eventually grep -q '^hung=' hung.out
	local hung=$PID
	splat_json -2 --engine futex --threshold 10s -p "$hung"
	assert_json '.analysis.cycle | length | is(2)' \
		'.analysis.waiter.stack | functions | [.[0], .[-1]] | is(["take_second", "thread_main"])'
	run -2 "$SPLAT" hang -p "$hung"
	[[ $output == *[Dd]eadlock* && $output == *take_second* ]]
}

@test "a cancelled C++ thread still runs its destructors" {
	local engine
	for engine in uprobe preload; do
		splat_json --engine $engine --type all -- "$SAMPLE/cancel"
		[[ $(value cancelled) == 5 && $(value destructors) == 5 ]]
		assert_json 'lock("guarded_lock") | [.tries, .failures, .contended] | is([5, 0, 0])'
	done
}

@test "a trace from each CPU gives the figures that it gave there" { assert_traces_of_all_cpus; }

@test "after kill -9 the probes go, and the program carries on" {
	start_sample "$SAMPLE/loop" -t 2 -n 3000
	start_splat -q --engine uprobe -p "$SAMPLE_PID"
	is_patched "$SAMPLE_PID"
	open_gate
	kill -KILL "$SPLAT_PID"
	eventually is_clean "$SPLAT_PID"
	finish "$SAMPLE_PID"
	[[ -z $(<"$TRACEFS"/uprobe_events) ]]
}
