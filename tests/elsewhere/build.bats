#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# The README's two commands, in a new root of the Debian that SPLAT_TEST_DEBIAN names.
# shellcheck disable=SC2016 # the inner shell expands these

load ../system/helpers

setup() {
	need_root
	common_setup
	MAKEFLAGS='' make -s -C "$ROOT" O="$PWD" dist
}

# readme_command GOAL
readme_command() { grep -m1 -oE "^make [^#]* $1\b" "$ROOT/README.md"; }

# in_new_debian SCRIPT: runs it in the unpacked sources. Only make has been installed.
in_new_debian() {
	"$ROOT/tests/elsewhere/in-root" "${SPLAT_TEST_DEBIAN:-12}" bash -ec '
		apt-get -qq update
		apt-get -qq install --no-install-recommends make
		tar -xf splat-*.tar.gz -C /root
		cd /root/splat-*
		export MAKEFLAGS=-l$(nproc)
		'"$1" >log 2>&1 3>&- || fail "$(tail -n 40 log)"
}

@test "the demo installs only what the build needs, and neither gcc nor clang warns" {
	in_new_debian "$(readme_command demo)"'
		dpkg-query -W >/work/packages
		make -j deps static
		build/splat-static --engine preload -qg -- build/sample/bank 1 >/work/static.out
		apt-get -qq install --no-install-recommends clang
		make -j O=clang CC=clang CXX=clang++ all static
		clang/splat --engine preload -q -- clang/sample/bank 1 >/work/clang.out'
	grep -q '^## .* waited .* for ledger_lock' log
	grep -q 'deposit (bank.c:[0-9]*)' static.out
	grep -q ledger_lock clang.out
	run -1 grep -E '^(bats|check|golang-go|memcached|python3-docutils|qemu-system-x86)\s' packages
	run -1 grep -E '(\.(c|cc|h|o|a)\b.*|ld|clang): warning:' log
}

@test "the tests pass" {
	in_new_debian "$(readme_command check)"
	grep -E '^[0-9]+ passed, 0 failed$' log
}
