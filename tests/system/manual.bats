#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# --help, the man pages and the bash completion agree with the program, and their examples run.
# bats file_tags=host-only,side-by-side

load helpers

DOCS=$ROOT/Documentation

setup_file() {
	command -v rst2man >/dev/null || return 0
	MAKEFLAGS='' make -s -j2 -C "$ROOT" O="${SPLAT_BUILD:-build}" doc >&2
}

setup() {
	need_command rst2man man
	common_setup
	# shellcheck source=../../src/packaging/completion.bash
	source "$ROOT/src/packaging/completion.bash"
}

teardown() {
	common_teardown
	[[ -z ${GROUP_LOCK-} ]] || "$SPLAT" probes remove
}

# page NAME: as man shows it, with each paragraph on one line.
page() { LC_ALL=C MANWIDTH=1000 man -l "$BUILD"/man/man?/"$1".?; }

# offered WORD...: what Tab offers for the last word of "splat WORD...".
offered() {
	local COMP_WORDS=("$SPLAT" "$@") COMP_CWORD=$# COMPREPLY
	_splat || true
	printf '%s\n' "${COMPREPLY[@]}" | sort
}

# accepted WORD...: the choices that splat lists when it refuses these words.
accepted() {
	"$SPLAT" "$@" 2>&1 | sed -E 's/.*; give (a comma-separated list of )?//; s/, | or /\n/g' | sort
}

commands() { "$SPLAT" '?' 2>&1 | grep -oP '\(\K.*(?=\))' | sed 's/, /\n/g' | sort; }

# These two print lines like "-p, --pid LIST" and "--trace[=FILE]".
help_options() { "$SPLAT" "$@" --help | grep -oP '^  (    )?\K(-\w, )?--\S+' | sed -E 's/([a-z])=/\1 /' | sort; }
page_options() { page "$1" | sed -n '/^OPTIONS/,$p' | grep -oP '^ {7}\K(-\w, )?--\S+( [A-Z|]+$)?' | sort; }

# page_choices OPTION: the words in bold in its description, apart from the names of pages.
page_choices() {
	awk -v option="**$1**" '/^[^ ]/ { inside = /^\*\*-/ && index($0, option); next } inside' \
		"$DOCS"/common-{view,engine}-options.txt |
		grep -oP '(?<=[ (]\*\*)[a-z][a-z0-9_]*(?=\*\*(?!\\))' | sort -u
}

@test "the commands are the same everywhere, and each has a page" {
	(($(commands | wc -l) >= 6))
	diff <(commands) <("$SPLAT" --help | grep -oP '^  \K[a-z]+(?=  )' | sort)
	diff <(commands) <(page splat | sed -n '/^COMMANDS/,/^EXAMPLE/p' | grep -oP '^ {7}\K[a-z]+' | sort)
	diff <(commands) <(offered '')
	diff <(commands) <(cd "$BUILD/man/man1" && printf '%s\n' splat-*.1 | sed 's/^splat-//; s/\.1$//' | sort)
}

@test "each command has the same options in --help, its page and the completion" {
	local command
	for command in $(commands); do
		help_options "$command" >options
		grep -qx -- '-h, --help' options
		diff options <(page_options "splat-$command")
		diff <(grep -oP -- '--[a-z-]+' options | sort) <(offered "$command" -)
	done
}

@test "the choices that splat accepts are those of --help, the pages and the completion" {
	local option choice
	for option in --engine --by --format --type --fields; do
		accepted $option '?' >choices
		(($(wc -l <choices) >= 4))
		diff choices <(offered $option '')
		diff choices <(page_choices $option)
		[[ $option != --fields ]] || continue
		"$SPLAT" --help | grep -A2 -e "$option=" >help
		while read -r choice; do grep -qw "$choice" help; done <choices
	done
	diff <(accepted --sort '?') <(offered -s '')
	diff <(accepted probes '?') <(offered probes '')
	diff <(accepted probes '?') <(page splat-probes | grep -oP '^ {7}\K[a-z]+(?=$|  | [A-Z])' | sort)

	accepted --on-threshold '?' | grep -oE '^[a-z]+' >choices
	diff choices <(offered --on-threshold '')
	diff choices <(page_choices --on-threshold)

	"$SPLAT" -g'?' 2>&1 | grep -oP 'form is \K\S+' | grep -oE '[a-z]+' | sort >choices
	diff choices <(offered -g '')
	diff choices <(page_choices --call-graph)
}

