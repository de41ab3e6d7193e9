# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Bash completion for splat. It works without the bash-completion package, but uses it, if it is
# loaded, for the arguments of a traced command.

# _splat_offer WORD COMPGEN_ARG...
_splat_offer() { mapfile -t COMPREPLY < <(compgen "${@:2}" -- "$1"); }

_splat_offer_paths() {
	compopt -o filenames 2>/dev/null
	_splat_offer "$@"
}

# _splat_offer_list WORD CHOICES: completes the last item of a list with commas.
_splat_offer_list() { _splat_offer "${1##*,}" -P "${1%"${1##*,}"}" -W "$2"; }

# _splat_options PROGRAM [COMMAND]: taken from --help, so that they are those of this version.
_splat_options() {
	"${1/#\~/$HOME}" "${@:2}" --help 2>/dev/null | sed -nE 's/^  (-.,|   ) (--[a-z-]+).*/\2/p'
}

# Read from /proc, since names may hold anything and compgen -W would expand it.
_splat_offer_names() {
	local file name
	for file in /proc/[0-9]*/comm; do
		IFS= read -r name 2>/dev/null <"$file" || continue
		printf -v name %q "$name"
		[[ $name != "$1"* ]] || COMPREPLY+=("$name")
	done
}

# _splat_value OPTION WORD: fails if the word after this option is not its value.
_splat_value() {
	local ids columns='pid tid type address attempts tries acquisitions failures releases
		contended contended_percent wait_count wait_total wait_min wait_avg wait_max wait_p50
		wait_p90 wait_p99 wait_avg_all hold_count hold_total hold_min hold_avg hold_max
		hold_p50 hold_p90 hold_p99 migrations caused_wait caused_percent locks wait_repeated name'

	case $1 in
	--engine) _splat_offer "$2" -W 'auto uprobe futex preload' ;;
	--by) _splat_offer "$2" -W 'lock process task caller blame class other system' ;;
	--format) _splat_offer "$2" -W 'text json csv html folded pprof perfetto prometheus' ;;
	--on-threshold) _splat_offer "$2" -W 'trace signal shell continue' ;;
	--type) _splat_offer_list "$2" 'mutex rwlock spin futex file cond sem barrier join all' ;;
	-s | --sort | -F | --fields) _splat_offer_list "$2" "$columns" ;;
	-g | --call-graph)
		[[ $2 != -* ]] || return
		_splat_offer_list "$2" 'graph flat fractal none caller callee function address'
		;;
	-t | --trace) [[ $2 != -* ]] && _splat_offer_paths "$2" -f ;;
	-i | --input | -o | --output | --definitions | --lib) _splat_offer_paths "$2" -f ;;
	--symfs | --cgroup) _splat_offer_paths "$2" -d ;;
	-c | --command) _splat_offer_paths "$2" -c ;;
	--user) _splat_offer "$2" -u ;;
	--comm) _splat_offer_names "$2" ;;
	-p | --pid) ids=(/proc/[0-9]*) && _splat_offer_list "$2" "${ids[*]##*/}" ;;
	--tid) ids=(/proc/[0-9]*/task/*) && _splat_offer_list "$2" "${ids[*]##*/}" ;;
	--lock | -C | --cpus | -d | --duration | --warm-up | --interval | --rows | --window) ;;
	-b | --bucket-size | -E | --entries | --threshold | --hold-threshold | -a | --auto) ;;
	--label | --wrapper | --exclude | --lock-function) ;;
	--buffer-size | --stack-size | --max-overhead | --max-regression | --max-memory | -H | --house-keeping) ;;
	*) return 1 ;;
	esac
	return 0
}

# _splat_traced INDEX WORD: completes the traced command, which begins at that index.
_splat_traced() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif ((COMP_CWORD == $1)); then
		_splat_offer_paths "$2" -c
	else
		_splat_offer_paths "$2" -f
	fi
}

_splat() {
	local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
	local commands='top hist trace report hang diff probes doctor' command='' i

	COMPREPLY=()
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_splat_traced $((i + 1)) "$word"
			return
		fi
		# "trace" is also an action.
		[[ $command || " $commands " != *" ${COMP_WORDS[i]} "* ||
			${COMP_WORDS[i - 1]} == @(=|--on-threshold) ]] || command=${COMP_WORDS[i]}
	done

	# Bash makes three words of --format=json.
	[[ $word != = ]] || word=''
	[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
	_splat_value "$option" "$word" && return

	if [[ $word != -* && -z $command ]]; then
		_splat_offer "$word" -W "$commands"
	elif [[ $word != -* && $command == probes ]]; then
		_splat_offer "$word" -W 'add list remove'
	elif [[ $word != -* && $command == @(report|diff) ]]; then
		_splat_offer_paths "$word" -f
	else
		_splat_offer "$word" -W "$(_splat_options "${COMP_WORDS[0]}" ${command:+"$command"})"
	fi
}

complete -F _splat splat
