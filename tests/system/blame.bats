#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Blame where it is easily wrong: in a crowd, after a fork, and for holds that ended unseen.

load helpers

setup() {
	common_setup
	need_root
}

@test "a read lock that ended without its reader's unlock makes no deadlock" {
	local engine how name runs=() stale
	stale=$(program stale_holds)
	for engine in uprobe preload; do
		for how in passed passed_among overwritten; do
			name=$engine.$how
			background "$SPLAT" --engine $engine --threshold 100s --format json \
				-o "$name.json" -- "$stale" $how >"$name.out"
			runs+=("$PID")
		done
	done
	for PID in "${runs[@]}"; do finish "$PID"; done
	[[ $(cat ./*.out | grep -c finished=1) == 6 ]]
	for name in uprobe.*.json; do
		REPORT=$name assert_json '[lock("table_lock").blame[].function] | is(["read_slowly"])'
	done
}

@test "nor does it for a splat that falls behind until the program has ended, or from a trace" {
	local stale
	stale=$(program stale_holds)
	background "$SPLAT" trace --engine preload -o trace.txt -- "$stale" overwritten
	local recorder=$PID
	background "$SPLAT" --engine preload --threshold 100s -o table.txt -- \
		sh -c 'echo "ready=$$"; exec "$0" overwritten' "$stale" >sample.out
	SPLAT_PID=$PID
	eventually grep -qs ^ready= sample.out
	# Time to see the holds, but not yet a cycle.
	sleep 0.5
	kill -STOP "$SPLAT_PID"
	eventually has_ended "$(value ready)"
	kill -CONT "$SPLAT_PID"
	finish_splat
	grep -q ^finished= sample.out
	finish "$recorder"
	splat_json report --threshold 100s trace.txt
}

@test "a reader that asks to write is a deadlock all the same" {
	splat_json -2 --threshold 100s -- "$(program stale_holds)" upgrade
	assert_json '.stop.reason | is("deadlock")' '[.analysis.cycle[].holds] | is(["table_lock"])'
}

# bats test_tags=asan
@test "a holder that was left behind at a fork" {
	local run stale runs=()
	stale=$(program stale_holds)
	for run in uprobe.fork uprobe.fork_read futex.fork preload.fork; do
		background "$SPLAT" --engine "${run%.*}" --threshold 50ms --format json \
			-o "$run.json" -- "$stale" "${run#*.}" >"$run.out"
		runs+=("$PID")
	done
	for PID in "${runs[@]}"; do finish "$PID" 2; done
	for run in *.json; do
		cp "${run%json}out" sample.out
		REPORT=$run assert_json '.analysis.verdict | is("holder-forked")' \
			'[.analysis.holders[] | [.tid, .forked, .exited]] |
				is([[$sample["holder.tid"], true, false]])' \
			'.analysis.breakdown.sleeping_ns | is(0)'
		[[ $run != uprobe* ]] || REPORT=$run assert_json \
			'.analysis.holders[0].site.function | is("hold_across_fork")'
	done
}

@test "a child that unlocks what it was forked with leaves nothing unpaired" {
	splat_json -- "$(program stale_holds)" inherited
	assert_exact --forks
	assert_json '[locks("log_lock", "table_lock") | [.acquisitions, .releases]] | sort |
		is([[0, 1], [0, 1], [1, 1], [1, 1]])'
}

@test "each of a crowd of readers gets its own small part of the blame" {
	local readers
	readers=$(sized 400 1200)
	splat_json --lock table_lock -- "$SAMPLE/crowd" readers "$readers"
	assert_json "lock(\"table_lock\") | (.wait.total_ns / $readers) as \$even |
		[.tasks[].caused_wait_ns] | max | between(\$even; 20 * \$even)"
}

@test "too many threads for the CPUs are the verdict, and no one of them" {
	splat_json --analyze -- "$SAMPLE/crowd" busy 30 6
	assert_json '.analysis.verdict | IN("preempted", "slow-handoff")' \
		'.analysis.culprit | is(null)' '.analysis.fix | test("fewer threads")' \
		'[.analysis.holders[].parts[] | select(.idle).ns] | add // 0 | between(0; 1e6)'
}
