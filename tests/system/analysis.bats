#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Thresholds, the explanation of a wait, deadlocks, blame, call chains and actions.

load helpers

setup() {
	common_setup
	need_root
}

# assert_explained SITE CAUSE VERDICT: of a sample whose threads are "waiter" and "holder".
assert_explained() {
	assert_json '.stop.reason | is("threshold")' '.analysis.trigger | is("wait")' \
		'.analysis.lock.name | is("the_lock")' '.analysis.finished | is(true)' \
		'.analysis.waiter.comm | is("waiter")' \
		'.analysis.waiter.stack[0].function | is("want_lock")' \
		'.analysis.holders[0].comm | is("holder")' \
		".analysis.holders[0].stack | functions | includes(\"$1\")" \
		".analysis.breakdown | leading | is(\"$2\")" \
		".analysis.verdict | is(\"$3\")" \
		'.analysis | .wait_ns as $wait | [.breakdown[]] | add | is($wait)'
}

# Long enough that only the wait that a sample stages can pass it.
THRESHOLD=(--threshold 100ms)

# bats test_tags=asan
@test "a holder that sleeps" {
	splat_json -2 "${THRESHOLD[@]}" -- "$SAMPLE/hold_sleep"
	assert_explained sleep_under_lock sleeping_ns sleep
}

@test "a holder that waits for a disk" {
	[[ $(stat -f -c %T /var/tmp) != tmpfs ]] || skip_because "/var/tmp is not on a disk"
	splat_json -2 "${THRESHOLD[@]}" -- chrt -f 1 "$SAMPLE/hold_fsync" 400
	assert_explained sync_under_lock io_ns io
}

@test "a holder that computes" {
	splat_json -2 "${THRESHOLD[@]}" -- chrt -f 1 "$SAMPLE/hold_compute"
	assert_explained compute_under_lock running_ns long-section
}

@test "a holder that is preempted" {
	splat_json -2 "${THRESHOLD[@]}" -- "$SAMPLE/preempted" 300
	assert_explained work_under_lock preempted_ns preempted
}

@test "a hit that a splat caused is marked, and one that another task caused is not" {
	local name cpu
	cpu=$(grep -oP '^Cpus_allowed_list:\s*\K\d+' /proc/self/status)
	for name in splat-other:true other:false; do
		ln -s "$(command -v sha256sum)" "${name%:*}"
		background taskset -c "$cpu" nice -n -20 "./${name%:*}" /dev/zero
		local hog=$PID
		# The holder gets a tenth of the CPU.
		splat_json -2 --threshold 150ms -- \
			taskset -c "$cpu" nice -n -10 "$SAMPLE/hold_compute" 300
		kill "$hog"
		assert_json ".analysis | [.verdict, .caused_by_splat] | is([\"preempted\", ${name#*:}])"
	done
}

@test "priority inversion" {
	splat_json -2 "${THRESHOLD[@]}" -- "$SAMPLE/inversion"
	assert_explained work_under_lock preempted_ns inversion
}

# bats test_tags=asan
@test "a holder that waits for another lock is followed to the cause" {
	# The inner wait is too long as well, and ends first.
	splat_json -2 "${THRESHOLD[@]}" --lock the_lock -- "$SAMPLE/nested"
	assert_explained take_both lock_ns sleep
	run -0 "$SPLAT" --analyze --aa-only -- "$SAMPLE/nested"
	[[ $output == *the_lock*take_both*inner_lock*sleeper*sleep_under_inner* ]]
}

@test "a starved writer" {
	splat_json -2 "${THRESHOLD[@]}" -- "$SAMPLE/starved_writer"
	assert_json '.analysis.lock.name | is("table_lock")' '.analysis.waiter.comm | is("writer")' \
		'[.analysis.holders[].comm] | unique | is(["reader-1", "reader-2"])' \
		'.analysis.holders[0].stack[0].function | is("read_table")' \
		'.analysis.verdict | is("starved-writer")' \
		'.analysis | .wait_ns as $wait | [.breakdown[]] | add | is($wait)'
}

@test "a holder that exited" {
	splat_json -2 "${THRESHOLD[@]}" -- "$SAMPLE/holder_exits" 300
	assert_json '.analysis.holders[0] | [.comm, .stack[0].function] |
		is(["holder", "forget_to_unlock"])' '.analysis.verdict | is("holder-exited")'
}

