# A route's own trouble: pauses, probes, backups, and the steps from one route to the next.
# shellcheck disable=SC2016
load helpers
setup() { setup_outbox --account smtp:outbox:right-password && configure '.routes.mail += {username: "outbox", password: "right-password"}'; }

paused() { sql "SELECT route FROM notify_routes WHERE pause IS NOT NULL ORDER BY route" | xargs; }

add_backup() {
    local first=$SMTP_URL
    SINK=backup start_sink
    configure --arg url "$SMTP_URL" '.routes.backup = {provider: "smtp", url: $url, from: "shop@example.com"} |
        .events.order_created |= (.send += ["backup"] | .templates.backup = "order_created")'
    SMTP_URL=$first
}

add_sms() {
    configure '.routes.sms = aliyun | .events.order_created |= (.send += ["sms"] | .templates.sms = "SMS_1")'
}

@test "a wrong password costs one login and no intent, and the right one sends them all" {
    echo wrong >password
    configure '.routes.mail.password = {file: "password"} | .events.order_created.retry = {attempts: 1}'
    enqueue_many 50
    run -69 pipeline -q
    assert_output --regexp '^notify-send: route mail is paused: .*535'
    assert_equal "$(traced login) $(states)" '1 pending=50'
    assert_equal "$(sql 'SELECT DISTINCT reason FROM notify_intents')" route_paused
    assert_equal "$(sql 'SELECT stage, outcome FROM notify_attempts')" 'auth|deferred'

    echo right-password >password
    run -0 pipeline -q
    assert_equal "$(copies) $(states) [$(paused)]" '50 accepted=50 []'
}

@test "a secret that cannot be read leaves the intents pending" {
    configure '.routes.mail.password = {env: "RELAY_PASSWORD"}'
    enqueue_many 3
    run -78 pipeline -q
    assert_output --partial RELAY_PASSWORD
    assert_equal "$(traced connect) $(states) $(paused)" '0 pending=3 mail'
    RELAY_PASSWORD=right-password pipeline -q
    assert_equal "$(states)" accepted=3
}

@test "a route that is down is probed once at a time, ever less often, and then drained" {
    fault defer at=connect
    enqueue_many 300
    run -69 pipeline -q
    run -69 at_time '+1 minute' pipeline -q
    run -69 at_time '+2 minutes' pipeline -q
    assert_equal "$(traced connect)" 3
    assert_equal "$(sql 'SELECT CAST((probe_at - max(ended_at)) / 1000 AS integer) FROM notify_routes, notify_attempt_log WHERE probe_at > 0 GROUP BY probe_at')" 20
    clear_faults
    run -0 at_time '+3 minutes' pipeline -q
    assert_equal "$(copies) $(states) [$(paused)]" '300 accepted=300 []'
}

@test "a probe that fails while other intents are being prepared is not made again" {
    configure --arg query "$(endless_query)" '.query_timeout = "1s" | .events.slow = .events.order_created + {query: $query}'
    fault delay at=connect for=300ms
    fault defer at=connect
    enqueue order:1
    run -69 pipeline -q
    enqueue order:2 event=slow
    two_claims() {
        notify-claim --event order_created
        wait_until at_least 2 traced connect
        notify-claim --event slow
    }
    run at_time '+1 minute' eval 'two_claims | notify-send -q'
    assert_equal "$(traced connect) $(attempts order:1 outcome | xargs)" '2 deferred deferred'
}

@test "what waits for a paused route is not rewritten, and delays no other route" {
    configure '.routes.hook = webhook | .events.ping = {send: ["hook"]}'
    notify-admin pause mail
    enqueue_many 1000
    run -0 pipeline -q
    assert_output ''
    revisions=$(sql 'SELECT sum(revision) FROM notify_work')
    enqueue ping:1 event=ping
    run -0 pipeline
    assert_equal "${#lines[@]} $(copies)" '1 1'
    assert_equal "$(sql "SELECT sum(revision) FROM notify_work WHERE state = 'pending'")" "$revisions"
    notify-admin resume mail
    pipeline -q
    assert_equal "$(states)" accepted=1001
}

@test "three lost replies pause the route, and ten refusals their event" {
    enqueue_many 30
    fault lose
    run -69 pipeline -q --jobs 1
    assert_equal "$(copies) $(paused)" '3 mail'
    clear_faults
    notify-admin resume mail
    fault refuse 'reply=554 5.7.1 Message rejected as spam'
    run -69 pipeline -q --jobs 1
    assert_equal "$(states) $(paused)" 'pending=30 mail order_created'
    clear_faults
    notify-admin resume mail
    run -0 pipeline -q --jobs 1
    assert_equal "$(states) [$(paused)]" 'accepted=27 pending=3 []'
}

@test "a message that always breaks the connection spends its own attempts and no other's" {
    configure '.events.order_created.retry = {attempts: 12, delay: "0s"}'
    fault close at=rcpt to=u2@example.com
    enqueue_many 5
    drained() { pipeline -q && [[ $(states) != *pending* ]]; }
    wait_until drained
    assert_equal "$(intent order:2 state attempts) $(states) [$(paused)]" 'failed|12 accepted=4 failed=1 []'
}

