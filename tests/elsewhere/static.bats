#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# splat-static, copied alone into another root. By default that root has only the samples and their
# C library. SPLAT_TEST_DEBIAN=11 or 13 makes it a new Debian, with samples that were built there.
# shellcheck disable=SC2016 # jq filters and shell commands

load ../system/helpers

IN_ROOT=$ROOT/tests/elsewhere/in-root
STATIC=$BUILD/splat-static
SAMPLES=(counts hold_sleep bank)

setup_file() {
	need_root
	cd "$BATS_FILE_TMPDIR" || return
	mkdir -p work bare
	if [[ ${SPLAT_TEST_DEBIAN-} ]]; then
		cp -r "$ROOT/sample" .
		"$IN_ROOT" "$SPLAT_TEST_DEBIAN" sh -ec 'apt-get -qq update
			apt-get -qq install --no-install-recommends gcc libc6-dev
			for name; do gcc -D_GNU_SOURCE -O2 -g -pthread -o work/$name sample/$name.c; done' \
			- "${SAMPLES[@]}"
	else
		cp "${SAMPLES[@]/#/$SAMPLE/}" work
		ldd work/bank | grep -o '/\S*' | xargs cp -L --parents -t bare
	fi
	cp "$STATIC" work/splat
}

setup() {
	common_setup
	cp "$BATS_FILE_TMPDIR"/work/* .
	BASE=${SPLAT_TEST_DEBIAN:-$BATS_FILE_TMPDIR/bare}
	SPLAT=$PWD/splat-in-root
	printf '#!/bin/bash\nexec %q %q ./splat "$@"\n' "$IN_ROOT" "$BASE" >"$SPLAT"
	chmod +x "$SPLAT"
}

tmux() { command tmux -f /dev/null -S "$BATS_TEST_TMPDIR/tmux" "$@" 3>&-; }

teardown() {
	[[ ! -e tmux ]] || tmux kill-server 2>/dev/null || true
	common_teardown
}

@test "static: the file needs no other, and doctor finds that every engine can work" {
	run -1 grep -E 'INTERP|NEEDED' < <(readelf -ld splat)
	run -0 "$SPLAT" doctor
	[[ $output =~ futex\ engine\ +works && $output =~ preload\ engine\ +works ]]
	[[ $output =~ uprobe\ engine\ +works ]]
}

@test "static: uprobes and preload count exactly" {
	local engine
	for engine in uprobe preload; do
		splat_json --engine $engine --type all -- ./counts 10 4
		assert_json ".engine | is(\"$engine\")"
		assert_counts
		assert_exact
	done
}

@test "static: every engine explains a wait, with names and lines" {
	local engine
	for engine in uprobe futex preload; do
		splat_json -2 --engine $engine --threshold 100ms -- ./hold_sleep 300
		assert_json '.locks[0].name | is("the_lock")' '.analysis.holders[0].comm | is("holder")' \
			'.analysis.waiter.stack | functions | includes("thread_main")' \
			'[.analysis.waiter.stack[].file // ""] | any(endswith("duel.h"))'
		[[ $engine == preload ]] || assert_json '.analysis.verdict | is("sleep")'
	done
}

@test "static: it attaches to a process of another root" {
	background "$IN_ROOT" "$BASE" ./bank 600 >/dev/null
	eventually grep -qsx bank "/proc/$PID/comm"
	splat_json -d "$(roomy 0.5)" -p "$PID"
	assert_json 'lock("ledger_lock").acquisitions > 0'
}

@test "static: its trace reads the same in both builds" {
	"$SPLAT" trace -o trace.txt -- ./counts 5 2 >sample.out
	"$SPLAT" report --format json trace.txt >report.json
	assert_counts 'mutex|rwlock|spinlock'
	cmp <("$BUILD/splat" report --format json trace.txt) <("$STATIC" report --format json trace.txt)
}

@test "static: the screen works with no description of the terminal" {
	need_command tmux
	shows() { tmux capture-pane -p | grep -q "$1"; }
	tmux new-session -d -x 80 -y 24 -c "$PWD" \
		env TERM=xterm-of-its-own "$SPLAT" --engine preload --interval 100ms -- ./bank 600
	eventually shows '^q Quit'
	eventually shows ledger_lock
	tmux send-keys 3
	eventually shows 'teller.* ([0-9]*)'
}

@test "static: it says that it cannot look up users elsewhere than in /etc/passwd" {
	run -1 "$SPLAT" --user someone-in-ldap -- ./bank 1
	[[ $output == *'only the users in /etc/passwd'* ]]
}

@test "static: it says that it cannot ask debuginfod" {
	objcopy --strip-all "$SAMPLE/counts" stripped
	"$STATIC" trace --engine preload -o trace.txt -- ./stripped 1 1 >/dev/null
	SPLAT=$STATIC DEBUGINFOD_URLS=file://$PWD splat_json report trace.txt
	[[ $(grep -c 'the static build cannot ask debuginfod' splat.err) == 1 ]]
	assert_json '.system.acquisitions > 0'
}

@test "static: its library gets into a running process, twice" {
	[[ $(uname -m) == x86_64 ]] || skip "only x86-64 can do this"
	start_sample "$SAMPLE/counts" 10 4
	"$STATIC" --engine preload -q -d 1ms -p "$SAMPLE_PID"
	SPLAT=$STATIC attach_json --engine preload --type all -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_counts
	assert_exact
}

@test "static: another user can load its library, which goes when splat ends or is killed" {
	local signal library
	for signal in TERM KILL; do
		background "$STATIC" --engine preload --user nobody -q -c 'echo pid=$$
			echo "library=$(grep -om1 "/.*libsplat-preload.so" /proc/$$/maps)"; exec sleep 600' \
			>sample.out 2>splat.err
		eventually grep -q ^library=/ sample.out
		library=$(value library)
		cmp "$library" "$BUILD/libsplat-preload.so"
		kill -$signal "$PID"
		eventually test ! -e "${library%/*}"
		[[ $signal == TERM ]] || kill "$(value pid)"
		: >sample.out
	done
}
