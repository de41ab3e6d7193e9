#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# Callers, blame and the names of locks lead to the program's own code, past any wrapper.
# bats file_tags=side-by-side

load helpers

setup() {
	common_setup
	need_root
}

# assert_sides KIND WAITER HOLDER
assert_sides() {
	local lock="[all_locks | select(.name | startswith(\"by_$1\"))][0]"
	assert_json "$lock.callers | map(select(.contended > 0)) | functions | is([\"$2\"])" \
		"$lock.blame | functions | is([\"$3\"])"
}

assert_seen_through() {
	local kind
	for kind in checked nested inlined; do assert_sides $kind wait_$kind hold_$kind; done
	assert_sides itself add_one hold_itself
}

# assert_unnamed VERB: the locks with no name are called after the functions VERB_*.
assert_unnamed() {
	assert_json "[all_locks | select(.contended > 0) | .name | select(contains(\", in \"))] | sort |
		is([\"heap, in $1_heap\", \"shared memory, in $1_shared\", \"stack, in $1_stack\"])"
}

@test "home-made wrappers are seen through under uprobe, however they are compiled" {
	local build
	for build in "$(program wrapped)" "$(program wrapped.plain)" "$(program wrapped.framed)"; do
		splat_json --engine uprobe -- "$build" thread
		assert_seen_through
		assert_sides busy busy_take busy_take
		assert_unnamed make_on
	done
}

@test "home-made wrappers are seen through in a running process" {
	start_sample "$(program wrapped)"
	attach_json -p "$SAMPLE_PID"
	open_gate
	finish_splat
	assert_seen_through
}

@test "home-made wrappers are seen through under futex" {
	splat_json --engine futex -- "$(program wrapped)" thread
	assert_seen_through
	assert_unnamed wait
}

@test "home-made wrappers are seen through under preload" {
	splat_json --engine preload -- "$(program wrapped)"
	assert_seen_through
	assert_unnamed make_on
}

@test "a wrapper with only a frame pointer needs no copy of the stack" {
	splat_json --debug -- "$(program named.framed)"
	grep -q 'the probes copy 0 bytes of stack' splat.err
	assert_json 'lock("wrapped").callers | functions | is(["take_wrapped"])'
}

@test "--wrapper looks through a function that does more" {
	local engine
	for engine in uprobe futex preload; do
		splat_json --engine $engine --wrapper 'busy_*' -- "$(program wrapped)"
		assert_sides busy wait_busy hold_busy
	done
}

@test "--wrapper works on a trace that has the frames, and says so if it has not" {
	"$SPLAT" trace --engine futex -o futex.txt -- "$(program wrapped)"
	splat_json report -i futex.txt --wrapper busy_take
	assert_seen_through
	assert_json 'lock("by_busy").callers | map(select(.contended > 0)) | functions |
		is(["wait_busy"])'
	[[ ! -s splat.err ]]

	"$SPLAT" trace -o uprobe.txt -- "$(program wrapped)"
	splat_json report -i uprobe.txt --wrapper busy_take
	assert_seen_through
	grep -q 'uprobe.txt does not have the frames above the wrapper busy_take' splat.err
}

# Leaves out one lock by its name, one wait by its caller and one by a function further up.
assert_excludes() {
	splat_json "$@"
	assert_json '[all_locks | select(.wait.total_ns > 5e6) | .name | select(startswith("by_"))] |
		sort | is(["by_busy", "by_inlined"])' \
		'[all_locks | select(.name == "by_checked")] | is([])'
	[[ $(grep -c -e --exclude splat.err) == 1 ]]
	grep -q "matched --exclude 'no_such_name'" splat.err
}

@test "--exclude leaves out locks by name and waits by stack, live and from a trace" {
	local engine excluded=(--exclude 'by_check*, no_such_name' --exclude 'wait_{nested,itself}')
	for engine in uprobe futex preload; do
		assert_excludes --engine $engine "${excluded[@]}" -- "$(program wrapped)"
	done
	"$SPLAT" trace -g -o saved.txt -- "$(program wrapped)"
	assert_excludes report -i saved.txt "${excluded[@]}"
}

@test "an excluded wait fires no threshold" {
	splat_json -2 --threshold 5ms --exclude wait_itself -- "$(program wrapped)"
	splat_json --threshold 5ms --exclude 'wait_*' -- "$(program wrapped)"
	assert_json '.system.contended | is(0)'
}

@test "glibc's and the loader's locks have names without a debug package" {
	need_command unshare
	local build name
	build=$(program libc_locks)
	unshare --mount sh -c '! [ -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug && "$@"' - \
		"$SPLAT" --format json -o report.json -- "$build"
	for name in random_lock:random:roll tzset_lock:localtime_r:stamp \
		dl_load_write_lock:dl_iterate_phdr:find_tables; do
		assert_json "[all_locks | select(.name == \"${name%%:*}\")][0] |
			[.name, .call, .callers[0].function] | join(\":\") | is(\"$name\")"
	done
	run -0 "$SPLAT" -q --engine futex -- "$build"
	[[ $output == *'tzset_lock [libc], in localtime_r'* ]]
}

@test "a library that takes an unloaded one's address has locks of its own" {
	need_command objcopy
	cp "$(program named.so)" first.so
	objcopy --strip-debug --redefine-sym in_library=in_second first.so second.so
	for engine in uprobe preload; do
		splat_json --engine $engine -- "$(program reloaded)" ./first.so ./second.so ./first.so
		[[ $(value entry1) == "$(value entry2)" ]]
		assert_json '[locks("in_library").attempts] | sort | is([1, 3])' \
			'lock("in_second").attempts | is(2)'
	done
}

@test "--lock takes a variable's symbol and offset too, live and from a trace" {
	local offset
	offset=$(printf %#x $((4000 * $([[ $(uname -m) == aarch64 ]] && echo 48 || echo 40))))
	"$SPLAT" trace -o trace.txt -- "$(program named)" >sample.out
	splat_json --lock "pool+$offset" -- "$(program named)"
	assert_json '[.locks[].name] | is(["pool[4000]"])'
	splat_json report --lock "pool+$offset" trace.txt
	assert_json '[.locks[].name] | is(["pool[4000]"])'
}
