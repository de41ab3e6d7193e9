#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The preload engine on a running process.
# bats file_tags=side-by-side
# shellcheck disable=SC2016 # the dollars are jq's

load helpers

# With no other type, the library works alone, as it does for a user without rights.
ALONE=--type=mutex,rwlock,spin,cond,sem,barrier

setup_file() {
	ASLEEP=$(program asleep)
	VISITED=$(program visited)
	export ASLEEP VISITED
}

setup() {
	common_setup
	need_root
	[[ $(uname -m) == x86_64 || $BATS_TEST_DESCRIPTION == *'another CPU'* ]] ||
		skip "only x86-64 can do this"
}

# start_visited COMMAND...: a program that takes orders from the FIFO "orders". Sets TARGET.
start_visited() {
	rm -f orders
	mkfifo -m 666 orders
	ORDERS=0
	start_sample "$@"
	TARGET=$SAMPLE_PID
}

order() {
	echo "$*" 1<>orders
	eventually grep -qx "done=$((++ORDERS))" sample.out
}

quit() {
	echo quit 1<>orders
	finish "$SAMPLE_PID"
}

visit() { attach_json --engine preload -p "$TARGET" "$@"; }

assert_slot() {
	order slot
	[[ $(grep ^slot= sample.out | tail -n 1) == slot=$1 ]] || fail "$(<sample.out)"
}

assert_batch() {
	assert_json '.engine | is("preload")' '.quality | [.lost, .incomplete] | is([0, false])' \
		'lock("batch_lock", "tabled_lock") | [.acquisitions, .releases, .hold.count]
			| is([1000, 1000, 1000])' \
		'[lock("batch_lock").callers[].function] | is(["run_batch"])'
}

# visit_batch [OPTION...]
visit_batch() {
	visit "$@"
	order batch
	stop_splat
	assert_batch
}

# What a visit must not change: descriptors, signals, and which memory of files may be written.
outward_state() {
	ls "/proc/$1/fd"
	grep -E '^(SigBlk|SigIgn|SigCgt|TracerPid|Threads)' "/proc/$1/status"
	awk '$6 ~ /^\// && $6 !~ /splat-preload|libdl|libpthread/ { print $1, $2, $6 }' "/proc/$1/maps"
}

is_asleep() { grep -q '^State:.S' "/proc/$1/status" && grep -q '^TracerPid:.0' "/proc/$1/status"; }

start_asleep() {
	start_sample "$ASLEEP" "$1"
	TARGET=$(value ready)
}

wake() {
	kill -USR1 "$SAMPLE_PID"
	finish "$SAMPLE_PID"
}

# bats test_tags=asan
@test "every operation of a running process is counted exactly, whether summed or sent" {
	for options in --type=all "$ALONE --cpus=0-1023"; do
		start_sample "$SAMPLE/counts" 50 3
		TARGET=$SAMPLE_PID
		# shellcheck disable=SC2086 # several words
		visit $options
		open_gate
		finish_splat
		assert_counts
		assert_exact
	done
}

@test "lazy, read-only and -fno-plt slots are bound, restored, and bound again" {
	local before
	for path in "$VISITED" "$(program visited.noplt)"; do
		start_visited "$path" orders
		before=$(outward_state "$TARGET")
		visit
		assert_slot libsplat-preload.so
		order batch
		stop_splat
		assert_batch
		assert_slot libc.so.6
		[[ $(outward_state "$TARGET") == "$before" ]]
		order batch
		visit_batch "$ALONE" -g --buffer-size 256K
		quit
	done
}

@test "libraries that are loaded and children that are forked meanwhile are counted" {
	start_visited "$VISITED" orders
	visit "$ALONE"
	order load "$(program visited_plugin.so)"
	order child
	stop_splat
	assert_batch
	assert_json 'lock("plugin_lock").acquisitions | is(77)'
}

@test "a thread may sleep in the library from one visit to the next" {
	start_visited "$VISITED" orders
	visit "$ALONE"
	order park
	stop_splat
	visit "$ALONE"
	order unpark
	order batch
	stop_splat
	assert_batch
	quit
}

@test "a hole that was made in a stack before the visit is not read" {
	start_visited "$VISITED" orders
	order dig
	visit "$ALONE" -g
	order below
	stop_splat
	assert_batch
}

@test "a thread that keeps setting the user is no obstacle" {
	start_visited "$VISITED" orders
	order setuid
	visit_batch "$ALONE"
	quit
}

@test "a process that starts another program is said to be counted no longer" {
	start_visited "$VISITED" orders
	visit "$ALONE"
	order batch
	echo exec 1<>orders
	eventually grep -q 'has started another program' splat.err
	stop_splat
	assert_json '.quality.incomplete' 'lock("batch_lock").acquisitions | is(1000)'
}

@test "a second splat is refused, and the first one's death undoes the binding" {
	start_visited "$VISITED" orders
	visit "$ALONE"
	run -1 "$SPLAT" --engine preload -p "$TARGET" "$ALONE" -d 1
	[[ $output == *'another splat'* ]]
	kill -KILL "$SPLAT_PID"
	finish "$SPLAT_PID" 137
	order batch
	assert_slot libc.so.6
	run ! grep 'memfd:splat' "/proc/$TARGET/maps"
	visit_batch "$ALONE"
}

