# Bash completion for smolder. Commands and flags come from the program's own help.
# shellcheck shell=bash

_smolder()
{
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words=
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $current == = ]] && current=

    if ((COMP_CWORD == 1)); then
        words=$("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
    elif [[ $previous == --format ]]; then
        words='html svg json pprof folded tree top timeline pyroscope-tree'
    elif [[ $previous == --sort ]]; then
        words='self total'
    elif [[ $previous == --by ]]; then
        words='none service process thread pid tid'
    elif [[ $current == -* ]]; then
        words=$("$1" "${COMP_WORDS[1]}" --help-all 2>/dev/null |
            sed -n 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _smolder smolder
