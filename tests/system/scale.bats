#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Programs that are large in one way. SPLAT_TEST_FULL=1 runs them at their full size.

load helpers

setup() {
	common_setup
	need_root
	PATIENCE=$(sized "$PATIENCE" 900)
}

# assert_totals: every pair of sample/many is in the totals, beside those of libc's own locks.
assert_totals() {
	assert_json '.quality.lost | is(0)' \
		'.system.acquisitions | between($sample.pairs; $sample.pairs + 10)' \
		'.system.releases == .system.acquisitions' \
		'. as $report | (.locks, .tasks, .processes) | map(.acquisitions) | add |
			is($report.system.acquisitions)' "$@"
}

@test "many locks each get a row" {
	splat_json -- "$SAMPLE/many" locks "$(sized 5000 100000)"
	assert_totals '.quality.evicted | is(0)' \
		'[.locks[] | select(.acquisitions == 1).address] | unique | length >= $sample.pairs'
}

# bats test_tags=asan
@test "past the memory cap rows fold into one, and totals stay exact" {
	splat_json --max-memory "$(sized 4m 32m)" -- "$SAMPLE/many" locks "$(sized 30000 1000000)"
	assert_totals '.quality.evicted > 0' '.locks | length < $sample.pairs / 2'
}

@test "an address that is used again is a new lock" {
	splat_json -- "$SAMPLE/many" lives 500
	assert_json '[locks("reused_lock").acquisitions] | [length, unique] | is([500, [1]])'
}

@test "many short threads" {
	splat_json --lock common_lock -- "$SAMPLE/many" threads "$(sized 2000 50000)"
	assert_totals 'lock("common_lock").acquisitions | is($sample.pairs)'
}

@test "many live threads are all traced, though the soft descriptor limit is low" {
	start_sample "$SAMPLE/many" live "$(sized 300 2000)"
	ulimit -Sn 256
	attach_json --lock common_lock -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_totals 'lock("common_lock").tasks | length | is($sample.pairs)'
}

@test "when descriptors cannot suffice, splat says so rather than trace fewer threads" {
	start_sample "$SAMPLE/many" live 300
	background prlimit --nofile=128:128 setpriv --bounding-set -sys_resource \
		"$SPLAT" -p "$SAMPLE_PID" -d 1 2>splat.err
	SPLAT_PID=$PID finish_splat 1
	grep -E 'descriptors|open files' splat.err
}

@test "a fork storm" {
	splat_json --lock common_lock -- "$SAMPLE/many" processes "$(sized 500 10000)"
	assert_totals '[locks("common_lock").pid] | length | is($sample.pairs)'
}

@test "a PID that is used again is a new process" {
	splat_json -- "$(program same_pid)" "$SAMPLE/loop" -n 100
	assert_exact --forks
	assert_json '[locks("shared_lock") | [.pid, .acquisitions]] | is([range(2) | [$sample.pid, 100]])' \
		'[.processes[] | select(.pid == $sample.pid)] | length | is(2)'
}

@test "a PID's next owner is not taken for a setuid program" {
	splat_json -- "$(program same_pid)" "$(command -v sleep)" 0.3
	run ! grep setuid splat.err
	assert_json '.quality.incomplete | not'
}

@test "a thread id that is used again is a new task" {
	unshare --pid --fork --kill-child --mount-proc "$SPLAT" --format json -o report.json -- \
		"$(program odd)" same_tid >sample.out
	assert_json '[.tasks[] | select(.tid == $sample.tid) | [.comm, .acquisitions]] | sort |
		is([["first", 10], ["second", 10]])'
}
