# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the built-in definitions cost: at the start on a large server, and for a lock that is free.

# The locks that have a definition and are not built on a pthread lock, as PROGRAM:KIND.
FREE_LOCKS=(abseil:mutex tbb:mutex tbb:rw glib:mutex qt:mutex qt:rw gomp:critical gomp:lock
	llvm_omp:critical llvm_omp:lock rust:mutex rust:rw rust:parking_lot)

# time_start SERIES OPTION...: from splat's exec until it says that it is tracing.
time_start() {
	local began=$EPOCHREALTIME line
	while read -r line; do
		[[ $line != 'splat: tracing'* ]] || keep "$1" "$(calc "1000 * ($EPOCHREALTIME - $began)")"
	done < <("$SPLAT" -q -d 10ms "${@:2}" 2>&1 >/dev/null)
}

time_start_on_mariadb() {
	local own=(--no-defaults --datadir="$PWD/data" --user=root)
	run mariadb-install-db "${own[@]}" --skip-test-db
	background /usr/sbin/mariadbd "${own[@]}" --socket="$PWD/socket" --skip-networking 2>server.err
	eventually grep -qs 'ready for connections' server.err
	for _ in $(rounds 9); do
		time_start whole -p "$PID"
		run "$PROGRAM/scan_definitions" "$PID"
		keep scan "$(value ms)"
	done
	end_job "$PID"
	heading 'Starting on mariadbd, ms'
	row 'until it is tracing' "$(shown whole)"
	row 'of which the definitions' "$(shown scan)"
	verdict 'definitions: added to a start on mariadbd' "$(median scan)" ms '<=' 100
}

section_definitions() {
	time_start_on_mariadb
	heading 'A free lock and unlock, ns'
	row '' untraced traced ratio events
	local lock command events=0
	for lock in "${FREE_LOCKS[@]}"; do
		command=("$BUILD/zoo/${lock%:*}" "${lock#*:}" "$(scaled 3000000 10000)")
		for _ in $(rounds 7); do
			run "${command[@]}"
			keep "$lock" "$(calc "$(value pair_ps) / 1000")"
			run "$SPLAT" --format json -o report.json -- "${command[@]}"
			keep "$lock.traced" "$(calc "$(value pair_ps) / 1000")"
		done
		events=$(json .quality.events)
		keep ratios "$(ratio "$lock.traced" "$lock")"
		keep events "$(calc "$events / ${command[2]}")"
		row "$lock" "$(shown "$lock")" "$(shown "$lock.traced")" \
			"$(figure "$(ratio "$lock.traced" "$lock")")" "$events"
	done
	verdict 'definitions: a free lock, median of all kinds' "$(median ratios)" x '<=' 1.05
	verdict 'definitions: events for each free pair, at most' "$(largest events)" '' '<' 0.001
}
