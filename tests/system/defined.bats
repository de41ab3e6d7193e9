#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Probes on a program's own lock functions.

load helpers

setup() {
	need_root
	common_setup
	OWN_LOCK=$(program own_lock)
	printf '%s\n' '[latch]' 'acquire latch_take' 'acquire latch_try success=true' \
		'release latch_drop arg=2' >latch.locks
}

assert_latch() {
	assert_counts
	assert_exact
	assert_json 'lock("the_latch").wait.total_ns | between(100e6; $sample["waiter.wait_ns"])' \
		'lock("the_latch") | (.callers | max_by(.wait.total_ns).function) | is("want_latch")' \
		'lock("the_latch").blame[0].function | is("keep_latch")' \
		'[.locks[].name | select(test("latch"))] | is(["the_latch"])'
}

# bats test_tags=asan, guest-short
@test "defined: counts, waits and blame are exact, and the mutex inside is no lock of its own" {
	splat_json --definitions latch.locks -- "$OWN_LOCK" counts
	assert_latch
}

@test "defined: the same from an attach, and from a saved trace" {
	start_sample "$OWN_LOCK" counts
	start_splat trace -o trace.txt --definitions latch.locks -p "$SAMPLE_PID"
	open_gate
	finish_splat
	"$SPLAT" top --format json -o report.json -i trace.txt
	assert_latch
}

@test "defined: a library that is loaded later gets its probes, with a notice" {
	PLUGIN=$(program own_lock.so) SAMPLE_GATE=$PWD/gate background "$SPLAT" --format json \
		-o report.json --definitions latch.locks -- "$(program plugin_host)" counts \
		>sample.out 2>splat.err
	# shellcheck disable=SC2034 # finish_splat reads it.
	SPLAT_PID=$PID
	eventually grep -q 'turned up after the start' splat.err
	sleep "$(roomy 1)"
	open_gate
	finish_splat
	assert_json '.quality.incomplete | is(true)' 'lock("the_latch").failures | is(100)'
}

@test "defined: with no release, each call is a wait" {
	splat_json --lock-function latch_poll -- "$OWN_LOCK" counts
	assert_json '.uncounted.locks | map([.name, .contended]) | is([["the_latch", 1]])' \
		'.uncounted.locks[0].wait.total_ns | between(100e6; $sample["waiter.wait_ns"])'
}

@test "defined: a call that is cancelled or jumped out of is no wait, and cleans up" {
	splat_json --threshold 700ms --lock-function latch_take,latch_drop:2 -- "$OWN_LOCK" leave
	assert_json '$sample.cleanups | is(1)' 'lock("the_latch") | [.acquisitions, .wait.count] | is([1, 0])'
}

@test "defined: the calls right after one that was jumped out of are counted" {
	splat_json --lock-function latch_take,latch_drop:2 -- "$OWN_LOCK" retake
	assert_counts
}

@test "defined: a sleep right after a call that was jumped out of is not taken for a part of it" {
	[[ $(uname -m) == x86_64 ]] || skip_because "only here does a call push its return address"
	splat_json --lock-function latch_take,latch_drop:2 -- "$OWN_LOCK" stdio
	assert_json '.uncounted.locks | map([.contended, .callers[0].function]) | is([[1, "want_file"]])'
}

@test "defined: a recursive lock is held from the outermost call, and does not wait for itself" {
	splat_json --lock-function shell_take,shell_drop -- "$OWN_LOCK" recursive
	assert_exact
	assert_json 'lock("the_shell.uses") | [.acquisitions, .contended, .hold.count] | is([2, 0, 1])' \
		'lock("the_shell.uses").hold.total_ns | between(99e6; infinite)'
}

@test "defined: a condition wait on the mutex inside lets go of the lock, and waits to get it back" {
	splat_json --lock-function shell_take,shell_drop -- "$OWN_LOCK" condition
	assert_exact
	assert_json 'lock("the_shell.uses") | [.acquisitions, .releases] | is([3, 3])' \
		'[.locks[].name | select(test("shell"))] | is(["the_shell.uses"])'
}

@test "defined: a mutex that was inside a lock is counted once it is used by itself" {
	splat_json --lock-function shell_take,shell_drop -- "$OWN_LOCK" reuse
	assert_json 'lock("the_shell.mutex") | [.acquisitions, .releases] | is([10, 10])'
}

@test "defined: once the probes are out, the report does not rule out waits" {
	start_sample "$OWN_LOCK" hot
	open_gate
	start_splat -q --max-overhead 1 --lock-function latch_take,latch_drop:2 -p "$SAMPLE_PID"
	eventually grep -q 'going on with the futex engine' splat.err
	sleep "$(roomy 0.5)"
	kill "$SAMPLE_PID"
	finish_splat
	grep 'waits that spin or poll are not seen' splat.out
}

@test "defined: a function that jumps into another file is left alone, and its release too" {
	splat_json --lock-function guard_take,guard_drop -- "$OWN_LOCK" forward
	grep -q 'guard_take .* left alone' splat.err
	assert_json 'lock("the_latch.guard") | [.acquisitions, .releases] | is([1, 1])'
}

@test "defined: a pattern that matches nothing, or an engine with no probes, gets a notice" {
	splat_json --lock-function latch_tkae,latch_drop:2 -- "$OWN_LOCK" forward
	grep -q "'latch_tkae' matched no function" splat.err
	splat_json --engine futex --definitions latch.locks -- "$OWN_LOCK" forward
	grep -q 'futex engine probes no function' splat.err
}

@test "defined: a function that is too hot is covered by the cost shown" {
	splat_json --lock-function latch_take,latch_drop:2 --type mutex -- "$OWN_LOCK" counts 20000
	assert_json '.quality.distorted | is(true)' '.quality.probe_share | between(0.25; 1)'
	# In each round the latch has three hits, and its guard at least two inside it and two outside.
	assert_json '.quality.events | between(7 * 20000; infinite)'
}
