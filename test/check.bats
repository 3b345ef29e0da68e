#!/usr/bin/env bats
# The incidents that status --check must not miss, and the command that it names for each.

load helpers
load reconcile

setup() { setup_outbox; }

by_sms() {
    configure '.routes.sms = aliyun | .events.order_created += {send: ["sms"], templates: {sms: "SMS_1"}}'
}

# fails_for KIND METRIC: the check finds that alone, and leaves the finding in $output.
fails_for() {
    run -0 notify-reconcile status --format prometheus
    assert_line "$2"
    run -1 notify-reconcile status --check
    assert_equal "$(picked .kind)" "$1"
}

@test "a query that fails is named, with its error" {
    sql "CREATE TABLE users (id TEXT, mail TEXT); INSERT INTO users VALUES ('u1', 'u1@example.com')"
    configure '.directory = "SELECT email FROM users WHERE id = :recipient"'
    fails_for query 'notify_failing_queries 1'
    enqueue order:1
    enqueue order:2
    run pipeline -q
    fails_for held 'notify_held_intents 2'
    assert_regex "$(picked '.reason, .message')" '^query_failed .*directory.*email'
    sql 'ALTER TABLE users RENAME COLUMN mail TO email'
    eval "$(picked .next)"
    notify-reconcile status --check

    configure '.settings = "SELECT value FROM nowhere"'
    fails_for query 'notify_failing_queries 1'
    configure 'del(.settings) | .scans.old = {event: "order_created", after: "1d", query: "SELECT * FROM nowhere"}'
    fails_for query 'notify_failing_queries 1'
    configure 'del(.scans) | .routes.hooks = {provider: "webhook", endpoint: "SELECT url FROM nowhere"}'
    fails_for query 'notify_failing_queries 1'
    assert_output --partial 'route hooks: endpoint'
}

@test "a held deployment fails the check at once" {
    enqueue order:1 event=brand_new
    run pipeline -q
    fails_for held 'notify_held_intents 1'
    assert_equal "$(picked '.event, .reason')" 'brand_new unknown_event'
    configure '.events.brand_new = .events.order_created'
    eval "$(picked .next)"
    notify-reconcile status --check
}

@test "a backlog that must expire behind a rate or a per_recipient" {
    configure '.routes.mail.rate = ["2/h"] | .events.order_created.expires = "210m"'
    enqueue_many 8
    pipeline -q
    notify-reconcile status --check
    enqueue_many 11
    pipeline -q
    fails_for backlog 'notify_expiring_intents 3'
    eval "$(picked .next)"
    assert_equal "$(states)" 'accepted=2 cancelled=3 pending=6'
    notify-reconcile status --check
    notify-reconcile cancel --state pending --note 'too many'

    configure 'del(.routes.mail.rate) | .routes.mail.per_recipient = ["1/d"]'
    for n in 1 2 3; do enqueue "loop:$n" recipient=u9; done
    pipeline -q
    fails_for backlog 'notify_expiring_intents 2'
    eval "$(picked .next)"
    notify-reconcile status --check
}

@test "a backlog is seen before any sender has met it, unless it may go another way" {
    configure '.routes.mail.rate = ["2/h"] | .events.order_created.expires = "210m" |
        .sites.east = {enabled: true, routes: {mail: (.routes.mail | del(.rate))},
                       templates: {order_created: {mail: "order_created"}}}'
    enqueue_many 11
    enqueue own site=east
    fails_for backlog 'notify_expiring_intents 3'
    assert_equal "$(listed --expiring)" '9 10 11'
    sql "INSERT INTO notify_cancel (event, object) VALUES ('order_created', 'order:1')"
    assert_equal "$(listed --expiring)" '10 11'
    enqueue instead
    configure '.routes.hook = webhook | .events.order_created.send += ["hook"]'
    notify-reconcile status --check

    configure '.events.order_created.send = ["mail"]'
    pipeline -q
    enqueue one-more
    fails_for backlog 'notify_expiring_intents 4'
    configure '.events.order_created.expires = "6h"'
    notify-reconcile status --check
}

@test "--expiring spares what goes sooner by its turn or its priority" {
    configure '.routes.mail.rate = ["2/h"] | .events.order_created.expires = "210m" |
        .events.other = .events.order_created | .events.urgent = .events.other + {priority: 5}'
    enqueue_many 12
    pipeline -q
    enqueue other event=other
    for n in 1 2 3; do enqueue "urgent:$n" event=urgent; done
    pipeline -q
    run -0 notify-reconcile list --expiring
    assert_equal "$(picked .id)" "$(seq -s ' ' 5 12)"
}

@test "a backup that paused with its route fails no check once all has gone" {
    configure '.routes.spare = .routes.mail | .events.order_created +=
        {send: ["mail", "spare"], templates: {mail: "order_created", spare: "order_created"}}'
    enqueue order:1
    fault refuse at=mail
    run -69 pipeline -q
    run -1 at_time '+1 minute' notify-reconcile status --check
    clear_faults
    at_time '+2 minutes' pipeline -q
    assert_equal "$(attempts order:1 route outcome | tail -n 1)" 'mail|accepted'
    at_time '+2 minutes' notify-reconcile status --check
    run -0 at_time '+2 minutes' notify-reconcile status --format table
    assert_line --partial 'Route spare has been paused'
}

