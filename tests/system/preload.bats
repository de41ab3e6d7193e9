#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The preload engine: exact without rights, and invisible to the program.
# shellcheck disable=SC2016 # the dollars are jq's

load helpers

# With no other type, the library works alone, as it does for a user without rights.
COUNTED=mutex,rwlock,spin,cond,sem,barrier

# preload [-STATUS] ARG...: splat_json with this engine.
preload() {
	local status=()
	if [[ $1 =~ ^-[0-9]+$ ]]; then status=("$1") && shift; fi
	splat_json "${status[@]}" --engine preload "$@"
}

# bats test_tags=asan
@test "every operation is counted exactly, whether summed or sent" {
	for sending in '' --cpus=0-1023; do
		preload $sending --type all -- "$SAMPLE/counts" 50 3
		assert_counts
		assert_exact
		assert_json '.engine | is("preload")' 'lock("recursive_mutex").hold.count | is(150)'
	done
}

@test "calls return what they do untraced, and keep errno and the descriptors" {
	"$(program interposed)" results >untraced.out
	for sending in '' --cpus=0-1023; do
		preload $sending --type all -g -- "$(program interposed)" results
		diff untraced.out sample.out
	done
	preload -c 'ls -l /proc/self/fd/'
	run ! grep memfd sample.out
}

@test "so do random sequences of calls" {
	for seed in $(seq "$(sized 3 300)"); do
		"$(program random_calls)" "$seed" >untraced.out
		for sending in '' --cpus=0-1023; do
			preload $sending --type "$COUNTED" -- "$(program random_calls)" "$seed"
			diff untraced.out sample.out || fail "with seed $seed"
		done
	done
}

