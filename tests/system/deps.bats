#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# What make says where a library is missing or too old, and where there is no apt.
# bats file_tags=host-only,side-by-side

load helpers

make_here() { MAKEFLAGS='' make -s -C "$ROOT" O="$PWD/build" "$@"; }

@test "a library that is missing or too old is named, with its package, before anything is compiled" {
	printf 'Name: libtracefs\nDescription: an old one\nVersion: 1.2.5\n' >libtracefs.pc
	PKG_CONFIG_LIBDIR=$PWD run -2 make_here "$PWD/build/splat"
	[[ $output =~ libtracefs\ 1.2.5\ is\ older\ than\ 1\.[0-9]+\ \(in\ Debian:\ libtracefs-dev\) ]]
	[[ $output =~ libproc2\ [0-9.]+\ or\ later\ is\ missing\ \(in\ Debian:\ libproc2-dev\) ]]
	[[ $output != *error:* && ! -e build/obj/src/cli/main.o ]]
}

@test "without apt, make deps lists every library and the tools" {
	local module
	mkdir bin
	ln -s /usr/bin/{awk,fmt,grep,make,paste,pkg-config,sed,sh,sort,uname} bin
	PATH=$PWD/bin run -0 make_here deps
	[[ $output == *'no apt'*libiberty*gcc*bats* ]]
	while read -r module; do
		grep -q "^  $module or later" <<<"$output"
	done < <(sed -nE 's,^LIBRARIES \+= ([^:]+):([^:]+):.*,\1 \2,p' "$ROOT/Makefile")
}
