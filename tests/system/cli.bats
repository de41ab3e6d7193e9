#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The command line: wrong usage, output files, and readers that are slow.
# shellcheck disable=SC2016,SC2154 # jq filters and shell commands; bats sets stderr

load helpers

# refused STATUS TEXT ARG...: one line on stderr that has TEXT, and nothing on stdout.
refused() {
	run --separate-stderr timeout "$PATIENCE" "$SPLAT" "${@:3}"
	[[ $status == "$1" && $stderr == "splat: "*"$2"* && $stderr != *$'\n'* && -z $output ]] ||
		fail "splat ${*:3}: status $status" "$stderr" "$output"
}

# bats test_tags=asan
@test "wrong usage is one line that shows the right form" {
	refused 64 'such as 5s' -d 5x -p 1
	refused 64 'such as 4112' -p abc
	refused 64 'use -C 0-3' -c 0-3
	refused 64 'such as 0-3' -C 3-1 -p 1
	refused 64 'such as 500us' --threshold fast -p 1
	refused 64 'graph|flat|fractal' -g tree -p 1
	refused 64 'signal,num=N,pid=' --threshold 1ms --on-threshold signal,num=0 -p 1
	refused 64 'add --threshold' --on-threshold continue -p 1
	refused 64 'lock, process, task' --by cpu -p 1
	refused 64 'barrier' --type mutex,nothing -p 1
	refused 64 'with k, m or g' --buffer-size 8x -p 1
	refused 64 'needs a value' -p 1 --rows
	refused 64 "see 'splat --help'" -p 1 --bogus
	refused 64 'put it after --' ls
	refused 64 'no command follows' hist --
	refused 64 'either runs a command or attaches' -p 1 -- true
	refused 64 'only on a command' --engine preload --comm init
	refused 64 "use 'splat hist'" top -b 10 -p 1
	refused 64 'for live tracing' top -i trace.txt -p 1
	refused 64 'add, list or remove' probes
}

