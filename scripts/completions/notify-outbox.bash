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

    local options words=$commands before=''
    options=$(sed -n '/^Options:/,/^$/s/^  \(-., \)\?--/--/p' <<<"$help")
    if [[ $previous == --format || $previous == --by ]]; then
        # Their help is the list of their words.
        words=$(sed -nE "s/^$previous [^ ]+ +//p" <<<"$options" | sed -E 's/[,;]|\bor\b//g')
    elif [[ $previous == --state ]]; then
        words='pending claimed accepted failed review skipped expired cancelled merged'
    elif [[ $previous == --delivery ]]; then
        words='delivered bounced confirmed complained none'
    elif [[ $previous == --* && $'\n'$options == *$'\n'"$previous "[A-Z]* ]]; then
        return 0
    elif [[ $current == -* ]]; then
        words=$(cut -d' ' -f1 <<<"$options")
    fi
    [[ $current != *,* ]] || before=${current%,*},
    mapfile -t COMPREPLY < <(compgen -P "$before" -W "$words" -- "${current##*,}")
}

complete -o default -F _notify_outbox notify-{admin,claim,contact,enqueue,feedback,reconcile} \
    notify-{listen,scan-stale,send,outbox-send,sink}
