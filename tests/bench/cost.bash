# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # row reads the widths
#
# What observing costs the program. bpftrace patches every process that maps the file it probes, so
# it only ever gets a private copy of libc, and all that is compared with it runs on that copy.

OBSERVERS=(untraced futex preload uprobe bpftrace DRD)

copy_libc() {
	mkdir libc
	LIBC=$PWD/libc/libc.so.6
	cp "$(grep -m1 -o '/.*/libc\.so\.6$' /proc/self/maps)" "$LIBC"
	sed "s|LIBC|$LIBC|" "$HERE/locks.bt" >locks.bt
}

# begin_observer NAME [SPLAT_OPTION...]: sets UNDER, the words to put before a command.
begin_observer() {
	UNDER=(env "LD_LIBRARY_PATH=${LIBC%/*}")
	local splat=("$SPLAT" --format json -o report.json --engine "$@")
	case $1 in
	uprobe) UNDER+=("${splat[@]}" --lib "$LIBC" --) ;;
	futex | preload) UNDER+=("${splat[@]}" --) ;;
	DRD)
		# memcached sets its limit on files to 1024, and valgrind allows no change.
		UNDER+=(prlimit --nofile=1024: valgrind -q --tool=drd --fair-sched=yes
			--exclusive-threshold=10 --log-file=/dev/null)
		;;
	bpftrace)
		: >bpftrace.out
		background bpftrace -B line locks.bt >>bpftrace.out 2>&1
		BPFTRACE=$PID
		eventually grep -q '^ready' bpftrace.out
		;;
	esac
}

end_observer() {
	[[ $1 == bpftrace ]] || return 0
	kill -INT "$BPFTRACE"
	wait "$BPFTRACE"
	grep -q '^@hold' bpftrace.out || die "bpftrace saw no lock"
}

# time_pairs SERIES PAIRS [LOOP_OPTION...]
time_pairs() {
	run "${UNDER[@]}" "$SAMPLE/loop" -n "$(scaled "$2" 2000)" "${@:3}"
	keep "$1" "$(value ns_per_pair)"
}

# The probes are in place while the traced program sleeps at its gate.
time_bystander() {
	begin_observer untraced
	time_pairs alone 20000000
	begin_observer uprobe
	: >target.out
	SAMPLE_GATE=$PWD/never background "${UNDER[@]}" "$SAMPLE/many" locks >>target.out 2>&1
	local tracer=$PID
	eventually grep -q '^ready=' target.out
	begin_observer untraced
	time_pairs bystander 20000000
	end_job "$tracer"
}

pair_row() { row "$1" "$(shown "$2")" "$(figure "$(ratio "$2" "$3")")" "of $3"; }

section_pair() {
	copy_libc
	for _ in $(rounds 7); do
		begin_observer bpftrace
		time_pairs bpftrace 30000
		end_observer bpftrace
		begin_observer uprobe --threshold 1s
		time_pairs threshold 60000
		begin_observer uprobe
		time_pairs uprobe 60000
		begin_observer uprobe -g
		time_pairs stacks 60000
		time_bystander
	done
	heading "An uncontended lock and unlock under uprobes"
	CELL_WIDTH=13
	row '' ns ratio
	row untraced "$(shown alone)"
	row bpftrace "$(shown bpftrace)"
	pair_row splat uprobe bpftrace
	pair_row 'splat --threshold 1s' threshold uprobe
	pair_row 'splat -g' stacks uprobe
	pair_row 'a bystander on the same libc' bystander alone
	verdict "uprobe: a pair, against bpftrace" "$(ratio uprobe bpftrace)" x '<=' 0.40
	verdict "uprobe: a bystander is slower by" "$(excess bystander alone)" % '<=' 5
	verdict "uprobe: --threshold adds to a pair" "$(excess threshold uprobe)" % '<=' 15
	verdict "uprobe: -g adds to a pair" "$(excess stacks uprobe)" % '<=' 15
}