@test "a server that allows few connections is not taken to be down" {
    fault defer at=connect after=2
    fault delay for=5ms
    enqueue_many 40
    run -0 pipeline -q --jobs 8
    assert_equal "$(states) $(sql 'SELECT count(*) FROM notify_attempts')" 'accepted=40 40'
}

@test "a dead address is written to once, however many intents wait for it" {
    fault refuse at=rcpt
    for n in 1 2 3; do enqueue "order:$n"; done
    pipeline --jobs 1
    assert_equal "$(states) $(intent order:3 reason)" 'failed=1 skipped=2 suppressed'
}

@test "mail, else SMS: after a rejection, no address or the last attempt, but never after an unknown" {
    add_sms
    configure '.events.order_created.retry = {attempts: 1}'
    enqueue_many 6
    add_contact u5 email= phone=+8613800000005
    add_contact u6 phone=
    fault refuse at=rcpt to=u2@example.com
    fault defer at=rcpt to=u3@example.com
    fault lose to=u4@example.com
    fault refuse at=rcpt to=u6@example.com
    run -0 pipeline
    assert_equal "$(taken .recipient | sort | paste -sd ' ')" \
        '13800000002 13800000003 13800000005 u1@example.com u4@example.com'
    assert_equal "$(attempts order:2 route outcome | paste -sd ' ')" 'mail|rejected sms|accepted'
    assert_equal "$(intent order:4 state) $(intent order:6 state reason)" 'review failed|rejected'

    fault refuse at=rcpt to=u4@example.com
    notify-reconcile retry --object order:4 --allow-duplicate --note again
    pipeline
    assert_equal "$(intent order:4 state) $(copies '.channel == "sms"')" 'review 3'
}

@test "a paused route gives way to a backup of its own channel, and its trouble is still shown" {
    add_sms
    fault defer at=connect
    enqueue_many 400
    run -69 pipeline -q
    assert_equal "$(states) $(copies)" 'pending=400 0'

    configure '.events.order_created |= (.send = ["mail"] | del(.templates.sms))'
    add_backup
    run -69 pipeline -q
    assert_output --partial 'route mail is paused'
    assert_equal "$(states) $(SINK=backup copies) $(paused)" 'accepted=400 400 mail'
    run -1 notify-reconcile status --check
}

@test "a resend never goes to the backup" {
    add_backup
    fault lose times=1
    enqueue order:1
    pipeline
    notify-admin pause mail
    at_time '+2 minutes' pipeline
    assert_equal "$(intent order:1 state reason) $(SINK=backup copies)" 'pending|route_paused 0'
}

@test "with every route paused, intents leave by whichever is resumed" {
    add_backup
    notify-admin pause mail
    notify-admin pause backup
    enqueue_many 20
    pipeline -q
    notify-admin resume backup
    pipeline -q
    assert_equal "$(states) $(SINK=backup copies)" 'accepted=20 20'
}

@test "intents behind a backup's spent quota return to the first route once it is back" {
    add_backup
    configure '.routes.backup.rate = ["1/d"]'
    fault defer at=connect
    enqueue_many 10
    run -69 pipeline -q
    assert_equal "$(states)" 'accepted=1 pending=9'
    clear_faults
    at_time '+1 minute' pipeline -q
    at_time '+2 minutes' pipeline -q
    assert_equal "$(states) $(copies)" 'accepted=10 9'
}

@test "a new backup reaches every held intent, even if the first run looks at only some" {
    configure '.events.other = .events.order_created'
    notify-admin pause mail
    enqueue order:1
    enqueue order:2 event=other
    pipeline -q
    add_backup
    notify-claim --event other | notify-send -q
    pipeline -q
    assert_equal "$(intent order:1 state) $(intent order:2 state)" 'accepted pending'
    run -0 notify-claim
    assert_output ''
}

@test "a probe that hangs keeps no other intent from the backup" {
    add_backup
    fault defer at=connect times=1
    enqueue order:1
    run -69 pipeline -q
    fault hold
    for n in 2 3 4; do enqueue "order:$n"; done
    background sender at_time '+1 minute' pipeline -q
    wait_until prints 'accepted=3 claimed=1' states
    assert_equal "$(held)" 1
}

@test "a service outlives a pause while its settings cannot be read" {
    sql 'CREATE TABLE settings (value text)'
    configure '.settings = "SELECT value FROM settings"'
    background service eval 'notify-claim --follow | notify-send -q'
    enqueue order:1
    wait_until at_least 1 copies
    sql 'DROP TABLE settings'
    notify-admin pause mail
    enqueue order:2
    wait_until prints route_paused intent order:2 reason
    notify-admin resume mail
    wait_until at_least 2 copies
}

@test "after a pause that bad messages caused, the probe is the newest intent not yet tried" {
    fault lose to=u1@example.com
    for n in 1 2 3 4 5; do enqueue "order:$n"; done
    run -69 pipeline -q --jobs 1
    add_contact good
    enqueue order:6 recipient=good
    run at_time '+10 seconds' pipeline -q --jobs 1
    assert_equal "$(taken .recipient | sed -n 4p)" good@example.com
}