@test "a spent budget, which only its own name renews" {
    by_sms
    configure '.routes.sms.budget = ["2/d"]'
    enqueue_many 3
    run pipeline -q
    notify-admin resume --all
    fails_for budget 'notify_route_budget_spent{route="sms"} 1'
    eval "$(picked .next)"
    pipeline -q
    assert_equal "$(copies)" 3
    notify-reconcile status --check
}

@test "a high share of bounces on one route" {
    configure '.events.news = .events.order_created'
    by_sms
    enqueue_many 60
    enqueue_many 100 news
    pipeline -q
    bounce() { notify-reconcile list --event order_created | tail -n "$1" | jq -c '{id, kind: "bounced"}' | notify-feedback json -q; }
    bounce 11
    notify-reconcile status --check
    bounce 30
    fails_for bounces 'notify_excess_bounces 30'
    assert_regex "$(picked .message)" '^30 of 60 .* sms'
    local next
    next=$(picked .next)
    run -0 at_time '+25 hours' notify-reconcile status --check

    at_time '+1 minute' eval "$next"
    at_time '+1 minute' notify-reconcile status --check
    assert_equal "$(notify-reconcile report --route sms | jq -c '[.bounced, .copies_min, .copies_max]')" '[30,60,60]'
}

@test "main paying for a site with a defect, until that is mended" {
    by_sms
    configure '.sites.east = {enabled: true, templates: {order_created: {sms: "SMS_2"}},
        routes: {sms: (aliyun | .access_key_secret = {file: "east.secret"})}}'
    enqueue order:1 site=east
    run pipeline -q
    fails_for fallback 'notify_fallback_attempts 1'
    echo main-secret >east.secret
    notify-reconcile status --check
    enqueue order:2 site=eats
    run pipeline -q
    fails_for fallback 'notify_fallback_attempts 1'
    assert_equal "$(eval "$(picked .next)" | jq -c '[.site, .route, .intents]')" '[null,"sms",1]'
    configure '.sites.eats = {enabled: false}'
    notify-reconcile status --check
}

@test "lateness counts from when an intent first became due, however often it is put off" {
    configure '.events.order_created.retry = {delay: "9m", factor: 1}'
    enqueue order:1
    fault refuse at=rcpt reply='452 4.2.2 Mailbox full'
    pipeline -q
    run -0 at_time '+12 minutes' notify-reconcile status --check
    at_time '+12 minutes' pipeline -q
    run -1 at_time '+16 minutes' notify-reconcile status --check
    assert_equal "$(picked .kind)" deferred
    run -1 at_time '+23 minutes' notify-reconcile status --check
    assert_regex "$(picked '.kind, .message')" '^late .* for 2[23]m'
}

@test "status counts trouble of any age, and its command covers all of it" {
    enqueue order:1 recipient=late
    pipeline -q
    add_contact late
    run -0 at_time '+9 days' notify-reconcile status --check
    run -0 at_time '+9 days' notify-reconcile status
    assert_equal "$(picked 'select(.problem) | .kind, .count')" 'troubled 1'
    at_time '+9 days' eval "$(picked 'select(.problem).next')"
    at_time '+9 days' pipeline -q
    assert_equal "$(copies)" 1
}

@test "what a retry would refuse is given up, once the rest has been retried" {
    configure '.events.order_created.expires = "1h"'
    enqueue code expires_at=2020-01-01T00:00:00Z
    enqueue news
    at_time '+2 hours' pipeline -q
    run -1 at_time '+2 hours' notify-reconcile status --check
    assert_output --partial 'refuses 1'
    run -65 at_time '+2 hours' eval "$(picked .next)"
    run -1 at_time '+2 hours' notify-reconcile status --check
    at_time '+2 hours' eval "$(picked .next)"
    at_time '+2 hours' pipeline -q
    assert_equal "$(intent code state) $(intent news state)" 'cancelled accepted'
    at_time '+2 hours' notify-reconcile status --check
}

@test "once the master switch is on again, status says what it skipped and how to send it" {
    configure '.enabled = false'
    enqueue_many 3
    pipeline -q
    configure '.enabled = true'
    run -0 notify-reconcile status
    assert_equal "$(picked 'select(.kind == "skipped").count')" 3
    eval "$(picked 'select(.kind == "skipped").next')"
    pipeline -q
    run -0 notify-reconcile status
    assert_equal "$(copies) $(picked .kind)" '3 intents'
}

@test "the shipped crontabs mail a table, and the general one polls" {
    run ! grep -E 'status --check$' "$ROOT"/scripts/{cron,examples/*}/crontab
    local command commands
    mapfile -t commands < <(sed -nE 's|^([0-9*/]+ +){5}||p' "$ROOT/scripts/cron/crontab")
    assert_regex "${commands[*]}" 'notify-feedback poll'
    for command in "${commands[@]}"; do
        run -0 bash -o pipefail -c "$command"
        assert_output ''
    done
}
