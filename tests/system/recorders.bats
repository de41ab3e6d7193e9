#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# What perf, trace-cmd and tracefs record of `splat probes add` counts as a live run does.

load helpers

FUTEX=(-e syscalls:sys_enter_futex -e syscalls:sys_exit_futex)

# The group `splat` is one for the whole machine. Probes of a private libc slow nobody else.
setup_file() {
	((EUID == 0)) || return 0
	exec {GROUP_LOCK}>>/tmp/splat-probes.lock
	flock "$GROUP_LOCK"
	[[ -z $("$SPLAT" probes list 2>/dev/null) ]] || return 0
	private_libc "$BATS_FILE_TMPDIR/libc"
	export LIBC_DIR
	"$SPLAT" probes add --lib "$LIBC" --type all >/dev/null
}

teardown_file() {
	[[ -z ${LIBC_DIR-} ]] || "$SPLAT" probes remove
}

setup() {
	common_setup
	need_root
	[[ -n ${LIBC_DIR-} ]] || skip_because "the group splat has someone else's probes"
	INSTANCE=$TRACEFS/instances/recorders_$$
}

teardown() {
	[[ ! -d ${INSTANCE-} ]] || rmdir "$INSTANCE"
	common_teardown
}

# perf_record OPTION... -- COMMAND...
perf_record() {
	local options=()
	while [[ $1 != -- ]]; do options+=("$1") && shift; done
	perf record --quiet --no-buildid-cache --no-bpf-event -e 'splat:*' "${options[@]}" -- \
		env LD_LIBRARY_PATH="$LIBC_DIR" "${@:2}" >sample.out
}

# instance_record KILOBYTES COMMAND...: records it in a tracefs instance of this test's own.
instance_record() {
	mkdir "$INSTANCE"
	echo "$1" >"$INSTANCE/buffer_size_kb"
	echo mono >"$INSTANCE/trace_clock"
	echo 1 >"$INSTANCE/options/event-fork"
	(
		echo "$BASHPID" >"$INSTANCE/set_event_pid"
		printf '%s\n' 'splat:*' sys_enter_futex sys_exit_futex >>"$INSTANCE/set_event"
		LD_LIBRARY_PATH=$LIBC_DIR exec "${@:2}" >sample.out
	)
	echo 0 >"$INSTANCE/tracing_on"
}

read_json() { "$SPLAT" report --type all --format json -o report.json "$@" 2>splat.err; }

# Without mappings no lock has a name, so the locks are compared by their counts.
assert_same_counts_as_live() {
	local counts='[.locks[] | [.type, .attempts, .tries, .acquisitions, .failures, .releases]] | sort'
	local recorded
	recorded=$(json "$counts")
	[[ -e live.json ]] || LD_LIBRARY_PATH=$LIBC_DIR "$SPLAT" --lib "$LIBC_DIR/libc.so.6" \
		--type all --format json -o live.json -- "$@" >/dev/null 2>&1
	REPORT=live.json assert_json "$counts | is($recorded)"
}

@test "perf.data is the default input, and gives exact counts with names" {
	need_command perf
	perf_record "${FUTEX[@]}" -- "$SAMPLE/counts" 20 2
	read_json
	assert_counts
	assert_exact
	assert_json 'lock("c11_mutex").callers | all(.object | endswith("/counts"))' \
		'[.tasks[].comm] | includes("worker-1")'

	read_json - < <(cat perf.data)
	assert_counts
	"$SPLAT" trace -i perf.data -o converted.txt
	read_json converted.txt
	assert_counts
}

@test "perf script's text counts the same, with any of its layouts" {
	need_command perf
	perf_record -g -- "$SAMPLE/counts" 10
	perf script >default.txt
	read_json default.txt
	assert_json '[.processes[].pid] | is([null])'
	assert_same_counts_as_live "$SAMPLE/counts" 10
	perf script --ns --header --show-task-events --show-mmap-events | read_json -
	assert_counts
}

@test "waits from perf.data match the sample's clock, with and without the futex calls" {
	need_command perf
	for events in "${FUTEX[*]}" ""; do
		# shellcheck disable=SC2086 # a list of words
		perf_record $events -- chrt -f 1 "$SAMPLE/contend" 100000
		read_json perf.data
		assert_counts
		assert_json 'lock("the_lock").wait.total_ns | near($sample.wait_ns; 10)'
	done
}

@test "--symfs finds the binaries, and another build is not believed" {
	need_command perf
	cp "$SAMPLE/contend" program
	perf_record -- ./program 1000
	mkdir -p "root$PWD"
	mv program "root$PWD"
	cp "$SAMPLE/hold_sleep" program
	read_json perf.data
	assert_json '[locks("the_lock")] | is([])'
	read_json perf.data --symfs root
	assert_counts
}

@test "a cut perf.data is refused by name" {
	need_command perf
	perf_record -- "$SAMPLE/contend" 1000
	head -c 200 perf.data >cut.data
	run -1 read_json cut.data
	grep -q 'cannot read cut.data.*perf' splat.err
}

assert_whole_and_as_live() {
	read_json "$1"
	[ ! -s splat.err ]
	assert_json '.quality | [.lost, .unordered, .unpaired] | is([0, 0, 0])'
	assert_same_counts_as_live "${@:2}"
}

@test "tracefs's text counts as a live run does" {
	instance_record 4096 "$SAMPLE/counts" 10
	cp "$INSTANCE/trace" tracefs.txt
	assert_whole_and_as_live tracefs.txt "$SAMPLE/counts" 10
}

# Even with -B, trace-cmd empties and resets the top-level buffer, which may be someone's.
# bats test_tags=guest-only,guest-short
@test "trace.dat and trace-cmd's text count as a live run does" {
	in_guest || skip_because "trace-cmd records only in a guest"
	need_command trace-cmd
	trace-cmd record -B "${INSTANCE##*/}" -C mono -e splat "${FUTEX[@]}" -c -F \
		env LD_LIBRARY_PATH="$LIBC_DIR" "$SAMPLE/counts" 5 >sample.out
	trace-cmd report trace.dat >trace-cmd.txt
	assert_whole_and_as_live trace.dat "$SAMPLE/counts" 5
	assert_whole_and_as_live trace-cmd.txt "$SAMPLE/counts" 5
}

@test "a recording of return probes counts as a live run does" {
	"$SPLAT" probes remove
	"$SPLAT" probes add --lib "$LIBC_DIR/libc.so.6" --return-probes
	instance_record 4096 "$SAMPLE/counts" 10
	cp "$INSTANCE/trace" tracefs.txt
	rmdir "$INSTANCE"
	"$SPLAT" probes remove
	"$SPLAT" probes add --lib "$LIBC_DIR/libc.so.6"
	assert_whole_and_as_live tracefs.txt "$SAMPLE/counts" 10
}

@test "an overrun buffer is counted as lost" {
	instance_record 16 "$SAMPLE/loop" -n 2000
	cp "$INSTANCE/trace" tracefs.txt
	read_json tracefs.txt
	assert_json '.quality.lost > 2000' '.system.acquisitions | between(1; 1000)'
}
