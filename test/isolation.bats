# Trouble stays where it is: one route, site, tenant, event or query holds up no other.
# shellcheck disable=SC2016
load helpers
setup() { setup_outbox; }

# backlog COUNT [JQ OBJECT]: so many intents for u1; in the object, . is each one's number.
backlog() {
    jq -nc "range($1) | {event: \"order_created\", object: \"b:\(.)\", recipient: \"u1\",
                         data: {order_no: .}} + ${2:-{\}}" | notify-enqueue >/dev/null
}

service() { background service eval 'notify-claim --follow | notify-send -q'; }
rewritten() { sql "SELECT count(*) FROM notify_work WHERE claim > $1"; }

# How many attempts began between the enqueue of this object and its own first.
overtaken_by() {
    sql "SELECT count(*) FROM notify_keys k, notify_work w, notify_attempt_log own, notify_attempt_log a
         WHERE k.object = '$1' AND w.id = k.id AND own.intent_id = k.id
           AND a.started_at BETWEEN w.created_at AND own.started_at"
}

@test "any number of hanging sites leaves main its --jobs" {
    configure '.events.ping = {send: ["hook"]} |
        .sites = ([range(12) | {key: "s\(.)", value: {enabled: true, routes: {hook: webhook}}}] | from_entries)'
    fault hold via=webhook
    backlog 600 '{event: "ping", site: "s\(. % 12)"}'
    service
    wait_until prints 48 held
    enqueue order:1
    wait_until prints accepted intent order:1 state
    assert [ "$(sql "SELECT count(*) FROM notify_intents WHERE state = 'claimed'")" -lt 500 ]
}

@test "a tenant, an event or a site behind another's backlog takes its turn at once" {
    configure '.events.other = .events.order_created'
    add_contact u1 tenant=small
    fault delay for=20ms
    backlog 3000
    service
    wait_until at_least 40 copies
    for column in tenant=small event=other site=east; do
        enqueue "$column" "$column"
        wait_until prints accepted intent "$column" state
        assert [ "$(overtaken_by "$column")" -lt 300 ]
    done
}

@test "tenants with backlogs share each batch, and --event and --tenant add up" {
    configure '.events.b = .events.order_created | .events.c = .events.order_created'
    backlog 900 '{tenant: "t\(. / 300 | floor)"}'
    backlog 10 '{event: "b", tenant: "t\(. % 2)"}'
    backlog 10 '{event: "c", tenant: "t9"}'
    counted() { notify-claim "$@" | jq -r '"\(.event)/\(.tenant)"' | sort | uniq -c | xargs; }
    assert_equal "$(counted --event b --event c --tenant t1 --tenant t9)" '5 b/t1 10 c/t9'
    assert_equal "$(notify-claim --event order_created | head -60 | jq -r .tenant | sort -u | xargs)" 't0 t1 t2'
}

@test "a cron run that can add nothing leaves, and the first goes on" {
    local limit
    fault delay for=50ms
    backlog 5000
    for limit in 'connections = 2' 'rate = ["10/s"]'; do
        configure ".routes.mail |= (del(.connections) | .$limit)"
        background first pipeline -q
        wait_until at_least 1 sql 'SELECT count(*) FROM notify_feeds WHERE limited > 0'
        run -0 pipeline
        assert_output ''
        kill -- "-$PID"
        wait_until prints 0 sql "SELECT count(*) FROM notify_intents WHERE state = 'claimed'"
        wait_until prints 0 sql 'SELECT count(*) FROM notify_feeds'
    done
}

@test "a relay that has no room for a second run is not paused for the first" {
    fault defer at=connect after=2
    fault delay for=50ms
    backlog 5000
    background first pipeline -q --jobs 2
    wait_until at_least 10 copies
    run -0 pipeline -q
    assert_output ''
    assert_equal "$(sql 'SELECT count(*) FROM notify_routes WHERE paused_at > 0')" 0
    assert_equal "$(sql "SELECT count(*) FROM notify_attempts WHERE outcome <> 'accepted'")" 0
}

@test "one cron run stays through the waits of a rate, and no window holds too many" {
    configure '.routes.mail.rate = ["5/2s"]'
    fault delay for=100ms
    backlog 15
    run -0 pipeline -q
    assert_equal "$(states)" accepted=15
    assert [ "$(jq -s 'map(.time) | sort | [range(5; length) as $i | .[$i] - .[$i - 5]] | min' sink.log)" -ge 2000 ]
}

@test "a rate, a pause and what is due all survive a clock that is set back" {
    configure '.routes.mail.rate = ["2/s"] | .routes.hook = webhook | .events.ping = {send: ["hook"]}'
    fault defer via=webhook times=1
    at_time '+1 hour' enqueue ping event=ping
    at_time '+1 hour' backlog 5
    run at_time '+1 hour' eval 'notify-claim --limit 3 | notify-send -q'
    at_time now pipeline -q
    assert_equal "$(states)" accepted=6
}

@test "held intents are left alone by an unrelated edit, and freed when their own cause goes" {
    configure '.events.order_created.quiet_hours = "00:00-23:59" | .events.other = .events.order_created'
    backlog 200
    configure '.events.order_created.expires = "36500d"'
    at_time '2037-01-01 12:00Z' pipeline -q
    assert_equal "$(states) $(intent b:7 reason)" 'pending=200 quiet_hours'
    configure '.events.other.enabled = false | .db_timeout = "29s"'
    at_time '2037-01-01 12:01Z' pipeline -q
    assert_equal "$(rewritten 1)" 0
    configure 'del(.events.order_created.quiet_hours)'
    at_time '2037-01-01 12:02Z' pipeline -q
    assert_equal "$(states)" accepted=200
}

@test "a query that fails again costs a few of its intents a try, and once mended frees them all" {
    configure '.events.order_created.query = "SELECT 1 AS one FROM shop"'
    backlog 2000
    run -78 pipeline -q
    run -78 pipeline -q
    assert [ "$(rewritten 1)" -lt 200 ]
    sql 'CREATE TABLE shop (id integer); INSERT INTO shop VALUES (1)'
    run -0 pipeline -q
    assert_equal "$(states)" accepted=2000
}

@test "a query that never ends holds up no other event, no reply and no signal" {
    configure --arg query "$(endless_query)" '.query_timeout = "3s" | .events.slow = .events.order_created + {query: $query}'
    backlog 50 '{event: "slow"}'
    service
    wait_until at_least 1 sql "SELECT count(*) FROM notify_intents WHERE state = 'claimed'"
    enqueue order:1
    wait_until prints accepted intent order:1 state
    assert [ "$(sql "SELECT count(*) FROM notify_intents WHERE reason = 'query_failed'")" -lt 25 ]
    kill -- "-$PID"
    wait_until prints 'accepted=1 pending=50' states
}

@test "with few descriptors to spare, fewer are sent at once and nothing pauses" {
    fault delay for=20ms
    backlog 300
    run -0 bash -c 'ulimit -n 100; notify-claim | notify-send -q --jobs 256'
    assert_equal "$(states) $(sql 'SELECT count(*) FROM notify_attempts')" 'accepted=300 300'
}
