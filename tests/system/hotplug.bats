#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# CPUs that go offline and come online during a system-wide run.
# bats file_tags=guest-only

load helpers

# plug CPU 0|1
plug() { echo "$2" >"/sys/devices/system/cpu/cpu$1/online"; }

setup() {
	common_setup
	in_guest || fail "run this file with tests/guest/run"
}

teardown() {
	common_teardown
	! in_guest || { plug 2 1 && plug 3 1; }
}

# trace_across CPU STATE...: after those changes, a program locks on CPU 3.
trace_across() {
	start_sample "$SAMPLE/loop" -n 100
	attach_json --engine uprobe --max-overhead 100
	# So that it never sees a state in between.
	kill -STOP "$SPLAT_PID"
	while (($#)); do
		plug "$1" "$2"
		shift 2
	done
	taskset -apc 3 "$SAMPLE_PID" >/dev/null
	open_gate
	finish "$SAMPLE_PID"
	kill -CONT "$SPLAT_PID"
	stop_splat
}

assert_reported() {
	grep -q 'a CPU has come online' splat.err
	assert_json '.quality.incomplete | is(true)'
}

@test "a CPU that goes offline loses nothing" {
	trace_across 2 0
	assert_counts
	run -1 grep 'come online' splat.err
}

@test "a CPU that comes online in another's place is reported" {
	plug 3 0
	trace_across 2 0 3 1
	assert_reported
}

# bats test_tags=guest-short
@test "a CPU that was offline for only a moment is reported" {
	trace_across 3 0 3 1
	assert_reported
}
