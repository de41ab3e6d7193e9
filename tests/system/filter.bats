#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The in-kernel filter, and the perf events that stand in for it.

load helpers

setup() {
	need_root
	common_setup
	need_filter
}

# bpftool 7.5 fails even after it has shown a link.
is_unloaded() { [[ $(bpftool "$1" show id "$2" 2>/dev/null) != "$2: "* ]]; }
count_descriptors() { find "/proc/$SPLAT_PID/fd" -mindepth 1 | wc -l; }

# bats test_tags=guest-short
@test "with the filter and without, each wait has its own chain" {
	local rounds=100 off
	! in_guest || rounds=20
	for off in 0 1; do
		SPLAT_NO_BPF=$off "$SPLAT" trace --engine futex -o saved.txt -- "$(program chains)" $rounds
		"$SPLAT" report --format json -o report.json saved.txt
		assert_json '.quality | [.lost, .lost_stacks, .lost_sleeps] | is([0, 0, 0])' \
			"[lock(\"locks[\\(range(5))]\").contended] | unique | is([$rounds])"
		"$SPLAT" report --format folded saved.txt | grep -o ';wait_by_each_path;.*]' |
			sed 's/.*;by_/by_/' | sort >chains.txt
		diff - chains.txt <<-END
			by_even;stretch;take;[locks[2]]
			by_left;take;[locks[0]]
			by_odd;stretch;take;[locks[3]]
			by_right;take;[locks[1]]
			by_signal;take;[locks[4]]
		END
	done
}

@test "a chain that splat has seen needs no copy of the stack" {
	# Copies would take 120 MB.
	SAMPLE_GATE=$PWD/gate background "$SPLAT" --format json -o report.json --engine futex \
		--buffer-size 8m -- "$(program chains)" 100 5000 >sample.out 2>splat.err
	SPLAT_PID=$PID
	eventually grep -qs ^ready= sample.out
	sleep "$(roomy 0.5)"
	kill -STOP "$SPLAT_PID"
	open_gate
	eventually grep -q ^calls= sample.out
	kill -CONT "$SPLAT_PID"
	finish_splat
	assert_json '.quality | [.lost, .lost_stacks] | is([0, 0])'
}

@test "a program that only hands work on loses no count to its stacks" {
	local off
	for off in 0 1; do
		SPLAT_NO_BPF=$off splat_json -- "$SAMPLE/handoff" condition "$(in_guest && echo 50 || echo 1000)"
		assert_counts
		assert_json '.quality.lost | is(0)'
	done
}

# bats test_tags=asan
@test "when the filter's ring overflows, splat says so and invents no wait" {
	start_sample "$SAMPLE/handoff" condition "$(in_guest && echo 300 || echo 2000)"
	attach_json --engine futex -p "$SAMPLE_PID" --buffer-size 8k
	kill -STOP "$SPLAT_PID"
	open_gate
	finish "$SAMPLE_PID"
	kill -CONT "$SPLAT_PID"
	finish_splat
	assert_json '.quality.lost > 0' '.open_waits // [] | is([])'
}

@test "the wake of a thread that slept before the attach is not dropped" {
	background "$SAMPLE/contend" "$(($(roomy 1) * 2000000))" 1 >sample.out
	has_sleeper() { grep -qs futex "/proc/$PID/task/"*/wchan; }
	eventually has_sleeper
	"$SPLAT" trace --engine futex -p "$PID" -o saved.txt
	grep -E " contend-$PID .* handover:" saved.txt
}

@test "descriptors do not grow with threads or processes, and all of those are seen" {
	local size counts=()
	for size in '1 2' '8 12'; do
		# shellcheck disable=SC2086 # two arguments
		start_sample "$SAMPLE/pool" $size
		attach_json --engine futex -p "$SAMPLE_PID" --children --analyze
		counts+=("$(count_descriptors)")
		open_gate
		finish_splat
		assert_json '[.tasks[] | select(.contended > 0)] | length | is($sample.waiters)'
	done
	((counts[1] <= counts[0] + 2)) || fail "${counts[0]} descriptors, and then ${counts[1]}"
}

@test "a plain attach to very many processes goes on with waits alone" {
	start_sample "$SAMPLE/pool" 70 1
	start_splat -q -p "$SAMPLE_PID" --children
	grep -q 'too many for probes' splat.err
	run ! is_patched "$SAMPLE_PID"
	open_gate
	finish_splat
	grep -qE '^In all: (7|8)[0-9] contended' splat.out
}

# bats test_tags=host-only
@test "nothing stays loaded after kill -9" {
	local objects kind id
	need_command bpftool
	start_sample "$SAMPLE/loop" -s 600
	start_splat -q -p "$SAMPLE_PID" --analyze
	objects=$(grep -hoP '^(prog|map|link)_id:\s+\d+' "/proc/$SPLAT_PID/fdinfo/"* | sort -u)
	[[ $objects == *link_id*map_id*prog_id* ]]
	kill -KILL "$SPLAT_PID"
	while read -r kind id; do eventually is_unloaded "${kind%_id:}" "$id"; done <<<"$objects"
	eventually is_clean "$SPLAT_PID"
}

# bats test_tags=host-only
@test "a stop takes the filter off the system calls within a second, in a flood too" {
	local link began
	need_command bpftool
	start_sample "$SAMPLE/handoff" condition 10000000
	start_splat -q --engine futex -p "$SAMPLE_PID"
	link=$(grep -lw sys_enter "/proc/$SPLAT_PID/fdinfo/"* | xargs grep -oP '^link_id:\s+\K\d+')
	run -1 is_unloaded link "$link"
	kill -STOP "$SPLAT_PID"
	open_gate
	sleep 0.3
	began=$(now_ms)
	kill -INT "$SPLAT_PID"
	kill -CONT "$SPLAT_PID"
	eventually is_unloaded link "$link"
	(($(now_ms) - began < 1000))
	finish_splat
}

# bats test_tags=host-only
@test "where BPF is refused, doctor says so and perf events take over" {
	local no_bpf=(strace -f -o calls -e trace=bpf -e inject=bpf:error=EPERM --seccomp-bpf)
	need_command strace
	run -0 "${no_bpf[@]}" "$SPLAT" doctor
	[[ $output =~ in-kernel\ filter\ not\ in\ use.*CAP_BPF && $output =~ futex\ engine\ +works ]]
	"${no_bpf[@]}" "$SPLAT" --engine futex --format json -o report.json -- "$SAMPLE/contend" >sample.out
	assert_json 'lock("the_lock").contended | is(3)'
}
