#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# splat diff: on real runs, and on documents whose figures are written here.
# bats file_tags=side-by-side,host-only

load helpers

# document SECONDS ROW...: a document of one run. A ROW is "KEY WAIT_MS [LOCKS]", or for a document
# without classes, "LOCK'S_NAME WAIT_MS". JQ changes it further.
document() {
	jq -nc --argjson seconds "$1" --arg old "${OLD-}" '
		def times($ms): {count: 10, total_ns: ($ms * 1e6), min_ns: 1, avg_ns: ($ms * 1e5),
			max_ns: ($ms * 5e5), p50_ns: 2, p90_ns: 3, p99_ns: 4};
		def row: capture("^(?<key>.*?) (?<ms>[0-9.]+)( (?<locks>[0-9]+))?$") | (.ms | tonumber) as $ms
			| {key, name: (.key | sub("^\\w+:[^:]*:"; "") | sub("@.*"; "")),
			   type: (if $old == "" then .key | sub(":.*"; "") else "mutex" end),
			   locks: (.locks // 1 | tonumber), attempts: 40, tries: 0, acquisitions: 40,
			   failures: 0, releases: 40, contended: 10, wait: (times($ms) + {avg_all_ns: 1}),
			   hold: times(1), callers: [], handoff_ns: 0,
			   blame: [{function: "holder", file: "/src/a.c", line: 7, caused_wait_ns: ($ms * 1e6)}]};
		{schema: 1, engine: "uprobe", target: "server (1)", duration_ns: ($seconds * 1e9),
		 quality: {lost: 0, incomplete: false}}
		+ ($ARGS.positional | map(row)
		   | if $old == "" then {classes: ., locks: []} else {locks: map(del(.key, .locks))} end)
		| '"${JQ:-.}" --args "${@:2}"
}

# compare [-STATUS] ARG...: the result goes to report.json.
compare() {
	local expected=0 status=0
	if [[ $1 =~ ^-[0-9]+$ ]]; then expected=${1#-} && shift; fi
	"$SPLAT" diff --format json "$@" >report.json 2>splat.err || status=$?
	((status == expected)) || fail "exit status $status, not $expected:" "$(<splat.err)"
}

RATES='[.classes[] | [.name, .before.wait_ns_per_s, .after.wait_ns_per_s | if type == "number" then . / 1e6 else . end]]'

@test "classes are compared by wait per second, largest change first, with new and vanished ones" {
	document 2 'mutex:s:steady 1000' 'mutex:s:fixed 800' 'mutex:s:old 20' >a.json
	document 4 'mutex:s:steady 2000' 'mutex:s:fixed 400 64' 'rwlock:s:fresh 200' >b.json
	compare a.json b.json
	assert_json "$RATES"' | is([["fixed", 400, 100], ["fresh", null, 50], ["old", 10, null], ["steady", 500, 500]])' \
		'.classes[1].before | is(null)' '.warnings | is([])' \
		'.classes[0].after | [.acquisitions, .wait.total_ns, .hold.count] | is([40, 400e6, 10])'
	run -0 "$SPLAT" diff a.json b.json
	[[ ${lines[4]} == '   400ms   100ms    -75%    25.0%  25.0%    100us  100us  fixed, 1 -> 64 locks' ]]
	[[ ${lines[5]} == *'blame before 100.0%  holder (a.c:7)' ]]
	[[ $output == *'  new '*'fresh [rwlock]'*' gone '*old* ]]
	[[ ${lines[-1]} == 'In all: 910ms of waiting per second before, and 650ms after (-29%).' ]]
}

@test "classes match when lines move, the binary is renamed, or a lock changes its type" {
	document 1 'mutex:s:in new@a.c:10 90' 'mutex:s:in new@a.c:11 50' 'mutex:s:table 20' \
		'mutex:s:in add@a.c:20 1' 'mutex:s:in add@a.c:21 2' 'mutex:s:pool.a 1' >a.json
	document 1 'mutex:s2:in new@a.c:11 10' 'mutex:s2:in new@a.c:12 20' 'rwlock:s2:table[] 5' \
		'mutex:s2:in add@a.c:25 9' 'mutex:s2:pool.b 2' >b.json
	local rates='[["in new", 90, 10], ["in new", 50, 20], ["table[]", 20, 5], ["in add", 3, 9],
		["pool.b", null, 2], ["pool.a", 1, null]]'
	compare a.json b.json
	assert_json "$RATES | is($rates)"
	sed -i s/:s2:/:s:/g b.json
	compare a.json b.json
	assert_json "$RATES | is($rates)"
}

@test "two real runs match across ASLR, PIDs and a rebuild that moved lines" {
	need_root
	need_command cc
	{ printf '\n\n\n' && cat "$ROOT/sample/many.c"; } >many.c
	cc -D_GNU_SOURCE -I"$ROOT/sample" -O2 -g -pthread -o rebuilt many.c
	"$SPLAT" trace -o a.txt.zst -- "$SAMPLE/many" locks 30 &>/dev/null
	"$SPLAT" --format json -o b.json -- ./rebuilt locks 70 &>/dev/null
	compare a.txt.zst b.json
	assert_json '[.classes[] | select(.after.locks == 70) | .before.locks, .before.key != .after.key] | is([30, true])'
}

@test "a trace compares as its document does, also from a pipe" {
	local trace=$ROOT/tests/traces/version1.txt
	"$SPLAT" report --format json "$trace" >b.json
	compare "$trace" b.json
	assert_json '.classes | length > 0 and all(.before == .after)' '.before.wait_ns_per_s > 0'
	# shellcheck disable=SC2094 # both only read
	compare <(cat "$trace") - < <(cat "$trace")
	assert_json '.classes | length > 0 and all(.before == .after)'
}

@test "a document without classes is grouped by its locks' names" {
	OLD=1 document 1 'lru+0x40 30' 'lru 10' 'heap, in cache_new 4' 'heap, in cache_new 4' 'server+0x8 1' >a.json
	document 1 'mutex:s:lru[] 5 2' 'mutex:s:in cache_new@c.c:3 1' 'mutex:s:server.queue.lock 2' >b.json
	compare a.json b.json
	assert_json "$RATES"' | is([["lru[]", 40, 5], ["in cache_new", 8, 1], ["server.queue.lock", 1, 2]])' \
		'.classes[0].before | [.locks, .acquisitions, .wait.avg_ns, .wait.max_ns, .wait.p50_ns] | is([2, 80, 2e6, 15e6, null])'
	grep -q 'a.json is from a splat that had no classes' splat.err
}

@test "locks that an earlier splat named after a wrapper are compared in one row" {
	OLD=1 document 1 'heap, in uv_mutex_init 300' 'heap, in gone_for_good 5' >a.json
	document 1 'mutex:s:in queue_new@q.c:3 20' 'mutex:s:in cache_new@c.c:9 80' 'mutex:s:fresh 7' >b.json
	compare a.json b.json
	assert_json "$RATES"' | is([["in cache_new", 300, 100], ["fresh", null, 7], ["in gone_for_good", 5, null]])'
}

@test "a class that one run saw being made and the other only being taken is matched" {
	local callers='.classes[0].callers = ([["lookup", 90], ["release", 100], ["insert", 4]]
		| map({function: .[0], attempts: .[1]}))'
	JQ="$callers" document 1 'mutex:s:in shard_new@c.c:9 80' >a.json
	JQ="$callers | .classes[0].callers |= reverse" document 1 'mutex:s:in lookup@c.c:20 40' >b.json
	compare a.json b.json
	assert_json "$RATES"' | is([["in lookup", 80, 40]])'
}

