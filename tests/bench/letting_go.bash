# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# How soon the breakpoints leave a target, as the target itself sees it.

# watch_probes THREADS SPLAT_OPTION...: sets WATCHER and TRACER.
watch_probes() {
	: >out
	: >err
	background "$PROGRAM/patch_watch" "$1" >>out
	WATCHER=$PID
	eventually grep -q '^ready=' out
	background "$SPLAT" -q -o table.txt -p "$WATCHER" "${@:2}" 2>>err
	TRACER=$PID
}

end_watch() {
	eventually grep -q '^unpatched_at_s=' out
	end_job "$WATCHER"
	end_job "$TRACER"
}

time_governor() {
	watch_probes "$1"
	end_watch
	keep "governed.$1" "$(calc "$(value patched_for_ns) / 1e6")"
}

time_letting_go() {
	local start
	watch_probes 500 --engine uprobe --analyze
	eventually grep -q '^splat: tracing' err
	sleep 0.5
	start=$EPOCHREALTIME
	kill -INT "$TRACER"
	end_watch
	keep interrupted "$(calc "1000 * ($(value unpatched_at_s) - $start)")"
}

section_letting_go() {
	for _ in $(rounds 3); do
		time_governor 2
		time_governor 100
		time_letting_go
	done
	verdict "a plain attach: probes in 2 hot threads" "$(largest governed.2)" ms '<=' 300
	verdict "the same in 100" "$(largest governed.100)" ms '<=' 300
	verdict "500 threads, --analyze: Ctrl-C to no probes" "$(largest interrupted)" ms '<=' 1000
}
