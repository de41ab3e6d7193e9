#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Which tasks and which files a run covers, and that nobody else pays for it.

load helpers

setup() {
	common_setup
	need_root
}

# A sample under a name that no other process has.
unique_copy() {
	NAME_OF_COPY=t$$-$RANDOM
	cp "$SAMPLE/$1" "$NAME_OF_COPY"
}

# script NAME LINE
script() {
	printf '#!/bin/sh\n%s\n' "$2" >"$1"
	chmod +x "$1"
}

@test "-p counts every thread, and the run ends with the process" {
	start_sample "$SAMPLE/loop" -t 3 -n 500
	attach_json -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_counts
	assert_json '.stop.reason | is("exit")' "[.processes[].pid] | is([$SAMPLE_PID])" \
		'[.tasks[] | select(.acquisitions == 500).comm] | sort | is(["worker-1", "worker-2", "worker-3"])'
}

@test "-p takes a list, and a process that is named twice counts once" {
	start_sample "$SAMPLE/loop" -n 300
	local first=$SAMPLE_PID
	start_sample "$SAMPLE/loop" -n 200
	attach_json -p "$first,$SAMPLE_PID,$first"
	open_gate
	finish_splat
	assert_json '[locks("shared_lock").acquisitions] | sort | is([200, 300])'
}

