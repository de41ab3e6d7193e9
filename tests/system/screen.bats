# SPDX-License-Identifier: GPL-2.0
# The interactive top, on a tmux server of the test's own.

load helpers

tmux() { command tmux -u -f /dev/null -S "$BATS_TEST_TMPDIR/tmux" "$@" 3>&-; }

setup() {
	need_root
	need_command tmux
	common_setup
	tmux new-session -d -x 80 -y 24 -c "$PWD" \
		env -u NO_COLOR -u LC_ALL LANG=C.UTF-8 PS1='prompt> ' HISTFILE= bash --norc
	shows '^prompt>'
}

teardown() {
	[[ -n ${BATS_TEST_COMPLETED-} ]] || tmux capture-pane -p || true
	tmux kill-server 2>/dev/null || true
	common_teardown
}

keys() { tmux send-keys "$@"; }
on_screen() { tmux capture-pane -p "${@:2}" | grep -qE -- "$1"; }
off_screen() { ! on_screen "$@"; }
shows() { eventually on_screen "$@"; }
is_full_screen() { [[ $(tmux display-message -p '#{alternate_on}') == "$1" ]]; }

# start_top [NAME=VALUE...]: runs the bank under splat, and leaves splat's PID in splat.pid.
start_top() {
	printf 'echo $$ >splat.pid; exec env %s %q --interval 100ms -g -- %q 60\n' \
		"$*" "$SPLAT" "$SAMPLE/bank" >top.sh
	keys 'stty -g >before; sh top.sh' Enter
	shows 'ledger_lock'
	shows '^q Quit'
}

assert_restored() {
	eventually has_ended "$(<splat.pid)"
	eventually is_full_screen 0
	keys 'stty -g >after; echo "checked $?"' Enter
	shows '^checked 0'
	cmp before after
	assert_clean "$(<splat.pid)"
}

@test "keys switch views, filter, open a lock and leave the summary behind" {
	start_top
	keys 3
	shows 'teller.* \([0-9]+\)'
	keys 5
	shows 'hand-off to waiter'
	keys 1 / t i c k Enter
	shows 'ticket_lock'
	eventually off_screen ledger_lock
	keys Escape
	shows ledger_lock
	keys Enter
	shows '^ledger_lock: mutex at'
	shows '^recent wait .*█'
	shows 'waited .* for ledger_lock'
	keys End
	shows "Holders' stacks"
	keys '?'
	shows 'pause the display'
	keys q
	assert_restored
	shows '^In all: ' -S -
}

# killed_by SIGNAL: the terminal is given back.
killed_by() {
	keys 'ulimit -c 0' Enter
	# This engine leaves nothing in the kernel, and the shell would repair the modes by itself.
	printf '%q --engine preload -- %q 3; stty -g >after\n' "$SPLAT" "$SAMPLE/bank" >top.sh
	keys 'stty -g >before; echo $$ >shell.pid; sh top.sh' Enter
	shows '^q Quit'
	kill "-$1" "$(pgrep -P "$(pgrep -P "$(<shell.pid)")")"
	eventually is_full_screen 0
	eventually cmp -s before after
}

@test "a crash gives the terminal back" { killed_by ABRT; }

@test "a signal that splat has no use for gives the terminal back" { killed_by USR1; }

@test "keys still work after SIGSTOP and fg" {
	start_top
	kill -STOP "$(<splat.pid)"
	shows Stopped
	keys fg Enter
	eventually off_screen Stopped
	keys '?'
	shows 'pause the display'
	keys q
	assert_restored
}

@test "a pause freezes the display, and a reset starts again from zero" {
	start_top
	keys p
	shows PAUSED
	tmux capture-pane -p >paused
	sleep 0.4
	tmux capture-pane -p | cmp - paused
	keys r
	eventually off_screen PAUSED
	keys i
	shows 'last interval'
	keys q
	assert_restored
}

@test "it survives resizing and Ctrl-Z, and SIGTERM restores the terminal" {
	start_top
	tmux resize-window -x 160 -y 40
	shows 'p99'
	tmux resize-window -x 20 -y 3
	tmux resize-window -x 80 -y 24
	eventually off_screen p99
	keys C-z
	eventually is_full_screen 0
	shows Stopped
	keys fg Enter
	eventually is_full_screen 1
	keys 3
	shows 'teller.* \([0-9]+\)'
	kill -TERM "$(<splat.pid)"
	assert_restored
}

@test "NO_COLOR and the C locale give plain ASCII" {
	start_top NO_COLOR=1 LANG=C
	off_screen $'\e''\[([0-9]+;)*[34][0-7]m' -e
	keys Enter
	shows '^recent wait .*#'
	[[ -z $(tmux capture-pane -p | LC_ALL=C tr -d ' -~\n') ]]
	keys C-c
	assert_restored
}

@test "a command's output neither wrecks the screen nor gets lost" {
	printf '%s\n' 'printf "\033[2Jfirst words\n"; until [ -e go ]; do sleep 0.05; done' \
		'echo last words' >talk.sh
	keys "$(printf %q "$SPLAT") --interval 100ms -- sh talk.sh" Enter
	shows 'first words'
	shows '^No contention'
	shows '^q Quit'
	: >go
	eventually is_full_screen 0
	shows 'last words' -S -
	shows 'first words' -S -
}

@test "a stopped terminal does not hold up the run" {
	printf 'echo $$ >splat.pid; exec %q --interval 10ms -- sh -c %q\n' "$SPLAT" \
		"until [ -e go ]; do sleep 0.05; done; $SAMPLE/contend 300000; seq 100000; : >ended" >top.sh
	keys 'stty -g >before; sh top.sh' Enter
	shows '^q Quit'
	keys C-s
	: >go
	# More output than a pipe holds: the command ends only if splat keeps reading.
	eventually test -e ended
	keys C-q
	assert_restored
	shows ' 0 lost' -S -
}

@test "closing the terminal ends splat and leaves nothing behind" {
	start_top
	tmux kill-server
	eventually has_ended "$(<splat.pid)"
	assert_clean "$(<splat.pid)"
}
