# shellcheck shell=bash
# Completes the notify-outbox programs from their own --help, so that it cannot fall behind them.

_notify_outbox() {
    local program=$1 current=$2 previous=$3 help word commands
    COMPREPLY=()
    # The desktop has a notify-send of its own, which is not ours to complete.
    [[ $("$program" --version 2>/dev/null) == *'(notify-outbox)'* ]] || return 0

    help=$("$program" --help)
    commands=$(sed -n '/^Commands/,/^$/s/^  \([a-z-]*\) .*/\1/p' <<<"$help")
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if grep -qxF -e "$word" <<<"$commands"; then
            help=$("$program" "$word" --help) commands=''
            break
        fi
    done

    local options words=$commands
    options=$(sed -n '/^Options:/,/^$/s/^  \(-., \)\?--/--/p' <<<"$help")
    if [[ $previous == --format ]]; then
        words='json table csv'
        [[ $help != *prometheus* ]] || words+=' prometheus'
    elif [[ $previous == --* && $'\n'$options == *$'\n'"$previous "[A-Z]* ]]; then
        return 0
    elif [[ $current == -* ]]; then
        words=$(cut -d' ' -f1 <<<"$options")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _notify_outbox notify-{admin,claim,contact,enqueue,feedback,reconcile} \
    notify-{listen,scan-stale,send,outbox-send,sink}
