#!/usr/bin/env bats
# An event's own directory query and priority, and what a result line names.

load helpers

setup() {
    setup_outbox
    configure '.events.invited = .events.order_created'
}

@test "an event reads the address from its own row, within the tenant" {
    sql "CREATE TABLE invitations (id TEXT, email TEXT); INSERT INTO invitations VALUES ('i1', 'new@example.com')"
    configure '.events.invited.directory = "SELECT email FROM invitations WHERE id = :object"'
    notify-enqueue --event invited --object i1 --data '{"order_no": 1}'
    enqueue i2 event=invited
    enqueue i1 event=invited recipient= tenant=acme
    enqueue order:1
    run pipeline
    assert_equal "$(taken .recipient | sort | paste -sd ' ')" 'new@example.com u1@example.com'
    assert_equal "$(sql "SELECT count(*) FROM notify_intents WHERE reason = 'no_contact'")" 2

    configure '.events.invited.directory = "SELECT email AS emial FROM invitations"'
    run -78 notify-admin check
    assert_output --partial events.invited.directory
}

@test "with no recipient, unsubscribing is for that address alone, also after a prune" {
    sql "CREATE TABLE invitations (id TEXT, email TEXT);
         INSERT INTO invitations VALUES ('1', 'a@example.com'), ('2', 'b@example.com'), ('3', 'A@example.com')"
    configure '.events.invited += {directory: "SELECT email FROM invitations WHERE id = :object",
                                   unsubscribe_url: "https://shop.example/unsubscribe/{{token}}"}'
    printf 'Subject: {{unsubscribe_url}}\n\nJoin.\n' >templates/order_created.txt
    enqueue 1 event=invited recipient=
    run -0 pipeline
    run -0 notify-contact unsubscribe --token "$(taken '.subject | sub(".*/"; "")')"
    enqueue 2 event=invited recipient=
    enqueue 3 event=invited recipient=
    run -0 pipeline
    assert_equal "$(intent 2 state) $(intent 3 reason)" 'accepted unsubscribed'

    run -0 notify-admin prune --older-than 0s
    assert_equal "$(attempts 2 n)" ''
    run -0 notify-contact unsubscribe --token "$(taken '.subject | sub(".*/"; "")' | tail -n 1)"
    enqueue 2 event=invited recipient= version=2
    run -0 pipeline
    assert_equal "$(intent 2 state | xargs)" 'accepted skipped'
}

@test "an event's priority overtakes a backlog, unless the intent has its own" {
    configure '.events.invited.priority = 5 | .events.news = .events.order_created + {priority: -5}'
    enqueue last event=news
    enqueue_many 30
    enqueue zero event=invited priority=0
    notify-enqueue --event invited --object zero --version 2 --priority 0
    enqueue second event=invited
    enqueue first priority=6
    enqueue third event=invited priority=4
    objects() { for id in $(notify-claim "$@" | jq .id); do sql "SELECT object FROM notify_keys WHERE id = $id"; done; }
    assert_equal "$(objects --limit 3 | paste -sd ' ')" 'first second third'
    assert_equal "$(notify-claim --limit 32 | wc -l)" 32
    assert_equal "$(objects)" last
}

@test "a result line has a time, the tenant and the object" {
    enqueue order:1
    run -0 pipeline
    assert_equal "$(jq -c '[.tenant, .object, (.at | test("^20.*T.*Z$"))]' <<<"$output")" '["default","order:1",true]'
}
