#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The futex engine, and attaching to a process that is already hung.

load helpers

setup() {
	need_root
	common_setup
}

futex_json() {
	local status=()
	if [[ $1 =~ ^-[0-9]+$ ]]; then status=("$1") && shift; fi
	splat_json "${status[@]}" --engine futex "$@"
}

# The waits that took long enough to be the sample's doing, as "type site".
LONG_WAITS='[.locks[] | .type as $type | .callers[] | select((.wait.max_ns // 0) > 40e6) |
	"\($type) \(.function)"] | sort'

# The programs keep their locks for 100 ms once the waiters sleep. Their own times are only the upper
# bound: they include the spinning before the futex call, which can take an emulated CPU 100 ms.

@test "futex: waits match the program's clock, and what is not seen is unknown" {
	futex_json -- "$SAMPLE/contend"
	assert_json '.engine | is("futex")' 'lock("the_lock").type | is("mutex")' \
		'lock("the_lock").contended | is(3)' \
		'lock("the_lock").wait.total_ns | between(3 * 100e6; $sample.wait_ns)' \
		'lock("the_lock") | [.attempts, .acquisitions, .hold.total_ns] | is([null, null, null])' \
		'lock("the_lock").callers[0].function | is("contend")' \
		'lock("the_lock").blame[0].function | is("keep_lock")'
}

@test "futex: blame goes to each site that released" {
	futex_json -- "$SAMPLE/stagger"
	assert_json 'lock("the_lock").blame[] | select(.function // "" | test("^stage_")) |
		.function as $site | .caused_wait_ns | near($sample[$site + ".caused_wait_ns"]; 25)' \
		'[lock("the_lock").blame[].function // "" | select(test("^stage_"))] | length | is(5)'
}

@test "futex: each kind of lock has its type, its own name and its site" {
	local path
	for path in "$(program futex_kinds)" "$(program futex_kinds.static)"; do
		futex_json --type all -- "$path"
		assert_json '[lock("mutex", "written", "being_read", "cond", "sem", "barrier") |
			[.type, (.callers | max_by(.wait.total_ns).function)]] | is([
			["mutex", "want_mutex"], ["rwlock", "want_to_read"], ["rwlock", "want_to_write"],
			["cond", "want_work"], ["sem", "want_token"], ["barrier", "want_company"]])' \
			'lock("written").wait.total_ns | between(100e6; $sample["want-2.wait_ns"])'
	done
}

@test "futex: idle threads stay out, and stdio's lock shows" {
	futex_json -- "$(program futex_kinds)"
	assert_json "$LONG_WAITS"' |
		is(["futex want_to_print", "mutex want_mutex", "rwlock want_to_read", "rwlock want_to_write"])'
}

@test "futex: musl's locks are told from its idle waits" {
	futex_json -- "$(program futex_kinds.musl)"
	assert_json '[lock("mutex", "written", "being_read").type] | is(["mutex", "rwlock", "rwlock"])' \
		'lock("mutex").wait.total_ns | between(100e6; $sample["want-1.wait_ns"])' \
		"$LONG_WAITS"' | length | is(4)'
}

@test "futex: after a signal, queueing for the mutex is wait and the sleep is not" {
	futex_json -- "$SAMPLE/condition" 200 100
	assert_json '[.locks[].name] | is(["queue_lock"])' 'lock("queue_lock").wait.count | is(1)' \
		'lock("queue_lock").wait.total_ns | between(100e6; $sample.since_signal_ns)'
}

@test "futex: a wait inside malloc says so" {
	futex_json -- "$(program futex_malloc)"
	assert_json '.locks[0].type | is("futex")' '.locks[0].call | is("malloc")' \
		'.locks[0].callers[0].function | is("allocate")' \
		'.locks[0].wait.max_ns | between(50e6; $sample["allocator.wait_ns"])'
}

@test "futex: Rust's Mutex and RwLock show, and its idle threads do not" {
	need_compiler rustc
	futex_json -- "$(program futex_rust)"
	assert_json "$LONG_WAITS"' | is(["futex futex_rust::deposit", "futex futex_rust::quote",
		"futex futex_rust::reprice"])' \
		'[.locks[] | select(.name | test("PRICES"))] | map(.wait.count >= 2) | is([true])' \
		'.locks[] | select(.name | test("LEDGER")) | .wait.total_ns |
			between(100e6; $sample.wait_ns)'
}

@test "futex: Go's parked threads are idle" {
	need_compiler go
	futex_json --type all -- "$(program futex_go)"
	assert_json "$LONG_WAITS"' | map(split(" ")[0]) | includes("cond")' \
		'[.locks[] | select(.type == "futex").wait.max_ns // 0] | all(. < $sample.idle_ns / 2)'
}

@test "futex: C++ futures, atomic waits and OpenMP barriers are idle" {
	OMP_WAIT_POLICY=passive futex_json --type all -- "$(program futex_idle.openmp)"
	assert_json '[.locks[] | select((.wait.max_ns // 0) > 150e6).type] | sort |
		is(["barrier", "cond", "cond"])'
}

@test "futex: a saved trace gives the kinds of waits and hand-overs back" {
	"$SPLAT" trace --engine futex --type all -o trace.txt -- "$(program futex_kinds)" >sample.out
	"$SPLAT" report --type all --format json -o report.json trace.txt
	assert_json '[lock("mutex", "written", "cond", "sem", "barrier").wait.count] | all(. >= 1)' \
		'lock("being_read").blame[0].function | is("keep_all")'
}

@test "futex: a threshold names the holder" {
	futex_json -2 --threshold 50ms -- "$SAMPLE/contend" 200000 1
	assert_json '.analysis.lock.name | is("the_lock")' \
		'.analysis.waiter.stack[0].function | is("contend")' \
		'.analysis.holders[0].stack[0].function | is("keep_lock")'
}

@test "futex: a deadlock is found though no holder ever makes a call" {
	futex_json -2 --threshold 10s -- "$SAMPLE/deadlock" 3
	assert_json '.stop.reason | is("deadlock")' '.analysis.cycle | length | is(3)'
}

@test "hung: both kernel engines find the deadlock in a process that they attach to" {
	local engine hung
	background "$SAMPLE/deadlock" 2 >hung.out
	hung=$PID
	eventually grep -q '^hung=' hung.out
	for engine in futex uprobe; do
		splat_json -2 --engine "$engine" --threshold 10s -p "$hung"
		assert_json '.stop.reason | is("deadlock")' '.analysis.cycle | length | is(2)' \
			'.analysis.waiter.stack[0].function | is("take_second")'
	done
	run ! has_ended "$hung"
}

@test "hung: owners are found in another PID namespace" {
	need_command unshare pgrep
	background unshare --pid --fork --kill-child "$SAMPLE/deadlock" 2 >hung.out
	local parent=$PID
	eventually grep -q '^hung=' hung.out
	futex_json -2 --threshold 10s -p "$(pgrep -P "$parent")"
	assert_json '.analysis.cycle | (map(.tid) | sort) == (map(.held_by) | sort) and length == 2'
	kill -KILL "$parent"
}

@test "hung: timed waits make no deadlock" {
	background "$SAMPLE/deadlock" 2 60000 >/dev/null
	local hung=$PID
	# Its number on x86-64, arm64 and POWER.
	all_in_futex() { (($(cat /proc/"$hung"/task/*/syscall | grep -cE '^(202|98|221) ') == 3)); }
	eventually all_in_futex
	futex_json --threshold 30s -d 300ms -p "$hung"
	assert_json '.stop.reason | is("duration")' '.analysis | is(null)'
}