@test "--tid counts that thread alone" {
	start_sample "$SAMPLE/loop" -t 3 -n 500
	local threads=("/proc/$SAMPLE_PID/task/"*) tid
	tid=${threads[1]##*/}
	[[ $tid != "$SAMPLE_PID" ]] || tid=${threads[0]##*/}
	attach_json --tid "$tid"
	open_gate
	finish_splat
	assert_json 'lock("shared_lock").acquisitions | is(500)' \
		"[.tasks[] | select(.attempts > 0).tid] | is([$tid])"
}

@test "--comm finds the processes of a name, and those that come later" {
	unique_copy loop
	start_sample "./$NAME_OF_COPY" -n 300
	local first=$SAMPLE_PID
	attach_json --comm "$NAME_OF_COPY"
	background "./$NAME_OF_COPY" -s 600 -p >/dev/null
	local newcomer=$PID
	eventually is_patched "$newcomer"
	open_gate
	finish "$first"
	sleep 0.3 # for the newcomer to get a CPU
	kill "$newcomer"
	stop_splat
	assert_json 'lock("shared_lock").acquisitions | is(300)' "[.processes[].pid] | includes($newcomer)" \
		'.quality.incomplete'
	grep "now tracing $newcomer too" splat.err
}

@test "a newcomer behind a backlog is not blamed for it" {
	unique_copy loop
	start_sample "./$NAME_OF_COPY" -s 600 -p
	attach_json --comm "$NAME_OF_COPY" --buffer-size 128m
	kill -STOP "$SPLAT_PID"
	SAMPLE_GATE=never background "./$NAME_OF_COPY" >/dev/null
	open_gate
	sleep 4
	kill -CONT "$SPLAT_PID"
	eventually grep -q 'now tracing' splat.err
	stop_splat
	run ! grep 'come and go faster' splat.err
}

start_stuck_fork() {
	start_sample "$(program midfork)" stuck
	(($(value ready))) || skip_because "this kernel has no userfaultfd to hold a fork up with"
}

@test "a newcomer hides no child that was missed under an older target" {
	unique_copy loop
	SAMPLE_GATE=flood background "./$NAME_OF_COPY" -t 2 -s 600 >/dev/null
	local flood=$PID
	start_stuck_fork
	eventually pgrep -x "$NAME_OF_COPY"
	SPLAT_NO_BPF=1 attach_json --engine futex --comm "$NAME_OF_COPY" -p "$SAMPLE_PID" \
		--buffer-size 64m --stack-size 1k
	kill -STOP "$SPLAT_PID"
	SAMPLE_GATE=never background "./$NAME_OF_COPY" >/dev/null
	: >flood
	sleep 0.1
	kill "$flood"
	touch gate go
	finish "$SAMPLE_PID"
	sleep 1.1 # until it is time to look for newcomers
	kill -CONT "$SPLAT_PID"
	eventually grep -q 'now tracing' splat.err
	stop_splat
	grep 'was being made while splat attached' splat.err
}

@test "a zombie of the name that --comm gives is no newcomer" {
	unique_copy loop
	background bash -c "SAMPLE_GATE=orphaned ./$NAME_OF_COPY -n 1 >/dev/null & exec sleep 600"
	# Until then the shell would reap it.
	eventually grep -qx sleep "/proc/$PID/comm"
	: >orphaned
	start_sample "./$NAME_OF_COPY"
	eventually pgrep -r Z -x "$NAME_OF_COPY"
	"$SPLAT" trace --comm "$NAME_OF_COPY" -d 2.5 -o saved.txt >splat.out 2>splat.err
	run ! grep ' exit:' saved.txt
	run ! grep 'now tracing' splat.err
}

@test "a bystander on the same libc gets no breakpoint" {
	background "$SAMPLE/loop" -s 600 >/dev/null
	local bystander=$PID
	start_sample "$SAMPLE/loop" -s 600
	attach_json -p "$SAMPLE_PID"
	open_gate
	eventually is_patched "$SAMPLE_PID"
	run ! is_patched "$bystander"
	stop_splat
	assert_json "[.processes[].pid] - [$SAMPLE_PID] | is([])"
}

# An emulated CPU cannot attach to a thread within its millisecond.
# bats test_tags=host-only,asan
@test "threads that come and go during the attach are neither missed nor counted twice" {
	local churn kinds=(1000 100 '1000 spin') round
	churn=$(program churn)
	for ((round = 0; round < $(sized 3 150); round++)); do
		# shellcheck disable=SC2086 # two arguments
		start_sample "$churn" ${kinds[round % 3]}
		attach_json -p "$SAMPLE_PID"
		open_gate
		finish_splat
		assert_counts
	done
}

@test "a child that is being forked all through the attach is taken up late, with a notice" {
	start_stuck_fork
	SPLAT_NO_BPF=1 attach_json --engine futex -p "$SAMPLE_PID"
	open_gate
	eventually grep -q 'was being made while splat attached' splat.err
	touch go
	finish_splat
	assert_json '.quality.incomplete' 'lock("child_lock").wait.count | is(1)'
}

@test "the filter has such a child from its birth" {
	need_filter
	start_stuck_fork
	attach_json --engine futex -p "$SAMPLE_PID"
	touch gate go
	finish_splat
	assert_json '.quality.incomplete | is(false)' 'lock("child_lock").wait.count | is(1)'
}

@test "the child of a thread that never pauses counts from its first lock, with no notice" {
	start_sample "$(program midfork)" busy
	attach_json -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_counts
	run ! grep -vE '^splat: (tracing|stopped after)' splat.err
}

# bats test_tags=guest-short
@test "a process keeps its probes when a thread or child that it took turns with exits" {
	local outlive
	outlive=$(program outlive)
	splat_json -c "$outlive thread 20; $outlive child 20; true"
	assert_json '[locks("survivor_lock").acquisitions] | is([2000, 2000])'
}

@test "so does a newborn process, or on an old kernel splat says that it may not have" {
	splat_json -- "$(program outlive)" grandchild 20
	grep -q 'operations may be missed; Linux 6.12' splat.err ||
		assert_json '[locks("survivor_lock").acquisitions] | add | is(2000)'
}

@test "the whole system: every user of the library counts, splat itself does not" {
	private_libc
	LD_LIBRARY_PATH=$LIBC_DIR start_sample "$SAMPLE/loop" -t 2 -n 300
	LD_LIBRARY_PATH=$LIBC_DIR attach_json --lib "$LIBC" --max-overhead 0
	LD_LIBRARY_PATH=$LIBC_DIR "$SAMPLE/loop" -n 100 >/dev/null
	open_gate
	finish "$SAMPLE_PID"
	stop_splat
	assert_json '[locks("shared_lock").acquisitions] | sort | is([100, 600])' \
		"[.processes[].pid] | includes($SAMPLE_PID)" \
		"[.processes[] | select(.pid == $SPLAT_PID or .pid == null)] | is([])"
}

@test "past --max-overhead the whole system drops to the futex engine" {
	private_libc
	LD_LIBRARY_PATH=$LIBC_DIR background "$SAMPLE/loop" -s 600 >/dev/null
	local hot=$PID
	attach_json --lib "$LIBC" --max-overhead 1
	eventually grep -q 'going on with the futex engine' splat.err
	kill "$hot"
	"$SAMPLE/contend" 50000 >sample.out
	stop_splat
	[[ $(grep -c 'futex engine' splat.err) == 1 ]]
	assert_json "[.tasks[] | select(.tid == $(value contender-1.tid)).wait.count] | is([1])"
}

# start_on_late_libc COMMAND: traces it on a libc that splat cannot find beforehand, and returns once
# splat says that it probes that one. The command's pid is in sample.out.
start_on_late_libc() {
	private_libc
	script later "echo pid=\$\$; LD_LIBRARY_PATH=\$HIDDEN exec $1"
	HIDDEN=$LIBC_DIR background "$SPLAT" --format json -o report.json -- ./later \
		>sample.out 2>splat.err
	SPLAT_PID=$PID
	eventually grep -qs "now probing $LIBC" splat.err
}

@test "a library that turns up later is probed, with a notice" {
	SAMPLE_GATE=$PWD/gate start_on_late_libc "$SAMPLE/loop -t 2 -n 300"
	eventually grep -q '^ready=' sample.out
	open_gate
	finish_splat
	assert_counts
}

# bats test_tags=host-only
@test "its probes reach threads that come and go" {
	start_on_late_libc "$(program churn) 1000 spin"
	sleep 0.5 # the notice comes before splat has caught up with the newest threads
	open_gate
	finish_splat
	assert_counts
}

@test "a library that turns up in full swing gives no call without its return" {
	start_on_late_libc "$SAMPLE/loop -t 2 -s 600"
	sleep "$(roomy 0.5)"
	kill "$(value pid)"
	finish_splat
	assert_json '.quality.lost > 0 or (lock("shared_lock") | .attempts == .acquisitions)'
}

@test "a static program that is over before it can be probed is named" {
	script brief 'kill -STOP $PPID; $HIDDEN 5; (sleep 0.2; kill -CONT $PPID) &'
	HIDDEN=$(program counts.static) splat_json -- ./brief
	grep -E 'counts.static (turned up too late|too; its first operations may be missed)' splat.err
}

@test "a run that missed operations says so in its heading, and so does its trace" {
	script brief '$HIDDEN 5'
	HIDDEN=$(program counts.static) "$SPLAT" trace -o saved.txt -- ./brief >splat.out 2>splat.err
	grep '0 lost, incomplete' splat.out
	splat_json report saved.txt
	assert_json '.quality.incomplete'
	grep 'saved.txt may have missed operations' splat.err
}

@test "a static program counts from its first lock, under -c and in a script" {
	splat_json -c "$(program counts.static) 5"
	assert_counts 'mutex|rwlock'
	script wrapper "exec $(program counts.static) 5"
	splat_json -- ./wrapper
	assert_counts 'mutex|rwlock'
}

@test "-p takes a process whose main thread has exited" {
	start_sample "$(program odd)" headless
	attach_json -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_counts
}

@test "a stopped process stays stopped, and counts when it goes on" {
	start_sample "$SAMPLE/loop" -t 2 -n 300
	kill -STOP "$SAMPLE_PID"
	eventually is_stopped "$SAMPLE_PID"
	attach_json --analyze -p "$SAMPLE_PID"
	open_gate
	is_stopped "$SAMPLE_PID"
	kill -CONT "$SAMPLE_PID"
	finish_splat
	assert_counts
}

@test "a setuid program is named as out of sight" {
	cp "$(command -v sleep)" privileged
	chown nobody privileged
	chmod u+s privileged
	[[ $(findmnt -no OPTIONS -T .) != *nosuid* ]] || skip_because "this file system ignores setuid"
	splat_json -- ./privileged 1
	grep -q 'privileged ([0-9]*) is a setuid' splat.err
	# So is one that is over before splat reads of it.
	splat_json -c 'kill -STOP $PPID; ./privileged 0; kill -CONT $PPID'
	grep -q 'privileged ([0-9]*) is a setuid' splat.err
	assert_json '.quality.incomplete'
}

# refused PATTERN ARG...: one line that matches, status 1, and nothing left.
refused() {
	splat_json -1 "${@:2}"
	[[ $(wc -l <splat.err) == 1 && $(<splat.err) =~ $1 ]] || fail "$(<splat.err)"
}

@test "a target or library that cannot be traced is one clear line" {
	refused 'no such process: 4194305' -p 4194305
	refused 'no such thread: 4194305' --tid 4194305
	refused "is named 'no-such-name'" --comm no-such-name
	refused 'no cgroup no/such/group' --cgroup no/such/group
	refused 'cannot open missing.so' --lib missing.so -- true
	refused 'defines no pthread lock function' --lib "$SAMPLE/loop" -- true
}
