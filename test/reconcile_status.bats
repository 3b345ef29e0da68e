#!/usr/bin/env bats
# status, its check for cron, and its metrics.

load helpers
load reconcile

setup() {
    own_postgres
    setup_outbox
}

@test "the check is silent when all is well, and names each trouble until it is seen to" {
    run -0 notify-reconcile status --check
    assert_output ''
    one_of_each
    run -0 notify-reconcile
    assert_equal "$(picked 'select(.kind == "intents") | "\(.state):\(.reason):\(.count)"')" \
        'pending:not_before:1 accepted:null:1 failed:rejected:1 review:unknown:1 skipped:bad_data:1 expired:expired:1'

    run -1 notify-reconcile status --check
    assert_equal "$(picked '"\(.kind):\(.state):\(.count)"')" \
        'review:null:1 troubled:failed:1 troubled:expired:1 troubled:skipped:1'
    assert_equal "$(bash -e < <(jq -r '.next | sub("--note.*"; "--dry-run")' <<<"$output") | jq .id | paste -sd ' ')" '3 2 6 4'
    run -1 notify-reconcile --check --since 0s
    assert_equal "$(picked .kind)" review

    notify-reconcile settle 3 --accepted --note seen
    notify-reconcile cancel --troubled --note 'given up'
    enqueue order:7 recipient=u3
    notify-contact disable --recipient u3
    pipeline -q
    for format in json table csv; do
        run -0 notify-reconcile status --check --format "$format"
        assert_output ''
    done
}

@test "work that nobody sends, and claims that nobody recovers, fail the check in time" {
    enqueue_many 3
    enqueue order:4 not_before=2099-01-01T00:00:00Z priority=5
    notify-claim --limit 1 >/dev/null
    run -0 notify-reconcile status --check
    run -0 notify-reconcile
    assert_equal "$(picked 'select(.kind == "due").count')" 2

    run -1 at_time '+16 minutes' notify-reconcile status --check
    assert_equal "$(picked '.kind, .count, .next')" 'late 2 notify-claim | notify-send -q'
    run -0 at_time '+16 minutes' notify-reconcile status --check --max-age 1h
    run -1 at_time '+21 minutes' notify-reconcile status --check
    assert_equal "$(picked .kind)" 'late abandoned'
}

@test "work that waits for a rate is not late until the rate allows it" {
    configure '.routes.mail.rate = ["1/d"]'
    enqueue_many 3
    pipeline -q
    assert_equal "$(states)" 'accepted=1 pending=2'
    run -0 at_time '+23 hours' notify-reconcile status --check
    run -1 at_time '+25 hours' notify-reconcile status --check
    assert_regex "$(picked '.kind, .message')" '^late 2 intents .* for (59m|1h)'
}

@test "a paused route says why, since when and what next" {
    enqueue_many 3
    fault refuse at=mail reply='550 5.7.1 sender is banned'
    run -69 pipeline -q
    run -1 notify-reconcile status --check
    assert_equal "$(picked '.kind, .route, .count, .next')" 'paused mail 3 notify-admin resume mail'
    assert_regex "$(picked .message)" 'paused since 20.*sender is banned.*probe'
    run -0 notify-reconcile show 3
    assert_regex "$(picked .summary)" 'sender is banned.*next probe'

    for minutes in 20 40; do
        run -69 at_time "+$minutes minutes" pipeline -q
    done
    run -0 at_time '+50 minutes' notify-reconcile
    assert_regex "$(picked 'select(.kind == "due").message')" 'oldest for (49|50)m'

    notify-admin pause mail --note 'wrong price'
    run -1 at_time '+1 hour' notify-reconcile status --check
    assert_regex "$(picked '.kind, .message')" '^paused .*wrong price.*until resumed\. paused .*sender is banned'
    clear_faults
    notify-admin resume mail
    at_time '+1 hour' pipeline -q
    run -0 at_time '+1 hour' notify-reconcile status --check
}

@test "work that waits for a secret turns late, however often it is looked at" {
    configure '.routes.mail += {username: "shop", password: {file: "absent.secret"}}'
    enqueue_many 2
    for minutes in 0 10 20; do
        run at_time "+$minutes minutes" pipeline -q
    done
    assert_equal "$(states)" pending=2
    run -1 at_time '+21 minutes' notify-reconcile status --check
    assert_equal "$(picked .count)" 2
}

@test "an unconfirmed intent turns overdue, until evidence or an operator ends the watch" {
    configure '.events.order_created.confirm_within = "1h"'
    enqueue_many 3
    pipeline -q
    taken 'select(.recipient == "u1@example.com") | {message_id, kind: "confirmed"}' | notify-feedback json
    assert_equal "$(listed --overdue)" ''
    run -0 notify-reconcile status --check

    assert_equal "$(at_time '+61 minutes' listed --overdue)" '2 3'
    run -1 at_time '+61 minutes' notify-reconcile status --check
    assert_equal "$(picked '.kind, .count')" 'overdue 2'
    at_time '+61 minutes' eval "$(picked .next)"
    run -0 at_time '+61 minutes' notify-reconcile status --check
}

@test "strays, the master switch and warnings are remarks, and no key is needed" {
    configure '.enabled = false | .sites.east = {enabled: true, routes: {mail: (.routes.mail | .rate = "fast")}}'
    echo '{"remote_id":"1234^0","kind":"delivered"}' | notify-feedback json
    run -0 notify-reconcile
    assert_equal "$(picked '"\(.kind):\(.problem)"')" 'strays:false disabled:false warning:false'
    assert_output --partial sites.east

    rm notify.key
    run -0 notify-reconcile
    assert_output --partial notify.key
    assert_output --partial 'master switch'
    run -0 notify-reconcile status --check
    assert_output ''
    run -0 env -u NOTIFY_CONFIG notify-reconcile --db "$DB"
    assert_equal "$(picked .kind)" strays
}

@test "promtool accepts the metrics, whatever an event is called" {
    needs promtool
    one_of_each
    enqueue order:7 event=$'a"b\\c\nd'
    enqueue order:7 event=$'a"b\\c\td'
    notify-admin pause mail
    run -0 notify-reconcile status --format prometheus
    promtool check metrics <<<"$output"
    assert_line 'notify_intents{event="order_created",state="review"} 1'
    assert_line 'notify_intents{event="order_created",state="claimed"} 0'
    assert_line 'notify_intents{event="a\"b\\c d",state="pending"} 2'
    assert_line 'notify_route_paused{route="mail"} 1'
    assert_line 'notify_due_intents 2'
    assert_line 'notify_problems 5'
    run -64 notify-reconcile list --format prometheus
}