@test "a convoy" {
	splat_json --analyze -- "$SAMPLE/convoy" 20
	assert_counts
	# On a busy machine the holders may lose their CPU for longer than they run.
	assert_json '.analysis.trigger | is("worst")' '.analysis.holders | length | is(15)' \
		'(.analysis.breakdown | leading) as $cause | .analysis.verdict |
			is(if $cause == "preempted_ns" then "preempted" else "convoy" end)'
}

@test "a healthy program gets no verdict" {
	splat_json "${THRESHOLD[@]}" --analyze -- "$SAMPLE/healthy"
	assert_counts
	assert_json '.analysis | is(null)' '.stop.reason | is("exit")' '.system.contended | is(0)'
}

@test "a wait under the threshold does not stop the run" {
	splat_json --threshold 10s -- "$SAMPLE/hold_sleep" 50
	assert_json '.analysis | is(null)' 'lock("the_lock").contended | is(1)'
}

@test "a wait that never ends is explained as unfinished" {
	splat_json -2 "${THRESHOLD[@]}" -- "$SAMPLE/hold_sleep" 600000
	assert_json '.analysis.finished | is(false)' '.analysis.wait_ns > 100e6' \
		'.analysis.holders[0].comm | is("holder")' '.analysis.verdict | is("sleep")'
}

@test "so is one whose program is killed before the wait's second is up" {
	for engine in uprobe futex preload; do
		splat_json -2 --engine $engine --threshold 50ms -- \
			timeout "$(roomy 0.8)" "$SAMPLE/hold_sleep" 600000
		assert_json '.analysis | [.finished, .waiter.comm, .holders[0].comm] |
			is([false, "waiter", "holder"])'
	done
}

@test "--hold-threshold stops at a long hold that nobody waits for" {
	splat_json -2 --hold-threshold 100ms -- "$SAMPLE/contend" 200000 0
	assert_json '.analysis.trigger | is("hold")' '.analysis.lock.name | is("the_lock")' \
		'.analysis.holders[0].stack | functions | includes("keep_lock")' \
		'.analysis.breakdown | leading | is("sleeping_ns")'
}

@test "--analyze explains the worst wait of a whole run" {
	splat_json --analyze -- chrt -f 1 "$SAMPLE/hold_sleep"
	assert_json '.analysis.trigger | is("worst")' \
		'.analysis.wait_ns | near($sample["waiter.wait_ns"]; 5)' \
		'.analysis | [.waiter.tid, .holders[0].tid] | is([$sample["waiter.tid", "holder.tid"]])'
}

@test "--analyze splits all the wait for each lock and class, and its verdict comes from that" {
	splat_json --analyze -- chrt -f 1 "$SAMPLE/contend" 20000 1 5
	assert_json '(.locks[], .classes[]) | .wait.total_ns as $wait | [.breakdown[]] | add | is($wait)' \
		'lock("the_lock"), .classes[0] | [(.breakdown | leading), .verdict] |
			is(["sleeping_ns", "sleep"])' \
		'lock("the_lock").causes[0].stack | functions | includes("keep_lock")'
}

@test "the demo's bank is held up by its auditor" {
	splat_json --analyze -- "$SAMPLE/bank" 1
	assert_counts
	assert_json '.locks[0].name | is("ledger_lock")' \
		'.locks[0].blame | max_by(.caused_wait_ns).function | is("write_audit")'
}

@test "--no-aa stops without an analysis, and --aa-only prints nothing else" {
	run -2 "$SPLAT" -q "${THRESHOLD[@]}" --no-aa -- "$SAMPLE/hold_sleep"
	[[ $output == *acquired* && $output != *'held by'* ]]
	run -2 "$SPLAT" "${THRESHOLD[@]}" --aa-only -- "$SAMPLE/hold_sleep"
	[[ $output != *acquired* && $output == *'waiting in'*want_lock*'held by'*sleep_under_lock* ]]
}

