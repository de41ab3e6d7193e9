# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2016 # the dollars are jq's
#
# Drives a headless Chromium through WebDriver, for the tests and the benchmark. The driver listens
# on loopback, and the browser can resolve no host. The caller provides `eventually`.

# webdriver METHOD PATH [JSON]: prints the answer's value, strings as they are.
webdriver() {
	local answer
	answer=$(curl --silent --show-error --noproxy '*' --fail-with-body --max-time 120 -X "$1" \
		${3:+--data-binary "$3"} "$BROWSER_URL$2") || { echo "$answer" >&2 && return 1; }
	jq -rc .value <<<"$answer"
}

# browser_start DIRECTORY: all its files go there.
browser_start() {
	local request
	HOME=$1 TMPDIR=$1 chromedriver --port=0 >"$1/driver.log" 2>&1 3>&- &
	export BROWSER_DRIVER=$! BROWSER_URL
	eventually grep -qs 'started successfully' "$1/driver.log"
	BROWSER_URL=http://127.0.0.1:$(grep -oP 'successfully on port \K\d+' "$1/driver.log")/session
	request=$(jq -nc '{capabilities: {alwaysMatch: {"goog:loggingPrefs": {browser: "WARNING"},
		"goog:chromeOptions": {args: ["--headless", "--no-sandbox", "--disable-gpu",
			"--disable-dev-shm-usage", "--window-size=1200,900",
			"--host-resolver-rules=MAP * ~NOTFOUND"]}}}}')
	BROWSER_URL+=/$(webdriver POST '' "$request" | jq -r .sessionId)
}

browser_stop() {
	[[ ${BROWSER_DRIVER-} ]] || return 0
	webdriver DELETE '' >/dev/null || true
	kill "$BROWSER_DRIVER"
}

# browser_open FILE: returns once the page has loaded.
browser_open() {
	webdriver POST /url "$(jq -nc --arg path "$(realpath "$1")" '{url: "file://\($path)"}')" >/dev/null
}

# browser_value EXPRESSION: prints its value, or that of its promise. In it, one(SELECTOR) is an
# element, and texts(SELECTOR) the text of each.
browser_value() {
	webdriver POST /execute/sync "$(jq -nc --arg code "$1" '{args: [], script: "
		const one = selector => document.querySelector(selector);
		const texts = selector => [...document.querySelectorAll(selector)].map(e => e.textContent);
		return \($code);"}')"
}

# browser_keys KEY...: each is a character, or one of the names here.
browser_keys() {
	webdriver POST /actions "$(jq -nc '
		{Tab: 4, Enter: 7, Escape: 12, Home: 17, Left: 18, Up: 19, Right: 20, Down: 21} as $codes
		| {actions: [{type: "key", id: "keyboard", actions: [$ARGS.positional[]
			| (if $codes[.] then [57344 + $codes[.]] | implode else . end) as $value
			| {type: ("keyDown", "keyUp"), $value}]}]}' --args "$@")" >/dev/null
}

# browser_scheme light|dark: what the system prefers.
browser_scheme() {
	webdriver POST /goog/cdp/execute "$(jq -nc --arg value "$1" '{cmd: "Emulation.setEmulatedMedia",
		params: {features: [{name: "prefers-color-scheme", $value}]}}')" >/dev/null
}

# browser_errors: what the console has had since the last call, as a JSON list.
browser_errors() { webdriver POST /se/log '{"type": "browser"}'; }

browser_screenshot() { webdriver GET /screenshot | base64 -d >"$1"; }
