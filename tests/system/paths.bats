#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The probes along the paths of pthread_mutex_lock.

load helpers

check_paths() {
	need_root
	splat_json --engine uprobe "${@:2}" -- "$(program "$1")"
	assert_counts
	assert_exact
	# 20 rounds in each of two threads, and the hold that one waits for.
	assert_json '[.locks[] | select(.callers | map(.function) | unique == ["contend", "use_alone"]) |
		[.hold.count, .wait.count, .wait.total_ns > 4e6]] | is([range(6) | [41, 1, true]])'
}

@test "each path of each type of mutex counts exactly" { check_paths mutex_paths; }
@test "so it does with return probes" { check_paths mutex_paths --return-probes; }
@test "so it does in a static program" { check_paths mutex_paths.static; }
@test "so it does with -fcf-protection" { check_paths mutex_paths.cet; }

@test "a free mutex takes one event to lock and one to unlock" {
	need_root
	local threads
	for threads in 1 2; do
		splat_json --engine uprobe -- "$SAMPLE/loop" -p -t "$threads" -n 1000
		assert_json ".quality.events / $threads | near(2000; 5)"
	done
}