@test "--help has examples for each command, and --version a number" {
	local subcommand
	for subcommand in '' top hist trace report probes doctor; do
		run -0 "$SPLAT" ${subcommand:+"$subcommand"} --help
		[[ $output == 'Usage: splat '*'Examples:'*"  splat $subcommand"* ]]
	done
	run -0 "$SPLAT" --version
	[[ $output =~ ^splat\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}

@test "an output that cannot be written is found before the command runs" {
	refused 1 'cannot write none/out' -o none/out -- touch ran
	refused 1 'cannot write none/out' trace -o none/out -- touch ran
	refused 1 'cannot write none/out' -a 1ms -t none/out -- touch ran
	refused 1 'both the output and the trace' -a 1ms -o splat_trace.txt -- touch ran
	refused 1 "no user 'no such user'" --user 'no such user' -- touch ran
	[[ ! -e ran ]]
}

@test "a run that fails to start keeps an old output and makes no new one" {
	echo precious >old
	refused 1 'cannot run' trace -o old -- no-such-program
	refused 1 '' -o old -p 4194000
	refused 1 '' trace -o new -p 4194000
	refused 1 'being read' report -o old old
	[[ $(<old) == precious && ! -e new ]]
}

@test "a document on stdout is not mixed with the command's output" {
	"$SPLAT" --engine preload --format json -c 'echo from the command' >report.json 2>splat.err
	assert_json '.stop | is({reason: "exit", command_status: 0})'
	grep -q 'from the command' splat.err
}

@test "the command starts with the signals and limits that splat was given" {
	need_root
	local look='grep -E "^Sig(Blk|Ign)" /proc/self/status; ulimit -n; ls /proc/self/fd'
	ulimit -Sn 200
	sh -c "$look" >plain
	"$SPLAT" -o /dev/null -c "$look" >traced
	diff plain traced
}

@test "the end of a run ends the command's children too" {
	need_root
	splat_json -d "$(roomy 0.3)" -c 'sleep 600 & echo "child=$!"; sleep 600'
	has_ended "$(value child)"
}

@test "a command that turns into a daemon is followed to its end, under every engine" {
	local engine
	for engine in preload uprobe futex; do
		[[ $engine == preload ]] || need_root
		rm -f daemon.out
		splat_json --engine $engine -- "$(program daemon)" daemon.out 400
		mv daemon.out sample.out
		grep -q 'has left a daemon' splat.err
		assert_json '.stop | is({reason: "exit", command_status: 0})' \
			'lock("job_lock").contended | is(1)'
		[[ $engine == futex ]] || assert_counts
		# A subreaper would have been its parent.
		[[ $(value parent) != "$SPLAT_PID" ]]
	done
}

@test "a job that the command leaves in the background is traced, however late it starts" {
	splat_json --engine preload -c "(sleep 0.1; exec '$SAMPLE/loop' -n 100) &"
	assert_counts
}

@test "-d ends the tracing of a daemon, and leaves it running" {
	splat_json -d "$(roomy 0.6)" -- "$(program daemon)" daemon.out 600000
	mv daemon.out sample.out
	kill "$(value pid)"
	assert_json '.stop | is({reason: "duration", command_status: 0})'
	grep -q 'runs on' splat.err
}

@test "a reader that has stopped reading does not keep the probes in place" {
	need_root
	mkfifo pipe
	local reader
	exec {reader}<>pipe
	background "$SPLAT" trace -d 1 -o pipe -c "echo pid=\$\$; exec $SAMPLE/loop -s 600" \
		>sample.out 2>splat.err
	eventually grep -q '^pairs=' sample.out
	assert_clean "$PID"
	eventually has_ended "$(value pid)"
	eventually sh -c "kill -TERM $PID; sleep 0.1; ! grep -qs '^State:.[RS]' /proc/$PID/status"
	exec {reader}>&-
}

# stall_pipe: makes the file "pipe", which is full and has a reader that does not read.
stall_pipe() {
	mkfifo pipe
	exec {READER}<>pipe
	dd if=/dev/zero of=pipe oflag=nonblock bs=4096 2>/dev/null || true
}

# bats test_tags=asan
@test "a timeline's reader that has stopped reading does not hold up -d, and then gets it whole" {
	stall_pipe
	background "$SPLAT" --engine preload --format perfetto -o pipe \
		-d "$(roomy 0.5)" \
		-c "echo pid=\$\$; exec $SAMPLE/contend 100 2 1000000" >sample.out 2>splat.err
	eventually grep -q '^pid=' sample.out
	eventually has_ended "$(value pid)"
	exec {rest}<pipe {READER}>&-
	timeout "$PATIENCE" tr -d '\0' <&"$rest" >report.json
	finish "$PID"
	assert_json '.traceEvents | length > 0'
}

@test "a stderr that is not being read does not hold up -d, and loses no notice" {
	need_root
	background sleep 600
	stall_pipe
	background "$SPLAT" -q -d 0.2 -p "$PID" -t history.txt >splat.out 2>pipe
	eventually grep -qs '^# end' history.txt
	assert_clean "$PID"
	exec {rest}<pipe {READER}>&-
	timeout "$PATIENCE" tr -d '\0' <&"$rest" >splat.err
	finish "$PID"
	is_tracing
	grep -q 'saved the events' splat.err
}

@test "a command that splat may not signal is named and not waited for" {
	need_root
	need_command setpriv
	publish
	background setpriv --bounding-set -kill "$PUBLIC/splat" --engine preload --user nobody -q \
		-d "$(roomy 0.2)" -c 'echo pid=$$; exec sleep 600' >sample.out 2>splat.err
	eventually grep -q '^pid=' sample.out
	eventually has_ended "$PID" || true
	kill "$(value pid)"
	finish "$PID"
	grep -q "process $(value pid) still runs" splat.err
}

# bats test_tags=asan
@test "-d ends the tracing although a shell action still runs, which then finishes in its turn" {
	need_root
	background "$SAMPLE/contend" 20000 2 100000 >sample.out
	start_splat -q -d "$(roomy 2)" -p "$PID" --threshold 1ms --no-aa --on-threshold continue \
		--on-threshold 'shell,command=until [ -e go ]; do sleep 0.05; done; echo first >>ran' \
		--on-threshold 'shell,command=echo "second $SPLAT_LOCK" >>ran'
	eventually is_clean "$SPLAT_PID"
	: >go
	finish_splat 2
	[[ $(<ran) == $'first\nsecond the_lock' ]]
	grep -q 'the stop came before the actions' splat.err
}

# bats test_tags=asan
@test "a signal ends a shell action, and the report is still written" {
	local last
	for last in continue 'shell,command=: >ran'; do
		rm -f shell.pid
		background "$SPLAT" --engine preload -q --threshold 1ms \
			--on-threshold 'shell,command=echo $$ >shell.pid; exec sleep 600' \
			--on-threshold "$last" -- "$SAMPLE/contend" 20000 2 100000 >splat.out 2>splat.err
		eventually test -s shell.pid
		kill -TERM "$PID"
		finish "$PID" 2
		has_ended "$(<shell.pid)"
		grep -q '^In all' splat.out
	done
	[[ ! -e ran ]]
}

@test "a signal ends the wait for the reader of a saved trace" {
	stall_pipe
	mkfifo unopened
	local file
	for file in pipe unopened; do
		rm -f hit
		background "$SPLAT" --engine preload -q --threshold 1ms --on-threshold 'shell,command=: >hit' \
			--on-threshold "trace,file=$file" -- "$SAMPLE/hold_sleep" 20 >splat.out 2>splat.err
		eventually test -e hit
		sleep 0.2
		kill -TERM "$PID"
		finish "$PID" 2
	done
}

@test "the signal action spares a process that has got the number since the start" {
	need_root
	need_command unshare
	cat >script <<-'END'
		sleep 600 & first=$!
		"$1" --engine preload -q --threshold 1ms --on-threshold "signal,num=9,pid=$first" \
			-c ": >started; until [ -e go ]; do :; done; exec $2 20" & splat=$!
		until [ -e started ]; do :; done
		kill $first; wait $first
		echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
		sleep 600 & second=$!
		: >go
		wait $splat
		kill $second; wait $second
		echo "$? $((second - first))" >result
	END
	timeout "$PATIENCE" unshare --pid --kill-child --mount-proc sh script "$SPLAT" "$SAMPLE/hold_sleep" \
		>splat.out 2>splat.err
	[[ $(<result) == '143 0' ]]
	grep -q 'cannot send signal 9' splat.err
}
