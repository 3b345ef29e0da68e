#!/usr/bin/env bats
# Folding an event's intents into digests.

load helpers

setup() {
    setup_outbox
    printf 'Subject: {{count}} orders {{#items}}{{order_no}};{{/items}}\n\nHello\n' >templates/order_created.txt
    configure '.events.order_created.digest = "1ms"'
}

member() { enqueue "order:$1" "data={\"order_no\":\"$1\"}" "${@:2}"; }
cancel() { sql "INSERT INTO notify_cancel (event, object) VALUES ('order_created', 'order:$1')"; }
letters() { taken .subject | sort | paste -sd ' '; }

@test "the due intents of one recipient become one mail, that long after the first" {
    configure '.events.order_created.digest = "10m"'
    add_contacts 2
    add_contact u1 tenant=acme
    member 1
    member 2 recipient=u2
    member 3 tenant=acme
    member 4 not_before=2099-01-01T00:00:00Z
    run -0 pipeline
    assert_equal "$(intent order:1 state reason)|$(copies)" 'pending|digest|0'
    at_time '+9 minutes' member 5
    run -0 at_time '+9 minutes' pipeline
    assert_equal "$(copies)" 0
    at_time '+10 minutes' member 6
    run -0 at_time '+11 minutes' pipeline
    assert_equal "$(letters)" '1 orders 2; 1 orders 3; 3 orders 1;5;6;'
    assert_equal "$(states)" 'accepted=3 merged=5 pending=1'
    assert_equal "$(intent order:6 merged_into)" "$(intent digest:1 id)"
    run -0 notify-admin check
}

@test "count is of all, and items are the oldest hundred" {
    sql "INSERT INTO notify_enqueue (event, object, recipient, data)
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
         SELECT 'order_created', i, 'u1',
             '{\"order_no\":\"' || CASE WHEN i IN (1, 100, 101) THEN i || '' ELSE '' END || '\"}' FROM n"
    run -0 pipeline
    assert_equal "$(letters)" "600 orders 1$(printf ';%.0s' {1..99})100;"
}

@test "members are left out up to the moment of sending" {
    sql "CREATE TABLE orders (id TEXT); INSERT INTO orders VALUES ('order:1'), ('order:2'), ('order:3'), ('order:5')"
    configure '.events.order_created.query = "SELECT id AS order_no FROM orders WHERE id = :object"'
    for n in 1 2 3 4; do member "$n"; done
    member 5 data=oops
    cancel 1
    notify-claim >claims
    cancel 2
    run -0 notify-send <claims
    assert_equal "$(letters)" '1 orders order:3;'
    assert_equal "$(sql 'SELECT coalesce(reason, state) FROM notify_intents ORDER BY id' | paste -sd ' ')" \
        'cancelled cancelled merged no_longer_due bad_data accepted'
    assert_equal "$(sql 'SELECT count(merged_into) FROM notify_intents')" 1

    member 6
    run -0 pipeline
    assert_equal "$(intent digest:7 state reason)|$(copies)" 'skipped|no_longer_due|1'
}

@test "a member that the template cannot show is left out, and costs the others nothing" {
    member 1
    enqueue order:2 'data={"order_no":null}'
    enqueue order:3 'data={"order_no":[3]}'
    member 4
    run -0 pipeline
    assert_equal "$(letters)|$(states)" '2 orders 1;4;|accepted=1 merged=2 skipped=2'
    run -0 notify-reconcile show --object order:2
    assert_output --partial '{{order_no}} has no value'

    enqueue order:5 'data={}'
    run -0 pipeline
    assert_equal "$(intent order:5 reason) $(intent digest:6 reason)" 'bad_data no_longer_due'
    run -1 notify-reconcile status --check
    printf 'Subject: {{count}} more\n\nHello\n' >templates/order_created.txt
    run -0 notify-reconcile retry --troubled --note mended
    run -0 pipeline
    assert_equal "$(letters)" '2 orders 1;4; 3 more'
}

@test "a member that a copy may hold stays linked when it is cancelled, and is not sent again" {
    configure '.events.order_created.retry.delay = "1h"'
    fault lose times=1
    member 1
    member 2
    run -0 pipeline
    cancel 1
    notify-claim
    notify-reconcile retry 3 --note again --allow-duplicate
    run -0 pipeline
    assert_equal "$(letters)|$(states)" '1 orders 2; 2 orders 1;2;|accepted=1 merged=2'
}