@test "a seccomp filter that allows no system call does not stop the counting" {
	for how in 'prctl -g' "seccomp --type=$COUNTED --cpus=0-1023"; do
		# shellcheck disable=SC2086 # several words
		"$SPLAT" --engine preload -q --by system ${how#* } -- "$(program confined)" ${how%% *} >sample.out
		[[ $(value survived) == 1 ]]
		grep -q ' events, 0 lost' sample.out
		grep -q "^In all: $(value all) acquisitions" sample.out
	done
}

@test "a program that gives up the clock runs on, with a notice" {
	local cases=(strict)
	[[ $(uname -m) != x86_64 ]] || cases+=(no_counter)
	for case in "${cases[@]}"; do
		preload -- "$(program confined)" "$case"
		assert_counts
		assert_json '$sample.survived | is(1)' '.quality.incomplete'
		grep -q 'runs on untraced' splat.err
	done
}

# chains: the report's call chains, a line each.
chains() { "$SPLAT" --engine preload --format folded -o chains.txt "$@" >sample.out; }

@test "coroutines whose stacks end at a hole get their chains, and no fault" {
	chains -- "$(program confined)" coroutines
	[[ $(value box_lock.contended) == 5 ]]
	grep -qE 'coroutine(;descend){9};wait_for_box' chains.txt
}

@test "--stack-size says how much of a stack is copied" {
	chains -- "$(program confined)" deep
	run ! grep 'deep;' chains.txt
	chains --stack-size 63k -- "$(program confined)" deep
	grep -qE 'deep;coroutine(;descend){41};wait_for_box' chains.txt
}

# bats test_tags=host-only
@test "ThreadSanitizer finds no fault that it would not find untraced" {
	cat >contended.c <<-'END'
		#include "sample.h"
		static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
		static int guarded;
		static void *add(void *unused)
		{
			pthread_mutex_lock(&the_lock);
			guarded++;
			sleep_for(20 * MS);
			pthread_mutex_unlock(&the_lock);
			return unused;
		}
		int main(void)
		{
			pthread_t thread;
			pthread_create(&thread, NULL, add, NULL);
			add(NULL);
			return pthread_join(thread, NULL);
		}
	END
	gcc -D_GNU_SOURCE -I"$ROOT/sample" -g -fsanitize=thread -o contended contended.c
	preload -- setarch -R ./contended
	run ! grep ThreadSanitizer splat.err
	assert_json 'lock("the_lock").acquisitions | is(2)'
}

@test "it asks for no version of any symbol, so no C library lacks one" {
	need_command readelf
	readelf --dynamic "$BUILD/libsplat-preload.so" >dynamic.txt
	grep -q NEEDED dynamic.txt
	run ! grep VERNEED dynamic.txt
}

# pins FAILED COMMAND...: it ends as it does untraced, with about as much memory locked and resident.
pins() {
	# The library itself is locked too. Elsewhere it is laid out for pages of 64 kB.
	local library_kb=500
	[[ $(uname -m) == x86_64 ]] || library_kb=800
	"${@:2}" >untraced.out
	preload -- "${@:2}"
	diff <(grep -v _kb untraced.out) <(grep -v _kb sample.out)
	assert_counts
	assert_json "\$sample.failed | is($1)" \
		"\$sample.locked_kb - $(sed -n 's/^locked_kb=//p' untraced.out) | between(-200; $library_kb)" \
		"\$sample.resident_kb - $(sed -n 's/^resident_kb=//p' untraced.out) | between(-500; 3000)"
}

# Without a limit, under one that only the channel would break, and under one that the program does.
@test "mlockall() does what it does untraced, and leaves splat's memory out" {
	need_root
	local limited=(setpriv --bounding-set -ipc_lock prlimit) when
	for when in '' early; do
		pins 0 "$(program pinned)" $when
		pins 0 "${limited[@]}" --memlock=6000000 "$(program pinned)" $when
		pins 1 "${limited[@]}" --memlock=1000000 "$(program pinned)" $when
	done
}

@test "nothing is lost when the program is killed or crashes" {
	ulimit -c 0
	for signal in 9 11; do
		preload -3 -- "$(program interposed)" die "$signal"
		assert_json 'lock("main_lock") | [.acquisitions, .hold.count] | is([1000, 1000])'
	done
}

@test "locks before constructors, after closing all descriptors, and in a bare child" {
	preload -- "$(program interposed)" bare_children
	assert_counts
	assert_exact
	assert_json '[locks("main_lock").acquisitions] | sort | is([1000, 2000])'
}

@test "signal handlers that lock" {
	preload -- "$(program interposed)" handlers
	assert_counts
	assert_exact
	preload --type "$COUNTED" -- "$(program interposed)" nested_handlers
	assert_counts
	assert_json '.quality.lost | is(0)'
}

@test "a sleep on a condition of the old symbol version is no hold" {
	[[ $(uname -m) == x86_64 ]] || skip "only x86-64 has that version"
	preload -- "$(program interposed)" old_condition
	assert_counts
	assert_json 'lock("main_lock").hold.max_ns < $sample.slept_ns or $sample.slept_ns < 1e6'
}

@test "the child of a raw clone() is seen to end" {
	preload --type "$COUNTED" -- "$(program confined)" raw_child
	assert_counts
}

@test "threads, forks and execs are followed" {
	for types in all "$COUNTED"; do
		preload --type "$types" -- "$(program family)"
		assert_counts
		preload --type "$types" -- "$(program interposed)" exec_from_thread
		assert_json '[locks("main_lock").acquisitions] | is([1000, 1000])'
	done
}

@test "odd programs behave as they do untraced" {
	for case in owner_dies fork_held jump_out coroutines main_exits foreign_unlock; do
		"$(program odd)" "$case" >untraced.out
		preload -g -- "$(program odd)" "$case"
		diff untraced.out sample.out
		assert_counts
	done
	assert_json 'lock("odd_lock").hold.count | is(10)'
}

@test "a cancelled C++ thread still runs its destructors" {
	"$SAMPLE/cancel" >untraced.out
	preload --type all -- "$SAMPLE/cancel"
	diff untraced.out sample.out
}

@test "a library from dlopen is named, and one in LD_PRELOAD still runs" {
	preload -- "$(program interposed)" plugin "$(program interposed_plugin.so)"
	assert_json 'lock("plugin_lock").callers | map(.function) | is(["take_in_plugin"])'
	LD_PRELOAD=$(program interposed_plugin.so) preload -- "$(program interposed)" rounds
	assert_json 'lock("main_lock").releases | is(1000)'
	grep -qx plugin_unlocks=1003 sample.out
}

@test "an allocator that locks" {
	[[ -z $(LD_PRELOAD=libjemalloc.so.2 env true 2>&1) ]] || skip_because "jemalloc is not installed"
	preload -g -c "LD_PRELOAD=\$LD_PRELOAD:libjemalloc.so.2 exec '$SAMPLE/counts' 20 3"
	assert_counts _mutex
	assert_json '[.locks[].callers[].object // "" | select(test("jemalloc"))] | length > 0'
}

@test "C++ at -O0 is charged to the user's functions" {
	preload -- "$(program std_locks.plain)"
	assert_json '[.locks[].callers[] | select(.acquisitions > 0).function] |
		length > 2 and all(startswith("shop::"))'
}

# bats test_tags=host-only
@test "so is C++ with libc++, whose std::mutex::lock() is in a library" {
	need_command clang++
	clang++ -std=c++17 -stdlib=libc++ -O1 -fno-optimize-sibling-calls -g -pthread -I"$ROOT/sample" \
		-o std_locks "$ROOT/sample/std_locks.cc"
	preload -- ./std_locks
	assert_json '[.locks[] | select(.name // "" | startswith("shop::")).callers[] |
		select(.acquisitions > 0).function] | length > 2 and all(startswith("shop::"))'
}

