# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016,SC2034,SC2154 # variables are shared with bats and the tests
#
# The harness of the system tests: `load helpers`. Each test runs in an empty directory of its own.
# A file that defines setup or teardown calls common_setup or common_teardown from it.

bats_require_minimum_version 1.5.0

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
BUILD=${SPLAT_BUILD:-build}
[[ $BUILD == /* ]] || BUILD=$ROOT/$BUILD
SPLAT=${SPLAT_PROGRAM:-$BUILD/splat}
SAMPLE=$BUILD/sample
TRACEFS=/sys/kernel/tracing
# Seconds after which anything counts as hung.
PATIENCE=${SPLAT_TEST_PATIENCE:-60}
# Tests ask no server but their own.
unset DEBUGINFOD_URLS

common_setup() {
	cd "$BATS_TEST_TMPDIR" || return
	CHILDREN=()
	[[ -z ${SPLAT_TEST_FOREIGN-} ]] || need_named_programs
}

# Another CPU's guest lacks the programs that gcc alone cannot build for it.
need_named_programs() {
	local name
	while read -r _ name; do
		[[ -e $BUILD/programs/$name ]] || skip_because "$name is not built for this CPU" || return
	done < <(declare -f "$BATS_TEST_NAME" | grep -oE '(\(program|check_paths) [a-z0-9_.]+')
}

common_teardown() {
	local pid
	# Only this shell's running jobs: a PID that has been waited for may be someone else's now.
	for pid in $(jobs -p); do
		[[ " ${CHILDREN[*]} " == *" $pid "* ]] || continue
		kill -TERM "$pid" 2>/dev/null && kill -CONT "$pid" 2>/dev/null
		PATIENCE=3 eventually has_ended "$pid" || kill -KILL "$pid"
	done
	[[ -z ${PUBLIC-} ]] || rm -r "$PUBLIC"
	[[ -z ${BATS_TEST_COMPLETED-} ]] || return 0
	tail -n 15 splat.err sample.out 2>/dev/null || true
}

setup() { common_setup; }
teardown() { common_teardown; }

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

# --- What a test needs

# skip_because REASON: CI must have everything, so there it fails instead.
skip_because() {
	[[ ${CI-} != true ]] || fail "CI may not skip this test: $1" || return
	skip "$1"
}

need_root() { ((EUID == 0)) || skip_because "tracing needs root"; }

need_command() {
	local name
	for name; do
		command -v "$name" >/dev/null || skip_because "$name is not installed" || return
	done
}

need_filter() {
	unset SPLAT_NO_BPF
	"$SPLAT" doctor | grep -q '^in-kernel filter in use' ||
		skip_because "the in-kernel filter is not in use here"
}

in_guest() { [[ -n ${SPLAT_TEST_GUEST-} ]]; }
need_compiler() { in_guest || need_command "$@"; }

# roomy SECONDS: a short time in which something has to get done. A guest gets five seconds.
roomy() { if in_guest; then echo 5; else echo "$1"; fi; }

# sized USUAL FULL: prints the second with SPLAT_TEST_FULL=1.
sized() { if [[ ${SPLAT_TEST_FULL-} == 1 ]]; then echo "$2"; else echo "$1"; fi; }

# program NAME: prints the path of a test program, built if need be. NAME is a source file in
# programs/ or sample/ without its ending, and may end in a variant from tests/tests.mk, such
# as .static or .musl. Guests have no compiler and get them all ready-made.
program() {
	local target=${SPLAT_BUILD:-build}/programs/$1
	in_guest || MAKEFLAGS='' make -s -C "$ROOT" O="${SPLAT_BUILD:-build}" "$target" >&2 || return
	echo "$BUILD/programs/$1"
}

# private_libc [DIR]: copies libc to DIR (./libc) and sets LIBC to the copy and LIBC_DIR to DIR.
# Probes belong to a file, so `--lib "$LIBC"` touches only what runs with LD_LIBRARY_PATH=$LIBC_DIR.
# Outside a guest no test may trace the whole system in any other way.
private_libc() {
	LIBC_DIR=${1:-$PWD/libc}
	LIBC=$LIBC_DIR/libc.so.6
	mkdir -p "$LIBC_DIR"
	cp "$(grep -m1 -o '/.*/libc\.so\.6$' /proc/self/maps)" "$LIBC"
}

# --- Processes

# now_ms: a clock for bounds that the manual promises.
now_ms() { echo $((${EPOCHREALTIME/[.,]/} / 1000)); }

# eventually COMMAND...: repeats it until it succeeds, for PATIENCE seconds.
eventually() {
	local end=$((SECONDS + PATIENCE))
	until "$@"; do
		((SECONDS <= end)) || fail "never came true: $*" || return
		sleep 0.02
	done
}

has_ended() {
	local stat
	! read -r stat 2>/dev/null <"/proc/$1/stat" || [[ ${stat##*) } == Z* ]]
}

is_stopped() { grep -q '^State:.T' "/proc/$1/status"; }

# A breakpoint gives the process its own copy of a page of libc's code.
is_patched() {
	awk '/^[0-9a-f]+-/ { code = $2 ~ /x/ && /libc\.so/ }
		code && $1 == "Anonymous:" && $2 > 0 { found = 1 }
		END { exit !found }' "/proc/$1/smaps"
}

# background COMMAND...: starts it and sets PID; teardown ends it. Signals work as at a terminal,
# even if the tests run in the background or under nohup.
background() {
	env --default-signal=HUP,INT,QUIT "$@" 3>&- &
	PID=$!
	CHILDREN+=("$PID")
}

# finish PID [STATUS]: waits for a background process, which must exit with STATUS (0).
finish() {
	local actual=0
	eventually has_ended "$1" || return
	wait "$1" || actual=$?
	[[ $actual == "${2:-0}" ]] || fail "process $1 exited with $actual, not ${2:-0}"
}

# publish FILE...: copies splat and the files to $PUBLIC. Other users may not get to the build.
publish() {
	PUBLIC=$(mktemp -d /tmp/splat-test.XXXXXX)
	chmod 755 "$PUBLIC"
	cp "$SPLAT" "$BUILD/libsplat-preload.so" "$@" "$PUBLIC"
}

# start_sample COMMAND...: starts a sample, which pauses until open_gate. Sets SAMPLE_PID.
start_sample() {
	rm -f gate
	: >sample.out
	SAMPLE_GATE=$PWD/gate background "$@" >>sample.out
	SAMPLE_PID=$PID
	eventually grep -q '^ready=' sample.out
}

open_gate() { : >gate; }

is_tracing() { grep -q '^splat: tracing' "${1:-splat.err}"; }
is_tracing_or_ended() { is_tracing "$2" || has_ended "$1"; }

# start_splat ARG...: starts splat and returns once it is tracing. Sets SPLAT_PID. Its output goes
# to splat.out and splat.err, or with NAME=x to x.out and x.err.
start_splat() {
	local name=${NAME:-splat}
	: >"$name.err"
	background "$SPLAT" "$@" >"$name.out" 2>>"$name.err"
	SPLAT_PID=$PID
	eventually is_tracing_or_ended "$SPLAT_PID" "$name.err" || return
	is_tracing "$name.err" || fail "splat did not start tracing:" "$(<"$name.err")"
}

# stop_splat [STATUS]: Ctrl-C, then as finish_splat.
stop_splat() {
	kill -INT "$SPLAT_PID"
	finish_splat "$@"
}

# finish_splat [STATUS]: it must exit with STATUS (0) and leave nothing behind.
finish_splat() { finish "$SPLAT_PID" "$@" && assert_clean "$SPLAT_PID"; }

# splat_json [-STATUS] ARG...: one whole run, which must exit with STATUS (0) and leave nothing
# behind. The report goes to report.json, a command's output to sample.out, notices to splat.err.
# ARG may begin with a subcommand.
splat_json() {
	local expected=0 subcommand=()
	if [[ $1 =~ ^-[0-9]+$ ]]; then expected=${1#-} && shift; fi
	if [[ $1 != -* ]]; then subcommand=("$1") && shift; fi
	background "$SPLAT" "${subcommand[@]}" --format json -o report.json "$@" \
		>sample.out 2>splat.err
	SPLAT_PID=$PID
	finish_splat "$expected"
}

# attach_json ARG...: start_splat with the report going to report.json.
attach_json() { start_splat --format json -o report.json "$@"; }

# leftovers PID: prints what the splat with that PID has in tracefs. Other splats may be running.
leftovers() {
	compgen -G "$TRACEFS/instances/splat_$1_*" || true
	grep -s ":splat_$1_" "$TRACEFS/uprobe_events" || true
}

is_clean() { [[ -z $(leftovers "$1") ]]; }
assert_clean() { is_clean "$1" || fail "splat $1 left behind:" "$(leftovers "$1")"; }

# --- Reports. All read report.json, or the file that REPORT names, and may use helpers.jq.

# value KEY: what the sample printed as KEY=VALUE.
value() {
	local line
	while read -r line; do
		[[ $line != "$1="* ]] || { echo "${line#*=}" && return; }
	done <sample.out
	fail "the sample did not print $1"
}

# json FILTER [JQ_OPTION...]: prints the result. The sample's numbers are in $sample["KEY"].
json() {
	[[ -e sample.out ]] || : >sample.out
	jq -rc -L "$ROOT/tests/system" --rawfile printed sample.out "${@:2}" \
		"include \"helpers\"; (\$printed | key_values) as \$sample | $1" "${REPORT:-report.json}"
}

# assert_json FILTER...: each must give true and nothing else. `A | is(B)` and `A | near(B; PERCENT)`
# also say what they found.
assert_json() {
	local filter all='' results
	for filter; do all+="${all:+,} ([try ($filter) catch .] | verdict)"; done
	mapfile -t results < <(json "$all")
	((${#results[@]} == $#)) || fail "cannot evaluate: $*" || return
	local index=0 failures=()
	for filter; do
		[[ ${results[index]} == ok ]] || failures+=("$filter" "    gave ${results[index]}")
		index=$((index + 1))
	done
	((${#failures[@]} == 0)) || fail "${failures[@]}"
}

# assert_counts [PATTERN]: every LOCK.FIGURE=N that the sample printed, for locks whose names match,
# is in the report. Locks of one name, and a figure printed by several processes, are added up.
assert_counts() {
	assert_json "count_errors(\$printed; \"${1:-.}\") | is([])"
}

# assert_traces_of_all_cpus: each NAME.out has what futex_kinds printed while NAME.txt was recorded,
# and as `figures` what splat itself reported then, on that CPU.
assert_traces_of_all_cpus() {
	local cpu
	for cpu in x86_64 arm64 ppc64le; do
		"$SPLAT" report --type all --format json -o report.json "$ROOT/tests/traces/$cpu.txt"
		cp "$ROOT/tests/traces/$cpu.out" sample.out
		assert_json '[lock("mutex", "written", "being_read") | .acquisitions, .contended] |
				is([2, 1, 2, 1, 2, 1])' \
			'lock("mutex").wait.total_ns | between(100e6; $sample["want-1.wait_ns"])' \
			'lock("mutex").callers | max_by(.wait.total_ns).function | is("want_mutex")' \
			"[.locks[] | [.name, .attempts, .wait.total_ns, .hold.total_ns]] | sort |
				is($(value figures))" || return
	done
}

# kernel_is_before VERSION
kernel_is_before() { ! printf '%s\n' "$1" "$(uname -r)" | sort -CV; }

# assert_exact [--forks]: nothing was lost or left over, and the levels add up.
#
# --forks is for a program whose child processes start tasks at once. Before Linux 6.12 it is a
# race whether splat can vouch for those, so there the run may call itself incomplete.
#
# An emulated CPU can stand still, halfway through an event, for longer than splat holds the others
# back. So in a guest one event in a hundred may be late, and leave a pair unpaired.
assert_exact() {
	local late=0 complete='.quality.incomplete | is(false)'
	! in_guest || late='(.quality.events / 100 | ceil)'
	if [[ ${1-} == --forks ]] && kernel_is_before 6.12; then complete=true; fi
	assert_json '.quality | [.lost, .evicted] | is([0, 0])' "$complete" 'level_errors | is([])' \
		"$late as \$most | .quality.unordered | between(0; \$most)" \
		'.quality | .unordered as $late | .unpaired // 0 | between(0; 2 * $late)'
}