@test "unlike engines and losses get a warning" {
	document 1 'mutex:s:a 1' >a.json
	JQ='.engine = "futex" | .quality.lost = 7' document 1 'mutex:s:a 1' >b.json
	compare a.json b.json
	assert_json '.warnings | length | is(2)'
	grep -q 'engines differ (uprobe in a.json, futex in b.json)' splat.err
	grep -q 'b.json lost 7 events' splat.err
	head -n -3 "$ROOT/tests/traces/version1.txt" >cut.txt
	"$SPLAT" report --format json -o part.json cut.txt 2>splat.err
	compare a.json part.json
	grep -q 'part.json is incomplete' splat.err
}

@test "--max-regression turns a rise into status 2, of one class or of all together" {
	document 1 'mutex:s:a 100' 'mutex:s:tiny 0.1' >a.json
	document 1 'mutex:s:a 130' 'mutex:s:tiny 0.9' >b.json
	compare a.json b.json
	compare -2 --max-regression 20% a.json b.json
	assert_json '[.regression, .classes[].regression] | is([true, true, false])'
	grep -q 'for a rose from 100ms to 130ms' splat.err
	compare --max-regression 31 a.json b.json
	compare --max-regression 20% b.json a.json
	compare -2 --max-regression '29 MS' a.json b.json
	compare --max-regression '20%, 31ms' a.json b.json
	compare -2 --max-regression 200%,500us a.json b.json
	document 1 'mutex:s:a 104' 'mutex:s:b 4' >b.json
	compare -2 --max-regression 5ms a.json b.json
	grep -q 'all locks together' splat.err
	compare -64 --max-regression lots a.json b.json
}