time_sysbench() {
	local locks=20000
	[[ $1 != DRD ]] || locks=1000
	locks=$(scaled $locks 500)
	run "${UNDER[@]}" sysbench mutex --threads=4 --mutex-locks="$locks" run
	keep "sysbench.$1" "$(calc "$(awk '/total time:/ { print $3 + 0 }' out) * 1e9 / $locks")"
}

time_workloads() {
	local pairs=30000
	[[ $1 != @(untraced|futex|preload) ]] || pairs=5000000
	# Long enough that splat's start, on the other CPU, is no part of it.
	time_pairs "free.$1" $((pairs > 30000 ? pairs * 6 : pairs))
	if [[ $1 == @(preload|uprobe) ]]; then
		keep "estimate.$1" "$(calc "$(json .quality.probes_total_ns) / $(value pairs)")"
	fi
	time_pairs "contended.$1" $((pairs / 3)) -t 2
	time_sysbench "$1"
}

print_engines() {
	local observer load cells LABEL_WIDTH=10 CELL_WIDTH=17
	heading "Each workload under each observer, and its ratio to the untraced run"
	row '' 'uncontended' 'contended' 'sysbench'
	row '' 'ns a pair' 'ns a pair' 'ns a lock'
	for observer in "${OBSERVERS[@]}"; do
		cells=()
		for load in free contended sysbench; do
			cells+=("$(printf '%s %5sx' "$(shown "$load.$observer")" \
				"$(figure "$(ratio "$load.$observer" "$load.untraced")")")")
		done
		row "${observer/DRD/DRD *}" "${cells[@]}"
	done
	echo "  * with a twentieth of sysbench's locks"

	heading "What splat adds to an uncontended pair, ns"
	row '' measured 'its estimate'
	for observer in preload uprobe; do
		row $observer "$(figure "$(calc "$(median free.$observer) - $(median free.untraced)")")" \
			"$(shown estimate.$observer)"
	done
}

section_engines() {
	local round observer
	copy_libc
	# The small differences need more rounds than the large ones.
	for round in $(rounds 9); do
		for observer in "${OBSERVERS[@]:0:round <= 3 ? 6 : 3}"; do
			begin_observer "$observer"
			time_workloads "$observer"
			end_observer "$observer"
		done
	done
	print_engines
	verdict "futex: a pair is slower by" "$(excess free.futex free.untraced)" % '<=' 3
}

# keep_error SERIES LOCK wait|hold
keep_error() {
	local reported
	reported=$(json "[.locks[] | select(.name == \"$2\") | .$3.avg_ns][0] // empty")
	keep "$1.own" "$(value "$3_ns")"
	[[ -z $reported ]] || keep "$1" "$(calc "100 * ($reported / $(value "$3_ns") - 1)")"
}

error_cell() {
	echo "$(shown "$1")% of $(figure "$(calc "$(median "$1.own") / 1000")")" | sed 's/^-%.*/-/'
}

section_accuracy() {
	local engine kind ns cells LABEL_WIDTH=16 CELL_WIDTH=19
	local -A repeats=([1000]=5000 [100000]=1000 [10000000]=15)
	for _ in $(rounds 3); do
		for engine in uprobe preload futex; do
			for ns in "${!repeats[@]}"; do
				run "$SPLAT" --engine $engine --format json -o report.json -- \
					"$PROGRAM/self_timed" "$ns" "$(scaled "${repeats[$ns]}" 3)"
				keep_error "$engine.hold.$ns" held_lock hold
				keep_error "$engine.wait.$ns" awaited_lock wait
			done
		done
	done
	heading "Error of the reported mean, against the program's own mean in us"
	row 'lock kept for' '1 us' '100 us' '10 ms'
	for engine in uprobe preload futex; do
		for kind in wait hold; do
			cells=()
			for ns in 1000 100000 10000000; do cells+=("$(error_cell "$engine.$kind.$ns")"); done
			row "$engine $kind" "${cells[@]}"
		done
	done
}
