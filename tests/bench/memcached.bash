# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # row reads the widths
#
# What observing costs a busy server. One memcached serves many short windows of load, and each
# observed window is set against the untraced ones on both sides of it.

# NAME|ROUNDS|THE MOST THAT IT MAY LOSE, IN PERCENT|WHAT BEGINS IT. NAME may be given in BENCH_ROWS.
MEMCACHED_ROWS=(
	'control|30||true'
	'attach|30|3|attach_splat'
	'futex|30|3|attach_splat --engine futex'
	'preload|30|5|attach_splat --engine preload'
	'uprobe|6||attach_splat --engine uprobe'
	'bpftrace|6||attach_bpftrace'
	'DRD|6||switch_to_drd'
)
WINDOW_MS=100
# Long enough for a governed attach to have taken its probes out.
SETTLE_MS=200

# The server gets the upper half of the CPUs, and the client the lower. splat chooses for itself.
split_cpus() {
	local cpus
	mapfile -t cpus < <(lscpu --online --parse=CPU | grep -v '^#')
	CLIENT_CPUS=$(IFS=, && echo "${cpus[*]:0:${#cpus[@]}/2}")
	SERVER_CPUS=$(IFS=, && echo "${cpus[*]:${#cpus[@]}/2}")
}

# start_memcached [WORD...]: under those words. Sets PID and PORT. It picks a free port itself, so
# the client can reach no other server.
start_memcached() {
	rm -f port
	MEMCACHED_PORT_FILENAME=$PWD/port background taskset -c "$SERVER_CPUS" "$@" \
		memcached -l 127.0.0.1 -p -1 -U 0 -t 2 -u root >memcached.out 2>&1
	eventually grep -qs '^TCP INET:' port
	PORT=$(sed -n 's/^TCP INET: //p' port)
}

# load_window PORT UNCOUNTED_MS: prints the requests a second.
load_window() {
	run taskset -c "$CLIENT_CPUS" "$PROGRAM/cache_client" "$1" $WINDOW_MS "$2"
	value requests_per_s
}

attach_splat() {
	: >splat.err
	background "$SPLAT" -q -o table.txt -p "$SERVER" "$@" 2>>splat.err
	eventually grep -q '^splat: tracing' splat.err
	UNCOUNTED_MS=$SETTLE_MS
	END=(end_job "$PID")
}

attach_bpftrace() {
	begin_observer bpftrace
	END=(end_observer bpftrace)
}

# valgrind cannot attach, so this is a second server, which is stopped between its windows.
switch_to_drd() {
	if [[ -z ${DRD_SERVER-} ]]; then
		begin_observer DRD
		start_memcached "${UNDER[@]}"
		DRD_SERVER=$PID DRD_PORT=$PORT
		trap 'kill -KILL "$DRD_SERVER"; end_jobs 2>/dev/null' EXIT
	fi
	kill -CONT "$DRD_SERVER"
	WINDOW_PORT=$DRD_PORT
	END=(kill -STOP "$DRD_SERVER")
}

# observe_window NAME COMMAND...: UNTRACED is the rate of the window before, and becomes the next.
observe_window() {
	local rate after END=(true) WINDOW_PORT=$SERVER_PORT UNCOUNTED_MS=20
	"${@:2}"
	rate=$(load_window "$WINDOW_PORT" "$UNCOUNTED_MS")
	"${END[@]}"
	after=$(load_window "$SERVER_PORT" 20)
	keep "$1.rate" "$rate"
	keep "$1" "$(calc "2 * $rate / ($UNTRACED + $after)")"
	UNTRACED=$after
}

section_memcached() {
	local entry name count limit begin round chosen=() CELL_WIDTH=14 LABEL_WIDTH=12
	for entry in "${MEMCACHED_ROWS[@]}"; do
		name=${entry%%|*}
		[[ -n ${BENCH_ROWS-} && " control $BENCH_ROWS " != *" $name "* ]] || chosen+=("$entry")
	done
	copy_libc
	split_cpus
	start_memcached env "LD_LIBRARY_PATH=${LIBC%/*}"
	SERVER=$PID SERVER_PORT=$PORT
	UNTRACED=$(load_window "$SERVER_PORT" 500)
	for round in $(rounds 30); do
		for entry in "${chosen[@]}"; do
			IFS='|' read -r name count limit begin <<<"$entry"
			# shellcheck disable=SC2086 # a command and its options
			((round > count)) || observe_window "$name" $begin
		done
	done
	heading "memcached's throughput, against the untraced windows before and after"
	row '' requests/s ratio '95% interval'
	for entry in "${chosen[@]}"; do
		IFS='|' read -r name count limit begin <<<"$entry"
		row "$name" "$(shown "$name.rate")" "$(printf %.3f "$(median "$name")")" \
			"$(interval "$name")"
		[[ -z $limit ]] ||
			verdict "memcached loses: $name" "$(calc "100 * (1 - $(median "$name"))")" % '<=' "$limit"
	done
}