@test "a process in a read-only container that has only libc is counted" {
	private_libc "$PWD/image/lib/x86_64-linux-gnu"
	mkdir -p image/{lib64,proc,shared}
	cp /lib64/ld-linux-x86-64.so.2 image/lib64
	cp "$VISITED" image
	start_visited unshare --mount --pid --ipc --net --fork --kill-child sh -c \
		'mount --bind -o ro image image && mount -t proc proc image/proc &&
		mount --bind . image/shared && exec chroot --userspec 65534 image /visited /shared/orders'
	TARGET=$(pgrep -P "$SAMPLE_PID")
	local before
	before=$(outward_state "$TARGET")
	for options in --type=all "$ALONE"; do
		visit_batch "$options"
		assert_json "[.tasks[].tid] | is([$TARGET])"
	done
	[[ $(outward_state "$TARGET") == "$before" ]]
	quit
}

@test "a user can visit a process of their own, and no other" {
	[[ $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) != [1-3] ]] ||
		skip "Yama keeps users from ptrace here"
	local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	publish "$VISITED"
	start_visited "$VISITED" orders
	run -1 "${nobody[@]}" "$PUBLIC/${SPLAT##*/}" --engine preload -p "$TARGET"
	[[ $output == *"another user's"*root* ]]
	quit
	start_visited "${nobody[@]}" "$PUBLIC/visited" orders
	for _ in 1 2; do
		: >splat.err
		background "${nobody[@]}" "$PUBLIC/${SPLAT##*/}" --engine preload -p "$TARGET" \
			--format json >report.json 2>>splat.err
		SPLAT_PID=$PID
		eventually is_tracing
		order batch
		stop_splat
		assert_batch
	done
}

@test "each kind of sleep goes on after two visits, with all registers and signals as they were" {
	for how in registers pause read eventfd nanosleep poll select epoll ticks sigsuspend sem; do
		start_asleep $how
		for _ in 1 2; do splat_json_once || fail "$how: $(<splat.err)"; done
		wake || fail "in $how"
	done
}

splat_json_once() { "$SPLAT" --engine preload -p "$TARGET" "$ALONE" -q -d 1ms >splat.out 2>splat.err; }

@test "a sleep keeps the time that it had left" {
	start_asleep timed
	sleep 1
	splat_json_once
	finish "$SAMPLE_PID"
	(($(value slept_ms) >= 3000 && $(value slept_ms) < 3900))
}

# refused PID WORDS: splat says them, and has not even stopped the process.
refused() {
	local before pattern='^(TracerPid|voluntary_ctxt|VmSize)'
	before=$(grep -E "$pattern" "/proc/$1/status")
	run -1 "$SPLAT" --engine preload -p "$1" "$ALONE" -d 1
	[[ $output == *"process $1: "*"$2"*'use --engine'* ]] || fail "not '$2': $output" || return
	[[ $(grep -E "$pattern" "/proc/$1/status") == "$before" ]]
}

@test "a process with no thread at a safe point is refused, untouched" {
	local pids=() jobs=()
	for how in handler stdio terminal coroutine timeout mutex loader; do
		start_asleep $how
		eventually is_asleep "$TARGET"
		if [[ $how == loader ]]; then words='dynamic loader'; else words='safe point'; fi
		refused "$TARGET" "$words" &
		jobs+=($!) pids+=("$TARGET")
	done
	for job in "${jobs[@]}"; do wait "$job"; done
	kill -USR1 "${pids[@]}"
}

@test "static, musl, filtered, debugged and stopped processes are refused, untouched" {
	start_visited "$(program visited.static)" orders
	eventually is_asleep "$TARGET"
	refused "$TARGET" 'linked statically'
	start_sample "$(program loop.musl)" -n 1
	run -1 "$SPLAT" --engine preload -p "$SAMPLE_PID"
	[[ $output == *'linked with musl'* ]]
	start_asleep seccomp
	eventually is_asleep "$TARGET"
	refused "$TARGET" 'seccomp filter'
	start_asleep debugged
	eventually grep -q '^State:.S' "/proc/$TARGET/status"
	refused "$TARGET" 'being debugged'
	start_asleep pause
	kill -STOP "$TARGET"
	eventually is_stopped "$TARGET"
	refused "$TARGET" 'is stopped'
}

@test "a process that is short of descriptors is refused, untouched" {
	start_asleep registers
	eventually is_asleep "$TARGET"
	prlimit --pid "$TARGET" --nofile=8
	refused "$TARGET" 'limit of open files'
	wake
}

@test "a dlopen() that fails leaves neither an errno nor a message behind" {
	start_sample unshare --mount sh -c 'mount -t tmpfs none /proc && mount --bind /dev/null "$1" &&
		exec "$2" registers' - "$BUILD/libsplat-preload.so" "$ASLEEP"
	eventually is_asleep "$SAMPLE_PID"
	run -1 "$SPLAT" --engine preload -p "$SAMPLE_PID" "$ALONE" -d 1
	[[ $output == *'nor a /proc of its own'* ]]
	wake
}

