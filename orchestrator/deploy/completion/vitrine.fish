# Completion of vitrine for fish.

# Whether the words after `vitrine` match a pattern, each with a space after it.
function _vitrine_typed --argument-names pattern
    set -l words (commandline -opc) ''
    set -l typed (string join ' ' -- $words[2..-1])
    string match -qr -- "^$pattern\$" "$typed"
end

function _vitrine_command --argument-names name arguments summary
    set -l words (string split ' ' $name)
    set -l chosen "_vitrine_typed '$name (?!(.* )?-- ).*'"
    if set -q words[2]
        complete -c vitrine -n "_vitrine_typed ''" -a $words[1]
        complete -c vitrine -n "_vitrine_typed '$words[1] '" -a $words[2] -d $summary
    else
        complete -c vitrine -n "_vitrine_typed ''" -a $name -d $summary
    end
    complete -c vitrine -n $chosen -l help -d 'describe this command'
    switch $arguments
        case '*COMMAND*'
            complete -c vitrine -n "_vitrine_typed '$name (.* )?-- '" -a '(__fish_complete_command)'
            complete -c vitrine -n "_vitrine_typed '$name (.* )?-- .+'" -F
        case '*FILE*' '*DIR*'
            complete -c vitrine -n "_vitrine_typed '$name .*'" -F
    end
end

function _vitrine_flag --argument-names command name letter value help
    set -l options -l $name -d $help
    test -z $letter; or set -a options -s $letter
    switch $value
        case FILE
            set -a options -r -F
        case DIR
            set -a options -x -a '(__fish_complete_directories)'
        case ''
        case '*'
            set -a options -x
    end
    complete -c vitrine -n "_vitrine_typed '$command (?!(.* )?-- ).*'" $options
end

complete -c vitrine -f
begin
    : @COMMANDS@
end
