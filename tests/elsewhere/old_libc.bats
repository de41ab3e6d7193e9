#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Programs on the C libraries of older distributions: Debian 11's 2.31, and Red Hat's 2.28 and 2.17
# as conda-forge packages them. They are unpacked once, into build/libcs.

load ../system/helpers

LIBCS=$BUILD/libcs

# use_libc VERSION: sets SYSROOT, and LIBC_DIR to where its libraries are.
use_libc() {
	need_root
	[[ $(uname -m) == x86_64 ]] || skip "these packages are for x86-64"
	if [[ $1 == 2.31 ]]; then
		SYSROOT=$LIBCS/$1 LIBC_DIR=$SYSROOT/usr/lib/x86_64-linux-gnu
		[[ -e $SYSROOT ]] ||
			"$ROOT/tests/cross/unpack" -n -s bullseye amd64 "$SYSROOT" libc6 libc6-dev linux-libc-dev
	else
		SYSROOT=$LIBCS/$1/x86_64-conda-linux-gnu/sysroot LIBC_DIR=$SYSROOT/lib64
		[[ -e $SYSROOT ]] || need_command micromamba
		[[ -e $SYSROOT ]] || micromamba create -qy -p "$LIBCS/$1" -c conda-forge "sysroot_linux-64=$1"
	fi
	[[ -e $LIBC_DIR/libpthread-$1.so ]]
}

# build SOURCE: makes ./NAME, which runs on that library alone.
build() {
	cc -D_GNU_SOURCE -I"$ROOT/sample" -pthread -O2 -g --sysroot="$SYSROOT" -B"$LIBC_DIR" \
		-B"$SYSROOT/usr/lib64" -Wl,--disable-new-dtags,-rpath,"$LIBC_DIR" \
		-Wl,--dynamic-linker,"$LIBC_DIR/ld-linux-x86-64.so.2" -o "$(basename "$1" .c)" "$ROOT/$1"
}

check_counts() {
	build tests/system/programs/mutex_paths.c
	splat_json --engine "$1" -- ./mutex_paths
	assert_counts
	assert_exact
	assert_json '[.locks[] | select(.callers | map(.function) | unique == ["contend", "use_alone"]) |
		[.hold.count, .wait.count, .wait.total_ns > 4e6]] | is([range(6) | [41, 1, true]])'
}

# check_events COUNT: how many a free mutex takes to lock and unlock.
check_events() {
	build sample/loop.c
	splat_json --engine uprobe -- ./loop -p -t 2 -n 1000
	assert_json ".quality.events / 2000 | near($1; 5)"
}

check_kinds() {
	build tests/system/programs/futex_kinds.c
	splat_json --engine "$1" --type all -- ./futex_kinds
	assert_json '[lock("mutex", "written", "being_read", "cond", "sem", "barrier") |
		[.type, (.callers | max_by(.wait.total_ns).function)]] | is([
		["mutex", "want_mutex"], ["rwlock", "want_to_read"], ["rwlock", "want_to_write"],
		["cond", "want_work"], ["sem", "want_token"], ["barrier", "want_company"]])'
	# The thread that waits for work is no contention.
	splat_json --engine "$1" -- ./futex_kinds
	assert_json '[.locks[] | select(.type != "futex" and .wait.max_ns > 40e6).name] | sort |
		is(["being_read", "mutex", "written"])'
}

check_visit() {
	build sample/loop.c
	start_sample ./loop -t 2 -n 1000
	attach_json --engine preload --type all -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_counts
	assert_exact
}

check_release() {
	local engine
	use_libc "$1"
	check_events 2
	run -1 grep 'second probe' splat.err
	for engine in uprobe preload; do check_counts $engine; done
	for engine in uprobe preload futex; do check_kinds $engine; done
	check_visit
}

@test "glibc 2.31: every engine works, and a free mutex costs one trap" { check_release 2.31; }
@test "glibc 2.28: every engine works, and a free mutex costs one trap" { check_release 2.28; }

@test "glibc 2.17: uprobes count exactly, and a notice tells of the dearer plan" {
	use_libc 2.17
	check_events 3
	grep 'libpthread.*each call gets a second probe' splat.err
	check_counts uprobe
	check_kinds uprobe
}

@test "glibc 2.17: an idle condition is no contended mutex" {
	use_libc 2.17
	check_kinds futex
}

@test "glibc 2.17: under the preload engine the program runs untraced, with a notice" {
	use_libc 2.17
	build tests/system/programs/mutex_paths.c
	./mutex_paths >untraced.out
	splat_json --engine preload -- ./mutex_paths
	diff untraced.out sample.out
	grep 'older than.*2\.28' splat.err
}
