#!/usr/bin/env bats
# Customers' own webhooks. Every URL here leads to the test's own sink.

load helpers

OTHER_SECRET=whsec_YW5vdGhlci1jdXN0b21lcg==

setup() {
    setup_outbox --account "webhook:other:$OTHER_SECRET"
    sql "CREATE TABLE hooks (customer varchar(40), url text, secret text);
         INSERT INTO hooks VALUES ('a', '$HTTP_URL/a', '$WEBHOOK_SECRET'), ('b', '$HTTP_URL/b', '$OTHER_SECRET')"
    configure '.events.order_created += {send: ["hook"], templates: {}} | .routes.hook = {
        provider: "webhook", allow_private: true,
        endpoint: "SELECT url, secret FROM hooks WHERE customer = :recipient"}'
}

with_mail() { configure '.events.order_created += {send: ["hook", "mail"], templates: {mail: "order_created"}}'; }
point() { sql "UPDATE hooks SET url = '$2' WHERE customer = '$1'"; }

@test "each customer gets its own URL and secret, and one with none the next step" {
    run -0 notify-admin check --probe
    for who in a b u1; do enqueue "order:$who" "recipient=$who"; done
    run -0 notify-admin preview "$(intent order:a id)"
    run -0 pipeline
    assert_equal "$(taken '.account + .recipient' | sort | xargs)" 'main/a other/b'
    assert_equal "$(intent order:u1 state reason)" 'skipped|no_address'
    run -0 notify-reconcile status --check
    with_mail
    enqueue order:2
    run -0 pipeline
    assert_equal "$(attempts order:2 route outcome)" 'mail|accepted'
}

@test "an endpoint's outage is its own, a remark, and falls back to nothing" {
    with_mail
    add_contact a
    fault refuse to=/a status=410
    for n in 1 2; do
        enqueue "a:$n" recipient=a
        enqueue "b:$n" recipient=b
    done
    run -0 pipeline -q
    assert_output ''
    assert_equal "$(states) $(copies)" 'accepted=2 pending=2 2'
    run -0 pipeline -q
    run -0 notify-reconcile status --check
    run -0 notify-reconcile status
    assert_output --partial 'Route hook#127.0.0.1#'

    run -0 notify-admin resume "$(grep -om 1 'hook#[0-9.]*#[0-9a-f]*' <<<"$output" | head -n 1)"
    run -0 pipeline

    clear_faults
    run -0 notify-admin resume hook
    run -0 pipeline
    assert_equal "$(states) $(copies '.recipient == "/a"')" 'accepted=4 2'
}

@test "what expires while its endpoint is down does not fail the check" {
    fault refuse status=404
    enqueue order:1 recipient=a
    run -0 pipeline
    run -0 at_time '+4 days' pipeline
    assert_equal "$(states)" expired=1
    run -0 at_time '+4 days' notify-reconcile status --check
}

@test "what an endpoint leaves in doubt is a remark, but not what our own route does" {
    configure '.routes.own = webhook | .events.order_created.retry = {attempts: 1} |
        .events.order_created.unknown_resends = 0 | .events.ours = .events.order_created + {send: ["own"]}'
    fault refuse status=503
    enqueue order:1 recipient=a
    run -0 pipeline
    assert_equal "$(states)" review=1
    run -0 notify-reconcile status --check
    run -0 notify-reconcile status
    assert_output --partial "1 intent left in review by a customer's endpoint"
    enqueue order:2 event=ours
    run pipeline
    run -1 notify-reconcile status --check
    assert_equal "$(jq 'select(.kind == "review").count' <<<"$output")" 1
}

@test "a faulty row waits until the customer mends it" {
    point a 'not a url'
    sql "UPDATE hooks SET secret = NULL WHERE customer = 'b'"
    for who in a b; do enqueue "order:$who" "recipient=$who"; done
    run -0 pipeline
    assert_equal "$(states)" pending=2
    run -0 notify-reconcile status --check
    run -0 notify-reconcile status
    assert_output --partial 'it has no secret'
    sql "UPDATE hooks SET url = '$HTTP_URL/new', secret = '$OTHER_SECRET $WEBHOOK_SECRET'"
    run -0 at_time '+1 minute' pipeline
    assert_equal "$(states)" accepted=2
}

@test "an operator's pause of the route holds every endpoint" {
    for how in --main-only --event=order_created ''; do
        notify-admin pause hook ${how:+"$how"}
        enqueue "order:$how" recipient=a
        run -0 pipeline
        assert_equal "$(intent "order:$how" state)" pending
        notify-admin resume hook
        run -0 pipeline
        assert_equal "$(intent "order:$how" state)" accepted
    done
}

@test "an endpoint that hangs behind a backlog holds up no other" {
    fault hold to=/a
    sql "INSERT INTO notify_enqueue (event, object, recipient)
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
         SELECT 'order_created', 'a:' || i, 'a' FROM n"
    enqueue b:1 recipient=b
    background send pipeline -q
    wait_until prints accepted intent b:1 state
    wait_until at_least 4 held
    assert_equal "$(held)" 4
    release
    finish "$PID"
    assert_success
    assert_equal "$(states) $(copies)" 'accepted=601 601'
}

@test "an address that is not public is never dialled, however it is written" {
    configure '.routes.hook |= (del(.allow_private) | .tls = "none")'
    for host in 127.0.0.1 localhost 2130706433 '[::ffff:127.0.0.1]'; do
        sql "INSERT INTO hooks VALUES ('$host', 'http://$host:$HTTP_PORT/', '$WEBHOOK_SECRET')"
        enqueue order:1 "recipient=$host"
    done
    run -0 pipeline
    assert_equal "$(attempts order:1 reply | grep -c 'not public') $(traced connect)" '4 0'
    configure '.routes.hook.allow_private = true'
    run -0 pipeline
    assert_equal "$(intent order:1 state | head -n 3 | xargs)" 'accepted accepted accepted'
}

@test "only_to, a faulty query and a proxy are heeded" {
    configure ".only_to = [\"$HTTP_URL/b\"]"
    for who in a b; do enqueue "order:$who" "recipient=$who"; done
    run -0 pipeline
    assert_equal "$(intent order:a reason) $(taken .recipient)" 'not_allowed /b'

    configure '.routes.hook.endpoint = "SELECT url AS link FROM hooks WHERE customer = :recipient"'
    run -78 notify-admin check
    enqueue order:2 recipient=b
    run -78 pipeline
    assert_equal "$(intent order:2 state reason)" 'pending|query_failed'

    configure ".routes.hook |= (del(.allow_private) | .proxy = \"$HTTP_URL\")"
    run -78 notify-admin check
    assert_output --partial 'only the "proxy" can judge'
}
