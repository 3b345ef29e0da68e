# notify-claim | notify-send: what is sent, what is skipped, and what is said about it.
# shellcheck disable=SC2016
load helpers
setup() { setup_outbox; }

@test "an order and its intent commit together, and the mail arrives once" {
    sql "CREATE TABLE orders (id integer PRIMARY KEY);
         BEGIN;
         INSERT INTO orders VALUES (1001);
         INSERT INTO notify_enqueue (event, object, recipient, data)
         VALUES ('order_created', 'order:1001', 'u1', '{\"order_no\":\"PO-1001\"}');
         COMMIT;"
    run -0 pipeline
    assert_output --partial '{"id":1,"event":"order_created","attempt":1,"outcome":"accepted","stage":"final","code":"250","state":"accepted","reason":null,"at":'
    assert_equal "$(taken '"\(.recipient) \(.subject)"')" 'u1@example.com Order PO-1001'
    assert_equal "$(intent order:1001 state attempts copies_min copies_max delivery next_at)" 'accepted|1|1|1||'
    assert_equal "$(attempts order:1001 route address message_id)" "mail|u***@example.com|$(taken .message_id)"
    run -0 pipeline
    assert_output ''
    assert_equal "$(copies)" 1
}

@test "an idle run writes nothing" {
    sqlite_only
    enqueue order:1
    enqueue order:2 not_before=2100-01-01T00:00:00Z
    pipeline
    before=$(cksum "$DB")
    run -0 pipeline
    assert_output ''
    assert_equal "$(cksum "$DB")" "$before"
}

@test "each skip has its reason, sends nothing, and only defects are told under -q" {
    sql "CREATE TABLE listings (name text)"
    configure '.only_to = ["@example.com"] | .routes.off = .routes.mail + {enabled: false} |
        .events.order_created as $e | .events += {
            off: ($e + {enabled: false}), blank: ($e + {templates: {mail: " "}}),
            unrouted: ($e + {send: ["off"], templates: {off: "order_created"}}),
            gone: ($e + {query: "SELECT 1 AS one FROM listings WHERE name = :object"})}'
    add_contact away disabled=1
    add_contact silent email=
    add_contact outsider email=outsider@example.org
    add_contact tired
    add_contact odd
    sql "UPDATE notify_contacts SET email = 'two@@example.com' WHERE recipient = 'odd'"
    notify-contact unsubscribe --recipient tired

    enqueue event_disabled event=off
    enqueue no_template event=blank
    enqueue no_route event=unrouted
    enqueue no_longer_due event=gone
    enqueue contact_disabled recipient=away
    enqueue not_allowed recipient=outsider
    enqueue unsubscribed recipient=tired
    run -0 pipeline -q
    assert_output ''

    enqueue no_contact recipient=nobody
    enqueue no_contact recipient=u1@example.com
    enqueue no_address recipient=silent
    enqueue bad_address recipient=odd
    enqueue bad_data version=1 data='{}'
    enqueue bad_data version=2 data='[1]'
    enqueue bad_data version=3 data='{"order_no":'
    enqueue bad_data version=4 not_before=soon
    run -0 pipeline -q
    assert_output 'notify-send: 2 skipped (no_contact), 1 skipped (no_address), 1 skipped (bad_address), 4 skipped (bad_data); see notify-reconcile status'

    configure 'del(.enabled)'
    enqueue disabled
    pipeline -q
    assert_equal "$(sql 'SELECT object, reason FROM notify_intents WHERE reason <> object')" ''
    assert_equal "$(states)" skipped=16
    assert_equal "$(traced connect)" 0
}

@test "a recipient of another tenant gets nothing" {
    add_contact ann tenant=acme email=ann@acme.example
    add_contact ann tenant=zenith email=ann@zenith.example
    enqueue order:1 recipient=ann
    enqueue order:2 recipient=u1 tenant=acme
    enqueue order:3 recipient=ann tenant=zenith
    pipeline
    assert_equal "$(intent order:1 reason) $(intent order:2 reason)" 'no_contact no_contact'
    assert_equal "$(taken .recipient)" ann@zenith.example
}

@test "queries are read at send time, and one that fails leaves its intents pending" {
    sql "CREATE TABLE orders (name text, order_no text); INSERT INTO orders VALUES ('order:1', 'PO-NEW')"
    configure '.directory = "SELECT email FROM users WHERE id = :recipient" |
        .events.order_created.query = "SELECT order_no FROM orders WHERE name = :object"'
    enqueue order:1
    enqueue order:1 tenant=acme
    run -78 pipeline -q
    assert_output --partial users
    assert_equal "$(intent order:1 state reason attempts | head -1)" 'pending|query_failed|0'

    sql "CREATE TABLE users (id text, email text); INSERT INTO users VALUES ('u1', 'moved@example.com')"
    run -0 pipeline
    assert_equal "$(taken '"\(.recipient) \(.subject)"')" 'moved@example.com Order PO-NEW'
    assert_equal "$(states)" 'accepted=1 skipped=1'
}

