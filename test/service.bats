# notify-claim --follow | notify-send, left running.
# shellcheck disable=SC2030,SC2031
load helpers

setup() {
    setup_outbox
    mkfifo pipe
    background claimer eval 'exec notify-claim --follow >pipe'
    CLAIMER=$PID
    background sender eval 'exec notify-send -q <pipe'
    SENDER=$PID
    COUNT=0
}

# Enqueues one more, and says whether its subject then begins with $1.
sends() {
    enqueue "order:$((++COUNT))"
    wait_until at_least "$COUNT" copies
    [[ $(taken .subject | tail -n 1) == "$1"* ]]
}

@test "it sends what is committed, and stops cleanly" {
    sends Order
    enqueue later "not_before=$((EPOCHSECONDS + 1))"
    wait_until prints accepted intent later state
    kill "$CLAIMER"
    finish "$CLAIMER"
    assert_equal "$status" 0
    finish "$SENDER"
    assert_equal "$status $(cat ./*.err)" '0 '
}

@test "it picks up templates and configuration, and outlives a bad edit" {
    sends Order
    printf 'Subject: Changed\n\nText\n' >new && mv new templates/order_created.txt
    wait_until sends Changed
    cp notify.json good.json
    echo '{"db": ' >notify.json
    complained() { sends Changed && grep -q 'last good configuration' sender.err; }
    wait_until complained
    jq '.routes.mail.from = "new@example.com"' good.json >new && mv new notify.json
    from_new() { sends Changed && [[ $(taken .sender | tail -n 1) == new@example.com ]]; }
    wait_until from_new
    assert_equal "$(grep -c 'last good' sender.err)" 1
}

@test "it outlives a restart of the relay" {
    sends Order
    stop_sink
    enqueue order:2
    wait_until prints route_paused intent order:2 reason
    start_sink
    wait_until prints accepted intent order:2 state
    kill "$SENDER"
    finish "$SENDER"
    assert_equal "$status $(copies)" '0 2'
}

@test "an urgent intent overtakes a backlog" {
    fault delay for=20ms
    enqueue_many 3000
    wait_until at_least 50 copies
    add_contact boss
    enqueue reset recipient=boss priority=10
    wait_until prints accepted intent reset state
    passed=$(sql "SELECT count(*) FROM notify_attempt_log a, notify_work w, notify_attempt_log u
                  WHERE w.priority = 10 AND u.intent_id = w.id AND a.started_at BETWEEN w.created_at AND u.started_at")
    assert [ "$passed" -lt 200 ]
}

@test "a route that hangs keeps no intent from another" {
    configure '.routes.hook = webhook | .events.ping = {send: ["hook"]}'
    fault hold via=webhook
    known() { enqueue "ping:$((++COUNT))" event=ping && (($(held) > 0)); }
    wait_until known
    enqueue_many 500 ping
    wait_until at_least 4 held
    enqueue other
    wait_until prints accepted intent other state
    assert [ "$(sql "SELECT count(*) FROM notify_intents WHERE state = 'claimed'")" -lt 300 ]
}

@test "it outlives a lock that outlasts db_timeout, with work in hand" {
    sqlite_only
    sends Order
    kill "$CLAIMER" && finish "$SENDER"
    configure '.db_timeout = "100ms" | .routes.mail.rate = ["1/s"]'
    enqueue_many 5
    background service eval 'notify-claim --follow | notify-send -q'
    wait_until prints accepted intent order:2 state
    sql "BEGIN IMMEDIATE;
.shell timeout 30 sh -c 'until grep -q \"notify-send.*still trying\" service.err; do sleep 0.05; done'
         COMMIT;"
    wait_until prints accepted=5 states
    assert_equal "$(copies)" 5
}
