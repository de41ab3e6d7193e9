#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# However a run ends, nothing of it stays: no probe, no instance, no child.

load helpers

setup() {
	common_setup
	need_root
	# Under a path of its own, so that a stray child can be told from other people's.
	VICTIM=$PWD/victim
	cp "$SAMPLE/loop" "$VICTIM"
}

has_no_child() { ! pgrep -f "$VICTIM" >/dev/null; }

# start_on_command: splat on a command that pauses at its gate.
start_on_command() {
	SAMPLE_GATE=$PWD/gate background "$SPLAT" --format json -o report.json -- "$VICTIM" \
		>sample.out 2>splat.err
	SPLAT_PID=$PID
	eventually grep -qs ^ready= sample.out
	[[ $(leftovers "$SPLAT_PID") ]]
}

# bats test_tags=asan
@test "INT, TERM and HUP end the command, write the report and leave nothing" {
	local signal
	for signal in INT TERM HUP; do
		rm -f sample.out
		start_on_command
		kill -$signal "$SPLAT_PID"
		finish_splat
		has_ended "$(value ready)"
		assert_json '.stop.reason | is("signal")'
	done
}

@test "INT, TERM and HUP leave an attached process running" {
	local signal
	start_sample "$VICTIM" -n 1000
	for signal in INT TERM HUP; do
		attach_json -p "$SAMPLE_PID"
		kill -$signal "$SPLAT_PID"
		finish_splat
	done
	open_gate
	finish "$SAMPLE_PID"
}

@test "a command that ignores TERM is killed" {
	splat_json -d "$(roomy 0.5)" -c 'trap "" TERM; echo "pid=$$"; exec sleep 600'
	has_ended "$(value pid)"
	assert_json '.stop.reason | is("duration")'
}

@test "a command that fails or crashes gives status 3 and a report" {
	splat_json -3 -c "'$VICTIM' -n 100; exit 7"
	assert_counts
	assert_json '.stop.command_status | is(7)'
	splat_json -3 -c "'$VICTIM' -n 100; kill -SEGV \$\$"
	assert_counts
}

@test "a closed pipe ends the run" {
	mkfifo pipe
	start_sample "$VICTIM"
	background bash -c 'exec "$@" >pipe' - "$SPLAT" -p "$SAMPLE_PID" --interval 0.1 2>splat.err
	head -n 1 pipe
	eventually has_ended "$PID"
	wait "$PID" || (($? == 1))
	assert_clean "$PID"
}

@test "a full disk is an error that leaves nothing" {
	background "$SPLAT" --format json -o /dev/full -- "$VICTIM" -n 100 2>splat.err
	SPLAT_PID=$PID finish_splat 1
	grep -q 'No space' splat.err
}

@test "a command that cannot run leaves nothing" {
	printf '#!/no/such/interpreter\n' >script
	chmod +x script
	splat_json -1 -- ./script
	splat_json -1 -- ./no-such-command
}

@test "the top-level buffer and other people's probes are left alone" {
	local group=other_$$ before after
	state() { cat "$TRACEFS"/{tracing_on,trace_clock,set_event,set_event_pid,trace_options}; }
	splat_json -- true
	echo "p:$group/probe $VICTIM:0x0" >>"$TRACEFS"/uprobe_events
	before=$(state)
	run "$SPLAT" -q --analyze -- "$VICTIM" -n 100
	after=$(state)
	echo "-:$group/probe" >>"$TRACEFS"/uprobe_events
	[[ $status == 0 && $before == "$after" ]]
}

# run_hampered WRAPPER...: splat either counts exactly or says why not, and leaves nothing.
run_hampered() {
	local status=0
	rm -f report.json
	background "$@" "$SPLAT" --engine uprobe --format json -o report.json -- "$VICTIM" -t 2 -n 50 \
		>sample.out 2>splat.err
	eventually has_ended "$PID"
	wait "$PID" || status=$?
	assert_clean "$PID"
	PATIENCE=2 eventually has_no_child
	case $status in
	0) assert_json '.system.acquisitions >= 100' '[.locks[].acquisitions] | includes(100)' ;;
	1) grep -q '^splat: ' splat.err && REFUSALS=$((REFUSALS + 1)) ;;
	*) fail "status $status under: $*" ;;
	esac
}

@test "running out of descriptors at each step leaves nothing" {
	local limit REFUSALS=0
	for ((limit = 8; limit <= 40; limit += $(sized 3 1))); do
		echo "limit $limit"
		run_hampered prlimit --nofile=$limit:$limit
	done
	((REFUSALS > 0))
}

# Prints "CALL N" for each call from the making of the instance to the last perf event: the set-up.
set_up_steps() {
	strace -o calls -e trace=mkdir,openat,write,perf_event_open,mmap,ioctl,clone,pipe2 \
		"$SPLAT" -q -- "$VICTIM" -n 1 >/dev/null
	awk -F'(' '/^[a-z]/ { n[$1]++ } /^mkdir.*instances/ { on = 1 }
		on && /^[a-z]/ && !/^mmap\(.*ANON|^syscall_/ { step[++steps] = $1 " " n[$1] }
		/^perf_event_open/ { last = steps }
		END { for (i = 1; i <= last; i++) print step[i] }' calls
}

@test "a failure injected at each step of the set-up leaves nothing" {
	need_command strace
	local steps index call nth REFUSALS=0
	mapfile -t steps < <(set_up_steps)
	((${#steps[@]} > 10))
	for ((index = 0; index < ${#steps[@]}; index += $(sized $((${#steps[@]} / 16 + 1)) 1))); do
		read -r call nth <<<"${steps[index]}"
		echo "failing $call number $nth"
		run_hampered strace -D -o calls -e trace="$call" -e inject="$call:error=EIO:when=$nth"
	done
	((REFUSALS > 0))
}

@test "a task that cannot be read is not taken for one that has gone" {
	need_command strace
	local opens nth REFUSALS=0
	strace -o calls -e trace=openat "$SPLAT" --engine uprobe --format json -o report.json -- \
		"$VICTIM" -t 2 -n 50 >/dev/null
	mapfile -t opens < <(grep '^openat' calls | grep -nE '"/proc/[0-9]+/stat"' | cut -d: -f1)
	for nth in "${opens[@]}"; do
		run_hampered strace -D -o calls -e trace=openat -e inject="openat:error=EIO:when=$nth"
	done
	[[ $nth ]]
}

@test "attaching and detaching again and again changes neither a busy program nor the figures" {
	local cycle
	start_sample "$VICTIM" -t 2 -s 3000 -p
	open_gate
	for ((cycle = 0; cycle < $(sized 5 200); cycle++)); do
		attach_json -p "$SAMPLE_PID" -d 0.2
		finish_splat
		assert_json '.locks | length | is(2)' '.system.contended | is(0)' \
			'.locks[] | .acquisitions > 0 and (.acquisitions - .releases | fabs) <= 1' \
			'.quality | .lost == 0 and .unpaired <= 4'
	done
	kill -TERM "$SAMPLE_PID"
	finish "$SAMPLE_PID"
}
