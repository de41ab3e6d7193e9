#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# What only a guest can show, and a sample of the rest. These tests probe the machine's own libc.
# bats file_tags=guest-short

load ../system/helpers

setup() {
	common_setup
	in_guest || fail "run this file with tests/guest/run"
}

@test "a system-wide run mounts tracefs, and covers the system's libc and a new one" {
	[[ ! -e "$TRACEFS"/uprobe_events ]]
	private_libc
	attach_json --type all --max-overhead 100
	"$SAMPLE/counts" 5 2 >counts.out
	start_sample env LD_LIBRARY_PATH="$LIBC_DIR" "$SAMPLE/loop" -n 200
	probes_libc() { (($(grep -o ":splat_${SPLAT_PID}_[^/]*" "$TRACEFS"/uprobe_events | sort -u | wc -l) > 1)); }
	eventually probes_libc
	sleep 1
	open_gate
	finish "$SAMPLE_PID"
	stop_splat
	cat counts.out >>sample.out
	assert_counts
	assert_json "all(.processes[]; .pid != $SPLAT_PID)"
	[[ -z $(<"$TRACEFS"/uprobe_events) ]]
}

@test "a command is counted exactly" {
	splat_json --type all -- "$SAMPLE/counts" 10 4
	assert_counts
	assert_exact
}

# Debian's kernels have a level of their own.
@test "doctor names the capability that perf_event_paranoid asks for" {
	local level=/proc/sys/kernel/perf_event_paranoid
	splat_json -- true
	echo 3 >$level
	run setpriv --bounding-set -sys_admin "$SPLAT" doctor
	[[ $output =~ futex\ engine\ +does\ not\ work.*with\ CAP_SYS_ADMIN ]]
	echo 2 >$level
	run setpriv --bounding-set -sys_admin "$SPLAT" doctor
	[[ $output =~ futex\ engine\ +works ]]
	run setpriv --bounding-set -sys_admin,-perfmon "$SPLAT" doctor
	[[ $output =~ futex\ engine\ +does\ not\ work.*with\ CAP_PERFMON ]]
}

@test "return probes count exactly" {
	splat_json --return-probes --type all -- "$SAMPLE/counts" 10 4
	assert_counts
}

@test "a wait is explained" {
	splat_json -2 --threshold 200ms -- "$SAMPLE/hold_sleep" 400
	assert_json '.analysis.waiter.stack | functions | includes("thread_main")' \
		'.analysis.holders[0].stack | functions | includes("sleep_under_lock")' \
		'.analysis.verdict | is("sleep")'
}

@test "after kill -9 a system-wide run's probes go, and programs carry on" {
	start_sample "$SAMPLE/bank" 1
	start_splat -q
	open_gate
	kill -KILL "$SPLAT_PID"
	eventually is_clean "$SPLAT_PID"
	finish "$SAMPLE_PID"
}
