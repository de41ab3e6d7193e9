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
		'lock("c11_lock").callers | functions | is(["take_c11"])' \
		'lock("busy").callers | functions | includes("inner")'
}

assert_symbols_and_lines() {
	local line
	line=$(grep -n 'the line of take()' "$SOURCES/named.c")
	assert_symbols
	assert_json "lock(\"in_data\").callers[0] | [.function, .line] | is([\"take\", ${line%%:*}])" \
		'lock("pool[4000]").attempts | is(1)' \
		'lock("server.queue.lock").attempts | is(1)' \
		'lock("server.shards[2][1].lock").attempts | is(1)' \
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
	local mutex_bytes=40
	[[ $(uname -m) != aarch64 ]] || mutex_bytes=48
	assert_json "lock(\"$(printf pool+%#x $((4000 * mutex_bytes)))\").attempts | is(1)"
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

@test "generated code has the name that its process's perf map gives it" {
	splat_json -- "$(program generated)"
	rm "/tmp/perf-$(value map).map"
	assert_json 'lock("shared_state").callers | functions | is(["void Shop.sell(int, long)"])'

	splat_json -- "$(program generated)" stale
	rm "/tmp/perf-$(value map).map"
	assert_json 'lock("shared_state").callers | functions | is([null])'
}

# Records ./split, a stripped copy of the program named, whose debug file is debug/split.debug.
record_stripped() {
	need_command objcopy
	mkdir debug
	objcopy --only-keep-debug "$(program named)" debug/split.debug
	objcopy --strip-all "$(program named)" split
	"$@" "$SPLAT" trace -o saved.txt -- ./split
	run -1 grep -E 'in_data|take_c11' saved.txt
}

@test "a stripped program's trace gets its names later, by build id under --symfs" {
	record_stripped
	splat_json report -i saved.txt
	assert_no_names "$PWD/split"
	splat_json report -i saved.txt --symfs mistyped
	grep -q 'cannot use mistyped' splat.err

	local id
	id=$(readelf -n split | sed -n 's/.*Build ID: //p')
	mkdir -p "root/usr/lib/debug/.build-id/${id::2}"
	cp "$(program named.nopie)" "root/usr/lib/debug/.build-id/${id::2}/${id:2}.debug"
	splat_json report -i saved.txt --symfs root
	assert_no_names "$PWD/split"

	rm split
	cp debug/split.debug "root/usr/lib/debug/.build-id/${id::2}/${id:2}.debug"
	splat_json report -i saved.txt --symfs root
	assert_symbols_and_lines
}

@test "debuginfod is asked when a trace is read, and never while tracing" {
	need_command debuginfod unshare nsenter busybox
	# It listens on every interface, so it gets a network that has nothing but loopback.
	background unshare --net sh -c 'busybox ip link set lo up &&
		exec debuginfod -vvv -d :memory: -p 8002 -F .' >server.log 2>&1
	local server=$PID inside=(nsenter --net --target "$PID" env no_proxy='*'
		DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH="$PWD/cache")
	eventually grep -q 'started.* http server' server.log
	record_stripped "${inside[@]}"
	run -1 grep 'GET /buildid' server.log

	rm split
	kill -USR1 "$server"
	eventually grep -q 'recorded buildid.*split.debug' server.log
	"${inside[@]}" "$SPLAT" report -i saved.txt --format json -o report.json
	assert_symbols_and_lines
	grep -q 'GET /buildid' server.log

	rm -r cache
	"${inside[@]}" DEBUGINFOD_URLS=http://127.0.0.1:8003 DEBUGINFOD_RETRY_LIMIT=0 "$SPLAT" report \
		-i saved.txt --format json -o report.json 2>splat.err
	assert_no_names "$PWD/split"
	[[ $(grep -c 'no debug files from http://127.0.0.1:8003' splat.err) == 1 ]]
}
