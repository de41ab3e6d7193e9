#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Programs that bend the rules count right, and behave as they do untraced.
# bats file_tags=side-by-side

load helpers

setup() {
	common_setup
	need_root
}

# trace_odd CASE [OPTION...]: it must print the same as when it runs alone.
trace_odd() {
	local odd
	odd=$(program odd)
	"$odd" "$1" >untraced.out
	splat_json "${@:2}" -- "$odd" "$1"
	diff untraced.out sample.out
	assert_counts
}

@test "a mutex that another thread unlocks" {
	trace_odd foreign_unlock
	assert_json 'lock("odd_lock").hold.count | is(10)'
}

@test "a robust mutex whose owner dies" {
	trace_odd owner_dies
}

@test "a lock that two processes map at different addresses is one lock" {
	"$(program odd)" shared
	splat_json -- "$(program odd)" shared
	assert_json '[.locks[] | select(.contended > 0) | [.acquisitions, .contended, (.tasks | length)]] |
		is([[2, 1, 2]])'
}

@test "fork with a lock held" {
	trace_odd fork_held
	assert_json '[locks("odd_lock") | [.acquisitions, .releases, .hold.count]] | sort |
		is([[1, 1, 1], [1, 2, 1]])'
}

# bats test_tags=asan
@test "longjmp out of a signal handler that interrupted a wait" {
	trace_odd jump_out
	assert_json 'lock("odd_lock").wait.count | is(0)'
}

@test "coroutines that switch stacks with locks held" {
	trace_odd coroutines -g
	assert_exact
}

@test "a signal handler that locks and looks back on a stack of its own, while its thread waits" {
	trace_odd other_stack
}

@test "so it does in a static program, in one that is attached to, and in any bystander" {
	splat_json -- "$(program odd.static)" other_stack
	assert_counts
	start_sample "$(program odd)" other_stack
	attach_json -p "$SAMPLE_PID"
	open_gate
	finish "$SAMPLE_PID"
	finish_splat
	assert_counts
	private_libc
	attach_json --lib "$LIBC" --max-overhead 0
	LD_LIBRARY_PATH=$LIBC_DIR "$(program odd)" other_stack >sample.out
	stop_splat
	assert_counts
}

@test "so it does in a library that a command loads" {
	local plugin
	plugin=$(program odd.so)
	PLUGIN=$plugin "$(program plugin_host)" other_stack >untraced.out
	PLUGIN=$plugin splat_json -- "$(program plugin_host)" other_stack
	diff untraced.out sample.out
	assert_counts
}

@test "a thread other than the first calls exec" {
	trace_odd thread_execs
	run -1 grep setuid splat.err
}

@test "a program whose main thread ends first" {
	trace_odd main_exits
}

@test "odd programs count the same with return probes" {
	local name
	for name in foreign_unlock owner_dies fork_held jump_out coroutines; do
		trace_odd $name --return-probes
	done
}

@test "a cgo program" {
	splat_json -- "$(program cgo_locks)"
	assert_counts
}

# bats test_tags=asan
@test "names with escape codes, quotes, newlines and a leading = stay text" {
	local odd format
	odd=$(program odd)
	splat_json -- "$odd" names
	assert_json '[.tasks[].comm] | includes("\u001b[2J\"a,b\nc")' '[.tasks[].comm] | includes("=1+1")' \
		'[.locks[].name] | includes("=lock\u001b[31m")'
	for format in text csv; do
		"$SPLAT" -q --by task --format $format -o "task.$format" -- "$odd" names
		"$SPLAT" -q --by lock --format $format -o "lock.$format" -- "$odd" names
	done
	grep -q '1+1' task.csv
	run -1 grep $'\e' {task,lock}.{text,csv}
	run -1 grep -E '(^|,)"?=' {task,lock}.csv
}

@test "a hold ends with its process, even one whose main thread never locked" {
	background sleep 600
	local other=$PID
	start_sample "$(program odd)" killed_holding
	attach_json -p "$SAMPLE_PID,$other" --hold-threshold 2s
	open_gate
	finish "$SAMPLE_PID" 137
	sleep 2.5
	stop_splat
	assert_json '.analysis | is(null)' 'lock("odd_lock").acquisitions | is(1)'
}

# stop_and_continue ENGINE
stop_and_continue() {
	: >sample.out
	background "$SPLAT" --engine "$1" --format json -o report.json -- \
		"$(program odd)" stopped_waiting >>sample.out 2>splat.err
	eventually grep -q '^stopping=' sample.out
	eventually is_stopped "$(value stopping)"
	kill -CONT "$(value stopping)"
	SPLAT_PID=$PID finish_splat
}

@test "a timed wait that is stopped and continued has its whole length, or none" {
	for engine in uprobe preload; do
		stop_and_continue $engine
		assert_json 'lock("odd_lock").wait.total_ns | between(100e6; $sample["waiter.wait_ns"])'
	done
	stop_and_continue futex
	assert_json '.system.wait.count | is(0)' '.quality.unpaired | is(1)'
}

@test "a 32-bit program is counted exactly or named as unsupported" {
	run "$SPLAT" --engine uprobe --format json -o report.json -- "$(program counts.m32)" 10
	if ((status == 0)); then
		echo "$output" >sample.out
		assert_counts 'mutex|rwlock'
	else
		[[ $status == 1 && $output == *32-bit* ]]
	fi
}

# bats test_tags=asan
@test "a damaged program costs only names" {
	cp "$SAMPLE/loop" .
	# The loader reads no section header: point them far past the end of the file.
	printf '\xff\xff\xff\x7f' | dd of=loop bs=1 seek=40 conv=notrunc status=none
	splat_json -g -- ./loop -t 2 -n 500
	assert_json '[.locks[].acquisitions] | includes(1000)'
}

@test "a program that is gone before its names are read costs only names" {
	cp "$SAMPLE/loop" .
	splat_json -c 'kill -STOP $PPID; ./loop -n 500; rm loop; kill -CONT $PPID'
	assert_json '[.locks[].acquisitions] | includes(500)'
}
