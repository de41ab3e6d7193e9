#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# splat trace, splat report and saved histories. The parsers' details are in the unit tests.

load helpers

setup() {
	common_setup
	KEPT=$ROOT/tests/traces/version1.txt
}

# record FILE ARG...: a whole run of splat trace.
record() {
	background "$SPLAT" trace -o "$@" >sample.out 2>splat.err
	SPLAT_PID=$PID
	finish_splat
}

# read_json [-STATUS] FILE ARG...: its report goes to report.json, and its notices to splat.err.
read_json() {
	local expected=0 actual=0
	if [[ $1 =~ ^-[0-9]+$ ]]; then expected=${1#-} && shift; fi
	"$SPLAT" report --format json -o report.json -i "$@" 2>splat.err || actual=$?
	((actual == expected)) || fail "splat report exited with $actual:" "$(<splat.err)"
}

figures() { json '{duration_ns, quality, system, processes, tasks, locks}'; }

# bats test_tags=asan
@test "a version 1 trace keeps its figures" {
	read_json "$KEPT"
	[ ! -s splat.err ]
	assert_exact
	assert_json 'lock("the_lock") | [.acquisitions, .contended, .releases] | is([8, 6, 8])' \
		'lock("the_lock") | [.wait.total_ns, .hold.total_ns] | is([128384164, 26307008])' \
		'lock("the_lock").callers | map([.function, .acquisitions]) | sort | is([["contend",6],["keep_lock",2]])' \
		'.duration_ns | is(88724381)' '.stop.reason | is("end-of-file")'
}

# The expected figures are those that the release which wrote the traces gave.
# bats test_tags=asan
@test "so do those of the futex and preload engines" {
	local row='lock("the_lock") | [.acquisitions, .contended, .wait.total_ns, .hold.total_ns, .handoff_ns]'
	read_json "$ROOT/tests/traces/version1-futex.txt"
	assert_json "$row | is([null, 6, 67945525, null, 5416760])" '.uncounted | is(null)'
	read_json "$ROOT/tests/traces/version1-preload.txt"
	assert_json "$row | is([8, 6, 73042422, 23425369, 3831232])" '.quality.probes_total_ns | is(1112)'
}

# The waits are those that futex_kinds measured itself, in microseconds, when it was recorded.
# bats test_tags=asan
@test "a version 2 trace keeps its figures, its uncounted lock and its other waits" {
	read_json "$ROOT/tests/traces/version2.txt"
	[ ! -s splat.err ]
	assert_exact
	assert_json '[("mutex", "written", "being_read") as $name | lock($name) | .acquisitions, .contended] | is([2,1,2,1,2,1])' \
		'lock("mutex").wait.total_ns / 1000 | near(104011; 0.05)' \
		'lock("written").wait.total_ns / 1000 | near(104200; 0.05)' \
		'lock("being_read").wait.total_ns / 1000 | near(112043; 0.05)' \
		'.uncounted.locks | map([.name, .acquisitions]) | is([["_IO_stdfile_2_lock", null]])' \
		'.uncounted.locks[0].wait.total_ns / 1000 | near(104207; 0.05)' \
		'[.other_waits[] | .type, .waiter.function] |
			is(["cond", "want_work", "sem", "want_token", "barrier", "want_company"])' \
		'.other_waits | map(.waker.function) | unique | is(["keep_all"])' \
		'.other_waits[0].total_ns / 1000 | near(104099; 0.05)'
}

# bats test_tags=asan
@test "a trace from each CPU gives the figures that it gave there" { assert_traces_of_all_cpus; }

# bats test_tags=asan
@test "a dump, a compressed copy and a pipe all give the same figures" {
	read_json "$KEPT"
	expected=$(figures)
	"$SPLAT" report -D "$KEPT" >dump.txt
	"$SPLAT" trace -i "$KEPT" -o copy.zst
	[ "$(head -c 4 copy.zst | od -An -tx1)" = " 28 b5 2f fd" ]
	for file in dump.txt copy.zst; do
		read_json "$file"
		[ "$(figures)" = "$expected" ]
		read_json - < <(cat "$file")
		[ "$(figures)" = "$expected" ]
	done
}

# bats test_tags=asan
@test "a cut or damaged trace reports what it holds, and says so" {
	line=$(grep -n -m1 'op=mutex_unlock.*"the_lock"' "$KEPT" | cut -d: -f1)
	head -n "$line" "$KEPT" | head -c -5 >cut.txt
	read_json cut.txt
	grep -q "cut.txt is cut at line $line" splat.err
	assert_json 'lock("the_lock") | [.acquisitions, .releases, .hold.count] | is([1, 0, 0])' \
		'.quality.incomplete'
	grep '^#' "$KEPT" | grep -v '^# end' >header.txt
	run -0 "$SPLAT" report header.txt
	[[ $output == *'may have been missed'* && $output != *'No contention'* ]]

	sed "${line}s/lock=0x/lock=?x/" "$KEPT" >damaged.txt
	read_json damaged.txt
	grep -q "damaged.txt: line $line is damaged" splat.err
	assert_json '.quality.lost | is(1)' 'lock("the_lock") | [.acquisitions, .releases] | is([8, 7])' \
		'lock("the_lock").hold.count < 8' '.quality.incomplete'
	# This format has no place for the loss.
	"$SPLAT" report --format csv damaged.txt 2>&1 >/dev/null | grep -q 'has lost 1 of'
}

@test "files that are no trace are refused by name" {
	: >empty.txt
	sed '1s/version 1/version 3/' "$KEPT" >newer.txt
	for file in empty.txt newer.txt "$SPLAT" "$ROOT/Makefile" "$PWD"; do
		read_json -1 "$file"
		[ "$(wc -l <splat.err)" = 1 ]
		grep -qF "$file" splat.err
	done
}

@test "a trace counts exactly, and keeps its names when the program is gone" {
	need_root
	cp "$SAMPLE/counts" .
	record trace.txt --type all -- ./counts 20 2
	rm counts
	read_json trace.txt --type all
	assert_counts
	assert_exact
	assert_json 'lock("plain_mutex").callers | all(.function != null and .line > 0)'
	[ "$(grep -c 'op=mutex_unlock.*"robust_mutex"' trace.txt)" = "$(value robust_mutex.releases)" ]
	grep -q '^# mapping: .*build_id="[0-9a-f]*" path=".*/counts"$' trace.txt
}

@test "each engine's trace gives the waits that the sample timed" {
	need_root
	for engine in uprobe futex preload; do
		record trace.zst --engine "$engine" -- chrt -f 1 "$SAMPLE/contend" 100000
		read_json trace.zst
		assert_json ".engine | is(\"$engine\")" 'lock("the_lock").contended | is(3)' \
			'lock("the_lock").wait.total_ns | near($sample.wait_ns; 10)'
	done
}

@test "a saved history gives the figures and the analysis of its run" {
	need_root
	splat_json -2 -a 50ms --trace=stop.txt -- "$SAMPLE/hold_sleep" 100
	live=$(json .analysis)
	read_json -2 stop.txt --threshold 50ms
	[ "$(json .analysis)" = "$live" ]
	assert_json '.analysis.breakdown | leading | is("sleeping_ns")' \
		'.analysis.waiter.stack | functions | includes("want_lock")'
}

@test "a history that has wrapped keeps the verdict" {
	need_root
	# The holder falls asleep, and then other locks fill the history. The wait never ends.
	splat_json -c "$SAMPLE/hold_sleep 600000 >/dev/null & sleep 0.3; $SAMPLE/loop -n 140000; kill \$!" \
		--analyze --buffer-size 64m --trace=stop.txt
	assert_json '.quality.lost | is(0)'
	grep -q '^# history' stop.txt
	read_json -2 stop.txt --threshold 100ms
	assert_json '.analysis.verdict | is("sleep")' \
		'.analysis.holders[0].parts[0].stack | functions | includes("sleep_under_lock")'
}

@test "a history does not replace the whole trace in the same file" {
	"$SPLAT" trace -i "$KEPT" -t >/dev/null 2>splat.err
	run ! grep -q 'saved the events' splat.err
	grep -q '^# end: events=' splat_trace.txt
}

@test "a killed splat leaves a trace that can be read" {
	need_root
	start_sample "$SAMPLE/bank" 60
	start_splat trace -o trace.zst -p "$SAMPLE_PID"
	open_gate
	eventually has_ledger
	kill -KILL "$SPLAT_PID"
	eventually is_clean "$SPLAT_PID"
	has_ledger
	grep -q 'trace.zst is cut' splat.err
}

has_ledger() { read_json trace.zst && grep -q ledger_lock report.json; }

@test "Ctrl-C ends the wait for a pipe that stays silent" {
	mkfifo pipe
	background "$SPLAT" report pipe 2>splat.err
	eventually has_open "$PID" "$PWD/pipe"
	kill -INT "$PID"
	finish "$PID" 1
	grep -q 'stopped while waiting' splat.err
}

@test "Ctrl-C ends the search of a long file for splat's events" {
	need_command zstd
	yes ' a-1 [000] 1.000000: other: x=1' | head -n 1000000 | zstd -q >part.zst
	for _ in {1..1000}; do echo part.zst; done | xargs cat >long.zst
	background "$SPLAT" report long.zst 2>splat.err
	eventually has_open "$PID" "$PWD/long.zst"
	kill -INT "$PID"
	finish "$PID" 1
	grep -q 'stopped while waiting' splat.err
}

has_open() { readlink "/proc/$1"/fd/* | grep -qxF "$2"; }

@test "a full disk is an error" {
	run -1 "$SPLAT" trace -i "$KEPT" -o /dev/full
	[[ $output == *"cannot write /dev/full: No space"* ]]
}
