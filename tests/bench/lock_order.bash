# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What --lock-order costs under the preload engine.

# order_run [--lock-order] -- SAMPLE_ARG...: a cycle is no failure here.
order_run() {
	# shellcheck disable=SC2016 # for the inner shell
	timed_run sh -c '"$@"; [ $? -eq 0 -o $? -eq 2 ]' sh "$SPLAT" -q --engine preload -o table.txt "$@"
}

section_lock_order() {
	local pairs locks
	pairs=$(scaled 5000000 100000) locks=$(scaled 1000000 10000)
	for _ in $(rounds 7); do
		order_run -- "$SAMPLE/lock_order" pairs "$pairs"
		keep plain "$(value nested_ns)"
		order_run --lock-order -- "$SAMPLE/lock_order" pairs "$pairs"
		keep checked "$(value nested_ns)"
	done
	heading "--lock-order under the preload engine"
	row '' without with
	row "a nested pair, ns" "$(shown plain)" "$(shown checked)"
	order_run -- "$SAMPLE/lock_order" among_many "$locks"
	keep plain.mb "$PEAK_MB"
	order_run --lock-order -- "$SAMPLE/lock_order" among_many "$locks"
	keep checked.mb "$PEAK_MB"
	grep -q 'could deadlock' table.txt || die "the cycle among $locks locks was not found"
	row "$locks nested locks, peak MB" "$(shown plain.mb)" "$(shown checked.mb)"
	verdict "--lock-order: a nested pair" "$(ratio checked plain)" x '<=' 2
	verdict "--lock-order: memory for $locks locks" "$(ratio checked.mb plain.mb)" x '<=' 1.25
}
