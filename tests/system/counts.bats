#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The uprobe engine's figures against what the samples counted and timed themselves.

load helpers

setup() {
	common_setup
	need_root
}

# bats test_tags=asan
@test "every operation on every type of lock is counted exactly" {
	splat_json --type all -- "$SAMPLE/counts" 50
	assert_counts
	assert_exact
	assert_json '.schema | is(1)' '.engine | is("uprobe")' \
		'.stop | {reason, command_status} | is({reason: "exit", command_status: 0})' \
		'[lock("c11_mutex", "rwlock", "spinlock", "condition", "semaphore", "barrier").type] |
			is(["mutex", "rwlock", "spin", "cond", "sem", "barrier"])' \
		'lock("recursive_mutex").hold.count | is(50)' \
		'lock("plain_mutex").hold.count | is(200)' \
		'lock("cond_mutex").hold.count | is(150)'
}

@test "a lock that nobody contends has no wait" {
	splat_json -- "$SAMPLE/loop" -n 5000
	assert_counts
	assert_json 'lock("shared_lock") | [.contended, .wait.count, .hold.count] | is([0, 0, 5000])' \
		'lock("shared_lock").callers | map([.function, .acquisitions]) | is([["hammer", 5000]])'
}

@test "counts stay exact when four threads contend" {
	splat_json --type all -- "$SAMPLE/counts" 50 4
	assert_counts
	assert_exact
	assert_json 'lock("robust_mutex").tasks | map([.tid, .acquisitions]) | sort |
		is([range(1; 5) | [$sample["worker-\(.).tid"], 50]] | sort)'
}

@test "return probes count the same as exit probes" {
	splat_json --return-probes --type all -- "$SAMPLE/counts" 50 3
	assert_counts
	assert_exact
}

has_safe_return_probes() { [[ $("$SPLAT" doctor) =~ return\ probes\ +safe ]]; }

# assert_probe_kinds LETTERS [OPTION...]: a run defines plain probes (p), or return probes (r) too.
assert_probe_kinds() {
	start_sample "$SAMPLE/contend"
	attach_json "${@:2}" -p "$SAMPLE_PID"
	[[ $(leftovers "$SPLAT_PID" | grep -o '^[pr]' | sort -u | tr -d '\n') == "$1" ]]
	open_gate
	finish_splat
	assert_counts
}

@test "only --return-probes defines return probes, and only where the kernel's are safe" {
	assert_probe_kinds p
	assert_probe_kinds p --exit-probes
	if has_safe_return_probes; then
		assert_probe_kinds pr --return-probes
	else
		assert_probe_kinds p --return-probes
		grep -q 'ignoring --return-probes' splat.err
	fi
}

@test "a function whose exits cannot be found gets a return probe and a notice, or is refused" {
	local library command
	library=$(program cet_libpthread.so)
	command=(--type barrier --lib "$library" -- env LD_PRELOAD="$library" "$(program odd)" barrier)
	splat_json -1 --exit-probes "${command[@]}"
	grep -q 'cannot be probed safely: pthread_barrier_wait ends in a jump' splat.err
	if has_safe_return_probes; then
		splat_json "${command[@]}"
		grep -q 'pthread_barrier_wait ends in a jump .* 1 function gets a return probe' splat.err
		assert_counts
	else
		splat_json -1 "${command[@]}"
	fi
}

# splat tries the kernel's return probes in two children. Without their answers it must distrust it.
@test "a kernel whose return probes are not shown to be safe never gets one" {
	need_command strace
	local library
	library=$(program cet_libpthread.so)
	printf '#!/bin/bash\nexec strace -D -o calls -e trace=wait4,uname %s %q "$@"\n' \
		'-e inject=wait4:error=ECHILD:when=1..2 -e inject=uname:error=EIO' "$SPLAT" >distrustful
	chmod +x distrustful
	local SPLAT=./distrustful
	run ! has_safe_return_probes
	assert_probe_kinds p --return-probes
	grep -q 'ignoring --return-probes' splat.err
	splat_json -1 --type barrier --lib "$library" -- \
		env LD_PRELOAD="$library" "$(program odd)" barrier
	grep -q 'cannot be probed safely: pthread_barrier_wait ends in a jump' splat.err
}

@test "threads, forks and execs are followed" {
	splat_json -- "$(program family)"
	assert_counts
	assert_exact --forks
	assert_json '[locks("family_lock") | .acquisitions] | sort | is([100, 100, 100, 300])' \
		'[locks("family_lock").pid] | unique | length | is(2)'
}

@test "a shell's children are traced" {
	splat_json -c "'$SAMPLE/loop' -n 700; '$SAMPLE/loop' -n 300 -t 2"
	assert_counts
	assert_json '[locks("shared_lock").acquisitions] | sort | is([600, 700])'
}

@test "a static program counts exactly" {
	splat_json --type all -- "$(program counts.static)" 30 2
	assert_counts
	assert_exact
}

@test "a program built with -fcf-protection counts exactly" {
	splat_json --type all -- "$(program counts.cet)" 30 2
	assert_counts
	assert_exact
}

@test "lock functions that begin with endbr64 count exactly" {
	local library
	library=$(program cet_libpthread.so)
	splat_json --lib "$library" -- env LD_PRELOAD="$library" "$SAMPLE/loop" -n 500
	assert_counts
}

