# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # row reads the widths
#
# The futex engine and its in-kernel filter: programs that only hand work on, a flood of real futex
# calls, and large targets.

# NAME|THE SAMPLE'S ARGUMENTS|SPLAT'S OPTIONS|THE MOST THAT IT MAY COST
HANDOFF_ROWS=(
	'condition round trip|condition||1.7'
	'pipe round trip|pipe||1.2'
	'the same, --threshold|pipe|--threshold 10s|1.5'
	'wake of nobody|wake 30000||'
	'system call|call 30000||'
)

# shellcheck disable=SC2086 # lists of arguments
time_handoff() {
	run "$SAMPLE/handoff" $2
	keep "$1.plain" "$(value turn_ns)"
	run "$SPLAT" --engine futex $3 --format json -o report.json -- "$SAMPLE/handoff" $2
	keep "$1" "$(value turn_ns)"
	keep "$1.told" "$(json '100 * .quality.probe_share')"
}

section_handoff() {
	local entry name arguments options limit measured off worst=1
	for _ in $(rounds 11); do
		for entry in "${HANDOFF_ROWS[@]}"; do
			IFS='|' read -r name arguments options limit <<<"$entry"
			time_handoff "$name" "$arguments" "$options"
		done
	done
	heading "The futex engine with no lock contended: CPU ns, and its share of the CPU time in percent"
	row '' untraced traced ratio measured 'in heading'
	for entry in "${HANDOFF_ROWS[@]}"; do
		IFS='|' read -r name arguments options limit <<<"$entry"
		measured=$(calc "100 - 100 / $(ratio "$name" "$name.plain")")
		row "$name" "$(shown "$name.plain")" "$(shown "$name")" \
			"$(figure "$(ratio "$name" "$name.plain")")" "$(figure "$measured")" "$(shown "$name.told")"
		[[ -z $limit ]] || verdict "futex: $name" "$(ratio "$name" "$name.plain")" x '<=' "$limit"
		off=$(calc "exp(sqrt(log($measured / $(median "$name.told")) ^ 2))")
		worst=$(calc "$off > $worst ? $off : $worst")
	done
	verdict "futex: the heading's cost is off by" "$worst" x '<=' 2
}

section_rocksdb() {
	local bench=(db_bench --db=db --num=200000 --compression_type=none --cache_numshardbits=0)
	local read=("${bench[@]}" --benchmarks=readrandom --use_existing_db --threads=8
		--duration="$(scaled 4)")
	run "${bench[@]}" --benchmarks=fillseq,compact
	for _ in $(rounds 3); do
		run "${read[@]}"
		keep plain "$(grep -oP 'micros/op \K\d+' out)"
		run "$SPLAT" --engine futex --format json -o report.json -- "${read[@]}"
		keep traced "$(grep -oP 'micros/op \K\d+' out)"
		keep events "$(json .quality.events)"
		keep lost "$(json '.quality | .lost + .lost_sleeps')"
		keep stacks "$(json .quality.lost_stacks)"
	done
	heading "db_bench readrandom, 8 threads and one cache shard, under the futex engine"
	row '' 'untraced/s' 'traced/s' events
	row reads "$(shown plain)" "$(shown traced)" "$(shown events)"
	verdict "futex: events lost on db_bench" "$(largest lost)" '' '<=' 0
	verdict "stacks cut short or lost there" "$(largest stacks)" '' '<=' 0
}

# time_attach PROCESSES THREADS
time_attach() {
	local pool
	: >pool.out
	SAMPLE_GATE=never background "$SAMPLE/pool" "$@" >>pool.out
	pool=$PID
	eventually grep -q '^ready=' pool.out
	for _ in $(rounds 3); do
		timed_run "$SPLAT" -q --engine futex -p "$pool" --children -d 1ms
		keep "attach.$1" "$ELAPSED"
	done
	end_job "$pool"
}

section_attach() {
	time_attach 1 2000
	time_attach 200 1
	verdict "futex: attach and detach, 2,000 threads" "$(largest attach.1)" s '<' 2
	verdict "the same, 200 processes" "$(largest attach.200)" s '<' 2
}