@test "the completion knows which options take a value" {
	local line word
	while read -r line; do
		# The short name, if there is one, and the long one.
		[[ $line =~ --[a-z-]+ ]]
		for word in "${line%%[, []*}" "${BASH_REMATCH[0]}"; do
			if [[ $line == *[\ =][A-Z]* ]]; then
				_splat_value "$word" '' || fail "$word takes a value"
			else
				! _splat_value "$word" '' || fail "$word takes no value"
			fi
		done
	done < <(help_options)
}

@test "the completion handles lists, = and the traced command" {
	touch 'a trace.txt'
	[[ $(offered --type mutex,rw) == mutex,rwlock ]]
	[[ $(offered hist --format = js) == json ]]
	[[ $(offered report a) == 'a trace.txt' ]]
	[[ $(offered -p $$) == $$* ]]
	[[ $(offered -g --qu) == --quiet ]]
	[[ $(offered --on-threshold trace hi) == hist ]]
	[[ $(offered top -- cat a) == 'a trace.txt' ]]
	[[ -z $(offered top -- cat --qu) ]]
	[[ -z $(offered report --pi) ]]
}

@test "every page that a page refers to exists" {
	local name section
	while IFS='()' read -r name section _; do
		[[ -e $BUILD/man/man$section/$name.$section ]] || fail "there is no $name($section)"
	done < <(grep -ohP 'splat[a-z-]*\*\*\\? ?\(\d\)' "$DOCS"/* | tr -d '*\\ ' | sort -u)
}

# rst2man takes a line that is too short for text, and prints it.
@test "each line of equals signs belongs to a title or a table" {
	run -0 awk 'rule && length(rule) != length && length(rule) != length(above) { print FILENAME, FNR - 1 }
		{ above = last; last = $0; rule = /^=+$/ ? $0 : "" }' "$DOCS"/*.rst "$DOCS"/*.txt
	[[ -z $output ]] || fail "$output"
}

@test "the page has the variables that a shell action gets" {
	run -2 --separate-stderr "$SPLAT" --engine preload --threshold 1ms -q \
		--on-threshold 'shell,command=env >after' -- "$SAMPLE/hold_sleep"
	diff <(grep -oE '^SPLAT_\w+' after | grep -vxFf <(compgen -e) | sort) \
		<(page splat-top | grep -oE 'SPLAT_\w+' | sort -u)
}

# may_include FOLDER HEADER: by the table of splat-architecture(7) and the rules below it.
may_include() {
	case $1:$2 in
	"$1:$1"/* | *:base/* | source:preload/channel.h | source:preload/visit.h | probe:model/event.h) return 0 ;;
	# The build makes this one.
	source:filter.skel.h) return 0 ;;
	preload:arch/* | preload:locks/* | model:locks/*) return 0 ;;
	preload:* | model:* | probe:model/* | view:probe/* | view:source/* | view:tracefile/*) return 1 ;;
	esac
	[[ " $FOLDERS " == *" ${2%%/*} "*"$1 "* ]]
}

@test "the source's folders include each other only as the architecture says" {
	local file header
	FOLDERS=$(grep -oP '^``\K\w+(?=/``  )' "$DOCS/splat-architecture.rst" | paste -sd ' ')
	cd "$ROOT/src"
	while IFS='"' read -r file header _; do
		may_include "${file%%/*}" "$header" || fail "${file%%:*} may not include $header"
	done < <(grep -r --include='*.[ch]' '^#include "' -- */)
	may_include cli view/view.h
	run ! may_include analysis view/view.h
}

# --- Examples

