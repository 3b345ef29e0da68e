#!/usr/bin/env bats
# What evidence does to an intent, whenever and however often it comes.

load helpers
load feedback

setup() {
    [[ $BATS_TEST_DESCRIPTION != *week* ]] || own_postgres
    setup_outbox
}

evidence() { printf '%s\n' "$@" | notify-feedback json; }

@test "evidence settles a lost reply: the message id proves a copy, the ENVID its own attempt" {
    configure '.events.order_created.unknown_resends = 1 | .events.order_created.retry.delay = "1ms"'
    fault lose times=2
    enqueue order:1
    sent_twice() { pipeline -q && prints review intent order:1 state; }
    wait_until sent_twice
    assert_equal "$(intent order:1 copies_min copies_max)" '0|2'

    run -0 notify-feedback mail < <(dsn "$(message_id order:1)" u1@example.com delayed 4.4.1 '451 Later')
    assert_output --partial '{"id":1,"kind":"delayed","status":"4.4.1","dead":false,"result":"added","state":"accepted"'
    assert_equal "$(intent order:1 state copies_min copies_max delivery)" 'accepted|1|2|'

    for envid in $(taken .envid); do
        dsn gone@example.com u1@example.com delivered 2.0.0 '250 Ok' "$envid" | notify-feedback mail -q
    done
    assert_equal "$(intent order:1 copies_min copies_max delivery)" '2|2|delivered'
    assert_equal "$(attempts order:1 outcome | paste -sd ' ')" 'unknown unknown'
}

@test "an intent that waits for a resend is not sent again" {
    fault lose times=1
    enqueue order:1
    pipeline -q
    assert_equal "$(intent order:1 state)" pending
    evidence "{\"message_id\":\"<$(message_id order:1)>\",\"kind\":\"accepted\"}"
    pipeline
    assert_equal "$(intent order:1 state next_at) $(copies)" 'accepted| 1'
}

@test "every order gives the same end, and a repeat changes nothing" {
    enqueue_many 6
    pipeline -q
    local id=0 order kind
    for order in 'delivered bounced confirmed' 'delivered confirmed bounced' 'bounced delivered confirmed' \
        'bounced confirmed delivered' 'confirmed delivered bounced' 'confirmed bounced delivered'; do
        id=$((id + 1))
        for kind in $order $order; do
            echo "{\"id\":$id,\"kind\":\"$kind\"}"
        done
    done >lines
    run -0 notify-feedback json lines
    assert_equal "${#lines[@]}" 18
    assert_equal "$(sql 'SELECT DISTINCT state, delivery, copies_min, copies_max FROM notify_intents')" \
        'accepted|confirmed|1|1'

    before=$(ledger_state)
    run -0 notify-feedback json lines
    refute_output
    assert_equal "$(ledger_state)" "$before"
}

@test "early evidence waits for its attempt, and the pipeline matches it" {
    enqueue order:1
    run -0 evidence '{"id":1,"kind":"delivered"}'
    assert_output --partial '"result":"kept"'
    run -0 evidence '{"id":1,"kind":"delivered"}'
    refute_output
    assert_equal "$(intent order:1 state delivery) $(strays)" 'pending| 1'

    pipeline -q
    pipeline -q
    assert_equal "$(intent order:1 state delivery) $(strays) $(copies)" 'accepted|delivered 0 1'
}

@test "an id that names no intent never strikes a later one" {
    evidence '{"id":1,"kind":"complained"}'
    enqueue order:1
    pipeline -q
    pipeline -q
    assert_equal "$(intent order:1 id state delivery) $(strays)" '1|accepted| 1'
}

@test "a forged bounce matches nothing, is kept without its address, and is dropped after a week" {
    enqueue order:1
    pipeline -q
    dead_bounce 1-0123456789abcdef0123456789abcdef@example.com u1@example.com >forged
    dead_bounce foreign@example.com u1@example.com >foreign
    run -0 notify-feedback mail forged foreign
    assert_equal "$(jq -c '[.id, .result]' <<<"$output" | uniq)" '[null,"kept"]'
    enqueue order:2
    pipeline -q
    assert_equal "$(intent order:1 delivery) $(states) $(strays)" ' accepted=2 2'
    run ledger_state
    refute_output --partial u1@

    at_time '+6 days' notify-feedback json </dev/null
    assert_equal "$(strays)" 2
    at_time '+8 days' notify-feedback json </dev/null
    assert_equal "$(strays)" 0
}

@test "json names each bad line, takes the rest, and passes over notify-send's own results" {
    enqueue order:1
    pipeline >sent
    run -65 evidence "$(<sent)" '{"id":1,"kind":"seen"}' '{"kind":"delivered"}' 'nonsense' \
        '{"id":1,"kind":"bounced","dead":"yes"}' '{"id":-1,"kind":"delivered"}' \
        '{"id":1,"kind":"confirmed","note":"by u1@example.com"}'
    assert_equal "$(grep -o 'line [0-9]*' <<<"$output" | paste -sd ' ')" 'line 2 line 3 line 4 line 5 line 6'
    assert_equal "$(intent order:1 delivery)" confirmed
    assert_equal "$(sql "SELECT note FROM notify_facts WHERE kind = 'evidence'")" 'by ***@example.com'
}

@test "an unrecorded result ends its attempt, once, and only in the ledger that made it" {
    fault hold at=reply
    enqueue order:1
    notify-claim >claims
    background send notify-send <claims
    wait_until at_least 1 held
    kill -KILL "$PID"
    result=$(jq -cn --arg id "$(message_id order:1)" '{id: 1, attempt: 1, claim: 1, recorded: false, message_id: $id,
        outcome: "accepted", stage: "final", code: "250", blame: null, reply: "Ok", remote_id: "Q1"}')

    run -65 evidence "${result/\"1-/\"2-}"
    assert_output --partial 'is this the ledger that sent it?'
    notify-feedback json --dry-run <<<"$result"
    assert_equal "$(intent order:1 state)" claimed

    run -0 evidence "$result" "$result"
    assert_equal "${#lines[@]}" 1
    assert_equal "$(intent order:1 state copies_min copies_max) $(attempts order:1 outcome remote_id)" \
        'accepted|1|1 accepted|Q1'
}
