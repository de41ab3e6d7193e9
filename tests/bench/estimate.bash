# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # row reads the widths
#
# The uprobes' cost as the heading gives it, against the CPU time that they really add.

# NAME|THE PROGRAM, WITH $n FOR HOW MUCH IT DOES|n UNTRACED|n TRACED
# shellcheck disable=SC2016 # expanded for each run
PROBED_WORKLOADS=(
	'a free pair|$SAMPLE/loop -n $n|30000000|150000'
	'two threads on one lock|$SAMPLE/loop -t 2 -n $n|3000000|50000'
	'sysbench mutex, much work|sysbench mutex --threads=2 --mutex-locks=$n --mutex-loops=20000 run|30000|30000'
	'the same, little work|sysbench mutex --threads=2 --mutex-locks=$n --mutex-loops=2000 run|200000|50000'
)

# cpu_for_each COUNT COMMAND [WORD...]: prints the CPU ns for each of that many, under those words.
cpu_for_each() {
	local n=$1 command
	eval "command=($2)"
	run "${@:3}" time -f '%U + %S' -o cpu "${command[@]}"
	calc "1e9 * ($(<cpu)) / $n"
}

server_cpu_ns() { cat "/proc/$SERVER"/task/*/schedstat | awk '{ ns += $1 } END { printf "%.0f\n", ns }'; }

cpu_for_each_request() {
	local before rate WINDOW_MS=400
	before=$(server_cpu_ns)
	rate=$(load_window "$SERVER_PORT" 0)
	calc "($(server_cpu_ns) - $before) / ($rate * $WINDOW_MS / 1000)"
}

# keep_share NAME UNTRACED TRACED: of CPU time for the same work, beside the one in report.json.
keep_share() {
	keep "$1" "$(calc "100 * (1 - $2 / $3)")"
	keep "$1.told" "$(json '100 * .quality.probe_share')"
}

section_estimate() {
	local entry name command plain traced off names=() worst=1
	local probed=("$SPLAT" --engine uprobe --format json -o report.json)
	split_cpus
	start_memcached
	SERVER=$PID SERVER_PORT=$PORT
	for _ in $(rounds 5); do
		names=()
		for entry in "${PROBED_WORKLOADS[@]}"; do
			IFS='|' read -r name command plain traced <<<"$entry"
			names+=("$name")
			plain=$(cpu_for_each "$plain" "$command")
			traced=$(cpu_for_each "$traced" "$command" "${probed[@]}" --)
			keep_share "$name" "$plain" "$traced"
		done
		plain=$(cpu_for_each_request)
		attach_splat "${probed[@]:1}"
		traced=$(cpu_for_each_request)
		"${END[@]}"
		keep_share memcached "$plain" "$traced"
	done
	heading "The uprobe engine's share of the target's CPU time, in percent"
	row '' measured 'in heading'
	for name in "${names[@]}" memcached; do
		row "$name" "$(shown "$name")" "$(shown "$name.told")"
		off=$(calc "exp(sqrt(log($(median "$name") / $(median "$name.told")) ^ 2))")
		worst=$(calc "$off > $worst ? $off : $worst")
	done
	verdict "uprobe: the heading's cost is off by" "$worst" x '<=' 2
}
