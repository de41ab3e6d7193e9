#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Locks and callers have names, however the program was built and whatever became of its file.
# bats file_tags=side-by-side

load helpers

setup() {
	common_setup
	need_root
	SOURCES=$ROOT/tests/system/programs
}

assert_symbols() {
	assert_json 'lock("in_data").attempts | is(1)' \
		'lock("in_function").attempts | is(1)' \
		'lock("pool+0x27100").attempts | is(1)' \
		'lock("c11_lock").callers | functions | is(["take_c11"])' \
		'lock("busy").callers | functions | includes("inner")'
}

assert_symbols_and_lines() {
	local line
	line=$(grep -n 'the line of take()' "$SOURCES/named.c")
	assert_symbols
	assert_json "lock(\"in_data\").callers[0] | [.function, .line] | is([\"take\", ${line%%:*}])" \
		'lock("in_data").callers[0].file | endswith("/named.c")'
}

# assert_no_names PATH: the program's locks are counted, and known by where their code is.
assert_no_names() {
	assert_json "[.locks[].callers[] | select(.object == \"$1\")] | length >= 4 and
		all(.function == null and .line == null)"
}

assert_whole_stack() {
	assert_json '.analysis.waiter.stack | functions | is(["inner", "outer", "waiter"])'
}

assert_cxx_callers() {
	local name filters=()
	for name in guard unique scoped recursive timed reading writing waiting; do
		filters+=("lock(\"shop::$name\").callers | functions | unique | is([\"shop::by_$name\"])")
	done
	assert_json "${filters[@]}" \
		'lock("shop::lambda").callers[0].function | test("^shop::by_lambda.*operator\\(\\)$")'
}

@test "a program that lives 20 ms has names, and so has the library that it loads" {
	splat_json -- "$(program named)" "$(program named.so)"
	assert_symbols_and_lines
	assert_json 'lock("in_library").callers[0] | .function == "library_entry" and
		(.object | endswith("/named.so"))'
}

@test "a program at a fixed address, with spaces in its path" {
	mkdir 'a b'
	cp "$(program named.nopie)" 'a b/c d'
	splat_json -- 'a b/c d'
	assert_symbols_and_lines
}

@test "stacks are whole without frame pointers, and without unwind tables" {
	splat_json --analyze -- "$(program named)"
	assert_whole_stack
	splat_json --analyze -- "$(program named.bare)"
	assert_whole_stack
}

@test "a static program's stacks leave out the C library" {
	splat_json --engine futex --analyze -- "$(program hold_sleep.static)"
	assert_json '.analysis.waiter.stack | functions | includes("want_lock")' \
		'.analysis.waiter.stack | all(.function | test("lll_|futex|start_thread|clone") | not)'
}

@test "stripped code has an object and no borrowed name" {
	cp "$(program named.stripped)" stripped
	splat_json -- ./stripped
	assert_no_names "$PWD/stripped"
}

@test "a separate debug file is used only if it is the program's" {
	need_command objcopy
	cp "$(program named)" split
	mkdir .debug
	objcopy --only-keep-debug --compress-debug-sections split .debug/split.debug
	objcopy --strip-all --add-gnu-debuglink=.debug/split.debug split
	splat_json -- ./split
	assert_symbols_and_lines

	cp "$(program named.nopie)" .debug/split.debug
	splat_json -- ./split
	assert_no_names "$PWD/split"
}

@test "a program that was replaced on disk keeps its own names" {
	cp "$(program named)" replaced
	start_sample ./replaced
	rm replaced
	cp "$SPLAT" replaced
	attach_json -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_symbols_and_lines
}

@test "damaged section headers cost only names" {
	cp "$(program named)" damaged
	head -c 2000 /dev/zero | tr '\0' '\377' |
		dd of=damaged bs=1 seek=$(($(stat -c %s damaged) - 2000)) conv=notrunc status=none
	splat_json -- ./damaged
	assert_no_names "$PWD/damaged"
}

@test "C++ callers are the program's own functions when wrappers are inlined" {
	splat_json -- "$(program named_std)"
	assert_cxx_callers
}

@test "C++ callers are the program's own functions at -O0" {
	splat_json -- "$(program named_std.plain)"
	assert_cxx_callers
}

@test "Rust names have no hashes, and the caller is not the standard library" {
	need_compiler rustc
	splat_json --engine futex -- "$(program named_rust)"
	assert_json 'lock("named_rust::LEDGER").callers | functions | includes("named_rust::deposit")'
}