# The examples' splat. It keeps a run short, and to this test's own processes, files and libc.
splat() {
	local words=() has_target='' engine=uprobe
	while (($#)) && [[ $1 != -- ]]; do
		case $1 in
		-p | --pid) words+=("$1" "$SERVER") has_target=1 && shift ;;
		--comm) words+=("$1" "server$$") has_target=1 && shift ;;
		--tid | --cgroup) fail "this test has nothing to put in for $1" || return ;;
		-o | --output) words+=("$1" "${2##*/}") && shift ;;
		--engine) words+=("$1" "$2") engine=$2 && shift ;;
		-c | --command) words+=("$1") has_target=1 ;;
		*) words+=("$1") ;;
		esac
		shift
	done
	case " ${words[*]} " in
	' probes add '*) words+=(--lib "$LIBC") ;;
	' probes '* | ' doctor '* | ' hang '* | ' diff '* | ' report '* | *' -i '*) ;;
	*)
		words+=(-d 0.3)
		if [[ ! $has_target && $# == 0 ]]; then
			# The futex engine has no --lib, and would report on whatever else runs here.
			if [[ $engine == futex ]]; then words+=(-p "$SERVER"); else words+=(--lib "$LIBC"); fi
		fi
		;;
	esac
	timeout "$PATIENCE" "$SPLAT" "${words[@]}" "$@"
}

# prepare_examples: makes what the examples name.
prepare_examples() {
	local lock
	need_root
	need_command perf
	exec {lock}>>/tmp/splat-probes.lock
	flock -w "$PATIENCE" "$lock"
	[[ -z $("$SPLAT" probes list 2>/dev/null) ]] || skip_because "the group 'splat' is in use"
	GROUP_LOCK=$lock
	private_libc
	mkdir build
	ln -s "$SAMPLE" build/sample
	printf '#!/bin/sh\nexec build/sample/bank 1\n' >server
	chmod +x server
	cp "$SAMPLE/bank" "server$$"
	LD_LIBRARY_PATH=$LIBC_DIR background "./server$$" 600 >/dev/null
	SERVER=$PID
}

# run_examples: runs the commands on stdin, and leaves what they printed in the file "printed".
run_examples() {
	local line status count=0
	: >printed
	while read -r line; do
		status=0 count=$((count + 1))
		(set -o pipefail && LD_LIBRARY_PATH=$LIBC_DIR eval "${line//;/ \&\&}") \
			</dev/null &>last || status=$?
		[[ $status == 0 || ($status == 2 && $line == *@(threshold|deadlock|lock-order)*) ]] ||
			fail "exit status $status: $line" "$(tail -n 5 last)" || return
		cat last >>printed
	done
	((count))
}

# examples_in FILE: the commands after a prompt that need no more than this test has.
examples_in() {
	sed -E ':join; /\\$/ { N; s/\\\n *//; b join }' "$1" |
		sed -nE 's,^( *[$]| +#) (sudo )?(build/(splat))?,\4,p' |
		grep -E '^(splat( [a-z-]+[0-9]*( |$)|$)|build/sample/|perf record |grep )' |
		grep -vE '^splat \w+  ' # the heading of linear histograms
}

# headings FILE: the headings of its tables.
headings() { grep -E '^ +(acquired|contended|caused|Index)  ' "$1" | tr -s ' ' | sed 's/^ //' | sort -u; }

@test "the examples of the README and the pages run, and their tables have the headings shown" {
	local file
	prepare_examples
	for file in "$ROOT"/*.md "$DOCS"/*.rst; do
		examples_in "$file" >commands || {
			! grep -q '^:Manual section: 1' "$file" || fail "$file has no example"
			continue
		}
		run_examples <commands
		sed 's/^/ /' printed >indented
		diff /dev/null <(comm -23 <(headings "$file") <(headings indented))
	done
}

@test "the examples of --help run" {
	local command
	need_command sysbench
	prepare_examples
	for command in '' top hist trace report hang diff probes doctor; do
		"$SPLAT" ${command:+"$command"} --help | sed -nE '/^Examples:/,/^$/ s/^  //p' |
			sed -E 's/  .*//' | run_examples
	done
}
