#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# For a guest with 32 CPUs.

load ../system/helpers

setup() {
	common_setup
	(($(nproc) >= 32))
	need_filter
}

# attach_to_pool PROCESSES THREADS SPLAT_OPTION...: a whole run. Sets DESCRIPTORS.
attach_to_pool() {
	start_sample "$SAMPLE/pool" "$1" "$2"
	start_splat -q -p "$SAMPLE_PID" --children "${@:3}"
	DESCRIPTORS=$(find "/proc/$SPLAT_PID/fd" -mindepth 1 | wc -l)
	echo "# $1 x $2 threads, ${*:3}: $DESCRIPTORS descriptors" >&3
	open_gate
	finish_splat
}

@test "the futex engine needs a few descriptors for each CPU, and none for a thread" {
	attach_to_pool 10 10 --engine futex --analyze --format json -o report.json
	((DESCRIPTORS < 3 * 32 + 60))
	assert_json '[.tasks[] | select(.contended > 0)] | length | is(100)' \
		'.quality | [.lost, .lost_stacks, .lost_kernel_events] | is([0, 0, 0])'
}

@test "the uprobe engine needs about one for each thread and CPU" {
	attach_to_pool 1 20 --engine uprobe --analyze --format json -o report.json
	((DESCRIPTORS < 21 * 33 + 5 * 32 + 60))
	assert_json '[.locks[] | select(.shared).acquisitions] | is([21])' '.quality.lost | is(0)'
}

@test "a plain attach that would need too many goes on with waits alone" {
	attach_to_pool 1 260
	((DESCRIPTORS < 3 * 32 + 60))
	grep -q 'too many for probes' splat.err
	grep -qE '^In all: 2[6-9][0-9] contended' splat.out
}

@test "each CPU's ring holds what one of 1 MB would not" {
	start_sample "$SAMPLE/handoff" condition 60
	attach_json --engine futex -p "$SAMPLE_PID" --stack-size 1k
	kill -STOP "$SPLAT_PID"
	open_gate
	finish "$SAMPLE_PID"
	kill -CONT "$SPLAT_PID"
	finish_splat
	assert_json '.quality.lost | is(0)'
}
