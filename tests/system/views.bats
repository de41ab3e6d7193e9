# SPDX-License-Identifier: GPL-2.0
# What top, hist and report print for real programs.
# bats file_tags=side-by-side

load helpers

setup() {
	need_root
	common_setup
}

# view [SUBCOMMAND] ARG...: one whole run, with splat's output in view.out.
view() {
	local subcommand=top
	if [[ $1 != -* ]]; then subcommand=$1 && shift; fi
	background "$SPLAT" "$subcommand" -q -o view.out "$@" >sample.out 2>splat.err
	finish "$PID"
}

shows() { grep -qE -- "$1" view.out || fail "no line like '$1' in:" "$(<view.out)"; }

@test "top puts the contended lock first, in 80 columns of plain text" {
	view -- "$SAMPLE/contend" 20000
	shows '^splat top  0:00:0[0-9]  .*contend \([0-9]+\)  uprobe  [0-9]+ events, 0 lost'
	shows '^ acquired  contend  fail    total    avg    max      avg     max  lock$'
	sed -n 4p view.out | grep -E '^ +4 +75\.0% +0 .*ms .* the_lock$'
	(($(sed -n 2,4p view.out | wc -L) <= 80))
	run ! grep -q $'\e' view.out
}

@test "top says in words that nothing was contended" {
	view -- "$SAMPLE/many" locks 10
	shows '^No contention'
}

@test "top prints plain blocks into a pipe, then the summary" {
	"$SPLAT" --interval 100ms -- "$SAMPLE/contend" 500000 2>splat.err | cat >view.out
	(($(grep -c '^splat top' view.out) >= 2))
	shows '^In all: '
	run ! grep -q $'\e' view.out
}

@test "rwlocks are shown by read and write, and the sides add up" {
	splat_json -- "$SAMPLE/counts" 5 2
	assert_json '[.locks[] | select(.type == "rwlock")] | length > 0' \
		'all(.locks[] | select(.type == "rwlock");
			.read.acquisitions + .write.acquisitions == .acquisitions)'
	view --rows 0 -- "$SAMPLE/counts" 5 2
	shows '    read$'
	shows '    write$'
}

@test "one trace gives the same figures in every view and format" {
	"$SPLAT" trace -o trace.txt -- "$SAMPLE/contend" 20000 >sample.out 2>splat.err
	"$SPLAT" hist -i trace.txt --format json >report.json
	assert_json 'lock("the_lock") | ([.wait.buckets[].count] | add) == .wait.count' \
		'lock("the_lock") | ([.blame[].caused_wait_ns] | add) + .handoff_ns == .wait.total_ns'

	"$SPLAT" top -i trace.txt --format csv --fields acquired,wait >view.out
	shows '^acquisitions,wait_total_ns,name$'
	shows "^4,$(json 'lock("the_lock").wait.total_ns'),the_lock\$"

	"$SPLAT" hist -i trace.txt --lock the_lock --by system -b 1000 -E 10 \
		--no-header --no-summary --with-zeros >view.out
	[[ $(awk '{ waits += $2 } END { print NR, waits }' view.out) == '11 3' ]]

	"$SPLAT" hist -i trace.txt >view.out
	shows 'ms \.\. .* [0-9]+ \|#+$'

	"$SPLAT" report trace.txt >view.out
	shows '^== the_lock: mutex at 0x'
	shows ' contend \(contend\.c:[0-9]+\)$'
	shows '% +.*\(contend\.c:[0-9]+\)$'
}

@test "a report's first lines say what was traced, and give the verdict" {
	local day
	day=$(date -u +%F)
	"$SPLAT" trace --analyze -o trace.txt -- "$SAMPLE/hold_sleep" 300 >sample.out 2>splat.err
	grep -q "^splat: trace.txt has the scheduler's events, and so the names of unrelated" splat.err
	"$SPLAT" report trace.txt >whole.out
	head -n 30 whole.out >view.out
	shows '^splat report .*hold_sleep'
	grep -qE "^Recorded ($day|$(date -u +%F)) [0-9:]{8} UTC on " view.out
	grep -qF " on $(uname -n) (Linux $(uname -r), $(uname -m)) by $("$SPLAT" --version)." view.out
	shows '^1\. the_lock: 3[0-9]{2}ms in 1 wait, '
	shows '^  The holder sleeps while it holds the lock'
	shows '^  blame .*%  sleep_under_lock \(hold_sleep\.c:[0-9]+\)$'

	"$SPLAT" trace -o trace.txt -- "$SAMPLE/hold_sleep" 20 >sample.out 2>splat.err
	run ! grep -q unrelated splat.err
	"$SPLAT" report trace.txt >view.out
	shows '^What the holders were doing is unknown: record with --analyze'
}

