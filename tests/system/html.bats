# SPDX-License-Identifier: GPL-2.0
# The web page, as a browser shows it. With SPLAT_SCREENSHOTS=DIR each test leaves a picture there.
# bats file_tags=host-only

load helpers
load browser

MARKUP='</script><img src=x onerror=alert(1)><!--&amp;@DATA@'

setup_file() {
	((EUID == 0)) && command -v chromedriver >/dev/null || return 0
	browser_start "$BATS_FILE_TMPDIR"
	"$SPLAT" trace --analyze -o "$BATS_FILE_TMPDIR/sleep.txt" -- "$SAMPLE/hold_sleep" 300 &>/dev/null
}

teardown_file() { browser_stop; }

setup() {
	need_root
	need_command chromedriver curl
	common_setup
	TRACE=$BATS_FILE_TMPDIR/sleep.txt
}

teardown() {
	[[ -z ${SPLAT_SCREENSHOTS-} ]] || browser_screenshot "$SPLAT_SCREENSHOTS/$BATS_TEST_NUMBER.png"
	common_teardown
}

# open_page ARG...: splat's arguments, beginning with a subcommand.
open_page() {
	"$SPLAT" "$1" --format html -o page.html "${@:2}" >sample.out 2>splat.err ||
		(($? == ${STATUS:-0}))
	browser_open page.html
}

# gives EXPRESSION PATTERN
gives() {
	local value
	value=$(browser_value "$1")
	[[ $value =~ $2 ]] || fail "$1" "    gave $value" "    not $2"
}

has_no_errors() { diff <(echo '[]') <(browser_errors); }
focus() { browser_value "one('$1').focus()" >/dev/null; }
first_row() { gives 'one("#tables tbody th").textContent' "$1"; }

@test "html: a live run has the verdict, the timeline and the graphs, and loads nothing else" {
	open_page top -- "$SAMPLE/hold_sleep" 300
	gives 'one(".facts").textContent' "^Recorded .* by $("$SPLAT" --version)"
	gives 'texts(".findings h3, .findings .verdict")' '^\["the_lock","The holder sleeps while'
	gives 'texts(".findings dd code")' '^\["sleep_under_lock \(hold_sleep.c:[0-9]+\)","want_lock '
	gives 'texts(".timeline > code").slice(0, 2)' \
		"waiter \($(value waiter.tid)\)\",\"holder \($(value holder.tid)\)"
	# The wait has a third of its length free on each side, unless the run ends sooner.
	gives 'one(".span.wait").offsetWidth / one(".track").offsetWidth' '^0\.[6-9]'
	gives 'texts("#graphs .flame")' 'want_lock.*",".*sleep_under_lock'
	gives 'texts("#graphs .histogram")[0]' '^268 ms – 537 ms1$'
	gives 'performance.getEntriesByType("resource").length' '^0$'
	has_no_errors
}

@test "html: all of it works by keyboard" {
	open_page report "$TRACE"
	browser_keys Tab Tab Tab
	gives 'one("#timeline .readout").textContent' '^waiter .* waited for the_lock for 3.. ms, in want_lock'
	browser_keys Down
	gives 'one("#timeline .readout").textContent' '^holder .* held the_lock for 3.. ms, in sleep_under'

	browser_keys Tab Tab Right
	first_row '^sleep_under_lock '
	browser_keys Left Tab Tab Enter
	first_row 'dl_load_lock'
	browser_keys Enter
	first_row '^the_lock$'

	focus '#tables tbody button'
	browser_keys Enter
	gives 'one(".detail").textContent' '^the_lock: mutex at 0x.*The holder sleeps.*nanosleep'
	focus '.detail .flame'
	browser_keys Down Down Enter
	gives 'one(".detail .readout").textContent' '^3.. ms, 100.0%: want_lock$'
	browser_keys Escape
	gives 'one(".detail .readout").textContent' ': all$'

	focus input
	browser_keys T L S
	gives 'texts("#tables tbody th")' '^\["[^"]*tls_lock[^"]*"\]$'
	focus '.findings button'
	browser_keys Enter
	gives 'texts("[aria-selected=true], :focus[aria-expanded=true]")' '^\["Classes.*","the_lock"\]$'
	has_no_errors
}

