#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# splat probes and splat doctor.

load helpers

teardown() {
	common_teardown
	[[ -z ${GROUP_LOCK-} ]] || "$SPLAT" probes remove
}

# There is one group "splat" on a machine, and it may be a person's.
take_group() {
	local lock
	need_root
	exec {lock}>/tmp/splat-probes.lock
	flock -w "$PATIENCE" "$lock"
	[[ -z $(definitions) ]] || skip_because "the group 'splat' is in use"
	GROUP_LOCK=$lock
	private_libc "$@"
}

definitions() { grep -s ':splat/' "$TRACEFS/uprobe_events" || true; }

@test "probes are added once, listed, kept by other runs and removed" {
	take_group
	run -0 "$SPLAT" probes add --lib "$LIBC" --type mutex
	[[ $output == *"perf record -e 'splat:*'"*trace-cmd*sys_enter_futex* ]]
	local first
	first=$(definitions)
	"$SPLAT" probes add --lib "$LIBC" --type mutex
	splat_json -- true
	[[ $(definitions) == "$first" ]]

	run -0 "$SPLAT" probes list
	[[ ${#lines[@]} == $(wc -l <<<"$first") && $output =~ mutex_lock\ +exit\ +"$LIBC":0x ]]
	[[ $output != *sem_post* ]]
	"$SPLAT" probes add --lib "$LIBC" --type sem
	"$SPLAT" probes list | grep -q sem_post

	"$SPLAT" probes remove
	[[ -z $(definitions) ]]
	"$SPLAT" probes remove
}

@test "probes on a library with a space in its path fire" {
	need_command perf
	take_group "$PWD/my libc #1"
	"$SPLAT" probes add --lib "$LIBC"
	perf record -q -N -e 'splat:*' -- env LD_LIBRARY_PATH="$LIBC_DIR" "$SAMPLE/loop" -t 1 -n 100
	(($(perf script | grep -c 'splat:call') >= 200))
}

@test "return probes and exit probes are never mixed" {
	take_group
	"$SPLAT" probes add --lib "$LIBC"
	local first
	first=$(definitions)
	[[ $first == *p:splat/call* && $first != *splat/ret* ]]
	run -0 "$SPLAT" doctor
	[[ $output =~ return\ probes\ +safe ]] || skip_because "this kernel gets no return probes"
	run -1 "$SPLAT" probes add --lib "$LIBC" --return-probes
	[[ $output == *"has exit probes"*"probes remove"* && $(definitions) == "$first" ]]

	"$SPLAT" probes remove
	"$SPLAT" probes add --lib "$LIBC" --return-probes
	"$SPLAT" probes add --lib "$LIBC" --return-probes
	[[ $(definitions) == *splat/ret* ]]
	run -1 "$SPLAT" probes add --lib "$LIBC"
	[[ $output == *"has return probes"* ]]
}

@test "probes that are being recorded are not removed" {
	take_group
	"$SPLAT" probes add --lib "$LIBC"
	echo 1 >"$TRACEFS/events/splat/enable"
	run "$SPLAT" probes remove
	echo 0 >"$TRACEFS/events/splat/enable"
	[[ $status == 1 && $output == *"being recorded"* && -d $TRACEFS/events/splat/call ]]
}

@test "a file that cannot be probed is named, and nothing is defined" {
	take_group
	echo text >notes.txt
	run -1 "$SPLAT" probes add --lib "$LIBC" --lib notes.txt
	[[ $output == "splat: notes.txt defines no pthread lock function"* ]]
	run -1 "$SPLAT" probes add --lib missing.so
	[[ $output == *"missing.so: No such file"* && -z $(definitions) ]]
}

@test "doctor finds all three engines working for root" {
	need_root
	run -0 "$SPLAT" doctor
	[[ $(grep -c '^[a-z]* engine *works$' <<<"$output") == 3 ]]
}

@test "doctor tells an ordinary user how to get each engine" {
	need_root
	need_command setpriv
	local program
	# Through a descriptor, since the build may be in a folder that only root can enter.
	cp "$SPLAT" splat
	exec {program}<splat
	run -1 setpriv --reuid 65534 --regid 65534 --clear-groups "/proc/self/fd/$program" doctor
	[[ $output =~ uprobe\ engine\ +does\ not\ work:\ no\ rights.*sudo ]]
	[[ $output == *"libsplat-preload.so is missing"* ]]
}

@test "doctor does not mount tracefs, and a run does" {
	need_root
	need_command unshare
	# shellcheck disable=SC2016 # the inner shell expands these
	run -0 unshare --mount sh -ec '
		for place in /sys/kernel/debug /sys/kernel/tracing; do
			while umount -l $place 2>/dev/null; do :; done
		done
		"$0" doctor
		echo "before: $(grep -c " tracefs " /proc/self/mounts)"
		"$0" -q --engine uprobe -- true
		echo "after: $(grep -c " tracefs " /proc/self/mounts)"' "$SPLAT"
	[[ $output == *"not mounted"*"before: 0"*"after: 1" ]]
}
