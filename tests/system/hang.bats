#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# splat hang, and the waits that are still open at the end of a run.
# bats file_tags=side-by-side

load helpers

# get_stuck PROGRAM WAY [NUMBER]: sets HUNG to the process that hangs.
get_stuck() {
	: >sample.out
	background "$@" >>sample.out
	eventually grep -q '^hung=' sample.out
	HUNG=$(value hung)
}

# look STATUS [OPTION...]: leaves the JSON in report.json.
look() {
	local status=0
	"$SPLAT" hang -p "$HUNG" --format json -o report.json "${@:2}" 2>splat.err || status=$?
	[[ $status == "$1" ]] || fail "splat hang exited with $status, not $1" "$(<report.json)"
}

# stuck STATUS WAY [NUMBER]
stuck() { get_stuck "$(program stuck)" "${@:2}" && look "$1"; }

# wait_of COMM: a filter for that thread's open wait.
wait_of() { echo ".open_waits[] | select(.comm == \"$1\")"; }

switches() { cat "/proc/$HUNG"/task/*/status | grep ctxt_switches; }
is_paused() { grep -q '^State:.S' "/proc/$1/status"; }
is_in_flock() { [[ $(<"/proc/$1/wchan") == *lock* ]]; }

@test "a cycle comes first, then those behind it, and no thread is woken" {
	get_stuck "$(program stuck)" cycle
	eventually is_paused "$HUNG"
	switches >before
	look 2
	switches | cmp - before
	assert_json '.open_waits | map([.comm, .type, .name, .holder.comm, .holder.state, .stuck]) | is([
		["one", "mutex", "second_lock", "two", "alive", true],
		["two", "mutex", "first_lock", "one", "alive", true],
		["bystander", "mutex", "first_lock", "one", "alive", true]])' \
		'.open_waits[0] | [.tid, .holder.tid] | is([$sample["one.tid"], $sample["two.tid"]])' \
		'.open_waits[0] | [.stack[0], .holder.stack[0]] | functions | is(["want_second", "want_first"])' \
		'.open_waits[].at_least_ns | between(2e8; 1e10)' \
		'.analysis | [.verdict, (.cycle | map(.comm))] | is(["deadlock", ["one", "two"]])' \
		'.other_threads[0].stack | functions | includes("idle")'
}

@test "a process that is stopped is said to be, and not to be free of waits" {
	get_stuck "$(program stuck)" cycle
	kill -STOP "$HUNG"
	eventually is_stopped "$HUNG"
	run -0 "$SPLAT" hang -p "$HUNG"
	kill -KILL "$HUNG"
	[[ $output == *'Every thread is stopped'*want_second* && $output != *'No hang'* ]]
}

@test "a deadlock is found while a thread takes signals, in a static program and in a container" {
	stuck 2 cycle_with_signals
	get_stuck "$(program stuck.static)" cycle
	look 2
	need_root
	get_stuck unshare --pid --kill-child "$(program stuck)" join
	HUNG=$(pgrep -P "$PID")
	look 2
	assert_json '.analysis.cycle | map(.comm) | is(["joiner", "worker"])'
	kill -KILL "$HUNG"
}

@test "a chain starts at its root, and equal stacks are one entry" {
	stuck 0 chain 20
	assert_json '.analysis.verdict | is("sleep")' '.open_waits | length | is(21)' \
		'.open_waits[0] | [.comm, .holder.comm, .holder.doing] | is(["middle", "sleeper", "sleeping"])' \
		'.open_waits[0].holder.stack | functions | includes("keep_first")'
	run -0 "$SPLAT" hang -p "$HUNG"
	[[ $output == *'is in the way of 21 threads'*keep_first*middle*'20 threads: crowd'* ]]
	[[ $(grep -c want_second <<<"$output") == 1 ]]
}

@test "a cycle through a join, a stream's lock or a priority-inheriting mutex" {
	stuck 2 join
	assert_json "$(wait_of joiner) | [.type, .holder.tid] | is([\"join\", \$sample[\"worker.tid\"]])"
	stuck 2 stream
	assert_json "$(wait_of one) | .holder.comm | is(\"two\")" '.analysis.cycle | length | is(2)'
	stuck 2 cycle_of_inheriting
	assert_json '.analysis.verdict_text | contains("priority-inheriting")'
}

# bats test_tags=asan
@test "a reader that asks again, behind a queued writer" {
	stuck 2 reread
	assert_json "$(wait_of reader) | .holder | [.comm, .role] | is([\"writer\", \"queued-writer\"])" \
		"$(wait_of writer) | .holder | [.comm, .site.function] | is([\"reader\", \"scan_and_look_up\"])"
	need_root
	splat_json -2 --threshold 100ms -d "$(roomy 0.4)" -p "$HUNG"
	assert_json '.analysis | [.verdict, (.cycle | map(.comm) | sort)] | is(["deadlock", ["reader", "writer"]])'
	stuck 0 slow_reader
	assert_json "$(wait_of writer) | .holder.comm | is(\"scanner\")"
}

@test "a signal handler that enters the C library again" {
	stuck 2 handler
	assert_json '.open_waits[0] | .holder.tid == .tid and .holder.role == "interrupted"' \
		'.open_waits[0].stack | functions | includes("on_alarm")' \
		'.analysis.verdict_text | contains("signal handler")'
	stuck 0 slow_libc
	assert_json "$(wait_of waiter) | .holder | [.comm, .guessed] | is([\"holder\", true])"
}

@test "a holder that exited, was cancelled or was left at a fork" {
	local way
	for way in exited:exited cancelled:exited forked:forked; do
		stuck 2 "${way%:*}"
		assert_json ".analysis.verdict | is(\"holder-${way#*:}\")" \
			".open_waits[0].holder | [.state, .tid] | is([\"${way#*:}\", \$sample[\"holder.tid\"]])"
	done
	stuck 2 forked_in_libc
	assert_json '.open_waits[0].holder | [.state, .tid] | is(["forked", null])'
}

@test "a lock from before a daemon's fork is dead only if its first thread cannot unlock either" {
	stuck 0 daemon_holds
	assert_json '.open_waits[0] | [.stuck, .holder.state, .holder.guessed] | is([false, "forked", true])'
	run -0 "$SPLAT" hang -p "$HUNG"
	[[ $output == *'probably'*'left behind at a fork'*'or by'*'first thread'* ]]
	stuck 2 daemon_joins
	assert_json "$(wait_of waiter) | .stuck"
}

@test "a wait that keeps timing out and trying again is no all-clear" {
	get_stuck "$(program stuck)" retries
	# A look may find it awake, between two tries.
	says_so() { "$SPLAT" hang -p "$HUNG" | grep 'waited for the same lock at both looks'; }
	eventually says_so
}

@test "holders in other processes: shared memory, ranges of a file, and a cycle of files" {
	stuck 0 shared
	assert_json ".open_waits[0].holder | [.tid, .doing] | is([$PID, \"sleeping\"])"
	kill -STOP "$PID"
	eventually is_stopped "$PID"
	look 0
	assert_json '.analysis.verdict | is("holder-stopped")'
	stuck 0 ranges
	assert_json '.open_waits[0] | .holder.pid == $sample.second and (.name | endswith("/table"))'
	get_stuck "$(program stuck)" files
	eventually is_in_flock "$HUNG"
	eventually is_in_flock "$(value child)"
	look 2
	assert_json ".analysis.cycle | map(.pid) | is([$HUNG, \$sample.child])"
}

@test "threads that all sleep on conditions are no deadlock, but splat says so" {
	stuck 0 lost_wake_up
	assert_json '.analysis.verdict | is("all-asleep")' \
		"$(wait_of two) | [.type, .name, .holder] | is([\"cond\", \"work_ready\", null])"
	stuck 0 idle_pool
	assert_json '.analysis | is(null)'
}

@test "what only looks like a deadlock is none" {
	local way
	for way in timed_cycle forked_by_holder ping_pong busy; do
		stuck 0 "$way"
		assert_json 'all(.open_waits[]; .stuck | not)'
	done
}

@test "a lock of the program's own has no known holder, and a whole stack" {
	[[ $(uname -m) == x86_64 ]] || skip_because "elsewhere /proc does not show who called syscall()"
	stuck 0 own_lock
	assert_json '.open_waits[0] | [.type, .holder, .stack_cut] | is(["futex", null, false])' \
		'.open_waits[0].stack | functions | is(["sleep_on_word", "thread_main"])'
}

@test "locks that name no owner are a deadlock when no thread is left" {
	need_compiler musl-gcc
	get_stuck "$(program stuck.musl)" cycle_of_all
	look 2
	assert_json '.analysis.verdict_text | contains("none is left")'
	get_stuck "$(program stuck.musl)" cycle
	look 0
}

@test "--comm and --children choose the processes" {
	cp "$(program stuck)" "stuck$$"
	get_stuck "./stuck$$" forked
	run -2 "$SPLAT" hang --comm "stuck$$"
	[[ $output == *'4 threads'*'left behind at a fork'* ]]
	run -0 "$SPLAT" hang -p "$PID"
	[[ $output == *'--children adds it'* ]]
	run -2 "$SPLAT" hang -p "$PID" --children
}

# refused STATUS PATTERN ARG...: one line on stderr, and nothing else.
refused() {
	run "-$1" --separate-stderr "${@:3}"
	# shellcheck disable=SC2053,SC2154 # it is a pattern, and run sets these
	[[ -z $output && ${#stderr_lines[@]} == 1 && $stderr == $2 ]] || fail "$stderr"
}

@test "a process that is gone, foreign or not ours gets the cause and the next step" {
	background true
	finish "$PID"
	refused 1 "*no such process: $PID; see*" "$SPLAT" hang -p "$PID"
	refused 64 '*name them with --pid*' "$SPLAT" hang
	refused 64 '*name a process with -p 12' "$SPLAT" hang 12
	refused 64 '*use text or json' "$SPLAT" hang -p 1 --format csv
	need_root
	get_stuck "$(program stuck)" idle_pool
	refused 1 '*may not be read by this user; run splat as root' \
		setpriv --reuid=65534 --clear-groups /dev/fd/4 hang -p "$HUNG" 4<"$SPLAT"
	# This shell has children, which get no notice before the refusal.
	refused 1 '*may not be read by this user; run splat as root' \
		setpriv --reuid=65534 --clear-groups /dev/fd/4 hang -p "$BASHPID" 4<"$SPLAT"
	get_stuck "$(program stuck.m32)" idle_pool
	refused 1 '*is 32-bit*' "$SPLAT" hang -p "$HUNG"
}

# bats test_tags=asan
@test "a run that ends with open waits lists them, under every engine and from its trace" {
	local engine
	need_root
	for engine in uprobe futex preload; do
		splat_json --engine "$engine" -d "$(roomy 0.6)" -- "$(program stuck)" chain
		assert_json '.open_waits | map(.comm) | is(["middle", "crowd", "crowd", "crowd"])' \
			'.open_waits[0].holder.stack | functions | includes("keep_first")' \
			'.open_waits[].at_least_ns | between(2e8; 1e10)'
	done
	run -0 "$SPLAT" trace -d "$(roomy 0.6)" -- "$(program stuck)" chain
	run -0 "$SPLAT" report
	[[ $output == *'is in the way of 4 threads'*'taken in keep_first'*'3 threads: crowd'* ]]
}

@test "a run finds a deadlock through a join, which its events do not show" {
	need_root
	get_stuck "$(program stuck)" join
	run -2 "$SPLAT" -q -d 0.3 -p "$HUNG"
	[[ $output == *'## deadlock of 2 threads'*'joins       worker'* ]]
	[[ $(grep -c '^  Deadlock: ' <<<"$output") == 1 ]]
}
