# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
# Completion for pmtally. Commands, options and events come from the program itself.

_pmtally_offer() {
	local word
	while IFS= read -r word; do
		[[ $word != "$cur"* ]] || COMPREPLY+=("$word")
	done
}

# Completes the last event of a list.
_pmtally_events() {
	local earlier=${cur%"${cur##*,}"} event
	_pmtally_offer < <("${words[0]}" list 2>/dev/null | while read -r event _; do
		printf '%s\n' "$earlier$event"
	done)
	__ltrim_colon_completions "$cur"
}

_pmtally() {
	local cur prev words cword split i
	_init_completion -s -n : || return

	if ((cword == 1)); then
		_pmtally_offer < <("${words[0]}" --help | awk '/^Commands:/, /^$/ { if (/^ /) print $1 } END { print "--help\n--version" }')
		return
	fi
	for ((i = 2; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			_command_offset $((i + 1 + COMP_CWORD - cword))
			return
		fi
	done

	local command=${words[1]}
	case $command:$prev in
	stat:-e | *:--event | *:--events) _pmtally_events ;;
	stat:-p | stat:-t | *:--pid | *:--tid) _pids ;;
	stat:--against) _filedir json ;;
	top:-h | jobs:-h | report:-h | status:-h | *:--host) _known_hosts_real -- "$cur" ;;
	top:-a | jobs:-a | report:-a | *:--html | release:-f | *:-c | *:-m | *:-o | *:--config | *:--machine | *:--archive | *:--output | *:--file) _filedir ;;
	*)
		if [[ $split == true ]]; then
			_filedir
		elif [[ $cur == -* ]]; then
			_pmtally_offer < <("${words[0]}" "$command" --help 2>/dev/null |
				sed -En 's/^ +(-[[:alnum:]], +)?(--[[:alnum:]-]+).*/\2/p')
		elif [[ $command == check || $command == list ]]; then
			_pmtally_events
		elif [[ $command == report ]]; then
			_filedir json
		elif [[ $command == stat || $command == release || $command == sandbox ]]; then
			_pmtally_offer < <(compgen -c -- "$cur")
		fi
		;;
	esac
}

complete -F _pmtally pmtally
