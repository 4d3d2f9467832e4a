#compdef vitrine

local typed="${words[2,CURRENT-1]}" chosen=
local -a offers specs
local -A groups
typed=${typed:+$typed }

# NAME ARGUMENTS SUMMARY
_vitrine_command() {
    local rest=${1#$typed}
    if [[ $typed == "$1 "* ]]; then
        chosen=$1
        specs=('--help[describe this command]')
        case $2 in
        *COMMAND*) specs+=('(-)*:::command:_normal') ;;
        *FILE*|*DIR*) specs+=('*:file:_files') ;;
        ?*) specs+=("*:${2//:/\\:}: ") ;;
        esac
    elif [[ $1 == "$typed"* && $rest == *' '* ]]; then
        groups[${rest%% *}]+="${groups[${rest%% *}]:+, }${rest#* }"
    elif [[ $1 == "$typed"* ]]; then
        offers+=("$rest:$3")
    fi
}

# COMMAND NAME LETTER VALUE HELP
_vitrine_flag() {
    [[ $1 == "$chosen" ]] || return 0
    local help="[${5//\]/\\]}]" value=${4:+:${4//:/\\:}: }
    [[ $4 != FILE ]] || value=':FILE:_files'
    [[ $4 != DIR ]] || value=':DIR:_files -/'
    specs+=("*--$2${4:+=}$help$value")
    [[ -z $3 ]] || specs+=("*-$3$help$value")
}

() {
    : @COMMANDS@
}

if [[ -n $chosen ]]; then
    local -a name=(${=chosen})
    shift $#name words
    (( CURRENT -= $#name ))
    _arguments -S : $specs
else
    local group
    for group in ${(k)groups}; do offers+=("$group:$groups[$group]"); done
    _describe command offers
fi
