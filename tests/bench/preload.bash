# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # row reads the widths
#
# The preload library beside the least that times holds, and its idea of its own cost.

PRELOAD_LOADS=(free contended one many mapped)
declare -A PRELOAD_LABELS=([free]='a free lock' [contended]='two threads on one lock'
	[one]='one lock, chosen at random' [many]='16,384 locks in random order'
	[mapped]='a new shared lock each time *')

# time_preload_load LOAD OBSERVER
time_preload_load() {
	local -A pairs=([free]=10000000 [contended]=2000000 [one]=10000000 [many]=10000000 [mapped]=3000)
	local count=${pairs[$1]} under=() options=(--by system -F acquired)
	[[ $2 != DRD ]] || count=$((count > 30000 ? 30000 : count))
	count=$(scaled "$count" 2000)
	local -A commands=([free]="$SAMPLE/loop -n $count" [contended]="$SAMPLE/loop -t 2 -n $count"
		[one]="$PROGRAM/scatter 1 $count" [many]="$PROGRAM/scatter 16384 $count"
		[mapped]="$PROGRAM/scatter 0 $count")
	[[ $1 != mapped ]] || options+=(--type spin)
	case $2 in
	clock) under=(env "LD_PRELOAD=$PROGRAM/clock_only") ;;
	preload) under=("$SPLAT" -q --engine preload "${options[@]}" --) ;;
	DRD) under=(valgrind -q --tool=drd --fair-sched=yes --exclusive-threshold=10 --log-file=/dev/null) ;;
	esac
	# shellcheck disable=SC2086 # a command's words
	run "${under[@]}" ${commands[$1]}
	keep "$1.$2" "$(value ns_per_pair)"
	[[ $2 != preload ]] || keep "$1.heading" "$(sed -nE 's/.*probes cost [~<>]*([0-9]+)%.*/\1/p' out)"
}

section_preload() {
	local round load observer measured worst=1 LABEL_WIDTH=30 CELL_WIDTH=11
	for round in $(rounds 7); do
		for load in "${PRELOAD_LOADS[@]}"; do
			for observer in untraced clock preload; do time_preload_load "$load" $observer; done
			[[ $round != 1 || $load != @(free|contended) ]] || time_preload_load "$load" DRD
		done
	done
	heading "A pair under the preload engine, ns, and the share of its time that splat takes"
	row '' untraced 'clock only' preload DRD measured 'in heading'
	for load in "${PRELOAD_LOADS[@]}"; do
		measured=$(calc "100 * (1 - $(ratio "$load.untraced" "$load.preload"))")
		row "${PRELOAD_LABELS[$load]}" "$(shown "$load.untraced")" "$(shown "$load.clock")" \
			"$(shown "$load.preload")" "$(shown "$load.DRD")" "$(figure "$measured")%" \
			"$(shown "$load.heading")%"
		worst=$(calc "(f = (f = $(median "$load.heading") / $measured) < 1 ? 1 / f : f) > $worst ? f : $worst")
	done
	echo "  * as without root, where the thread waits while splat reads its mappings"
	verdict "preload: a free pair, against the clock alone" "$(ratio free.preload free.clock)" x '<=' 1.5
	verdict "preload: two threads, against untraced" "$(ratio contended.preload contended.untraced)" x '<=' 4
	verdict "preload: 16,384 locks, against one" "$(ratio many.preload one.preload)" x '<=' 3
	verdict "preload: the heading's cost is off by" "$worst" x '<=' 2
}