@test "a lock with no address shows none" {
	local held
	exec {held}>the_file
	flock "$held"
	background "$SPLAT" trace -o trace.txt -- flock the_file true >sample.out 2>splat.err
	eventually grep -q -- "-> FLOCK .*:$(stat -c %i the_file) " /proc/locks
	flock -u "$held"
	finish "$PID"
	"$SPLAT" report -F wait,address trace.txt >view.out
	shows '^== .*(the_file|(descriptor|inode) [0-9]+): shared file in process '
	run ! grep -w 0x0 view.out
}

@test "-g shows the waiters' chains under their lock" {
	view -g --analyze -- "$SAMPLE/hold_sleep" 300
	shows '`- 100\.0%  want_lock \(duel\.h:[0-9]+\)'
	shows '^  held by .* taken in sleep_under_lock \(hold_sleep\.c:[0-9]+\)$'
	shows '^  The holder sleeps while it holds the lock, in [a-z_]*sleep\.$'
}

@test "an array of locks is one class, with the same key in every run" {
	splat_json -- "$SAMPLE/many" locks 50
	key=$(json '.classes[] | select(.locks == 50) | .key')
	[[ $key == *many* && $key != *0x* ]]
	splat_json --engine preload -- "$SAMPLE/many" locks 20
	[[ $(json '.classes[] | select(.locks == 20 and .acquisitions == 20) | .key') == "$key" ]]
}

@test "a sleep on a condition is an other wait, and fires no threshold" {
	splat_json --threshold 150ms -- "$SAMPLE/condition" 200 1
	assert_json '.other_waits[] | select(.name == "not_empty")
		| [.type, .count, .waiter.function, .waker.function] | is(["cond", 1, "consume", "produce"])'
}

@test "a threshold on a condition names the waker and its stack" {
	for engine in uprobe futex preload; do
		splat_json -2 --engine $engine --type cond --threshold 20ms -- "$SAMPLE/condition" 50 1
		assert_json '.analysis.waker.stack[:2] | functions | is(["produce", "main"])'
	done
}

@test "formats with no room for other waits say that there are some" {
	local format
	"$SPLAT" trace -g -o trace.txt -- "$SAMPLE/condition" 300 1 >sample.out 2>splat.err
	for format in csv folded pprof perfetto; do
		"$SPLAT" report --format $format --exclude queue_lock -o view.out trace.txt 2>splat.err
		grep -q '^splat: this format leaves out the other waits, .* in consume .*--by other' splat.err
	done
	"$SPLAT" report --format csv --by other -o view.out trace.txt 2>splat.err
	[[ ! -s splat.err ]]
	"$SPLAT" report --format prometheus -o view.out trace.txt
	shows '^splat_other_waits_total 1$'
	shows '^splat_other_wait_seconds_total 0\.[3-9]'
}

@test "--label puts the run's name on every Prometheus series" {
	"$SPLAT" top -i "$ROOT/tests/traces/version1.txt" --format prometheus >plain.prom
	"$SPLAT" top -i "$ROOT/tests/traces/version1.txt" --format prometheus --label 'a"b' >view.out
	diff /dev/null <(grep -v '^#' view.out | grep -vF '{run="a\"b"')
	diff plain.prom <(sed -E 's/\{run="a\\"b"\}//; s/run="a\\"b",//' view.out)
}

@test "an unknown column is a usage error that lists the columns" {
	run -64 "$SPLAT" --sort colour -- true
	[[ $output == *"no column 'colour'"*wait_total* ]]
}
