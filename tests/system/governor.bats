#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The probes come out when they cost too much, and at a stop, whatever splat's main thread is doing.

load helpers

setup() {
	common_setup
	need_root
}

is_unpatched() { ! is_patched "$1"; }

is_hot() { grep -qsx hot-1 "/proc/$SAMPLE_PID/task/"*/comm; }

start_hot() {
	touch heat
	start_sample "$(program turns_hot)" "$@"
	open_gate
	eventually is_hot
}

# The slowest model there can be: splat's main thread stands still until release_splat.
hold_splat() {
	background "$(program hold_thread)" "$SPLAT_PID" >held.out
	HOLDER=$PID
	eventually grep -q '^held=' held.out
}

release_splat() { kill "$HOLDER"; }

await_drop() { eventually grep -q 'going on with the futex engine' splat.err; }

@test "a hot target loses its probes at once, and the start is not ranked" {
	start_hot
	start_splat -q -p "$SAMPLE_PID"
	await_drop
	eventually is_unpatched "$SAMPLE_PID"
	sleep "$(roomy 0.3)"
	touch stall
	finish_splat
	grep 'The probes cost too much and are out' splat.out
	grep -E '^ +1 .* late_lock$' splat.out
	run ! grep -E 'hot_lock|acquired' splat.out
	[[ $(grep -c -- '--max-overhead 0 keeps counts and holds' splat.err) == 1 ]]
}

@test "a quiet target keeps them, and its counts, until it turns hot" {
	start_sample "$(program turns_hot)"
	# The ring overflows, but only in the time that is left out.
	start_splat -q -p "$SAMPLE_PID" --buffer-size 256k
	open_gate
	sleep "$(roomy 0.5)"
	is_patched "$SAMPLE_PID"
	hold_splat
	touch heat
	eventually is_unpatched "$SAMPLE_PID"
	release_splat
	await_drop
	stop_splat
	grep 'Counts and holds cover the first' splat.out
	grep -E '^ +100 .* calm_lock$' splat.out
	grep ' 0 lost' splat.out
}

@test "a wait that outlasts the probes still reaches the threshold" {
	start_hot
	start_splat -q -p "$SAMPLE_PID" --threshold "$(roomy 0.7)"
	finish_splat 2
	await_drop
	grep stuck_lock splat.out
}

@test "so does one that reaches it only with its time before the probes turned hot" {
	start_sample "$(program turns_hot)" early
	start_splat -q -p "$SAMPLE_PID" --threshold "$(roomy 1)s"
	open_gate
	sleep "$(roomy 0.9)"
	touch heat
	eventually is_unpatched "$SAMPLE_PID"
	touch stall
	finish_splat 2
	grep '^##.*stuck_lock' splat.out
}

@test "a target that is hot in bursts loses its probes too" {
	start_hot bursts
	start_splat -q -p "$SAMPLE_PID"
	await_drop
	stop_splat
}

# bats test_tags=host-only
@test "probes that are out before a slow attach has ended leave the later waits in sight" {
	need_command strace
	start_hot
	: >splat.err
	background strace -D -o /dev/null -e trace=perf_event_open \
		-e inject=perf_event_open:delay_enter=80ms \
		"$SPLAT" -q -p "$SAMPLE_PID" >splat.out 2>>splat.err
	SPLAT_PID=$PID
	await_drop
	eventually is_tracing
	touch stall
	finish_splat
	grep -E '^ +1 .* late_lock$' splat.out
}

@test "a run that asks for counts keeps them, and says that it is distorted" {
	local options
	start_hot
	for options in '--engine uprobe' '-s acquisitions' '--max-overhead 0'; do
		# shellcheck disable=SC2086 # two words
		"$SPLAT" -q -p "$SAMPLE_PID" -d "$(roomy 0.3)" $options >splat.out 2>splat.err
		head -n 3 splat.out | grep Distorted
		grep hot_lock splat.out
	done
	splat_json -p "$SAMPLE_PID" -d "$(roomy 0.3)"
	assert_json '.quality.distorted' '.periods | length | is(1)'
}

@test "--max-overhead governs a command too, and later waits are in the JSON's locks" {
	touch heat
	background "$SPLAT" --max-overhead 5 --format json -o report.json -- "$(program turns_hot)" \
		>sample.out 2>splat.err
	SPLAT_PID=$PID
	await_drop
	touch stall
	finish_splat
	assert_json '[.periods[].engine] | is(["uprobe", "futex"])' '.uncounted | is(null)' \
		'lock("calm_lock").acquisitions | is(100)' 'lock("late_lock").wait.count | is(1)'
}

@test "neither a signal nor -d waits for the model to take the probes out" {
	start_hot
	attach_json -p "$SAMPLE_PID"
	hold_splat
	is_patched "$SAMPLE_PID"
	kill -TERM "$SPLAT_PID"
	eventually is_unpatched "$SAMPLE_PID"
	release_splat
	finish_splat
	assert_json '.stop.reason | is("signal")'

	attach_json -p "$SAMPLE_PID" -d "$(roomy 1)"
	hold_splat
	eventually is_unpatched "$SAMPLE_PID"
	release_splat
	finish_splat
	assert_json '.stop.reason | is("duration")'
}
