#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# bats file_tags=side-by-side
# The processes that a target had started before splat came.

load helpers

setup() {
	common_setup
	need_root
}

# A shell with a child, and with a grandchild under a second shell. Sets SAMPLE_PID.
start_family() {
	start_sample sh -c '"$0" -n 300 & sh -c "$0 -n 200; true"; wait' "$SAMPLE/loop"
	eventually two_are_ready
}

two_are_ready() { [[ $(grep -c '^ready=' sample.out) == 2 ]]; }

@test "--children covers the descendants that exist already, each once" {
	start_family
	attach_json -p "$SAMPLE_PID" --children
	open_gate
	finish_splat
	assert_json '[locks("shared_lock").acquisitions] | sort | is([200, 300])' \
		'.target | test("and 3 descendants$")'
}

@test "without it they are left out, and splat points to it" {
	start_family
	attach_json -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_json '[locks("shared_lock")] | is([])'
	grep 'leaving out 3 processes .* --children adds them' splat.err
}

@test "--children needs running processes to start from" {
	splat_json -64 --children -- true
	grep 'name those with --pid' splat.err
}
