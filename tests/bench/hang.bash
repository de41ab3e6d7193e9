# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# How long splat hang takes, from its start to its exit.

section_hang() {
	: >stuck.out
	background "$BUILD/programs/stuck" chain 1000 >>stuck.out
	eventually grep -q '^hung=' stuck.out
	for _ in $(rounds 5); do
		timed_run "$SPLAT" hang -p "$PID"
		grep -q '^  1000 threads: ' out || die "splat hang did not find the threads"
		keep elapsed "$ELAPSED"
	done
	verdict "hang: 1,000 threads" "$(largest elapsed)" s '<' 1
}
