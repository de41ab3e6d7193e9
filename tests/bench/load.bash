# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# splat's own speed and size.

JSON=(--format json -o report.json)

# flood_row LABEL: from the report of the last run.
flood_row() {
	row "$1" "$(json .quality.events)" "$(json .quality.lost)"
	verdict "lost by $1" "$(json .quality.lost)" '' '<=' 0
}

section_flood() {
	local seconds
	heading "Two threads locking flat out, at default settings"
	row '' events lost
	seconds=$(scaled 30)
	run "$SPLAT" "${JSON[@]}" -- "$SAMPLE/loop" -t 2 -s "$seconds"
	flood_row "top, one lock, $seconds s"
	seconds=$(scaled 10)
	run "$SPLAT" "${JSON[@]}" -- "$SAMPLE/loop" -t 2 -p -s "$seconds"
	flood_row "top, a lock each, $seconds s"
	run "$SPLAT" trace -o trace.txt -- "$SAMPLE/loop" -t 2 -s "$seconds"
	run "$SPLAT" report "${JSON[@]}" trace.txt
	rm trace.txt
	flood_row "trace, one lock, $seconds s"
}

section_model() {
	local mix
	for _ in $(rounds 5); do
		for mix in free contended; do
			run "$PROGRAM/drive_model" $mix "$(scaled 10000000 1000000)"
			keep $mix "$(calc "$(value events_per_s) / 1e6")"
		done
	done
	verdict "model: events, no contention" "$(median free)" M/s '>=' 10
	verdict "model: events, every second lock call waits" "$(median contended)" M/s '>=' 10
}

# size_row SERIES LABEL COMMAND...
size_row() {
	timed_run "$SPLAT" top -q -o table.txt -- "${@:3}"
	keep "$1.mb" "$PEAK_MB"
	row "$2" "$(figure "$ELAPSED")" "$(figure "$PEAK_MB")"
}

section_scale() {
	local locks threads
	locks=$(scaled 100000 10000) threads=$(scaled 5000 100)
	heading "The usual size and ten times it, from start to exit"
	row '' seconds 'peak MB'
	size_row few "$((locks / 10)) locks" "$SAMPLE/many" locks $((locks / 10))
	size_row usual "$locks locks" "$SAMPLE/many" locks "$locks"
	size_row large "$((locks * 10)) locks" "$SAMPLE/many" locks $((locks * 10))
	size_row shared "$locks locks, each in 4 threads" "$PROGRAM/spread" "$locks" 4
	size_row threads "$threads short threads" "$SAMPLE/many" threads "$threads"
	size_row more_threads "$((threads * 10)) short threads" "$SAMPLE/many" threads $((threads * 10))
	verdict "memory: $locks locks" "$(median usual.mb)" MB '<=' 128
	verdict "memory: $locks locks, each in 4 threads" "$(median shared.mb)" MB '<=' 128
	verdict "memory: $locks locks against a tenth" "$(ratio usual.mb few.mb)" x '<=' 10
	verdict "memory: $((locks * 10)) locks against a tenth" "$(ratio large.mb usual.mb)" x '<=' 10
}

section_report() {
	local pairs size
	pairs=$(scaled 100000 5000)
	run "$SPLAT" trace -o short.txt -- "$SAMPLE/loop" -t 2 -n "$pairs"
	run "$SPLAT" trace -o long.txt -- "$SAMPLE/loop" -t 2 -n $((pairs * 10))
	sync short.txt long.txt
	for _ in $(rounds 5); do
		for size in short long; do
			timed_run "$SPLAT" report "${JSON[@]}" $size.txt
			keep $size.events "$(json .quality.events)"
			keep $size.s "$ELAPSED"
			keep $size.mb "$PEAK_MB"
		done
	done
	rm short.txt long.txt
	heading "splat report on a trace of two threads and one lock"
	row '' events seconds 'peak MB'
	for size in short long; do
		row $size "$(shown $size.events)" "$(shown $size.s)" "$(shown $size.mb)"
	done
	verdict "report: events" "$(calc "$(ratio long.events long.s) / 1e6")" M/s '>=' 3
	# How many events contention adds differs from trace to trace.
	verdict "report: time for ten times the events" \
		"$(calc "10 * $(ratio long.s short.s) / $(ratio long.events short.events)")" x '<=' 11
	verdict "report: more memory for ten times the events" "$(excess long.mb short.mb)" % '<=' 5
}

cpu_ns() { cat "/proc/$1"/task/*/schedstat | awk '{ ns += $1 } END { printf "%.0f\n", ns }'; }

screen() { tmux -u -f /dev/null -S tmux.socket "$@"; }
screen_shows() { screen capture-pane -p | grep -q "$1"; }

# The program has used its locks, and the shell that ran it then sleeps.
time_idle_top() {
	local splat before start
	screen new-session -d -x 120 -y 40 "$SPLAT" top -c \
		"$(printf %q "$SAMPLE/many") locks $1; exec sleep 100"
	splat=$(screen display-message -p '#{pane_pid}')
	eventually screen_shows "pairs=$1"
	sleep 3
	before=$(cpu_ns "$splat") start=$EPOCHREALTIME
	sleep "$(scaled 10 2)"
	keep idle "$(calc "($(cpu_ns "$splat") - $before) / 1e7 / ($EPOCHREALTIME - $start)")"
	screen send-keys q
	eventually test ! -e "/proc/$splat/fd/0"
}

section_screen() {
	local locks=100000
	trap 'screen kill-server 2>/dev/null || true' EXIT
	run "$PROGRAM/drive_model" refresh $locks
	sed -n 's/^refresh_ms=//p' out >refresh.series
	verdict "top: a refresh, $locks locks all in use" "$(median refresh)" ms '<' 50
	time_idle_top $locks
	verdict "top: of a core, $locks locks, target idle" "$(median idle)" % '<' 1
}

# time_interrupt SERIES SPLAT_ARG...: Ctrl-C reaches a splat whose rings are full and still flooded.
time_interrupt() {
	local flood start
	background "$SAMPLE/loop" -t 3 -p -s 600 >/dev/null
	flood=$PID
	: >err
	background "$SPLAT" "${JSON[@]}" -p "$flood" "${@:2}" 2>>err
	eventually grep -q '^splat: tracing' err
	kill -STOP "$PID"
	sleep 1
	start=$EPOCHREALTIME
	kill -INT "$PID"
	kill -CONT "$PID"
	wait "$PID" || die "splat failed after Ctrl-C" "$(<err)"
	keep "$1" "$(calc "$EPOCHREALTIME - $start")"
	end_job "$flood"
}

section_latency() {
	local status
	for _ in $(rounds 7); do
		timed_run "$SPLAT" top -q -- true
		keep true "$ELAPSED"
		status=0
		timeout 60 "$SPLAT" -q --threshold 20ms -o table.txt -- "$PROGRAM/stall" >out 2>err ||
			status=$?
		((status == 2)) || die "the threshold was not hit" "$(<err)"
		keep stop "$(calc "$(value unprobed_after_ns) / 1e6")"
		time_interrupt plain
		time_interrupt watching --threshold 10s -g
	done
	verdict "tracing 'true', from start to exit" "$(median true)" s '<' 1
	verdict "from a hit until the probes are gone" "$(median stop)" ms '<=' 100
	verdict "flooded: from Ctrl-C to exit" "$(median plain)" s '<=' 1
	verdict "the same with --threshold and -g" "$(median watching)" s '<=' 1
}
