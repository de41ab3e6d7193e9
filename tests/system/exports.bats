#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The exports, checked with the tools that read them and against the JSON of the same trace.
# bats file_tags=side-by-side

load helpers

setup_file() {
	need_root
	cd "$BATS_FILE_TMPDIR" || return
	# A process is called after its file.
	cp "$SAMPLE/stagger" $'a;"b\n\xff'
	"$SPLAT" trace -g -o trace.txt -- $'./a;"b\n\xff' 5 >/dev/null 2>&1
	"$SPLAT" report --format json -o report.json trace.txt
}

setup() {
	common_setup
	cp "$BATS_FILE_TMPDIR"/{trace.txt,report.json} .
	WAIT_NS=$(json .system.wait.total_ns)
}

export_as() { "$SPLAT" report --format "$@" trace.txt; }
add_up() { awk '{ sum += $NF } END { printf "%.0f\n", sum }' "$@"; }

@test "exports: folded stacks add up to the wait, by waiter and by blame" {
	export_as folded >waiters
	export_as folded --by blame >holders
	((WAIT_NS > 0))
	[[ $(add_up waiters) == "$WAIT_NS" && $(add_up holders) == "$WAIT_NS" ]]
	grep -q '^a\\x3b"b\\x0a\\xff;thread_main;.*come_last;\[the_lock\] [0-9]*$' waiters
	grep -q ';stage_1;\[the_lock\] ' holders
	grep -q ';\[hand-off\];\[the_lock\] ' holders
	run ! grep -q ';stage_1;' waiters
}

# pprof comes with the Go toolchain, which guests lack.
# bats test_tags=host-only
@test "exports: pprof reads the profile, with its lines, labels and total" {
	need_command go
	export_as pprof -o waiters.pb.gz
	export_as pprof --by blame -o holders.pb.gz
	go tool pprof -top -unit=ns -lines waiters.pb.gz >top 2>errors
	[[ ! -s errors ]]
	grep -q "of ${WAIT_NS}ns total" top
	grep -q 'come_last .*stagger.c:[0-9]' top
	go tool pprof -top -sample_index=contentions waiters.pb.gz | grep 'of 5 total'
	go tool pprof -top -unit=ns -tagfocus=lock=the_lock holders.pb.gz >top
	grep -q "of ${WAIT_NS}ns total" top
	grep -q ' stage_1$' top
}

@test "exports: the timeline has every wait and hold, and an arrow to each waiter" {
	export_as perfetto -o timeline.json
	REPORT=timeline.json assert_json \
		'[.traceEvents[] | select(.name == "wait the_lock")] | length | is(5)' \
		'[.traceEvents[] | select(.name == "hold the_lock")] | length | is(6)' \
		"[.traceEvents[] | select(.cat == \"wait\").args.duration_ns] | add | is($WAIT_NS)" \
		'[.traceEvents[] | select(.name == "wakes")] | group_by(.id) |
			map(map(.ph) == ["s", "f"] and .[0].ts <= .[1].ts and .[0].tid != .[1].tid) |
			is([true, true, true, true, true])' \
		'[.traceEvents[] | select(.ph == "M").args.name] | includes("stage-6")' \
		'[.traceEvents[].name] | includes("process_name")'
}

@test "exports: promtool accepts the metrics, which agree with the report" {
	need_command promtool
	export_as prometheus >splat.prom
	promtool check metrics <splat.prom
	grep -q '^splat_lock_acquisitions_total{.*lock="the_lock",type="mutex"} 6$' splat.prom
	grep '^splat_lock_wait_seconds_sum' splat.prom | tr -d . >sums
	[[ $(add_up sums) == "$WAIT_NS" ]]
}

@test "exports: a live run replaces its metrics whole, and no counter falls" {
	need_command promtool
	contended() { grep -s '^splat_lock_contended_total' "$1" | add_up; }
	has_grown() { cp splat.prom now.prom 2>/dev/null && (($(contended now.prom) > $1)); }

	background "$SAMPLE/contend" 2000 2 100000 >sample.out
	start_splat --engine futex --format prometheus -o splat.prom --interval 100ms -p "$PID"
	eventually has_grown 0
	promtool check metrics <now.prom
	eventually has_grown "$(contended now.prom)"
	stop_splat
	(($(contended splat.prom) >= $(contended now.prom)))
	run ! grep -q 'acquisitions_total\|hold_seconds' splat.prom
}

@test "exports: a live run takes the stacks that a profile needs" {
	"$SPLAT" --format folded -o folded -- "$SAMPLE/contend" 1000 >sample.out
	grep -q '^contend;thread_main;contend;\[the_lock\] [0-9]*$' folded
}

@test "exports: metrics replace the file that a link leads to, and keep its owner and mode" {
	ln -s /proc/self/fd/1 stdout
	install -o 1234 -m 640 /dev/null splat.prom
	"$SPLAT" --engine preload --format prometheus --interval 10ms -o stdout -- sleep 0.2 >splat.prom
	[[ -L stdout && $(stat -c '%u %a' splat.prom) == '1234 640' ]]
	grep -q '^splat_info' splat.prom
}

@test "exports: with --label, two runs have no series in common, and without it none has the label" {
	need_command promtool
	series() { grep -v '^#' "$1" | sed 's/ [^ ]*$//'; }
	export_as prometheus >plain.prom
	export_as prometheus --label one >one.prom
	export_as prometheus --label $'t"w\\o\n' >two.prom
	promtool check metrics <two.prom
	[[ $(series one.prom | grep -c 'run="one"') == $(series plain.prom | wc -l) ]]
	run -1 grep -Fxf <(series one.prom) <(series two.prom)
	run -1 grep 'run=' plain.prom
	grep -q '^splat_events_total [0-9]' plain.prom
}
