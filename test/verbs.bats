#!/usr/bin/env bats
# What an application asks by INSERT beside enqueuing: notify_cancel, notify_subscribe, notify_erase.

load helpers

setup() { setup_outbox; }

# ask VERB COLUMN=VALUE...
ask() {
    local pair columns='' values=''
    for pair in "${@:2}"; do columns+=,${pair%%=*} values+=",'${pair#*=}'"; done
    sql "INSERT INTO notify_$1 (${columns#,}) VALUES (${values#,})"
}

cancel() { ask cancel event=order_created "object=$1" "${@:2}"; }
in_order() { sql 'SELECT state FROM notify_intents ORDER BY id' | paste -sd ' '; }

preferences() {
    sql "SELECT event || '=' || CASE WHEN subscribed THEN 'on' ELSE 'off' END
         FROM notify_preferences WHERE tenant = 'default' AND recipient = 'u1' ORDER BY event" | paste -sd ' '
}

@test "a cancel takes what matches and was enqueued before it, and nothing else" {
    add_contacts 2
    add_contact u1 tenant=acme
    enqueue order:1
    enqueue order:1 recipient=u2 not_before=2099-01-01T00:00:00Z
    enqueue order:1 tenant=acme
    enqueue order:2
    enqueue order:2 recipient=u2
    enqueue order:3
    enqueue order:3 version=2
    enqueue 42
    cancel order:1
    cancel order:2 recipient=u2
    cancel order:3 version=1
    cancel order:4
    ask cancel event=other object=order:2
    sql "INSERT INTO notify_cancel (event, object) VALUES ('order_created', 42)"
    sql "BEGIN; INSERT INTO notify_cancel (event, object) VALUES ('order_created', 'order:2'); ROLLBACK"
    enqueue order:4
    run -0 pipeline
    assert_equal "$(in_order)" \
        'cancelled cancelled accepted accepted cancelled cancelled accepted cancelled accepted'
    assert_equal "$(copies)" 4
    run -0 notify-reconcile show 1
    assert_output --partial 'by notify_cancel'

    cancel order:4
    run -0 pipeline
    assert_equal "$(intent order:4 state)" accepted
}

@test "cancel and enqueue in one transaction reschedule, and the other way round withdraw" {
    enqueue order:1 not_before=2099-01-01T00:00:00Z
    local add="INSERT INTO notify_enqueue (event, object, version, recipient, data) VALUES ('order_created'"
    local drop="INSERT INTO notify_cancel (event, object) VALUES ('order_created'"
    sql "BEGIN; $drop, 'order:1'); $add, 'order:1', 2, 'u1', '{\"order_no\":\"new\"}');
         $add, 'order:2', 1, 'u1', '{\"order_no\":\"no\"}'); $drop, 'order:2'); COMMIT"
    run -0 pipeline
    assert_equal "$(in_order)" 'cancelled accepted cancelled'
    assert_equal "$(copies)" 1
}

@test "a sender heeds each verb for claims that it already has, with no claimer about" {
    enqueue_many 4
    notify-claim >claims
    cancel order:1
    ask subscribe recipient=u2 subscribed=0
    ask erase recipient=u3
    run -0 notify-send <claims
    assert_equal "$(in_order)" 'cancelled skipped cancelled accepted'
    assert_equal "$(intent order:3 "coalesce(data, 'gone')" attempts)" 'gone|0'
    assert_equal "$(taken .recipient)" u4@example.com
}

@test "nor does a message that is planned and waits for the connection leave" {
    configure '.routes.mail.connections = 1'
    fault hold times=1
    enqueue_many 3
    background sender pipeline
    wait_until at_least 1 held
    for n in 1 2 3; do
        if [[ $(intent "order:$n" attempts) == 1 ]]; then
            cancel "order:$n"
        elif [[ ${cancelled:-} ]]; then
            ask subscribe "recipient=u$n" subscribed=false
        else
            cancel "order:$n" && cancelled=yes
        fi
    done
    release
    finish "$PID"
    assert_equal "$(states)" 'accepted=1 cancelled=1 skipped=1'
    assert_equal "$(copies)" 1
}

@test "a cancel during an attempt stops the next one, and an operator may overrule it" {
    fault lose times=1
    enqueue order:1
    run -0 pipeline
    cancel order:1
    run -0 pipeline
    assert_equal "$(intent order:1 state copies_max)" 'cancelled|1'
    run -0 notify-reconcile retry 1 --note again --allow-duplicate
    run -0 pipeline
    assert_equal "$(intent order:1 state)" accepted
}

@test "an enqueue that came first but commits later is cancelled too" {
    postgres_only
    mkfifo statements
    exec 7<>statements
    background app psql -qAt "$DB" -f statements
    echo "BEGIN; INSERT INTO notify_enqueue (event, object, recipient) VALUES ('order_created', 'order:1', 'u1');
          SELECT 'in';" >&7
    wait_until grep -q in app.out
    cancel order:1
    run -0 pipeline
    echo 'COMMIT;' >&7
    wait_until prints pending intent order:1 state
    run -0 pipeline
    assert_equal "$(intent order:1 state attempts)" 'cancelled|0'
}

