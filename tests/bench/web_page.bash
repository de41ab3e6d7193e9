# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The size of the web page, and how soon a browser has drawn it.

# shellcheck source=../system/browser.bash
. "$HERE/../system/browser.bash"

# time_page NAME: from the start of the navigation to the end of the first frame.
time_page() {
	browser_open "$1.html"
	keep "$1" "$(browser_value 'new Promise(done => requestAnimationFrame(() =>
		setTimeout(() => done(one("#tables tbody th") && performance.now() / 1000))))')"
}

section_web_page() {
	local count name
	count=$(scaled 100000)
	run "$SPLAT" --engine preload --format html -o free.html -- "$SAMPLE/many" locks "$count"
	run "$SPLAT" --buffer-size 128m --format html -o contended.html -- "$PROGRAM/all_contended" "$count"
	trap 'browser_stop; end_jobs' EXIT
	browser_start "$PWD"
	for _ in $(rounds 3); do
		time_page free
		time_page contended
	done
	for name in free contended; do
		verdict "the page of $count $name locks: size" \
			"$(calc "$(stat -c %s $name.html) / 1e6")" MB '<' 5
		verdict "the same: until it is drawn" "$(largest $name)" s '<=' 2
	done
}
