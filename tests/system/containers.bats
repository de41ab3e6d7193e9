#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Targets whose files and PIDs are not splat's own.
# bats file_tags=side-by-side

load helpers

setup() {
	common_setup
	need_root
}

teardown() {
	common_teardown
	[[ -z ${CGROUP-} ]] || PATIENCE=5 eventually rmdir "$CGROUP"
}

# Prints a script that runs /app/counts in an overlayfs root with a libc of its own.
make_container() {
	private_libc "$PWD/image/lib"
	mkdir -p image/{app,lib64,proc,shared} upper work merged
	cp --parents "$(grep -aom1 '/lib[0-9]*/ld[-a-z0-9_]*\.so\.[0-9]' "$SAMPLE/counts")" image
	cp "$SAMPLE/counts" image/app
	echo 'mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work overlay merged &&
		mount -t proc proc merged/proc && mount --bind . merged/shared &&
		SAMPLE_GATE=/shared/gate exec chroot merged /app/counts 20 2'
}

CONTAIN=(unshare --mount --pid --fork --kill-child)

@test "a process in its own mount and PID namespaces, on overlayfs, is traced and named" {
	start_sample "${CONTAIN[@]}" sh -c "$(make_container)"
	local pid
	pid=$(pgrep -P "$SAMPLE_PID")
	[[ $(value ready) == 1 ]]
	attach_json --type all -p "$pid"
	open_gate
	finish_splat
	assert_counts
	assert_exact
	assert_json "[.processes[].pid] | is([$pid])" \
		'[lock("spinlock").callers[].function] | unique | is(["use_spinlock"])'
}

@test "a command that enters a container with another libc is counted, or splat says it is not" {
	open_gate
	splat_json --type all -- "${CONTAIN[@]}" sh -c "$(make_container)"
	assert_counts || grep 'libc.so.6' splat.err
}

@test "with --lib naming the image's libc, such a command is counted exactly" {
	open_gate
	local script
	script=$(make_container)
	splat_json --lib image/lib/libc.so.6 -- "${CONTAIN[@]}" sh -c "$script"
	# Its names went with the container.
	assert_json '[.locks[].acquisitions] | includes($sample["rwlock.acquisitions"])'
}

@test "a deadlock in a PID namespace is reported with this machine's thread ids" {
	background "${CONTAIN[@]}" "$SAMPLE/deadlock" 2 >sample.out
	local container=$PID pid
	eventually grep -q ^hung= sample.out
	pid=$(pgrep -P "$container")
	attach_json --threshold 30s -p "$pid"
	finish_splat 2
	local tids=(/proc/"$pid"/task/*)
	kill -KILL "$pid"
	assert_json "[.analysis.cycle[].tid] | sort | is([$(IFS=, && echo "${tids[*]##*/}")] - [$pid] | sort)"
}

@test "a libc that was upgraded and a program that was deleted are traced and named" {
	private_libc
	cp "$SAMPLE/counts" .
	start_sample env LD_LIBRARY_PATH="$LIBC_DIR" ./counts 20 2
	rm counts "$LIBC"
	private_libc
	attach_json --type all -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_counts
}

@test "paths may hold spaces and other awkward characters" {
	private_libc "$PWD/my libs #1 (new)"
	cp "$SAMPLE/counts" "my counts #1"
	LD_LIBRARY_PATH=$LIBC_DIR splat_json --type all -- "./my counts #1" 20 2
	assert_counts
	assert_json '[.processes[].comm] | is(["my counts #1"])'
}

@test "--cgroup selects the processes of one group" {
	local hierarchy outsider
	hierarchy=$(findmnt -n -t cgroup2 -o TARGET | head -n 1)
	[[ $hierarchy ]] || skip_because "cgroup2 is not mounted"
	CGROUP=$hierarchy/splat-test-$$
	mkdir "$CGROUP"
	private_libc
	LD_LIBRARY_PATH=$LIBC_DIR start_sample "$SAMPLE/loop" -n 1000
	outsider=$SAMPLE_PID
	LD_LIBRARY_PATH=$LIBC_DIR start_sample "$SAMPLE/counts" 20 2
	echo "$SAMPLE_PID" >"$CGROUP/cgroup.procs"
	attach_json --type all --cgroup "$CGROUP" --lib "$LIBC"
	open_gate
	finish "$outsider"
	finish "$SAMPLE_PID"
	kill -INT "$SPLAT_PID" || true
	finish_splat
	assert_counts 'mutex|rwlock|spinlock|semaphore'
	assert_json "[.processes[].pid] | is([$SAMPLE_PID])"
}

@test "inside a PID namespace splat gives that namespace's ids, and spares a splat outside" {
	start_sample "$SAMPLE/loop" -n 1000
	NAME=outer start_splat -p "$SAMPLE_PID" --format json -o outer.json
	mkdir inner
	(
		cd inner
		"${CONTAIN[@]}" --mount-proc "$SPLAT" --format json -o report.json -- "$SAMPLE/counts" 20 \
			>sample.out
		assert_counts 'mutex|rwlock'
		assert_json '[lock("rwlock").tasks[].tid] | is([$sample["worker-1.tid"]])'
	)
	open_gate
	finish_splat
	REPORT=outer.json assert_counts
}

@test "inside a PID namespace splat says that it cannot see what holders do" {
	"${CONTAIN[@]}" --mount-proc "$SPLAT" --analyze --format json -o report.json -- \
		"$SAMPLE/contend" >sample.out 2>splat.err
	grep -q "in a PID namespace the scheduler's events" splat.err
	assert_json '.analysis.breakdown | [.sleeping_ns, .running_ns, .preempted_ns | . // 0] | is([0, 0, 0])'
}

@test "with another PID namespace's /proc, splat refuses or ends its command, and no stranger" {
	# Outside, the command's pid is this script's, and the stranger's that of one of its children.
	cat >inner <<-'END'
		echo 4 >/proc/sys/kernel/ns_last_pid
		sleep 600 &
		echo 1 >/proc/sys/kernel/ns_last_pid
		"$@" -q -d 0.2 -- sleep 600
		kill $!
		echo "stranger=$?"
	END
	local nest=("${CONTAIN[@]}" --mount-proc sh -c 'unshare --pid --fork sh inner "$@"; :' sh "$SPLAT")
	run -0 "${nest[@]}" --engine preload
	[[ $output == *stranger=0* ]]
	run -0 "${nest[@]}" --engine uprobe
	[[ $output == *"/proc is not that of splat's PID namespace"*stranger=0* ]]
}

@test "a time namespace with a shifted clock is refused" {
	[[ -e /proc/self/timens_offsets ]] || skip "this kernel has no time namespaces"
	run -1 unshare --time --fork --monotonic 1000 "$SPLAT" -- true
	[[ $output == *"time namespace"* ]]
}