@test "html: names with markup stay text, in a report and in a diff" {
	local command
	sed -E "s|the_lock\|want_lock\|sleep_under_lock\|\"holder\"\|target=\"[^\"]*|@@&|g
		s|@@(\"\|target=\")?[^\"]*|\\1${MARKUP//&/\\&}\\\\x1b\\\\xff|g" "$TRACE" >'<b>.txt'
	for command in 'report <b>.txt' 'diff <b>.txt <b>.txt'; do
		# shellcheck disable=SC2086 # words
		open_page $command
		browser_value 'one("#tables tbody button").click()' >/dev/null
		browser_value 'texts("#tables code")' | jq -r '.[]' | grep -qxF "$MARKUP\\x1b\\xff"
		gives 'document.querySelectorAll("img, b, script").length' '^2$'
		gives 'document.title' '^splat (report </script><img|diff <b>.txt)'
		has_no_errors
	done
}

@test "html: all text stands out from its ground, in light and in dark" {
	local scheme contrast='(() => {
		const light = colour => colour.match(/[\d.]+/g).slice(0, 3).map(part => (part / 255) ** 2.2)
			.reduce((sum, part, nth) => sum + part * [0.2126, 0.7152, 0.0722][nth], 0.05);
		const ground = box => getComputedStyle(box).backgroundColor.replace(/^rgba.*/, "") ||
			ground(box.parentElement);
		return [light(ground(document.body)) > 0.5 ? "light" : "dark",
			...[...document.querySelectorAll("main *")].filter(box => box.textContent).filter(box => {
				const pair = [light(getComputedStyle(box).color), light(ground(box))];
				return Math.max(...pair) / Math.min(...pair) < 4.5;
			}).map(box => box.outerHTML.slice(0, 80))];
	})()'
	for scheme in light dark; do
		browser_scheme $scheme
		open_page report "$TRACE"
		browser_value 'one("#tables tbody button").click()' >/dev/null
		gives "$contrast" "^\[\"$scheme\"\]$"
	done
	browser_keys Tab
	focus 'header button'
	browser_keys Enter
	gives "$contrast" '^\["light"\]$'
	browser_scheme light
}

@test "html: a diff leads with the largest change, and marks a regression" {
	"$SPLAT" trace -o short.txt -- "$SAMPLE/many" locks 3 &>/dev/null
	STATUS=2 open_page diff --max-regression 10% short.txt "$TRACE"
	gives 'texts(".findings h3, .findings .headline, .findings .verdict")' \
		'^\["the_lock","Change in wait per second: new","A regression'
	gives 'texts("#tables tbody tr").filter(row => row.includes("gone")).length' '^1$'
	has_no_errors
}

@test "html: a deadlock comes first, and its waits are on the timeline" {
	STATUS=2 open_page top -d 2 --threshold 100ms -- "$SAMPLE/deadlock"
	gives 'one("#summary pre").textContent' '^## deadlock of 2 tasks ##'
	gives 'one("#timeline .readout").textContent' 'waited for forks.* for at least .* at the stop$'
	has_no_errors
}

@test "html: an order that could deadlock and waits that never ended are in the summary" {
	STATUS=2 open_page top --lock-order -- "$SAMPLE/lock_order"
	gives 'one("#summary pre").textContent' 'could deadlock'
	open_page top -d 0.5 -- "$SAMPLE/hold_sleep" 5000
	gives 'one("#summary pre").textContent' 'waiter .*the_lock.*sleep_under_lock'
	has_no_errors
}

@test "html: of many locks the page has the worst, says so, and counts all in their class" {
	open_page top --engine preload --by class -- "$SAMPLE/many" locks 20000
	(($(stat -c %s page.html) < 5000000))
	gives 'texts("#tables tbody td").slice(0, 2)' '^\["20,000","20,000"\]$'
	focus '[aria-selected=true]'
	browser_keys Right
	gives 'one("#tables .foot").textContent' 'the worst [0-9,]+ of 20,00. rows'
	has_no_errors
}