@test "on another CPU it is refused" {
	[[ $(uname -m) != x86_64 ]] || return 0
	start_asleep pause
	eventually is_asleep "$TARGET"
	refused "$TARGET" 'cannot do that on'
}

# at_step N [NAME=VALUE...]: a short visit, which is disturbed before its Nth ptrace() call.
at_step() {
	env LD_PRELOAD="$AT_PTRACE" AT_STEP="$1" "$(sized AT_FEW AT_ALL)=1" "${@:2}" \
		"$SPLAT" --engine preload -p "$TARGET" "$ALONE" -q -d 1ms >splat.out 2>splat.err
}

has_state() { is_asleep "$TARGET" && [[ $(outward_state "$TARGET" | grep -v memfd:splat) == "$1" ]]; }

@test "the process carries on, whichever step splat is killed at" {
	local step=0 status=137 before ways=(registers nanosleep sigsuspend)
	AT_PTRACE=$(program at_ptrace.so)
	while ((status == 137)); do
		start_sample "$ASLEEP" "${ways[++step % 3]}"
		TARGET=$SAMPLE_PID status=0
		before=$(outward_state "$TARGET")
		at_step $step || status=$?
		eventually has_state "$before" || fail "after step $step"
		wake || fail "after step $step"
	done
	((status == 0 && step > 30))
}

@test "so does one whose timed sleep has been stopped before" {
	AT_PTRACE=$(program at_ptrace.so)
	for way in nanosleep poll timed-sem; do
		start_asleep $way
		eventually is_asleep "$TARGET"
		before=$(outward_state "$TARGET")
		kill -STOP "$TARGET"
		eventually grep -q '^State:.T' "/proc/$TARGET/status"
		kill -CONT "$TARGET"
		run -137 at_step 10
		eventually has_state "$before" || fail "in $way"
		wake
	done
}

@test "so does one that gets a copy of the library, and it can be visited afterwards" {
	local step=0 status=137
	AT_PTRACE=$(program at_ptrace.so)
	# The process cannot see this splat's library.
	mkdir hidden
	cp "$SPLAT" "$BUILD/libsplat-preload.so" hidden
	SPLAT=$PWD/hidden/${SPLAT##*/}
	while ((status == 137)); do
		start_visited unshare --mount sh -c 'mount -t tmpfs none hidden && exec "$0" orders' "$VISITED"
		status=0 step=$((step + $(sized 5 1)))
		at_step $step || status=$?
		visit_batch "$ALONE" || fail "after step $step"
		grep -q memfd:libsplat "/proc/$TARGET/maps"
		quit
	done
	((status == 0 && step > 30))
}

@test "a signal that comes for a borrowed thread ends its sleep" {
	AT_PTRACE=$(program at_ptrace.so)
	for step in $(sized '2 3 6 12 18' "$(seq 2 40)"); do
		for how in pause epoll; do
			start_asleep $how
			eventually is_asleep "$TARGET"
			at_step "$step" AT_SIGNAL="$(kill -l USR1)" || true
			finish "$SAMPLE_PID" || fail "in $how, at step $step"
		done
	done
}

@test "many visits change neither a busy program's result nor splat's" {
	local types=(--type=all "$ALONE") before
	start_visited "$VISITED" orders busy
	before=$(outward_state "$TARGET" | grep -v SigBlk)
	for round in $(seq "$(sized 6 200)"); do
		visit_batch "${types[round % 2]}" || fail "in visit $round"
	done
	[[ $(outward_state "$TARGET" | grep -v SigBlk) == "$before" ]]
	# Its addresses are used again, and its memory is given back.
	(($(awk '/^VmRSS/ { print $2 }' "/proc/$TARGET/status") < 32768))
	(($(wc -l <"/proc/$TARGET/maps") < 100))
	quit
	(($(value rounds) && $(value forks) && $(value signals)))
}

@test "--lock-order sees memory being freed in a visit, which leaves the process working" {
	background "$(program reused_mutex)" safe 100000000
	local target=$PID
	eventually grep -q nanosleep "/proc/$target/wchan"
	for _ in 1 2; do
		splat_json --engine preload --lock-order -d "$(roomy 0.3)" -p "$target"
		assert_json '.lock_order | is([])' '.system.acquisitions > 20'
	done
	run ! has_ended "$target"
}

@test "splat keeps off a visited process's CPU, and a wrong -H leaves the process untouched" {
	(($(nproc) > 1)) || skip_because "this needs two CPUs"
	background taskset -c 0 "$(program reused_mutex)" safe 100000000
	local target=$PID
	eventually grep -q nanosleep "/proc/$target/wchan"
	run -1 "$SPLAT" --engine preload -H 1000 -d 1 -p "$target"
	[[ $output == *--house-keeping* ]]
	run ! grep libsplat "/proc/$target/maps"
	start_splat -q --engine preload -p "$target"
	run ! grep -E '^Cpus_allowed_list:\s*0' "/proc/$SPLAT_PID/status"
	stop_splat
}
