#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The counting engines also rank the locks that are seen only by their waits.

load helpers

setup() {
	need_root
	common_setup
	SLEEPERS=$(program sleepers)
}

# bats test_tags=asan
@test "uncounted: stdio's lock stands beside a mutex, and each wait counts once" {
	local engine
	for engine in uprobe preload; do
		splat_json --engine $engine -- "$SLEEPERS" stdio
		assert_json '.uncounted.locks | map([.acquisitions, .contended]) | is([[null, 1]])' \
			'.uncounted.locks[0].wait.total_ns | between(400e6; $sample["waiter.wait_ns"])' \
			'.uncounted.locks[0] | [.callers[0].function, .blame[0].function] |
				is(["want_stream", "keep_stream"])' \
			'lock("the_mutex") | [.acquisitions, .contended] | is([2, 1])' 'level_errors | is([])'
	done
}

@test "uncounted: a threshold fires on it, and the saved trace gives the same figures" {
	splat_json -2 --threshold 300ms -- "$SLEEPERS" stdio
	assert_json '.analysis | tojson | test("want_stream")'
	"$SPLAT" trace -o trace.txt -- "$SLEEPERS" stdio >sample.out
	"$SPLAT" top -q -i trace.txt >table
	# Only the C library's debug package knows which stream's lock it is.
	local name='stderr|stdfile_2'
	[[ -d /usr/lib/debug/.build-id ]] || name='stdio_lock .* in fflush'
	[[ $(sed -n 4p table) =~ ^\ +-\ +-\ +-\ .*($name) ]] || fail "$(<table)"
	[[ $(sed -n 5p table) =~ ^\ +2\ .*the_mutex ]] || fail "$(<table)"
}

@test "uncounted: each system call that sleeps on a futex is understood" {
	local mode waits='[.uncounted.locks[]?, .other_waits[]]'
	for mode in futex futex_wait futex_waitv robust; do
		splat_json -- "$SLEEPERS" $mode
		# Older kernels lack all but the first.
		[[ $mode == futex ]] || ! grep -q unsupported sample.out || continue
		assert_json "$waits"' | map(select((.callers[0] // .waiter).function == "want_word")) |
			map((.blame[0] // .waker).function) | is(["keep_word"])' \
			"$waits"' | map(.wait.total_ns // .total_ns) | max |
				between(100e6; $sample["waiter.wait_ns"])'
	done
}

@test "uncounted: a file lock has its file's name, and its holder in another process" {
	splat_json -- "$SLEEPERS" file
	assert_json '.uncounted.locks | map([.name, .type, .contended]) | is([["'"$PWD"'/the_file", "file", 1]])' \
		'.uncounted.locks[0].blame[0].function | is("keep_file")' \
		'.uncounted.tasks | max_by(.caused_wait_ns).pid | is($sample.holder)'
}

@test "uncounted: a pool that sleeps on a counter is no lock, and passes no threshold" {
	splat_json --threshold 20ms -- "$SLEEPERS" pool
	assert_json '.uncounted.locks // [] | is([])' \
		'.other_waits | map(select(.waiter.function == "await_jobs") | [.count, .waker.function]) |
			is([[5, "post_jobs"]])'
}

# bats test_tags=host-only
@test "uncounted: the locks that C++ libraries build by themselves name the program's code" {
	need_command clang++
	local program mode first='[.locks[], .uncounted.locks[]?] | max_by(.wait.total_ns // 0)'
	clang++ -std=c++17 -stdlib=libc++ -O1 -g -pthread -o with_libcxx \
		"$ROOT/tests/system/programs/std_waits.cc"
	for program in ./with_libcxx "$(program std_waits)"; do
		for mode in shared timed static; do
			splat_json -- "$program" $mode
			assert_json "$first"' | .wait.total_ns | between(100e6; $sample["waiter.wait_ns"])' \
				"$first"' | [(.callers | max_by(.wait.total_ns // 0)), .blame[0]] |
					map(.function | sub("first_use"; "")) | inside(["want", "keep"])'
		done
	done
}
