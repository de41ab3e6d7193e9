#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# When splat cannot keep up it says what it lost, invents nothing, and still obeys.

load helpers

setup() {
	common_setup
	need_root
	# These bounds catch a splat that does not obey. How soon it exits is for make bench to say.
	STOP_MS=1000 EXIT_MS=3000
	! in_guest || STOP_MS=5000 EXIT_MS=20000
}

# Threads that lock flat out, each its own lock, so that any wait is an invented one. A guest's CPUs
# take turns on one host thread: three such threads would make each grace period last seconds.
start_flood() {
	start_sample "$SAMPLE/loop" -t "$(in_guest && echo 1 || echo 3)" -p -s 600
	open_gate
}

# fall_behind SECONDS
fall_behind() {
	kill -STOP "$SPLAT_PID"
	sleep "$1"
	kill -CONT "$SPLAT_PID"
}

@test "flooded through a tiny ring, splat obeys -d and invents no wait" {
	local ms=1000 began
	! in_guest || ms=5000
	start_flood
	attach_json -p "$SAMPLE_PID" --buffer-size 8k -d ${ms}ms
	began=$(now_ms)
	fall_behind 0.2
	finish_splat
	(($(now_ms) - began < ms + EXIT_MS))
	assert_json '.stop.reason | is("duration")' ".duration_ns / 1e6 | between($ms - 10; $ms + $STOP_MS)" \
		'.quality.lost > 0' '.system | [.contended, .wait.count, .failures] | is([0, 0, 0])' \
		'level_errors | is([])'
}

@test "flooded, splat obeys Ctrl-C" {
	start_flood
	attach_json -p "$SAMPLE_PID"
	fall_behind 0.5
	local began
	began=$(now_ms)
	stop_splat
	(($(now_ms) - began < EXIT_MS))
	assert_json '.stop.reason | is("signal")' '.system.acquisitions > 0'
}

@test "with 500 threads on one mutex, --analyze obeys -d and takes its probes out" {
	local began threads=500
	! in_guest || threads=50
	background "$SAMPLE/crowd" waiters $threads 1000000 >sample.out
	SAMPLE_PID=$PID
	eventually grep -q ^running= sample.out
	attach_json --analyze -p "$SAMPLE_PID" -d "$(roomy 1)"
	began=$(now_ms)
	finish_splat
	(($(now_ms) - began < 1000 * $(roomy 1) + EXIT_MS))
	assert_json '.stop.reason | is("duration")' ".analysis.deepest_queue > $threads / 2"
}

# stop_with_backlog SIGNAL...: a program takes its lock PAIRS times while splat is stopped, which
# then finds these signals waiting.
stop_with_backlog() {
	local signal
	PAIRS=$(in_guest && echo 5000 || echo 100000)
	start_sample "$SAMPLE/loop" -n "$PAIRS"
	# It must outlive the sample, or its end would be the reason for the stop.
	background sleep 600
	attach_json -p "$SAMPLE_PID,$PID" --engine uprobe --buffer-size 64m
	kill -STOP "$SPLAT_PID"
	open_gate
	finish "$SAMPLE_PID"
	for signal; do kill -"$signal" "$SPLAT_PID"; done
	kill -CONT "$SPLAT_PID"
	finish_splat
	assert_json '.stop.reason | is("signal")'
}

@test "one Ctrl-C reads the backlog, and a second skips it and still cleans up" {
	stop_with_backlog INT
	assert_counts
	run -1 grep 'skipped the backlog' splat.err
	# Two of one signal would merge while it is stopped.
	stop_with_backlog INT TERM
	assert_json ".system.acquisitions | between(0; $PAIRS - 1)" '.system.contended | is(0)'
	grep -q 'skipped the backlog' splat.err
}

@test "a command whose exit was lost is not taken for a daemon" {
	start_sample "$SPLAT" -q --engine uprobe --buffer-size 8k -- "$SAMPLE/loop" -n 5000 2>splat.err
	kill -STOP "$PID"
	open_gate
	eventually has_ended "$(value ready)"
	kill -CONT "$PID"
	finish "$PID"
	grep -q 'events were lost' splat.err
	run -1 grep daemon splat.err
}

# bats test_tags=host-only
@test "a flood into tiny rings is blamed on their size, not on options that were not given" {
	SPLAT_NO_BPF=1 splat_json --engine futex --buffer-size 8k --stack-size 63k -- \
		"$SAMPLE/loop" -t 4 -s 1
	grep -E 'were lost.*(--buffer-size|was stopped or held up)' splat.err
}

@test "the ring that is advised after a loss does prevent it" {
	local size=8k round
	for round in lossy whole; do
		start_sample "$SAMPLE/loop" -n 5000
		attach_json -p "$SAMPLE_PID" --buffer-size "$size"
		kill -STOP "$SPLAT_PID"
		open_gate
		finish "$SAMPLE_PID"
		kill -CONT "$SPLAT_PID"
		finish_splat
		[[ $round == whole ]] || size=$(grep -oP 'were lost.*--buffer-size \K\w+' splat.err)
	done
	assert_counts
}

# bats test_tags=asan
@test "a gap in the events is no long wait, long hold or deadlock" {
	local gap=1.2 limit=1s
	! in_guest || gap=4 limit=3s
	start_sample "$SAMPLE/loop" -t 3 -s 600
	open_gate
	attach_json -p "$SAMPLE_PID" --buffer-size 64k --threshold $limit --hold-threshold $limit
	fall_behind $gap
	sleep 0.3
	stop_splat
	assert_json '.quality.lost > 0' '.analysis | is(null)'
}

@test "the loss is stated in the text too" {
	start_flood
	start_splat -q -p "$SAMPLE_PID" --buffer-size 8k --engine uprobe
	fall_behind 0.2
	sleep 0.2
	stop_splat
	grep -E '[1-9][0-9.]*[kMG]? lost' splat.out
}

@test "what was lost is accounted for, and afterwards the figures are exact again" {
	SAMPLE_GATE=$PWD/gate background "$SPLAT" --format json -o report.json --buffer-size 2m \
		-c "'$SAMPLE/loop' -n 20000; until [ -e resumed ]; do sleep 0.1; done; '$SAMPLE/counts' 5" \
		>sample.out 2>splat.err
	SPLAT_PID=$PID
	eventually grep -qs ^ready= sample.out
	kill -STOP "$SPLAT_PID"
	open_gate
	eventually grep -q ^pairs= sample.out
	kill -CONT "$SPLAT_PID"
	sleep "$(roomy 0.5)"
	touch resumed
	finish_splat
	assert_counts 'mutex|rwlock|spinlock'
	# Locking and unlocking a free mutex is two events.
	assert_json '.quality.lost + 2 * lock("shared_lock").acquisitions | near(40000; 2)'
}
