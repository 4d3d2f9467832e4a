# Completion of vitrine for bash, with bash-completion.
# shellcheck shell=bash

# NAME ARGUMENTS SUMMARY. This and _vitrine_flag fill the variables of _vitrine.
_vitrine_command() {
    if [[ $typed == "$1 "* ]]; then
        chosen=$1 arguments=$2 offers+=(--help)
    elif [[ $1 == "$typed"* ]]; then
        local rest=${1#"$typed"}
        offers+=("${rest%% *}")
    fi
}

# COMMAND NAME LETTER VALUE HELP
_vitrine_flag() {
    [[ $1 == "$chosen" ]] || return 0
    offers+=("--$2")
    [[ -z $4 ]] || values["--$2"]=$4
    [[ -z $4 || -z $3 ]] || values["-$3"]=$4
}

_vitrine_table() {
    : @COMMANDS@
}

_vitrine() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split typed='' chosen='' arguments='' offers=() i
    local -A values=()
    _init_completion -s || return
    for ((i = 1; i < cword; i++)); do typed+="${words[i]} "; done
    _vitrine_table

    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ $arguments == *COMMAND* && ${COMP_WORDS[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done
    if [[ -n $prev && -n ${values[$prev]-} ]]; then
        case ${values[$prev]} in
        FILE) _filedir ;;
        DIR) _filedir -d ;;
        esac
    elif [[ -z $chosen || $cur == -* ]]; then
        [[ -n $typed || $cur != -* ]] || offers=(--help --version)
        mapfile -t COMPREPLY < <(compgen -W "${offers[*]}" -- "$cur" | sort -u)
    elif [[ $arguments =~ FILE|DIR ]]; then
        _filedir
    fi
}

complete -F _vitrine vitrine
