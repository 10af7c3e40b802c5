# shellcheck shell=bash
# bash completion for cachectl and cachemond. All of it is read from their --help.

_cachemon_help() { PATH=$PATH:/usr/local/sbin:/usr/sbin "${words[0]/#\~/$HOME}" "$@" --help 2>/dev/null; }

_cachemon_offer() { mapfile -t COMPREPLY < <(compgen "$@" -- "$cur"); }

# _cachemon_value OPTION PLACEHOLDER MEANING
_cachemon_value() {
	local keys last=${cur##*,}
	local earlier=${cur%"$last"}

	case $1:$2 in
	--pid:*) _pids ;;
	*:FILE | *:PATH) _filedir ;;
	*:DIR) _filedir -d ;;
	*:USER) _cachemon_offer -u ;;
	*:FORMAT | *:CAUSE | *:LEVEL) _cachemon_offer -W "$(sed 's/,//g; s/ or / /' <<<"$3")" ;;
	*:*\|*) _cachemon_offer -W "${2//|/ }" ;;
	*:KEY*)
		keys=$(_cachemon_help query | sed -n '/^Keys: /{s///; s/[,.]//g; p}')
		cur=$last _cachemon_offer -P "$earlier" -W "$keys"
		;;
	esac
}

_cachemon() {
	local cur prev words cword split help line i command=
	local option='^ +((-.), )?(--[a-z0-9-]+) ([A-Z[][^ a-z]*|[^ ]+\|[^ ]+)? *(.*)' options=()

	_init_completion -s || return
	for ((i = 1; i < cword; i++)); do
		case ${words[i]} in
		--) _command_offset $((i + 1)) && return ;;
		--socket) i=$((i + 1)) ;;
		-* | help) ;;
		*) [[ $command || ${words[0]} == *cachemond ]] || command=${words[i]} ;;
		esac
	done
	help=$(_cachemon_help ${command:+"$command"})
	if [[ $help == *$'\nCommands:\n'* ]]; then
		if [[ $prev == --socket ]]; then
			_filedir
		elif [[ $cur == -* ]]; then
			_cachemon_offer -W '--help --socket --version'
		else
			_cachemon_offer -W "$(sed -n 's/^  \([a-z-]*\) .*/\1/p' <<<"$help")"
		fi
		return
	fi
	while IFS= read -r line; do
		[[ $line =~ $option ]] || continue
		options+=("${BASH_REMATCH[3]}")
		if [[ ${BASH_REMATCH[4]} && ($prev == "${BASH_REMATCH[2]}" || $prev == "${BASH_REMATCH[3]}") ]]; then
			_cachemon_value "${BASH_REMATCH[@]:3}"
			return
		fi
	done <<<"$help"
	[[ $split == true ]] || _cachemon_offer -W "${options[*]}"
}

complete -F _cachemon cachectl cachemond
