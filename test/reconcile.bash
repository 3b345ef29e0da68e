# shellcheck shell=bash
# What the suites of notify-reconcile share. Load helpers first.

# one_of_each: intents 1 to 6, for order:1 to order:6: accepted, failed, in review, skipped for a
# defect, pending for years, and expired.
one_of_each() {
    configure '.events.order_created.unknown_resends = 0'
    enqueue_many 3
    enqueue order:4 data='{}'
    enqueue order:5 not_before=2099-01-01T00:00:00Z
    enqueue order:6 expires_at=2001-01-01T00:00:00Z
    fault refuse at=rcpt to=u2@example.com
    fault lose to=u3@example.com
    pipeline -q 2>/dev/null
    clear_faults
    assert_equal "$(states)" 'accepted=1 expired=1 failed=1 pending=1 review=1 skipped=1'
}

# listed [FILTER...]: the ids, on one line.
listed() { notify-reconcile list "$@" | jq .id | paste -sd ' '; }

# picked JQ_FILTER: something of each record in $output, on one line.
# shellcheck disable=SC2154
picked() { jq -rc "$1" <<<"$output" | paste -sd ' '; }

# on_terminal COLUMNS COMMAND...: what a terminal of that width is sent, without its CRs.
on_terminal() (
    set -o pipefail
    SHELL=$BASH TERM=xterm script -qec "stty cols $1; $(printf '%q ' "${@:2}")" /dev/null </dev/null |
        tr -d '\r'
)
