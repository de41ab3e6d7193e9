# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The analysis with many waiters, readers and sites.

# write_sites COUNT: a trace in which each site, with a stack of its own, keeps the next one waiting.
write_sites() {
	awk -v count="$1" '
	function event(tid, text) {
		ns += 1000
		printf "t-%d (10) [000] %d.%09d: %s\n", tid, 1000 + ns / 1e9, ns % 1e9, text
		events++
	}
	function call(tid, op, more) { event(tid, "call: op=mutex_" op " lock=0x1000 sp=0x7000 " more) }
	BEGIN {
		print "# splat trace, version 1"
		print "# stream: engine=uprobe start=1000.000000000 types=mutex blocks=1 stacks=1",
			"sched=0 call_ns=0 hold_ns=0 event_ns=0 target=\"sites\""
		for (i = 1; i <= count; i++) {
			printf "# frame: place=%d frames=1 function=\"f%d\" address=0x%x\n", i, i, 16 * i
			printf "# stack: id=%d places=\"%d 1\"\n", i, i
			call(11, "lock", "flags=word_try site=" i)
			call(12, "lock", "flags=taken,word_try owner=11 site=" i)
			event(12, "stack: at=wait stack=" i)
			event(12, "block: lock=0x1000")
			call(11, "unlock", "flags=taken owner=11")
			event(11, "stack: at=wake stack=" i)
			event(12, "unblock:")
			event(12, "return: op=mutex_lock sp=0x7000 result=0")
			call(12, "unlock", "flags=taken owner=12")
		}
		printf "# end: events=%d time=%d.%09d\n", events, 1000 + ns / 1e9, ns % 1e9
	}'
}

# cpu_run COMMAND...: also sets CPU_S.
cpu_run() {
	local TIMEFORMAT='%3U + %3S'
	{ time run "$@" 2>&3; } 3>&2 2>cpu
	CPU_S=$(calc "$(<cpu)")
}

# growth_row KIND SMALL LARGE: of the traces KIND.SIZE.txt.
growth_row() {
	local size
	for _ in $(rounds 5); do
		for size in "$2" "$3"; do
			cpu_run "$SPLAT" report --analyze -g -o table.txt "$1.$size.txt"
			keep "$1.$size" "$(calc "1e9 * $CPU_S / $(grep -vc '^#' "$1.$size.txt")")"
		done
	done
	row "$2 and $3 $1" "$(shown "$1.$2")" "$(shown "$1.$3")"
	verdict "time for an event: $3 $1 against $2" "$(ratio "$1.$3" "$1.$2")" x '<=' 1.5
}

# record_crowd KIND THREADS PAIRS
record_crowd() {
	run "$SPLAT" trace --analyze -g --buffer-size 64m -o "$1.$2.txt" -- \
		"$SAMPLE/crowd" "$1" "$2" $(($(scaled "$3" "$2") / $2))
}

time_breakdown() {
	for _ in $(rounds 9); do
		cpu_run "$SPLAT" top -o table.txt -i "$1" --threshold 1000s
		keep without "$CPU_S"
		cpu_run "$SPLAT" top -o table.txt -i "$1" --analyze
		keep with "$CPU_S"
	done
	verdict "the whole run's breakdown adds to --analyze" "$(excess with without)" % '<=' 20
}

section_crowds() {
	local size
	for size in 100 1000; do record_crowd waiters $size 30000; done
	for size in 200 2000; do record_crowd readers $size 20000; done
	for size in 5000 50000; do write_sites $size >sites.$size.txt; done
	heading "splat report --analyze -g: nanoseconds for an event"
	row '' smaller larger
	growth_row waiters 100 1000
	growth_row readers 200 2000
	growth_row sites 5000 50000
	time_breakdown waiters.100.txt
	rm ./*.txt
	for _ in $(rounds 3); do
		run "$SPLAT" -q --analyze -g -o table.txt -- "$SAMPLE/crowd" waiters 1000 10
		keep after "$(calc "$EPOCHREALTIME - $(value ended_at_ns) / 1e9")"
	done
	verdict "1,000 waiters: from the program's end to splat's" "$(largest after)" s '<=' 1
}
