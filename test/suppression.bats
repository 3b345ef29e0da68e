#!/usr/bin/env bats
# Who gets no more mail after a bounce, a complaint, a refusal or an unsubscribe, and who still does.

load helpers
load feedback

setup() {
    [[ $BATS_TEST_DESCRIPTION != *overdue* ]] || own_postgres
    setup_outbox --maildir inbox
}

# fate OBJECT [COLUMN=VALUE...]: enqueues and sends it, and prints its state and reason.
fate() {
    enqueue "$@"
    pipeline -q 2>/dev/null
    intent "$1" state reason
}

use_directory_query() {
    sql "CREATE TABLE users (id TEXT, email TEXT); INSERT INTO users VALUES ('u1', 'U1@example.com')"
    configure '.directory = "SELECT email FROM users WHERE id = :recipient"'
}

suppress_and_lift() {
    fate order:1
    fate order:2
    dead_bounce "$(message_id order:1)" u1@example.com | notify-feedback mail -q
    assert_equal "$(fate order:3)" 'skipped|suppressed'

    notify-contact unsuppress --recipient u1
    dead_bounce "$(message_id order:2)" u1@example.com | notify-feedback mail -q
    assert_equal "$(intent order:2 delivery) $(fate order:4)" 'bounced accepted|'

    complaint "$(message_id order:4)" | notify-feedback mail -q
    assert_equal "$(fate order:5) $(copies)" 'skipped|suppressed 3'
}

@test "a dead address and a complaint suppress, but not for an attempt older than unsuppress" {
    suppress_and_lift
}

@test "the same with a directory query" {
    use_directory_query
    suppress_and_lift
}

@test "suppression follows the address, within its tenant" {
    add_contact twin email=u1@example.com
    add_contact u1 tenant=other
    fate order:1
    dead_bounce "$(message_id order:1)" u1@example.com | notify-feedback mail -q
    assert_equal "$(fate order:2 recipient=twin) $(fate order:3 tenant=other)" 'skipped|suppressed accepted|'
    add_contact u1 email=new@example.com
    assert_equal "$(fate order:4)" 'accepted|'
}

@test "a full mailbox, a block, a refused sender and another's dead address suppress nobody" {
    fate order:1
    id=$(message_id order:1)
    {
        mbox_entry dsn "$id" u1@example.com failed 5.2.2 '552 Mailbox full'
        mbox_entry dsn "$id" u1@example.com failed 5.7.1 '550 Blocked by policy'
        mbox_entry dsn "$id" u1@example.com failed 5.1.0 '550 Sender address rejected: User unknown'
        mbox_entry dead_bounce "$id" forwarded@example.com
    } | notify-feedback mail -q
    add_contact forwarded
    assert_equal "$(intent order:1 delivery) $(fate order:2) $(fate order:3 recipient=forwarded)" \
        'bounced accepted| accepted|'
}

@test "of the refusals at RCPT, only that of a dead address suppresses" {
    fault refuse at=rcpt times=1 reply='552 5.2.2 Mailbox full'
    fault refuse at=rcpt times=1 reply='550 5.7.1 Blocked by policy'
    fault refuse at=rcpt times=1 reply='550 5.1.1 User unknown'
    assert_equal "$(fate order:1) $(fate order:2) $(fate order:3) $(fate order:4)" \
        'failed|rejected failed|rejected failed|rejected skipped|suppressed'
}

@test "the token in the RFC 8058 header unsubscribes from one event, unless that is essential" {
    use_directory_query
    configure '.events.order_created.unsubscribe_url = "https://example.com/stop?t={{token}}"
        | .events.other = .events.order_created'
    fate order:1
    grep -q '^List-Unsubscribe-Post: List-Unsubscribe=One-Click' inbox/new/*
    token=$(grep -ho 'stop?t=[^>]*' inbox/new/* | cut -d = -f 2)

    id=$(message_id order:1)
    run -65 notify-contact unsubscribe --token "${id%@*}"
    dead_bounce "$token@example.com" u1@example.com | notify-feedback mail -q
    notify-contact unsubscribe --token "$token"
    assert_equal "$(fate order:2) $(fate order:3 event=other)" 'skipped|unsubscribed accepted|'

    configure '.events.order_created.essential = true'
    assert_equal "$(fate order:4)" 'accepted|'
}

@test "an accepted intent is overdue until evidence confirms it" {
    configure '.events.order_created.confirm_within = "1h"'
    fate order:1
    run -0 notify-reconcile list --overdue
    refute_output

    notify-feedback json -q <<<'{"id":1,"kind":"accepted"}'
    assert_equal "$(at_time '+2 hours' notify-reconcile list --overdue | jq .id)" 1
    run -1 at_time '+2 hours' notify-reconcile status --check

    at_time '+2 hours' notify-feedback json -q <<<'{"id":1,"kind":"confirmed"}'
    run -0 at_time '+2 hours' notify-reconcile status --check
}

@test "a delivery ends the watch whether a bounce came before it or after" {
    configure '.events.order_created.confirm_within = "1ms"'
    for n in 1 2 3; do enqueue "order:$n"; done
    pipeline
    printf '{"id":%s,"kind":"%s"}\n' 1 delivered 1 bounced 2 bounced 2 delivered 3 bounced | notify-feedback json
    assert_equal "$(notify-reconcile list --overdue | jq .id)" 3
}

@test "a receipt whose id the provider gave twice lands on neither intent" {
    configure '.routes.sms = aliyun | .events.order_created |= (.send = ["sms"] | .templates = {sms: "SMS_1"})'
    enqueue_many 2
    pipeline
    sql "UPDATE notify_receipts SET remote_id = 'twice'"
    timeout 30 notify-feedback json <<<'{"remote_id":"twice","kind":"delivered"}'
    assert_equal "$(sql 'SELECT count(delivery) FROM notify_intents') $(sql 'SELECT count(*) FROM notify_strays')" '0 1'
}