@test "deferrals back off, then fail; an unknown is resent once, then waits for review" {
    configure '.events.order_created.retry = {attempts: 3, delay: "1m", factor: 2}'
    add_contacts 2
    fault defer at=rcpt to=u1@example.com
    fault lose to=u2@example.com
    enqueue order:1
    enqueue order:2 recipient=u2
    pipeline
    assert_equal "$(intent order:1 state reason)/$(intent order:2 state reason)" 'pending|deferred/pending|unknown'
    run -0 at_time '+50 seconds' pipeline
    assert_output ''
    run -0 at_time '+75 seconds' pipeline -q
    assert_output 'notify-send: 1 in review (unknown); see notify-reconcile status'
    assert_equal "$(intent order:2 state copies_min copies_max)" 'review|0|2'
    assert_equal "$(taken .message_id | uniq -c | awk '{ print $1 }')" 2
    run -0 at_time '+180 seconds' pipeline
    assert_output ''
    at_time '+220 seconds' pipeline
    assert_equal "$(intent order:1 state reason attempts copies_max)" 'failed|out_of_attempts|3|0'
}

@test "once a copy may exist, a rejection, a skip and expiry all lead to review" {
    configure '.events.order_created.unknown_resends = 2'
    for n in 1 2 3; do
        add_contact "u$n"
        fault lose times=1
        enqueue "order:$n" "recipient=u$n" "expires_at=$((EPOCHSECONDS + (n == 3 ? 100 : 10000)))"
        pipeline
        notify-admin resume mail
    done
    fault refuse at=rcpt to=u1@example.com
    notify-contact disable --recipient u2
    at_time '+2 minutes' pipeline
    assert_equal "$(sql 'SELECT state, reason, copies_max FROM notify_intents ORDER BY id' | paste -sd ' ')" \
        'review|rejected|1 review|contact_disabled|1 review|expired|1'
}

@test "an intent expires from when it first fell due, even while it waits for a route" {
    configure '.events.order_created.expires = "1h"'
    enqueue order:1 "not_before=$((EPOCHSECONDS + 7200))"
    notify-admin pause mail
    enqueue order:2
    pipeline
    assert_equal "$(intent order:2 state reason)" 'pending|route_paused'
    run -0 at_time '+61 minutes' pipeline -q
    assert_output --partial '1 expired'
    notify-admin resume mail
    at_time '+150 minutes' pipeline
    assert_equal "$(intent order:1 state) $(intent order:2 state)" 'accepted expired'
}

@test "claims come most urgent first, within --limit, --event and --tenant" {
    configure '.events.other = .events.order_created'
    enqueue a
    enqueue b event=other
    enqueue c priority=5
    enqueue d priority=-1
    enqueue e tenant=acme
    enqueue f priority=9 not_before=2100-01-01T00:00:00Z
    enqueue g event=other
    objects() { jq -r .id | while read -r id; do sql "SELECT object FROM notify_intents WHERE id = $id"; done | paste -sd ''; }
    assert_equal "$(notify-claim --limit 3 | objects)" cab
    assert_equal "$(notify-claim --tenant acme | objects)" e
    assert_equal "$(notify-claim --event other | objects)" g
    run -0 notify-claim
    assert_equal "$(jq -c keys_unsorted <<<"$output")" '["id","claim","event","tenant","lease_until"]'
    assert_equal "$(objects <<<"$output")" d
    run -64 notify-claim --event mistyped
}

@test "a bad claim line is named, and the good ones are still sent" {
    enqueue order:1
    { echo 'not json' && echo '{"id":"1"}' && notify-claim && echo '{"id":999,"claim":1}'; } >claims
    run -65 notify-send -q <claims
    assert_line --partial 'line 1: not JSON'
    assert_line --partial 'line 2: not a claim'
    assert_line --partial 'no intent 999'
    assert_equal "$(copies)" 1
}

@test "a sensitive event's data is erased once it is accepted" {
    configure '.events.order_created.sensitive = true'
    add_contacts 2
    fault defer at=rcpt to=u2@example.com
    enqueue order:1
    enqueue order:2 recipient=u2
    pipeline
    assert_equal "$(intent order:1 state data)" 'accepted|'
    assert_equal "$(intent order:2 state data)" 'pending|{"order_no":"PO-1"}'
}

@test "connections are reused, --jobs of them, and overlapping pipelines send each mail once" {
    enqueue_many 300
    pipeline -q --jobs 3
    assert [ "$(traced connect)" -le 3 ]
    configure '.events.other = .events.order_created'
    enqueue_many 600 other
    background first pipeline -q
    first=$PID
    pipeline -q
    finish "$first"
    assert_equal "$status $(states)" '0 accepted=900'
    assert_equal "$(copies) $(taken .message_id | sort -u | wc -l)" '900 900'
}

@test "a phone number stays out of the history however a server writes it, and 19.99 stays 19.99" {
    fault refuse at=rcpt 'reply=550 5.7.1 Not 138-0013-8001, +86 138 0013 8001 or %2B8613800138001'
    notify-enqueue --event order_created --object order:1 --recipient u1 --data '{"order_no":19.99}'
    pipeline
    assert_regex "$(attempts order:1 reply)" '5.7.1 Not \*\*\*, \+\*\*\* or %2B\*\*\*$'
    assert_equal "$(intent order:1 data)" '{"order_no":19.99}'
}

@test "data may nest as deep as the limit says, and no deeper" {
    nested() { jq -cn "{event: \"order_created\", object: \"o$1\", recipient: \"u1\",
                        data: {order_no: 1, deep: (reduce range($1 - 1) as \$i (0; [.]))}}"; }
    run -65 notify-enqueue < <(nested 32 && nested 33)
    assert_line --partial 'line 2: JSON nested deeper'
    pipeline
    assert_equal "$(states)" accepted=1
}
