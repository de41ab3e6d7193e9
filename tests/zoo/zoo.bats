#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Other libraries' locks, with no flags. Each program's own clock says what is right.

load ../system/helpers

setup() {
	need_root
	common_setup
}

ALL_LOCKS='[.locks[], .uncounted.locks[]?]'
WORST="$ALL_LOCKS | max_by(.wait.total_ns // 0)"

# assert_first NAME: the worst lock matches this expression, and has the program's waiting.
assert_first() {
	assert_json "$WORST"' | .name | if test("'"$1"'") then true else . end' \
		"$WORST"' | .wait.total_ns | near($sample.wait_ns; 10)'
}

# first_and_called [OPTION...] PROGRAM KIND NAME
first_and_called() {
	local program=${*: -3:1} kind=${*: -2:1}
	splat_json "${@:1:$#-3}" -- "$BUILD/zoo/$program" "$kind"
	assert_first "${*: -1}"
	assert_json "$WORST"' | .callers | max_by(.wait.total_ns // 0).function | ltrimstr("rust::") |
		is("victim_'"$kind"'")'
}

first_and_blamed() {
	first_and_called "$@"
	assert_json "$WORST"' | .blame[0].function | ltrimstr("rust::") | is("holder_'"${*: -2:1}"'")'
}

# assert_other_wait WAITER: an other wait at a site that matches this has the program's waiting.
assert_other_wait() {
	assert_json '[.other_waits[] | select(.count >= $sample.waits / 2 and .total_ns > 0.9 * $sample.wait_ns) |
		.waiter.function // ""] | if any(test("'"$1"'")) then true else . end'
}

# assert_unseen WORD COMMAND...
assert_unseen() {
	run -0 "$SPLAT" -q -- "${@:2}"
	[[ $output == *"$1"* && $output != *'No contention'* ]] || fail "$output"
}

@test "zoo: pthread" { first_and_blamed system pthread the_mutex; }
@test "zoo: flock" { first_and_blamed system flock /the_file; }
@test "zoo: flock on a file that is opened each time" { first_and_blamed system reopen /the_file; }
@test "zoo: fcntl" { first_and_blamed system fcntl /the_file; }
@test "zoo: glibc's malloc" { first_and_blamed system malloc arena; }
@test "zoo: libuv" { first_and_blamed wrapped uv the_uv_mutex; }
@test "zoo: OpenSSL" { first_and_blamed wrapped openssl make_locks; }
@test "zoo: APR" { first_and_blamed wrapped apr make_locks; }
@test "zoo: SQLite" { first_and_blamed wrapped sqlite make_locks; }
@test "zoo: GMutex" { first_and_blamed glib mutex the_mutex; }
@test "zoo: GRecMutex" { first_and_blamed glib recursive _recursive; }
@test "zoo: GRWLock" { first_and_blamed glib rw _rw; }
@test "zoo: jemalloc" { first_and_blamed jemalloc arena heap; }
@test "zoo: libgomp's critical section" { first_and_blamed gomp critical section; }
@test "zoo: libgomp's lock" { first_and_blamed gomp lock the_lock; }
@test "zoo: LLVM's critical section, whose release is not seen" { first_and_called llvm_omp critical OpenMP; }
@test "zoo: LLVM's OpenMP lock, whose release is not seen" { first_and_called llvm_omp lock OpenMP; }
@test "zoo: abseil, beside a pool in LockWhen()" { first_and_blamed abseil mutex the_mutex; }
@test "zoo: tbb::mutex" { first_and_blamed tbb mutex the_mutex; }
@test "zoo: tbb::rw_mutex" { first_and_blamed tbb rw the_rw_mutex; }
@test "zoo: QMutex" { first_and_blamed qt mutex the_mutex; }
@test "zoo: QReadWriteLock" { first_and_blamed qt rw QReadWriteLock; }
@test "zoo: boost::shared_mutex" { first_and_blamed cxx boost boost::shared_mutex; }
@test "zoo: Rust's Mutex" { first_and_blamed rust mutex THE_MUTEX; }
@test "zoo: Rust's RwLock" { first_and_blamed rust rw THE_RWLOCK; }
@test "zoo: parking_lot" { first_and_blamed rust parking_lot THE_PARKED; }

@test "zoo: Java's synchronized" {
	splat_json -- java -cp "$BUILD/zoo" Monitors synchronized
	assert_first '^synchronized'
}

@test "zoo: Python's GIL" {
	splat_json -- /usr/bin/python3 "$BATS_TEST_DIRNAME/python.py" gil
	assert_first '^GIL$'
}

@test "zoo: a home-made spinlock, by --lock-function" {
	first_and_blamed --lock-function flag_spin,flag_drop system spin the_flag
	first_and_blamed --lock-function flag_poll,flag_drop system backoff the_flag
}

@test "zoo: C++20's waits and System V's semaphores are other waits" {
	local pair
	for pair in cxx:semaphore cxx:atomic_int cxx:atomic_bool system:sysv; do
		splat_json -- "$BUILD/zoo/${pair%:*}" "${pair#*:}"
		assert_other_wait "victim_${pair#*:}"
		assert_json "$WORST"' | .wait.total_ns // 0 | between(0; $sample.wait_ns / 5)'
	done
}

@test "zoo: Java's ReentrantLock and Python's Lock are other waits" {
	splat_json -- java -cp "$BUILD/zoo" Monitors reentrant
	assert_other_wait Park
	splat_json -- /usr/bin/python3 "$BATS_TEST_DIRNAME/python.py" lock
	assert_other_wait acquire_lock
}

@test "zoo: splat says what it cannot see" {
	assert_unseen tbb::spin_mutex "$BUILD/zoo/tbb" spin
	assert_unseen 'mutex profile' "$(program futex_go)"
}
