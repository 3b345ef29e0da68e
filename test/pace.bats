# When, and how fast: rates, connections and quiet hours.
load helpers
setup() { setup_outbox; }

# The most copies that the sink took in any $1 milliseconds.
busiest() {
    jq -s --argjson window "$1" 'map(.time) | [.[] as $from | map(select(. >= $from and . <= $from + $window)) | length] | max' sink.log
}

@test "no window holds more than the rate, across processes, and short waits are slept through" {
    configure '.routes.mail.rate = ["100/s"]'
    fault delay for=30ms chance=0.2
    enqueue_many 450
    background first pipeline -q
    pipeline -q
    finish "$PID"
    assert_equal "$(states) $(sql 'SELECT max(attempts) FROM notify_intents')" 'accepted=450 1'
    assert [ "$(busiest 1000)" -le 100 ]
}

@test "a long wait goes back to the ledger, and is not touched until it is over" {
    configure '.routes.mail.rate = ["50/s", "5/h"]'
    enqueue_many 12
    run -0 pipeline -q
    assert_equal "$(states) $(intent order:12 reason attempts)" 'accepted=5 pending=7 rate|0'
    minutes=$((($(date -d "$(intent order:12 next_at)" +%s) - EPOCHSECONDS + 30) / 60))
    assert_equal "$minutes" 60
    run -0 at_time '+59 minutes' notify-claim
    assert_output ''
    at_time '+61 minutes' pipeline -q
    assert_equal "$(states)" 'accepted=10 pending=2'
    configure '.routes.mail.rate = ["50/h"]'
    at_time '+62 minutes' pipeline -q
    assert_equal "$(states)" accepted=12
}

@test "a throttled backlog does not keep another route waiting" {
    configure '.routes.mail.rate = ["2/s"] | .routes.hook = webhook | .events.ping = {send: ["hook"]}'
    enqueue_many 2000
    background service eval 'notify-claim --follow | notify-send -q'
    wait_until at_least 1900 sql "SELECT count(*) FROM notify_intents WHERE reason = 'rate'"
    enqueue ping:1 event=ping
    wait_until prints accepted intent ping:1 state
    assert [ "$(copies '.channel == "mail"')" -lt 100 ]
    assert [ "$(sql 'SELECT max(claim) FROM notify_work')" -le 3 ]
}

@test "per_recipient goes by the address, however it is written, and holds nobody else" {
    configure '.routes.mail.per_recipient = ["1/s", "2/d"]'
    add_contact twin email=U1@Example.COM
    add_contact u2
    enqueue order:1
    enqueue order:2 recipient=twin
    enqueue order:3
    enqueue order:4 recipient=u2
    pipeline
    assert_equal "$(states) $(intent order:4 state)" 'accepted=3 pending=1 accepted'
    assert_equal "$(sql "SELECT reason, attempts FROM notify_intents WHERE state = 'pending'")" 'per_recipient|0'
    assert [ "$(jq -s 'map(select(.recipient != "u2@example.com").time) | .[1] - .[0]' sink.log)" -ge 1000 ]
    at_time '+25 hours' pipeline
    assert_equal "$(states)" accepted=4
}

@test "connections are shared among senders, and each gets its turn" {
    configure '.routes.mail.connections = 2'
    fault delay for=10ms
    enqueue_many 120
    for name in a b c; do
        notify-claim --limit 40 >"$name.claims"
        background "$name" notify-send -q <"$name.claims"
        senders+=("$PID")
    done
    for each in "${senders[@]}"; do finish "$each"; done
    assert_equal "$(states) $(most_connections) $(sql 'SELECT count(*) FROM notify_connections')" 'accepted=120 2 0'
}

@test "quiet hours hold until they end in the contact's zone, through a change of clocks" {
    configure '.timezone = "Asia/Shanghai" | .events.order_created += {quiet_hours: "22:00-08:00", expires: "36500d"}'
    add_contact york timezone=America/New_York
    next() { date -d "$(intent "$1" next_at)" +%FT%RZ; }
    enqueue order:1
    enqueue order:2 recipient=york
    at_time '2037-03-08 03:30Z' pipeline
    assert_equal "$(intent order:1 state) $(intent order:2 reason attempts) $(next order:2)" 'accepted quiet_hours|0 2037-03-08T12:00Z'
    at_time '2037-03-08 12:00Z' pipeline
    assert_equal "$(states)" accepted=2

    fault defer times=1
    enqueue order:3 recipient=york
    at_time '2037-11-01 01:59:30Z' pipeline
    at_time '2037-11-01 02:01Z' pipeline
    assert_equal "$(intent order:3 reason attempts) $(next order:3)" 'quiet_hours|1 2037-11-01T13:00Z'
}

@test "a turn at a connection outlasts a slow greeting" {
    configure '.routes.mail.connections = 1'
    fault delay at=connect for=1300ms
    enqueue_many 4
    notify-claim --limit 2 >claims
    background first notify-send -q <claims
    pipeline -q
    finish "$PID"
    assert_equal "$(states) $(most_connections)" 'accepted=4 1'
}

@test "a dead sender's open attempt counts against the rate for one window, not for its lease" {
    configure '.routes.mail.rate = ["1/s"]'
    fault hold times=1
    enqueue order:1
    notify-claim >claims
    background sender notify-send <claims
    wait_until at_least 1 held
    kill -KILL "$PID"
    finish "$PID"
    enqueue order:2
    pipeline -q
    assert_equal "$(intent order:2 state reason attempts)" 'accepted||1'
}

@test "a refused message does not use up its recipient's allowance" {
    configure '.routes.mail.per_recipient = ["1/d"]'
    fault delay for=200ms times=1
    fault refuse times=1
    enqueue order:1
    enqueue order:2
    pipeline
    assert_equal "$(states) $(copies)" 'accepted=1 failed=1 1'
}

@test "a recipient's next free slot goes to the most urgent intent" {
    configure '.routes.mail.per_recipient = ["2/h"]'
    for n in 1 2 3 4 5 6; do enqueue "order:$n"; done
    pipeline -q
    enqueue urgent priority=9
    pipeline -q
    assert_equal "$(states) $(intent urgent reason)" 'accepted=2 pending=5 per_recipient'
    at_time '+61 minutes' pipeline -q
    assert_equal "$(states) $(intent urgent state)" 'accepted=4 pending=3 accepted'
}