@test "no member goes alone, even by a claimer that has no configuration" {
    member 1
    member 2
    bare() { env -u NOTIFY_CONFIG notify-claim --db "$DB" --event order_created; }
    bare >claims
    run -0 notify-send <claims
    assert_equal "$(copies)" 0
    bare >claims
    run -0 notify-send <claims
    assert_equal "$(letters)" '2 orders 1;2;'
}

@test "overlapping and killed runs put each member in exactly one digest" {
    add_contacts 20
    sql "INSERT INTO notify_enqueue (event, object, recipient, data)
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
         SELECT 'order_created', i, 'u' || (i % 20 + 1), '{\"order_no\":' || i || '}' FROM n"
    for delay in 0.02 0.03 0.05; do
        timeout -s KILL "$delay" notify-claim --lease 1s >/dev/null || true
    done
    for n in 1 2 3; do
        background "run$n" pipeline
        runs+=("$PID")
    done
    for run in "${runs[@]}"; do finish "$run"; done
    drained() { pipeline >/dev/null && [[ $(states) != *@(pending|claimed)* ]]; }
    wait_until drained
    assert_equal "$(taken .subject | cut -d " " -f 3 | tr -cs '0-9' '\n' | grep . | sort -n)" "$(seq 600)"
    assert_equal "$(states)" 'accepted=20 merged=600'
}

@test "show, books, audit and prune follow the link" {
    configure ".events.order_created.expect = \"SELECT 'order:1' AS object, 'u1' AS recipient\""
    member 1
    notify-claim >claims
    run -0 notify-admin prune --older-than 1ms
    assert_equal "$(sql 'SELECT count(data) FROM notify_intents')" 1
    run -0 notify-send <claims

    run -0 notify-reconcile show 1
    assert_equal "$(jq -r '"\(.merged_into) \(.summary)"' <<<"$output")" \
        '2 It is part of the digest 2, which is accepted.'
    assert_equal "$(notify-reconcile show 2 | jq -c .members)" '[1]'
    run ! notify-reconcile retry 1 --note again
    assert_output --partial 'part of a digest'
    run -0 notify-reconcile books
    assert_equal "$(jq -c '[.merged, .missing, .unexpected]' <<<"$output")" '[1,0,0]'
    run -0 notify-reconcile audit sink.log
    run -1 notify-reconcile audit /dev/null --object order:1
    assert_equal "$(jq -c '[.problem, .id]' <<<"$output")" '["too_few",2]'
    run -0 notify-admin prune --older-than 1ms
    assert_equal "$(sql 'SELECT count(data) FROM notify_intents')" 0
}

@test "erasing, and \"sensitive\", reach the members" {
    configure '.events.order_created.sensitive = true'
    add_contacts 3
    for n in 1 2 3; do member "$n" "recipient=u$n"; done
    notify-claim >claims
    notify-contact erase --recipient u1
    sql "INSERT INTO notify_erase (recipient) VALUES ('u2')"
    notify-claim
    run -0 notify-send <claims
    assert_equal "$(letters)|$(sql 'SELECT count(data) FROM notify_intents')" '1 orders 3;|0'
}

@test "those that wait go alone if the event loses its digest, and outlive a long one" {
    configure '.events.order_created.digest = "7d"'
    member 1
    run -0 at_time '+7 days 1 hour' pipeline
    at_time '+8 days' member 2
    run -0 at_time '+8 days' pipeline
    configure 'del(.events.order_created.digest) | .events.order_created.expires = "30d"'
    printf 'Subject: alone {{order_no}}\n\nHello\n' >templates/order_created.txt
    run -0 at_time '+16 days' pipeline
    assert_equal "$(letters)" '1 orders 1; alone 2'
}

@test "a digest cannot take its address from an object" {
    configure '.events.order_created.directory = "SELECT email FROM invitations WHERE id = :object"'
    run -78 notify-admin check
    assert_output --partial 'cannot bind :object'
    configure '.events.order_created |= (del(.directory) | .send += ["hook"]) | .routes.hook = {
        provider: "webhook", endpoint: "SELECT url, secret FROM hooks WHERE id = :version"}'
    run -78 notify-admin check
    assert_output --partial 'the endpoint query of hook cannot bind'
}

@test "a provider's SMS template gets the count alone" {
    configure '.routes.sms = aliyun | .events.order_created += {send: ["sms"], templates: {sms: "SMS_1"}}'
    member 1
    member 2
    texted() { pipeline -q && at_least 1 copies; }
    wait_until texted
    assert_equal "$(taken .variables)" '{"count":"2"}'
}