# assert_cycle THREADS
assert_cycle() {
	assert_json '.stop.reason | is("deadlock")' '.analysis.trigger | is("deadlock")' \
		'.analysis.verdict | is("deadlock")' \
		"[.analysis.cycle[] | [.tid, .held_by]] | sort | is([range($1) |
			[\$sample[\"diner-\\(. + 1, (. + 1) % $1 + 1).tid\"]]] | sort)" \
		"[.analysis.cycle[].waits_for] | unique | length | is($1)" \
		'.analysis.waiter.stack | functions | includes("take_second")'
}

# deadlock_under_splat THREADS
deadlock_under_splat() {
	start_sample "$SAMPLE/deadlock" "$1"
	attach_json --threshold 30s -p "$SAMPLE_PID"
	open_gate
	finish_splat 2
	eventually grep -q ^hung= sample.out
	assert_cycle "$1"
}

@test "a deadlock of two" {
	deadlock_under_splat 2
}

# bats test_tags=asan
@test "a deadlock of three" {
	deadlock_under_splat 3
}

@test "a process that was hung before splat came is explained, and left as it was" {
	background "$SAMPLE/deadlock" 3 >sample.out
	local hung=$PID
	eventually grep -q ^hung= sample.out
	attach_json --threshold 30s -p "$hung"
	finish_splat 2
	assert_cycle 3
	[[ $(cut -d' ' -f3 /proc/"$hung"/task/*/stat | sort -u) == S ]]
}

@test "timed waits make no deadlock" {
	splat_json --threshold 30s -- "$SAMPLE/deadlock" 2 1500
	assert_json '.stop.reason | is("exit")' '.analysis | is(null)' '.system.failures >= 1'
}

@test "blame follows five staggered holders" {
	local percent=3
	! in_guest || percent=15
	splat_json -- chrt -f 1 "$SAMPLE/stagger" 40
	assert_counts
	assert_json "lock(\"the_lock\").blame as \$blame | \"stage_\\(range(1; 6))\" as \$site |
		[\$blame[] | select(.function == \$site).caused_wait_ns] | add |
		near(\$sample[\"\\(\$site).caused_wait_ns\"]; $percent)" \
		'lock("the_lock") | .wait.total_ns as $wait |
			([.blame[].caused_wait_ns] | add) + .handoff_ns | near($wait; 1)'
}

@test "stacks are whole for -O2 code without frame pointers, and omit the lock functions" {
	splat_json -g --analyze -- "$SAMPLE/inversion" 50
	assert_json '.analysis.waiter.stack | functions[0] | is("want_lock")' \
		'.analysis.waiter.stack[0] | (.file | endswith("duel.h")) and .line > 0' \
		'.analysis.waiter.stack[-1].function | is("thread_main")'
}

# bats test_tags=asan
@test "-g prints call chains in each form and order" {
	local form
	for form in graph flat fractal; do
		run -0 "$SPLAT" -q --call-graph=$form,0,callee -- "$SAMPLE/contend" 20000
		[[ $output == *%*contend*thread_main* ]]
	done
	run -0 "$SPLAT" -q --call-graph=flat,0,caller -- "$SAMPLE/contend" 20000
	[[ $output == *%*thread_main*contend* ]]
}

@test "actions run in order, and the shell gets the facts as variables" {
	splat_json -2 "${THRESHOLD[@]}" --on-threshold 'shell,command=env >first' \
		--on-threshold 'shell,command=cp first second' -- "$SAMPLE/hold_sleep"
	grep -q '^SPLAT_.*=the_lock$' second
	grep -q "^SPLAT_.*=$(json .analysis.waiter.tid)$" second
	grep -q "^SPLAT_.*=$(json .analysis.wait_ns)$" second
}

@test "the signal action signals the process that it names" {
	background sleep 600
	local sleeper=$PID
	splat_json -2 "${THRESHOLD[@]}" --on-threshold "signal,num=10,pid=$sleeper" -- "$SAMPLE/hold_sleep"
	finish "$sleeper" $((128 + 10))
}

@test "the continue action carries on to the next hit" {
	splat_json -2 "${THRESHOLD[@]}" --on-threshold 'shell,command=echo hit >>hits' \
		--on-threshold continue -- "$SAMPLE/contend" 200000 1 3
	[[ $(wc -l <hits) == 3 ]]
	assert_json '[.hits[].count] | add | is(3)'
	assert_counts
}

@test "with continue, a repeat is one line, and the end sums the hits" {
	run -2 "$SPLAT" "${THRESHOLD[@]}" --on-threshold continue --aa-only -o hits.txt -- \
		chrt -f 1 "$SAMPLE/contend" 150000 1 4
	[[ $(grep -c 'pattern 1:' hits.txt) == 1 && $(grep -c 'pattern 1 again' hits.txt) == 3 ]]
	grep -A2 '4 hits in 1 pattern' hits.txt | grep -E '^ +1 +4 .* sleep .*the_lock, held in keep_lock'
}
