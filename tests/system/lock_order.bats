#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# --lock-order: deadlocks that could happen, and orders that only look like one.

load helpers

setup() {
	common_setup
	need_root
}

assert_inversion() {
	assert_json '.lock_order | length | is(1)' '.lock_order_complete' '.analysis | is(null)' \
		'[.lock_order[0].edges[] | [.held, .wanted, .tid, .held_at.function, .wanted_at.function,
			.wanted_at.line - .held_at.line]] | sort |
		is([["accounts_lock", "journal_lock", $sample["teller.tid"], "transfer", "transfer", 1],
		    ["journal_lock", "accounts_lock", $sample["auditor.tid"], "audit", "audit", 1]])'
}

# bats test_tags=asan
@test "an inversion is reported with both sites of each edge, live and from a trace" {
	for engine in uprobe preload; do
		splat_json -2 --engine $engine --lock-order -- "$SAMPLE/lock_order"
		assert_inversion
		"$SPLAT" trace --engine $engine -o trace.txt -- "$SAMPLE/lock_order" >sample.out
		run -2 "$SPLAT" report --lock-order --format json -o report.json trace.txt
		assert_inversion
	done
	run -2 "$SPLAT" report --lock-order trace.txt
	[[ $(head -n 30 <<<"$output") == *'could deadlock'*took*accounts_lock*'and then'* ]]
	run -2 --separate-stderr "$SPLAT" top --lock-order --format csv -i trace.txt
	[[ $stderr == *'could deadlock'* && $output != *'could deadlock'* ]]
	splat_json report trace.txt
	assert_json '.lock_order | is(null)'
}

# all_cases STATUS CASE...: each in a process of its own.
all_cases() {
	splat_json "-$1" --engine "$engine" --lock-order -- \
		sh -c 'for each; do "$0" "$each" 3 || exit; done' "$SAMPLE/lock_order" "${@:2}"
}

@test "each kind of cycle is reported once" {
	for engine in uprobe preload; do
		all_cases 2 inverted inverted ring condition writers
		assert_json '[.lock_order[].edges | [.[0].held_at.function, length]] | sort |
			is([["condition", 2], ["cross", 2], ["take_both", 5], ["transfer", 2]])'
		for each in fair_readers read_outer outer_at_times; do
			all_cases 2 $each
			assert_json '.lock_order | length | is(1)'
		done
	done
}

@test "trylocks, an outer lock, readers, new locks at old addresses and recursion make no report" {
	for engine in uprobe preload; do
		all_cases 0 tries outer readers reborn recursive
		assert_json '.lock_order | is([])' '.lock_order_complete' '.stop.command_status | is(0)'
	done
}

# bats test_tags=asan
@test "a std::mutex is a new lock once its memory was freed, live and from a trace" {
	local reused
	reused=$(program reused_mutex)
	for engine in uprobe preload; do
		splat_json --engine $engine --lock-order -- "$reused" safe 20
		assert_json '.lock_order | is([])' '.lock_order_complete' '$sample.reused > 10' \
			'.system.acquisitions >= 40'
		splat_json -2 --engine $engine --lock-order -- "$reused" inverted 20
		assert_json '[.lock_order[].edges | length] | is([2])'
		"$SPLAT" trace --engine $engine --lock-order -o trace.txt -- "$reused" safe 20 >sample.out
		splat_json report --lock-order trace.txt
		assert_json '.lock_order | is([])' '.lock_order_complete'
	done
}

# bats test_tags=host-only
@test "watching free() leaves another allocator alone" {
	local allocator
	for allocator in libc_malloc_debug.so.0 libjemalloc.so.2; do
		splat_json -2 --engine preload --lock-order -- \
			env MALLOC_CHECK_=3 sh -c 'LD_PRELOAD=$LD_PRELOAD:$1 exec "$0" among_many 9' \
			"$SAMPLE/lock_order" $allocator
		assert_json '.stop.command_status | is(0)'
		run ! grep 'cannot be preloaded' splat.err
	done
}

@test "the healthy samples make no report" {
	for engine in uprobe preload; do
		splat_json --engine $engine --lock-order -- sh -c \
			'cd "$0" && ./healthy && ./counts 10 && ./condition && ./nested 10 && ./std_locks' "$SAMPLE"
		assert_json '.lock_order | is([])'
	done
}

@test "an attach to a hot process keeps its probes" {
	start_sample "$SAMPLE/lock_order" pairs 10000000000
	open_gate
	start_splat -q --lock-order -d "$(roomy 0.7)" -p "$SAMPLE_PID"
	finish_splat
	grep -q 'no cycle in 1 nesting' splat.out
	run ! grep 'then futex' splat.out
}

@test "an engine or a trace with only waits is refused" {
	run -64 "$SPLAT" --lock-order --engine futex -- true
	[[ $output == *'use --engine uprobe or preload'* ]]
	run -1 "$SPLAT" report --lock-order "$ROOT/tests/traces/version1-futex.txt"
	[[ $output == *'has only waits'* ]]
}
