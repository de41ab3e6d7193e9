# SPDX-License-Identifier: GPL-2.0
# For the filters that tests give to json and assert_json.

def is($expected): . == $expected or error("\(tojson), not \($expected | tojson)");

def near($expected; $percent):
	(type == "number" and (. - $expected | fabs) <= $expected * $percent / 100)
	or error("\(.), not within \($percent)% of \($expected)");

def between($low; $high):
	(type == "number" and . >= $low and . <= $high) or error("\(.), not in \($low)..\($high)");

def includes($item): any(.[]; . == $item) or error("\(tojson), without \($item | tojson)");

def verdict: if length > 0 and all(. == true) then "ok" else tojson end;

def locks($name): .locks[] | select(.name == $name);

def all_locks: .locks[], (.uncounted.locks // [])[];

def lock($name):
	[locks($name)] as $found
	| if ($found | length) == 1 then $found[0]
	  else error("\($found | length) locks called \($name) in \([.locks[:20][].name])") end;

# Of a stack.
def functions: map(.function);

# Of a breakdown: the key of its largest part.
def leading: to_entries | max_by(.value // 0) | .key;

def printed_pairs:
	split("\n")[] | capture("^(?<key>[^=]+)=(?<value>[0-9.]+)$") | .value |= tonumber;

def key_values: [printed_pairs] | from_entries;

def count_errors($printed; $pattern):
	. as $report
	| [$printed | printed_pairs | . + (.key | capture(
		"^(?<lock>.+)\\.(?<figure>attempts|tries|acquisitions|failures|releases|contended)$"))
	   | select(.lock | test($pattern))]
	| if length == 0 then error("the sample printed no counts") else . end
	| group_by(.key)
	| map((map(.value) | add) as $expected | .[0] as {$key, $lock, $figure}
	      | ([$report | locks($lock)[$figure]] | add) as $actual
	      | select($actual != $expected) | "\($key) is \($actual), not \($expected)");

def sum_errors($whole; $parts; $level; $figures):
	$figures[] as $path
	| ([$parts[] | getpath($path)] | add // 0) as $sum
	| select($sum != ($whole | getpath($path) // 0))
	| "\($level): \($path | join(".")) adds up to \($sum), not \($whole | getpath($path))";

def level_errors:
	[["attempts"], ["tries"], ["acquisitions"], ["failures"], ["contended"],
	 ["wait", "count"], ["wait", "total_ns"], ["hold", "count"], ["hold", "total_ns"]] as $figures
	| ($figures + [["releases"]]) as $all
	| [(("processes", "tasks", "locks") as $level | sum_errors(.system; .[$level]; $level; $all)),
	   (.locks[:100][] | sum_errors(.; .tasks; "tasks of \(.name)"; $all),
			     sum_errors(.; .callers; "callers of \(.name)"; $figures))];