@test "JSON reads the same however it was saved" {
	local file
	document 1 'mutex:s:a "}] 7' >a.json
	document 1 'mutex:s:earlier 1' >earlier.json
	{ printf '\xef\xbb\xbf' && jq . a.json | sed 's/$/\r/'; } >windows
	jq -S --tab . a.json >sorted
	cat earlier.json windows >several
	jq -s . earlier.json a.json >slurped
	{ echo 'splat: tracing {x}' && echo '{"log": 1}' && cat a.json && echo '$ '; } >pasted
	zstd -qc a.json >packed
	for file in windows sorted several slurped pasted packed; do
		compare a.json $file
		assert_json "$RATES"' | is([["a \"}]", 7, 7]])'
	done
}

# refused FILE PATTERN: one line that names the file, the cause and, after a semicolon, the next step.
refused() {
	run -1 --separate-stderr "$SPLAT" diff -o out.txt good.json "$1"
	[[ ${#stderr_lines[@]} == 1 && $stderr == *"$1"*$2*\;* && ! -e out.txt ]] || fail "$1 gave: $stderr"
}

@test "a missing, cut or foreign file gets one line" {
	local size
	document 1 'mutex:s:a 1' >good.json
	refused missing.json 'No such file'
	refused "$PWD" 'a directory'
	refused "$SPLAT" 'is a program'
	: >empty && refused empty 'is empty'
	echo 'some words' >words && refused words 'not a trace'
	echo '{"name": "left-pad"}' >package.json && refused package.json 'not the document'
	"$SPLAT" diff --format json good.json good.json >diff.json && refused diff.json 'not the document'
	jq '.schema = 2' good.json >later.json && refused later.json 'later schema'
	jq '.duration_ns = 0' good.json >instant.json && refused instant.json 'no time'
	jq '.classes = [3]' good.json >odd.json && refused odd.json damaged
	sed 's/"tries":/"tries"/' good.json >broken.json && refused broken.json 'line 1 is damaged'
	for size in 1 5 11 60 200 -2; do
		head -c $size good.json >cut.json && refused cut.json 'is cut'
	done
	for size in 2000 -200; do
		head -c $size "$ROOT/tests/traces/version1.txt" >cut.txt && refused cut.txt 'is cut'
	done
	run -1 "$SPLAT" diff -o good.json good.json good.json
	[[ -s good.json ]]
	run -64 "$SPLAT" diff good.json
	run -64 "$SPLAT" diff - -
	run -64 "$SPLAT" diff --format csv good.json good.json
}