@test "preferences read back at once, and the same once they are carried out" {
    step() {
        ask subscribe recipient=u1 "${@:2}"
        assert_equal "$(preferences)" "$1"
    }
    for carry_out in true notify-claim; do
        step '=on' subscribed=1
        step '=on news=off' event=news subscribed=false
        $carry_out
        step '=on news=on' event=news subscribed=t
        step '=off' subscribed=0
        $carry_out
        step '=off order_created=on' event=order_created subscribed=TRUE
    done
    ask subscribe recipient=u1 tenant=acme event=order_created subscribed=0
    enqueue order:1
    run -0 pipeline
    assert_equal "$(preferences)" '=off order_created=on'

    sql "INSERT INTO notify_subscribe (recipient, event, subscribed) VALUES ('u1', 'order_created', false)"
    enqueue order:2
    run -0 pipeline
    configure '.events.order_created.essential = true'
    enqueue order:3
    run -0 pipeline
    assert_equal "$(in_order)" 'accepted skipped accepted'

    ask subscribe recipient=u1 subscribed=0
    notify-contact resubscribe --recipient u1
    notify-claim
    assert_equal "$(preferences)" '=on'
}

@test "an erase forgets one person's past, and spares what comes after it" {
    enqueue_many 2
    run -0 pipeline
    enqueue order:later not_before=2099-01-01T00:00:00Z
    enqueue order:acme tenant=acme not_before=2099-01-01T00:00:00Z
    ask erase recipient=u1
    run -0 pipeline
    assert_equal "$(in_order)" 'accepted accepted cancelled pending'
    assert_equal "$(sql 'SELECT id FROM notify_intents WHERE data IS NULL ORDER BY id' | paste -sd ' ')" '1 3'
    run -65 notify-contact show --recipient u1

    ask erase recipient=u2
    add_contact u2 email=back@example.com
    enqueue order:new recipient=u2
    run -0 pipeline
    assert_equal "$(copies '.recipient == "back@example.com"')" 1
}

@test "requests are cleared away, and an erase reaches the end of a long ledger" {
    enqueue order:1 not_before=2099-01-01T00:00:00Z
    sql "INSERT INTO notify_keys (id, tenant, event, object, version, recipient)
         VALUES (50000, 'default', 'order_created', 'order:far', '1', 'u1');
         INSERT INTO notify_work (id, state, created_at, data) VALUES (50000, 'accepted', 1, '{}')"
    ask erase recipient=u1
    ask subscribe recipient=u1 subscribed=0
    cancel order:1
    run -0 notify-claim
    assert_equal "$(sql 'SELECT count(data) FROM notify_intents')" 0
    run -0 at_time '+25 hours' notify-claim
    assert_equal "$(sql 'SELECT count(*) FROM notify_requests')|$(preferences)" '0|=off'
}

@test "a service carries them out by itself" {
    enqueue order:1 not_before=2099-01-01T00:00:00Z
    background claimer notify-claim --follow
    cancel order:1
    wait_until prints cancelled intent order:1 state
}

@test "a request that lacks what it needs is refused" {
    while read -r cause words; do
        # shellcheck disable=SC2086
        run ! ask $words
        on_mysql || assert_output --partial "$cause"
    done <<'END'
object cancel event=e
event cancel object=o event=
recipient erase tenant=acme
recipient subscribe subscribed=1
subscribed subscribe recipient=u1
subscribed subscribe recipient=u1 subscribed=maybe
END
    assert_equal "$(sql 'SELECT count(*) FROM notify_requests')" 0
}

@test "they need only INSERT, and leave the last insert id alone" {
    local asks="INSERT INTO notify_cancel (event, object) VALUES ('e', 1);
                INSERT INTO notify_subscribe (recipient, subscribed) VALUES (1, true);
                INSERT INTO notify_erase (recipient) VALUES (1)"
    if on_postgres; then
        role=app_$SRANDOM
        run -0 sql "BEGIN; CREATE ROLE $role; CREATE SEQUENCE orders START 77; GRANT USAGE ON orders TO $role;
            GRANT INSERT ON notify_cancel, notify_subscribe, notify_erase TO $role; SET ROLE $role;
            CREATE TEMP TABLE t AS SELECT nextval('orders'); $asks; SELECT lastval(); ROLLBACK"
    elif on_mysql; then
        run -0 sql "DO last_insert_id(77); $asks; SELECT last_insert_id()"
    else
        run -0 sql "CREATE TABLE orders (id INTEGER PRIMARY KEY); INSERT INTO orders VALUES (77);
                    $asks; SELECT last_insert_rowid()"
    fi
    assert_output 77
}

@test "erase --all erases one tenant, which must be named" {
    add_contact u1 tenant=acme
    add_contact u2 tenant=acme
    enqueue order:1
    enqueue order:2 tenant=acme
    enqueue order:3 tenant=acme recipient=
    run -64 notify-contact erase --all
    run -64 notify-contact erase --all --tenant acme --recipient u1
    run -0 notify-contact erase --all --tenant acme
    assert_equal "$(jq -c '[.removed, .erased, .cancelled]' <<<"$output")" '[true,2,2]'
    assert_equal "$(sql 'SELECT tenant FROM notify_contacts')|$(in_order)" 'default|pending cancelled cancelled'
}
