#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# make install, uninstall, dist and deb. Each installation is tried with its source tree removed.
# bats file_tags=host-only,side-by-side

load helpers

# Unoptimised, since three ways to install must not take three times the build.
make_in() { MAKEFLAGS='' make -s -j2 -C "$1" O=build CFLAGS=-O0 "${@:2}" >&2; }

can_build() { command -v make >/dev/null && command -v rst2man >/dev/null; }

setup_file() {
	can_build || return 0
	export SHARED=$BATS_FILE_TMPDIR
	make_in "$ROOT" O="$SHARED" dist
	tar -xf "$SHARED"/splat-*.tar.gz -C "$SHARED"

	local trees=("$SHARED"/splat-*/)
	make_in "${trees[0]}" install PREFIX="$SHARED/a prefix"
	(umask 077 && make_in "${trees[0]}" install DESTDIR="$SHARED/stage" PREFIX=/opt/tools)
	if command -v dpkg-shlibdeps >/dev/null; then
		(umask 077 && make_in "${trees[0]}" deb)
		mv "${trees[0]}"/build/splat_*.deb "$SHARED/splat.deb"
	fi
	rm -r "${trees[0]}"
}

setup() {
	need_command make rst2man
	common_setup
}

# does_its_job PREFIX
does_its_job() {
	local engine SPLAT=$1/bin/splat
	run -0 "$SPLAT" doctor
	[[ $output == *" $(realpath "$1")/lib/splat/libsplat-preload.so"* ]]
	run -0 man -M "$1/share/man" splat-top
	[[ $output == *--threshold* ]]

	for engine in preload uprobe futex; do
		[[ $engine == preload ]] || need_root
		splat_json --engine $engine --analyze -- "$SAMPLE/hold_sleep"
		assert_json ".engine | is(\"$engine\")" '.locks[0].name | is("the_lock")' \
			'.locks[0].contended | is(1)' '.analysis.holders[0].comm | is("holder")'
		[[ $engine == futex ]] || assert_json '.locks[0].acquisitions | is(2)'
	done
}

@test "the tarball holds the sources and nothing that was built" {
	run -0 tar -tf "$SHARED"/splat-*.tar.gz
	local top
	top=$("$SPLAT" --version | tr ' ' -)
	grep -qx "$top/LICENSE" <<<"$output"
	grep -qx "$top/tests/system/install.bats" <<<"$output"
	run -1 grep -vE "^$top/" <<<"$output"
	run -1 grep -E '/build/|/\.git/|\.o$' < <(tar -tf "$SHARED"/splat-*.tar.gz)
}

@test "splat works when installed from the tarball" {
	does_its_job "$SHARED/a prefix"
}

@test "splat works when installed from a clone" {
	need_command git
	# A repository of the files as they are now: this tree may be a tarball's, or have changes.
	mkdir origin
	tar -xf "$SHARED"/splat-*.tar.gz -C origin --strip-components 1
	git -C origin init -q
	git -C origin add -A
	git -C origin -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
		commit -q -m splat
	git clone -q "file://$PWD/origin" clone
	make_in clone install PREFIX="$PWD/prefix"
	[[ -z $(git -C clone status --porcelain) ]]
	rm -rf origin clone
	does_its_job "$PWD/prefix"
}

@test "splat works when unpacked from the Debian package" {
	need_command dpkg-shlibdeps
	dpkg-deb -x "$SHARED/splat.deb" root
	[[ -s root/usr/share/doc/splat/copyright ]]
	(cd root && dpkg-deb -I "$SHARED/splat.deb" md5sums | md5sum --quiet -c)
	run -1 grep -vE '^(drwxr-xr-x|-rwxr-xr-x|-rw-r--r--) root/root' < <(dpkg-deb -c "$SHARED/splat.deb")
	does_its_job "$PWD/root/usr"
}

@test "the Debian package depends on every library that splat uses, and on no other" {
	need_command dpkg-shlibdeps
	local depends needed
	depends=$(dpkg-deb -f "$SHARED/splat.deb" Depends)
	dpkg-checkbuilddeps -I -d "$depends" /dev/null
	dpkg-deb -x "$SHARED/splat.deb" root
	ldd -u root/usr/bin/splat
	mapfile -t needed < <(readelf -d root/usr/bin/splat | sed -nE 's,.*NEEDED.*\[(.*)\],*/\1,p')
	diff <(dpkg -S "${needed[@]}" | grep -F ":$(dpkg --print-architecture): " | cut -d: -f1 | sort -u) \
		<(tr , '\n' <<<"$depends" | awk '{ print $1 }' | sort -u)
}

@test "install obeys DESTDIR, and uninstall removes that and no more" {
	local page prefix=$SHARED/stage/opt/tools
	[[ $(cd "$SHARED/stage" && echo ./*/*) == ./opt/tools ]]
	[[ -z $(find "$prefix" ! -perm -o=r) ]]
	cmp "$ROOT/src/packaging/completion.bash" "$prefix/share/bash-completion/completions/splat"
	for page in "$ROOT"/Documentation/*.rst; do
		man -M "$prefix/share/man" -w "$(basename "$page" .rst)"
	done

	touch "$prefix/bin/another"
	make_in "$ROOT" uninstall DESTDIR="$SHARED/stage" PREFIX=/opt/tools
	[[ $(find "$prefix" -type f) == "$prefix/bin/another" && ! -e $prefix/lib/splat ]]
	make_in "$ROOT" uninstall DESTDIR="$SHARED/stage" PREFIX=/opt/tools
}
