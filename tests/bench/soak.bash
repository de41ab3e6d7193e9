# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Long runs under a light load, side by side. A lock or a thread that has ended keeps its row until
# the memory cap, so the runs with churn get a small cap, which they reach in their first quarter
# even under the futex engine, which sees the fewest.

declare -A soakers

# start_soaker NAME SPLAT_ARG...
start_soaker() {
	background "$SPLAT" top -o "$1.out" "${@:2}" 2>"$1.err"
	soakers[$1]=$PID
}

watch_soakers() {
	local name mb is_alive=1
	while ((is_alive)); do
		sleep "$1"
		is_alive=0
		for name in "${!soakers[@]}"; do
			mb=$(resident_mb "${soakers[$name]}") || continue
			[[ -z $mb ]] || { keep "$name" "$mb" && is_alive=1; }
		done
	done
}

# quarter NAME NUMBER: the median size in that quarter of the run.
quarter() {
	local count
	count=$(wc -l <"$1.series")
	sed -n "$((count * ($2 - 1) / 4 + 1)),$((count * $2 / 4))p" "$1.series" | median_of_input
}

# judge_soaker NAME EXIT_STATUS LABEL
judge_soaker() {
	local status=0 number sizes=()
	wait "${soakers[$1]}" || status=$?
	((status == $2)) || die "the soak's run '$1' ended with status $status" "$(<"$1.err")"
	for number in 1 2 3 4; do sizes+=("$(figure "$(quarter "$1" $number)")"); done
	LABEL_WIDTH=42 CELL_WIDTH=9 row "$3" "${sizes[@]}"
	verdict "growth: $3" "$(calc "100 * ($(quarter "$1" 4) / $(quarter "$1" 2) - 1)")" % '<=' 5
}

section_soak() {
	local long short engine cap=(--max-memory 1m)
	long=$(scaled 1200 16) short=$(scaled 600 8)
	start_soaker steady -- "$PROGRAM/paced" steady "$long"
	for engine in uprobe futex; do
		start_soaker $engine --engine $engine "${cap[@]}" -- "$PROGRAM/paced" churn "$long"
	done
	# Its rings become resident as they fill, and the usual 1 MB would take the whole run.
	start_soaker preload --engine preload --buffer-size 128k "${cap[@]}" -- \
		"$PROGRAM/paced" churn "$long"
	# These end with a hit, which shows that they were still watching.
	start_soaker hit -q --threshold 2s -- "$PROGRAM/paced" steady "$short" 5
	start_soaker churning_hit -q --threshold 2s "${cap[@]}" -- "$PROGRAM/paced" churn "$short" 5
	watch_soakers "$(scaled 5)"

	heading "Resident memory over time, MB (churn: with ${cap[*]})"
	LABEL_WIDTH=42 CELL_WIDTH=9 row quarter first second third last
	judge_soaker steady 0 "$long s, steady, uprobe"
	for engine in uprobe preload futex; do
		judge_soaker $engine 0 "$long s, churn, $engine"
	done
	judge_soaker hit 2 "$short s to a hit, steady"
	judge_soaker churning_hit 2 "$short s to a hit, churn"
}
