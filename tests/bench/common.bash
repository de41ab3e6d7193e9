# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # variables are shared with the sections
#
# What the sections share. Each runs in a subshell, in an empty directory of its own.

SPLAT=$BUILD/splat
SAMPLE=$BUILD/sample
PROGRAM=$BUILD/bench

die() {
	printf 'bench: %s\n' "$@" >&2
	exit 1
}

# --- Arithmetic

# calc EXPRESSION: in awk's language. An unknown is "?", and so is all that is made from one.
calc() { awk "BEGIN { printf \"%.10g\\n\", ($1) }" 2>/dev/null || echo '?'; }

# scaled NUMBER [LEAST]: a count or a number of seconds, shortened for a smoke run.
scaled() {
	local value
	value=$(calc "int($1 * $SCALE)")
	echo $((value > ${2:-1} ? value : ${2:-1}))
}

# rounds NUMBER: the numbers of the rounds in which compared runs take turns.
rounds() { seq "$(scaled "$1")"; }

# keep NAME VALUE: adds one measurement to a series.
keep() {
	[[ $2 =~ ^-?[0-9.]+(e[-+]?[0-9]+)?$ ]] || die "the run gave no figure for $1"
	echo "$2" >>"$1.series"
}

median_of_input() {
	sort -g | awk '{ v[NR] = $1 }
		END { if (NR) printf "%.10g\n", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2
		      else print "?" }'
}

median() { if [[ -e $1.series ]]; then median_of_input <"$1.series"; else echo '?'; fi; }
largest() { sort -g "$1.series" | tail -n 1; }

# interval NAME: a 95% confidence interval of the median, from the order of the values alone. The
# ends are as far in as the binomial distribution allows, which takes six values.
interval() {
	sort -g "$1.series" | awk '{ v[NR] = $1 } END {
		term = 0.5 ^ NR
		for (tail = term; tail <= 0.025; tail += term) { k++; term *= (NR - k + 1) / k }
		if (k) printf "%.3f-%.3f\n", v[k], v[NR + 1 - k]
		else print "-" }'
}

# ratio NAME BASE: the median of the ratios within each round, which cancels the machine's drift.
ratio() {
	paste "$1.series" "$2.series" | awk 'NF == 2 { print $1 / $2 }' | median_of_input
}

# excess NAME BASE: that ratio as a percentage over 1.
excess() { calc "100 * ($(ratio "$1" "$2") - 1)"; }

# --- Output

# figure NUMBER: to three significant digits, with no exponent.
figure() {
	awk -v x="$1" 'BEGIN {
		size = x < 0 ? -x : x
		if (x == "?") print "-"
		else printf "%.*f\n", (size >= 99.95 || x == int(x) ? 0 : size >= 9.995 ? 1 : 2), x }'
}

shown() { figure "$(median "$1")"; }

heading() { printf '\n%s\n' "$1"; }

# row LABEL CELL...: one line of a table.
row() {
	printf '  %-*s' "${LABEL_WIDTH:-34}" "$1"
	printf "%${CELL_WIDTH:-12}s" "${@:2}"
	echo
}

# verdict LABEL FIGURE UNIT OPERATOR TARGET: a promise, printed now and again in the summary.
verdict() {
	local outcome=MISSED unit=${3:+ $3}
	[[ $(calc "$2 $4 $5") != 1 ]] || outcome=met
	printf '  %-46s %10s %11s  %s\n' "$1" "$(figure "$2")$unit" "$4 $5$unit" "$outcome" \
		>>"$WORK/verdicts"
}

# --- Runs

# value KEY [FILE]: what a program printed as KEY=VALUE.
value() { sed -n "s/^$1=//p" "${2:-out}" | tail -n 1; }

json() { jq -r "$1" "${2:-report.json}"; }

# run COMMAND...: it must succeed. Its output goes to the files "out" and "err".
run() {
	timeout -k 5 300 "$@" >out 2>err </dev/null || die "this failed: $*" "$(tail -n 3 err)"
}

# timed_run COMMAND...: also sets ELAPSED (seconds) and PEAK_MB (of its largest process).
timed_run() {
	local start=$EPOCHREALTIME
	run time -f %M -o peak "$@"
	ELAPSED=$(calc "$EPOCHREALTIME - $start") PEAK_MB=$(calc "$(<peak) / 1024")
}

# background COMMAND...: starts it and sets PID. The section's end ends it.
background() {
	env --default-signal=INT "$@" </dev/null &
	PID=$!
}

# end_job PID: whatever its status then is.
end_job() {
	local end=$((SECONDS + 10))
	kill -TERM "$1" 2>/dev/null || true
	while [[ -n $(resident_mb "$1") ]]; do
		((SECONDS < end)) || kill -KILL "$1" || true
		sleep 0.02
	done
	wait "$1" || true
}

end_jobs() {
	local pid
	for pid in $(jobs -p); do end_job "$pid"; done
}

# eventually COMMAND...: repeats it until it succeeds.
eventually() {
	local end=$((SECONDS + 60))
	until "$@"; do
		((SECONDS <= end)) || die "never came true: $*"
		sleep 0.02
	done
}

resident_mb() { awk '/^VmRSS/ { print $2 / 1024 }' "/proc/$1/status" 2>/dev/null; }
