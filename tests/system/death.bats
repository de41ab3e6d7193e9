#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# However splat ends, its probes go; and it removes nobody else's.

load helpers

setup() {
	common_setup
	need_root
	private_libc
}

teardown() {
	common_teardown
	[[ -z ${FOREIGN-} ]] || echo "-:$FOREIGN/call" >>"$TRACEFS/uprobe_events"
}

# A whole-system run on the private libc: its probes stay enabled unless somebody removes them.
start_probing() {
	start_splat -q --lib "$LIBC" --max-overhead 100
	GUARDIAN=$(guardian_of "$SPLAT_PID")
	[[ $(leftovers "$SPLAT_PID") == *instances*:splat_* ]]
}

guardian_of() { pgrep -P "$1" -x probe-guardian; }

kill_with_guardian() {
	kill -KILL "$GUARDIAN"
	eventually has_ended "$GUARDIAN"
	kill -KILL "$SPLAT_PID"
	finish "$SPLAT_PID" 137
}

assert_clean_soon() {
	local start
	start=$(now_ms)
	eventually is_clean "$SPLAT_PID"
	in_guest || (($(now_ms) - start <= 2000)) || fail "the probes stayed over two seconds"
	eventually has_ended "$GUARDIAN"
}

is_enabled() { grep -qs . "$TRACEFS/instances/splat_$1_"*/set_event; }
is_disabled() { ! is_enabled "$1"; }

@test "after kill -9 the probes are gone within two seconds" {
	start_probing
	kill -KILL "$SPLAT_PID"
	assert_clean_soon
}

@test "a busy program carries on when the splat attached to it crashes" {
	ulimit -c 0
	start_sample "$SAMPLE/loop" -t 2 -s 60
	start_splat -q -p "$SAMPLE_PID"
	GUARDIAN=$(guardian_of "$SPLAT_PID")
	open_gate
	sleep 0.2
	kill -ABRT "$SPLAT_PID"
	assert_clean_soon
	kill -TERM "$SAMPLE_PID"
	finish "$SAMPLE_PID"
}

@test "the guardian stands apart, and a normal exit reaps it" {
	start_probing
	local descriptors=("/proc/$GUARDIAN/fd/"*) fields signal
	[[ ${#descriptors[@]} == 1 && -S ${descriptors[0]} ]]
	read -ra fields <"/proc/$GUARDIAN/stat"
	[[ ${fields[5]} == "$GUARDIAN" ]] || fail "it has no session of its own"
	for signal in INT TERM HUP QUIT TSTP; do kill -"$signal" "$GUARDIAN"; done
	sleep 0.1
	grep -q '^State:.S' "/proc/$GUARDIAN/status"
	stop_splat
	[[ ! -e /proc/$GUARDIAN ]]
}

@test "splat cleans up by itself when its guardian is dead" {
	start_probing
	kill -KILL "$GUARDIAN"
	stop_splat
}

@test "an instance that someone holds open is disabled at once, and removed when they let go" {
	start_probing
	local files=("$TRACEFS/instances/splat_${SPLAT_PID}_"*/trace_clock) held
	is_enabled "$SPLAT_PID"
	exec {held}<"${files[0]}"
	kill -KILL "$SPLAT_PID"
	eventually is_disabled "$SPLAT_PID"
	[[ -e ${files[0]} ]]
	exec {held}<&-
	assert_clean_soon
}

@test "the next run clears what a dead splat left, and nothing else" {
	NAME=alive start_probing
	local alive=$SPLAT_PID before
	before=$(leftovers "$alive")
	kill -STOP "$alive"
	FOREIGN=splat_of_$$
	echo "p:$FOREIGN/call $LIBC:0" >>"$TRACEFS/uprobe_events"

	start_probing
	local dead=$SPLAT_PID
	kill_with_guardian
	splat_json --engine futex -- true
	assert_clean "$dead"
	[[ $(leftovers "$alive") == "$before" && -d $TRACEFS/events/$FOREIGN ]]

	kill -CONT "$alive"
	SPLAT_PID=$alive stop_splat
}

@test "probes whose instance is gone are cleared, even if their pid is in use again" {
	splat_json -- true
	echo "p:splat_$$_c0ffee_0/call $LIBC:0" >>"$TRACEFS/uprobe_events"
	splat_json -- true
	assert_clean $$
}

@test "a splat in another PID namespace does not take a live one for dead" {
	need_command unshare
	start_probing
	local before
	before=$(leftovers "$SPLAT_PID")
	unshare --pid --fork --mount-proc "$SPLAT" -q --engine uprobe -- true >inner.out
	[[ $(leftovers "$SPLAT_PID") == "$before" ]]
	stop_splat
}

@test "splats that start and end together leave each other alone" {
	local index pids=()
	for index in 1 2 3 4 5 6; do
		background "$SPLAT" --format json -o "$index.json" -- "$SAMPLE/loop" -t 1 -n 50 >/dev/null
		pids+=("$PID")
	done
	for index in 1 2 3 4 5 6; do
		SPLAT_PID=${pids[index - 1]} finish_splat
		REPORT=$index.json assert_json \
			'.locks[] | select(.name == "shared_lock") | .acquisitions | is(50)'
	done
}

@test "doctor names leftovers and does not remove them" {
	start_probing
	local before
	before=$(leftovers "$SPLAT_PID")
	kill_with_guardian
	run -0 "$SPLAT" doctor
	local dead=$SPLAT_PID after
	after=$(leftovers "$dead")
	splat_json -- true
	[[ $output =~ leftovers\ +of\ [0-9]+\ dead && $after == "$before" ]]
	assert_clean "$dead"
}

@test "splat started through the dynamic linker does not take that file for its own" {
	local linker
	linker=$(grep -m1 -o '/.*/ld-linux.*' /proc/self/maps)
	cp "$linker" linker
	background ./linker "$SPLAT" --format json -o report.json -- "$SAMPLE/loop" -t 1 -n 50
	SPLAT_PID=$PID finish_splat
	assert_json '.quality.probe_cost_ns | is(null)' \
		'.locks[] | select(.name == "shared_lock") | .acquisitions | is(50)'
}