@test "many locks, lives and threads are counted exactly" {
	for what in "locks $(sized 60000 1000000)" "lives $(sized 60000 1000000)" \
		"threads $(sized 1000 50000)" "processes $(sized 100 5000)"; do
		# shellcheck disable=SC2086 # two words
		"$SPLAT" --engine preload -q --by system --format csv -F acquired -o totals.csv \
			-- "$SAMPLE/many" $what >sample.out
		[[ $(tail -n 1 totals.csv | tr -d '\r') =~ (^|,)${what#* }(,|$) ]] || fail "$what:" "$(<totals.csv)"
	done
}

# bats test_tags=host-only
@test "threads that start together each get a slot of their own" {
	"$SPLAT" --engine preload -q --by system --type mutex -- "$SAMPLE/many" threads 30000 >splat.out
	grep -q ' events, 0 lost' splat.out
	grep -q '^In all: 30000 acquisitions' splat.out
}

# This engine cannot see when the waiter woke, so it counts from the signal.
@test "queueing for the mutex after a signal is a wait, and the sleep is not" {
	for sending in '' --cpus=0-1023; do
		preload $sending -- "$SAMPLE/condition"
		assert_json 'lock("queue_lock").contended | is(1)' \
			'lock("queue_lock").wait.total_ns |
				between($sample.wait_ns * 0.9; $sample.since_signal_ns * 1.02)'
	done
}

@test "a long wait is explained, and a deadlock found" {
	preload -2 --threshold 20ms -- "$SAMPLE/hold_sleep"
	assert_json '.analysis.waiter | [.comm, .stack[0].function] | is(["waiter", "want_lock"])' \
		'.analysis.holders[0] | [.comm, .stack[0].function] | is(["holder", "sleep_under_lock"])'
	preload -2 --threshold 10s -- "$SAMPLE/deadlock" 3
	assert_json '.stop.reason | is("deadlock")' '.analysis.cycle | length | is(3)'
}

@test "with the rights, other locks' waits are in the table, and a pthread wait counts once" {
	need_root
	preload -- "$(program futex_malloc)"
	assert_json '.uncounted.locks[0] | .callers[0].function | is("allocate")' \
		'.uncounted.locks[0].wait.max_ns | between(50e6; $sample["allocator.wait_ns"])'
	for sending in '' --cpus=0-1023; do
		preload $sending -- "$SAMPLE/hold_sleep"
		assert_json 'lock("the_lock").wait | .count | is(1)' \
			'[.uncounted.locks[]? | select(.name == "the_lock")] | is([])'
	done
}

@test "with the rights, the analysis says what the holder did, and has no frame of the library" {
	need_root
	preload -2 --threshold 20ms -- "$SAMPLE/hold_sleep"
	assert_json '.analysis.breakdown | leading | is("sleeping_ns")'
	preload -2 --threshold 20ms -- "$SAMPLE/nested"
	run ! grep libsplat-preload report.json
}

@test "the program carries on when splat is killed" {
	SAMPLE_GATE=$PWD/gate background "$SPLAT" --engine preload -q --cpus=0-1023 -- \
		setsid --fork --wait "$SAMPLE/loop" -n 1000000 >sample.out 2>splat.err
	eventually grep -q '^ready=' sample.out
	kill -KILL "$PID"
	open_gate
	eventually grep -q '^pairs=1000000' sample.out
}

@test "it works from a path with a space and a colon" {
	mkdir 'a b:c'
	cp "$BUILD/splat" "$BUILD/libsplat-preload.so" 'a b:c'
	SPLAT='./a b:c/splat' preload -- "$SAMPLE/loop" -n 100
	assert_counts
}

@test "an ordinary user gets it by itself, and --user works" {
	need_root
	publish "$SAMPLE/loop"
	run setpriv --reuid 65534 --regid 65534 --clear-groups "$PUBLIC/splat" -q -c "$PUBLIC/loop -n 123"
	SPLAT=$PUBLIC/splat preload --user nobody -- "$PUBLIC/loop" -n 100
	[[ $status == 0 && $output == *'using the preload engine'*'only pthread locks'*'123 acquisitions'* ]]
	assert_counts
}

# One thread: with more, their trylocks race and no two runs print the same.
@test "a musl program that the command starts runs as it does untraced" {
	local counts
	counts=$(program counts.musl)
	"$counts" 10 1 | grep -v '\.tid=' >untraced.out
	preload --type all -c "true; '$counts' 10 1 2>&1"
	grep -v '\.tid=' sample.out | diff untraced.out -
	assert_json '.locks | is([])'
}

@test "a program out of reach is named, with the engine to use" {
	preload -1 -c "$(program counts.static) 1"
	grep 'counts.static is linked statically.*--engine uprobe' splat.err
	preload -c "true; $(program counts.static) 1"
	grep 'counts.static is linked statically.*to trace it too' splat.err
	assert_json '.quality.incomplete'
}

@test "a wait that timed out is blamed on the holder, and a lock on a stack is called so" {
	preload --type $COUNTED -- "$(program gives_up)"
	assert_json '[.locks[] | select(.failures == 10) | .name[:6]] | is(["stack,", "stack,"])' \
		'.locks[] | select(.failures == 10) | .blame[0].function | is("hog")'
}
