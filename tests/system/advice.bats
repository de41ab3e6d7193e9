#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0
# A run that does not give the answer says what to try next.

load helpers

text() { "$SPLAT" --engine preload -q "$@" >report.txt 2>splat.err; }

# Guests have no Python.
# bats test_tags=host-only
@test "Python is pointed to its GIL and its own locks" {
	[[ -x /usr/bin/python3 ]] || skip_because "there is no /usr/bin/python3"
	cat >threads.py <<-END
		import threading, time
		lock = threading.Lock()
		def work():
		    for _ in range(5):
		        with lock: time.sleep(0.002)
		        end = time.time() + 0.01
		        while time.time() < end: pass
		for _ in range(3): threading.Thread(target=work).start()
	END
	text -- /usr/bin/python3 threads.py
	grep -q -- '--type cond,sem' splat.err
	text --type cond,sem -- /usr/bin/python3 threads.py
	grep -qF "[Python's GIL]" report.txt
	grep -qF '[Python lock]' report.txt
	text --type all --lock 'Python lock' -- /usr/bin/python3 threads.py
	[[ $(<report.txt) == *'[Python lock]'* && $(<report.txt) != *GIL* ]]
}

@test "an empty result says why" {
	text --warm-up 1h -- true
	grep -q 'within the warm-up' splat.err
	text --cpus 1023 -- true
	grep -q 'none of the CPUs' splat.err
	text --aa-only --threshold 1s -- true
	grep -q 'the threshold was not reached' splat.err
}

@test "a hit does not lose the counts that the preload engine had yet to send" {
	splat_json -2 --engine preload --threshold 1ms -- "$SAMPLE/hold_sleep"
	assert_json '.system | .contended > 0 and .acquisitions >= .contended' \
		'([.locks[].hold.total_ns] | max) <= .duration_ns'
}

@test "--lock takes a list, and names each item that matched nothing" {
	splat_json --engine preload --lock 'ledger_lock, no_such<a, b> ,ticket_lock,' --lock 0x10 -- \
		"$SAMPLE/bank" 1
	assert_json '[.locks[].name] | sort | is(["ledger_lock", "ticket_lock"])'
	[[ $(grep -oP "no lock matched --lock '\K[^']*" splat.err) == $'no_such<a, b>\n0x10' ]]
}

@test "a run that ends early says why, and whether the threshold was reached" {
	text -d 60 -- true
	grep -q 'since the command has ended' splat.err
	run -1 grep threshold splat.err
	run -2 text --threshold 1ms --on-threshold continue -- "$SAMPLE/hold_sleep" 20
	grep -q 'the threshold was reached' splat.err

	need_root
	start_sample "$SAMPLE/loop" -n 10
	start_splat -q -d 60 --threshold 10s -p "$SAMPLE_PID"
	open_gate
	finish_splat
	grep -q 'since all that was traced has ended' splat.err
	grep -q 'the threshold was not reached$' splat.err

	background sleep 600
	start_splat -q -d 60 -p "$PID"
	kill -TERM "$SPLAT_PID"
	finish_splat
	grep -q 'by SIGTERM' splat.err
}
