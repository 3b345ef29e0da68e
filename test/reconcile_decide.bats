#!/usr/bin/env bats
# retry, cancel and settle, judged by what the sink then takes.
# shellcheck disable=SC2154 # run sets stderr

load helpers
load reconcile

setup() { setup_outbox; }

@test "retry renews attempts and expiry, and records who and why" {
    configure '.events.order_created.retry = {attempts: 1}'
    enqueue_many 2
    enqueue order:3 expires_at=2001-01-01T00:00:00Z
    fault defer to=u2@example.com times=1
    run -0 pipeline -q
    assert_equal "$(states)" 'accepted=1 expired=1 failed=1'

    run -0 env SUDO_USER=ann notify-reconcile retry --troubled --force --note 'relay is back'
    assert_equal "$(picked '[.id, .result, .was, .state]')" \
        '[2,"retried","failed","pending"] [3,"retried","expired","pending"]'
    pipeline -q
    assert_equal "$(states) $(copies)" 'accepted=3 3'
    run -0 notify-reconcile show 2
    assert_regex "$(picked '.timeline[] | select(.kind == "retry") | .source, .note, .at')" \
        '^ann@[^ ]+ relay is back 20..-'
}

@test "where a copy may exist, only a settlement or --allow-duplicate sends another" {
    configure '.events.order_created.unknown_resends = 0'
    enqueue_many 3
    for lost in 1 2; do
        fault lose to="u$lost@example.com" times=1
    done
    fault close to=u3@example.com times=1
    notify-claim --limit 2 | notify-send -q 2>/dev/null
    notify-admin resume mail >/dev/null
    run pipeline -q
    notify-admin resume mail >/dev/null
    assert_equal "$(states) $(copies)" 'review=3 2'

    run -65 notify-reconcile retry 1 --note again
    assert_output --regexp 'intent 1: .*--allow-duplicate'
    run -64 notify-reconcile settle 1 --note unsure
    run -64 notify-reconcile settle 1 --accepted --not-accepted --note unsure
    notify-reconcile settle 1 --accepted --note 'in the log'
    notify-reconcile retry 2 --allow-duplicate --note 'twice is fine'
    notify-reconcile settle 3 --not-accepted --note 'not in the log'
    assert_equal "$(intent order:3 state reason copies_max)" 'failed|not_accepted|0'
    notify-reconcile retry 3 --note 'now safe'
    pipeline -q
    assert_equal "$(taken .recipient | sort | cut -c 2 | paste -sd ' ')" '1 2 2 3'
    run -0 notify-reconcile audit sink.log
}

@test "a refusal names its intent and stops no other" {
    one_of_each
    run -65 --separate-stderr notify-reconcile retry 1 2 99 3 6 --note all
    assert_equal "$(picked .id)" '2 6'
    assert_regex "$stderr" 'intent 1: it was accepted.*intent 3: a copy may exist.*intent 99: '

    run -65 --separate-stderr notify-reconcile cancel - --note stop \
        < <(notify-reconcile list --object order:2 && printf '%s\n' '{"id":' '{}' 5)
    assert_equal "$(picked .id)" '2 5'
    assert_regex "$stderr" 'line 2: not JSON.*line 3: names no intent'
    pipeline -q
    assert_equal "$(taken .recipient | sort | paste -sd ' ')" \
        'u1@example.com u1@example.com u3@example.com'
    assert_equal "$(listed --state cancelled)" '2 5'
}

@test "nothing changes without a selection, a note, or under --dry-run" {
    one_of_each
    local before
    before=$(sql 'SELECT * FROM notify_work ORDER BY id; SELECT count(*) FROM notify_facts')
    for verb in retry cancel 'settle --accepted'; do
        # shellcheck disable=SC2086
        set -- notify-reconcile $verb
        run -64 "$@" --note everything
        run -64 "$@" 3
        run -64 "$@" 3 --note ' '
        run -64 "$@" 3 --note "$(printf '%01001d' 0)"
        run -0 "$@" - --note nothing </dev/null
        assert_output ''
        run -0 "$@" - --state review --note nothing </dev/null
        run -0 "$@" --object '' --note nothing
        run -0 "$@" 3 --state failed --note 'it is no longer failed'
        assert_output ''
    done
    run -0 notify-reconcile cancel --troubled --note look --dry-run
    assert_equal "$(picked '[.id, .state, .dry_run]')" \
        '[2,"cancelled",true] [4,"cancelled",true] [6,"cancelled",true]'
    run -65 notify-reconcile retry 3 --note look --dry-run
    assert_equal "$(sql 'SELECT * FROM notify_work ORDER BY id; SELECT count(*) FROM notify_facts')" "$before"
}

@test "a large selection is decided whole, by filter or through a pipe" {
    enqueue_many 450
    run -0 notify-reconcile cancel --state pending --note 'wrong price'
    assert_equal "${#lines[@]} $(states)" '450 cancelled=450'
    notify-reconcile list | notify-reconcile retry - --note mended >/dev/null
    assert_equal "$(states)" pending=450
}

@test "no lock is held while waiting for standard input" {
    enqueue_many 2
    mkfifo ids
    background cancel bash -c 'exec notify-reconcile cancel - --note slowly <ids'
    local feed
    exec {feed}>ids
    echo 1 >&"$feed"
    wait_until grep -q cancelled cancel.out
    pipeline -q
    echo 2 >&"$feed"
    exec {feed}>&-
    finish "$PID"
    assert_equal "$status $(states) $(copies)" '65 accepted=1 cancelled=1 1'
}

@test "a worker that is stopped but alive needs --force" {
    enqueue order:1
    fault hold at=reply
    notify-claim --lease 1s >claims
    background send notify-send <claims
    wait_until prints 1 held
    kill -STOP "$PID"
    recovered() { notify-claim >/dev/null 2>&1 && [[ $(intent order:1 state) == review ]]; }
    wait_until recovered

    run -0 notify-reconcile show 1
    assert_regex "$(picked .summary)" ":$PID:.* still lives"
    run -65 notify-reconcile retry 1 --allow-duplicate --note impatient
    assert_output --partial "add --force"
    run -65 notify-reconcile settle 1 --not-accepted --note guess
    run -0 notify-reconcile settle 1 --not-accepted --note guess --force

    release
    kill -CONT "$PID"
    finish "$PID"
    run -0 notify-reconcile show 1
    assert_equal "$(picked '.state, .timeline[-1].kind')" 'accepted late_result'
}