@test "a musl program goes to the futex engine, with a notice" {
	splat_json -- "$(program contend.musl)"
	grep -q 'musl' splat.err
	# The sample's own time includes musl's spinning before it sleeps.
	assert_json '.engine | is("futex")' '.system.acquisitions | is(null)' \
		'lock("the_lock").wait.total_ns | between(3 * 100e6; $sample.wait_ns)'
}

@test "cond, sem and barrier are left out unless --type names them" {
	splat_json -- "$SAMPLE/counts" 10
	assert_counts 'mutex|lock'
	assert_json '[.locks[].type] | unique | is(["mutex", "rwlock", "spin"])'
	splat_json --type rwlock,sem -- "$SAMPLE/counts" 10
	assert_counts 'rwlock|semaphore'
	assert_json '[.locks[].type] | unique | is(["rwlock", "sem"])'
	assert_exact
}

@test "--lock keeps one lock, by name or by address" {
	splat_json --lock spinlock -- "$SAMPLE/counts" 10
	assert_counts spinlock
	assert_json '[.locks[].name] | is(["spinlock"])' '.system.attempts | is(30)'

	local static
	static=$(program counts.static)
	splat_json --lock rwlock -- "$static" 10
	splat_json --lock "$(json 'lock("rwlock").address')" -- "$static" 10
	assert_counts rwlock
	assert_json '[.locks[].name] | is(["rwlock"])'
}

@test "--cpus counts only what began on those CPUs" {
	taskset -c 1 true || skip_because "there is no CPU 1"
	splat_json -C 1 -c "taskset -c 0 '$SAMPLE/loop' -n 700; taskset -c 1 '$SAMPLE/loop' -n 300"
	assert_json '[locks("shared_lock") | select(.attempts > 0) | .acquisitions, .hold.count] |
		is([300, 300])'
}

@test "--user runs the command as that user" {
	cp "$SAMPLE/loop" .
	splat_json --user nobody -c 'echo "uid=$(id -u)"; echo "groups=$(id -G)"; ./loop -n 500'
	[[ $(value uid) == "$(id -u nobody)" && $(value groups) == "$(id -G nobody)" ]]
	assert_counts
}

@test "--warm-up discards what came first" {
	local warm_up=1
	! in_guest || warm_up=4
	splat_json --warm-up $warm_up \
		-c "'$SAMPLE/loop' -n 700 >/dev/null; sleep $warm_up.1; '$SAMPLE/loop' -n 300"
	assert_counts
}

# At a real-time priority, so that nothing comes between a sample's clock and its call.
@test "a 100 ms wait of three contenders is within 2% of their own clocks" {
	local percent=2
	! in_guest || percent=10
	splat_json -- chrt -f 1 "$SAMPLE/contend" 100000
	assert_counts
	assert_json "lock(\"the_lock\").wait.total_ns | near(\$sample.wait_ns; $percent)" \
		"lock(\"the_lock\").hold.max_ns | near(\$sample.hold_ns; $percent)" \
		"lock(\"the_lock\").tasks as \$tasks | range(1; 4) as \$n | \$tasks[] |
			select(.tid == \$sample[\"contender-\\(\$n).tid\"]) |
			.wait.max_ns | near(\$sample[\"contender-\\(\$n).wait_ns\"]; $percent)" \
		'lock("the_lock").wait | .count == 3 and .min_ns <= .p50_ns and .p99_ns <= .max_ns'
}

@test "sleeping on a condition is no wait for its mutex, but queueing after the signal is" {
	splat_json -- chrt -f 1 "$SAMPLE/condition" 300 100
	assert_counts
	assert_json 'lock("queue_lock").wait.total_ns | near($sample.wait_ns; 10)' \
		'lock("queue_lock").hold.total_ns < $sample.idle_ns'
}

@test "a cancelled C++ thread still runs its destructors" {
	local probes
	for probes in --exit-probes --return-probes; do
		splat_json $probes --type all -- "$SAMPLE/cancel"
		[[ $(value cancelled) == 5 && $(value destructors) == 5 ]]
		assert_json 'lock("guarded_lock") | [.tries, .failures, .contended] | is([5, 0, 0])'
	done
}

@test "C++'s locks are counted, and charged to the user's functions" {
	splat_json -- "$SAMPLE/std_locks"
	assert_counts
	assert_json 'lock("shop::stock_lock").callers[].function | startswith("shop::Inventory::restock")'
}

@test "two splats on one process both count exactly" {
	start_sample "$SAMPLE/counts" 30 2
	NAME=first start_splat --type all -p "$SAMPLE_PID" --format json -o first.json
	local first=$SPLAT_PID
	attach_json --type all -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_counts
	SPLAT_PID=$first finish_splat
	REPORT=first.json assert_counts
}

@test "a splat that ends leaves another one tracing" {
	private_libc
	start_sample env LD_LIBRARY_PATH="$LIBC_DIR" "$SAMPLE/counts" 30 2
	attach_json --type all --lib "$LIBC" --max-overhead 100
	local lasting=$SPLAT_PID
	NAME=brief start_splat --lib "$LIBC"
	stop_splat
	open_gate
	finish "$SAMPLE_PID"
	SPLAT_PID=$lasting stop_splat
	assert_counts
}
