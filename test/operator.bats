#!/usr/bin/env bats
# What an operator stops, sends again and suppresses, and that none of it costs money by surprise.
# shellcheck disable=SC2016,SC2154

load helpers
load reconcile
load feedback

setup() { setup_outbox; }

# Texts by main and by the site east, and the event "other" by mail.
three_ways() {
    configure '.routes.sms = aliyun | .events.other = .events.order_created
        | .events.order_created += {send: ["sms", "mail"], templates: {sms: "SMS_1", mail: "order_created"}}
        | .sites.east = {enabled: true, routes: {sms: aliyun}, templates: {order_created: {sms: "SMS_2"}}}'
    enqueue main
    enqueue east site=east
    enqueue other event=other
}

sent() {
    pipeline -q
    sql "SELECT object FROM notify_intents WHERE state = 'accepted' ORDER BY id" | paste -sd ' '
}

@test "pause ROUTE covers the sites, and resume says what still holds" {
    three_ways
    notify-admin pause sms
    assert_equal "$(sent)" other
    run -1 notify-reconcile status --check
    assert_equal "$(picked '.route, .count, .next')" 'sms 2 notify-admin resume sms'
    run -0 notify-admin resume sms --main-only
    assert_output --regexp 'route sms is still paused.*still_paused'
    run -0 notify-admin resume east/sms
    assert_output --partial still_paused
    notify-admin pause east/sms
    notify-admin resume sms
    assert_equal "$(sent)" 'main east other'
    notify-reconcile status --check
}

@test "a site, a route and an event with spaces in their names are paused and resumed" {
    configure '.routes["my sms"] = aliyun + {budget: ["1/d"]}
        | .events["sent off"] = {fields: ["order_no"], send: ["my sms"], templates: {"my sms": "SMS_1"}}
        | .sites["São Paulo, SP"] = {enabled: true, routes: {"my sms": .routes["my sms"]},
                                 templates: {"sent off": {"my sms": "SMS_2"}}}'
    enqueue a event='sent off' site='São Paulo, SP'
    enqueue b event='sent off' site='São Paulo, SP'
    run -69 pipeline -q
    run pipeline -q
    run -1 notify-reconcile status --check
    assert_equal "$(picked '.kind, .route, .count')" 'budget São Paulo, SP/my sms 1'
    eval "$(picked .next)"

    notify-admin pause 'my sms' --event 'sent off'
    assert_equal "$(sent | wc -w)" 1
    run -1 notify-reconcile status --check
    assert_equal "$(picked '[.route, .event]')" '["my sms","sent off"]'
    eval "$(picked .next)"
    assert_equal "$(sent) $(listed --route 'São Paulo, SP/my sms')" 'a b 1 2'
}

@test "--main-only leaves the sites alone, both ways" {
    three_ways
    notify-admin pause sms --main-only
    assert_equal "$(sent)" 'east other'
    notify-admin pause east/sms
    enqueue east2 site=east
    run -1 notify-reconcile status --check
    assert_equal "$(picked .next)" 'notify-admin resume east/sms notify-admin resume sms --main-only'
    notify-admin resume sms --main-only
    assert_equal "$(sent)" 'main east other'
}

@test "--all and --event fall through to no step, and cover routes added later" {
    notify-admin pause --all
    three_ways
    assert_equal "$(sent)" ''
    run -0 notify-reconcile status --format prometheus
    assert_line 'notify_route_paused{route="east/sms"} 1'
    run -0 notify-admin resume mail
    assert_output --regexp 'everything is still paused.*resume --all'
    notify-admin resume --all
    notify-admin pause --event order_created
    assert_equal "$(sent)" other
    run -1 notify-reconcile status --check
    eval "$(picked .next)"
    notify-admin pause sms --event order_created
    assert_equal "$(sent)" other
    notify-admin resume --event order_created
    assert_equal "$(sent)" 'main east other'
    for words in '--all mail' '--event order_craeted' '--main-only' 'east/sms --main-only' ''; do
        # shellcheck disable=SC2086
        run -64 notify-admin pause $words
    done
}

@test "pause, status, list and cancel work with a broken configuration" {
    cp notify.json good.json
    local n=0
    for edit in 's/"smtp"/"smpt"/' 's/"enabled": true,/"enabled": true,,/'; do
        enqueue "order:$((++n))"
        sed "$edit" good.json >notify.json
        notify-admin pause mail
        run -1 --separate-stderr notify-reconcile status --check
        assert_regex "$(picked .kind)" '^config .*paused$'
        assert_equal "$(listed --state pending)" $n
        notify-reconcile cancel --state pending --note stop
        run -78 notify-reconcile retry $n --note again
    done
    echo '{' >notify.json
    run -78 notify-admin pause --all
    assert_output --partial -- --db
    notify-admin pause --all --db "$DB"
}

@test "retry by filter spares what was cancelled, and keeps to an expires_at" {
    enqueue cancelled
    enqueue code expires_at=2001-01-01T00:00:00Z
    enqueue soon "expires_at=$((EPOCHSECONDS + 600))"
    notify-reconcile cancel 1 --note stop
    notify-admin pause mail
    pipeline -q
    run -65 notify-reconcile retry --event order_created --since 1d --note again
    assert_output --partial 'intent 2: its expires_at has passed'
    assert_equal "$(states)" 'cancelled=1 expired=1 pending=1'
    notify-admin resume mail
    at_time '+11 minutes' pipeline -q
    assert_equal "$(copies)" 0
    at_time '+11 minutes' notify-reconcile retry --state cancelled,expired --force --note asked
    at_time '+12 minutes' pipeline -q
    assert_equal "$(copies)" 3
}

@test "missing goes back only as far as the event's expires, and needs a time to go by" {
    sql "CREATE TABLE owed (object TEXT, recipient TEXT, at TEXT);
         INSERT INTO owed VALUES ('old', 'u1', '2019-05-01'), ('new', 'u1', '$((EPOCHSECONDS - 60))')"
    configure '.events.order_created += {expires: "1h", expect: "SELECT * FROM owed"}'
    run -0 notify-reconcile missing
    assert_equal "$(picked .object)" new
    for option in --all --since=2019-01-01; do
        run -0 notify-reconcile missing "$option"
        assert_equal "$(picked .object)" 'old new'
    done
    sql "INSERT INTO owed VALUES ('undated', 'u1', NULL)"
    run -65 --separate-stderr notify-reconcile missing --since 3d
    assert_equal "$(picked .object)" new

    configure '.events.order_created.expect = "SELECT object, recipient FROM owed"'
    for words in missing 'missing --since 3d' 'missing --all --since 3d' 'missing --all --until 1d'; do
        # shellcheck disable=SC2086
        run -64 --separate-stderr notify-reconcile $words
        assert_output ''
    done
    run -64 notify-reconcile books --since 3d
    run -1 notify-reconcile books
    run -0 notify-reconcile missing --all
    assert_equal "${#lines[@]}" 3
}

@test "missing prints every row of several pages, in the query's order" {
    configure '.events.order_created.expect = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL
        SELECT i + 1 FROM n WHERE i < 350) SELECT i AS object, 7 AS recipient FROM n ORDER BY i"'
    enqueue 100 recipient=7
    assert_equal "$(notify-reconcile missing --all | jq -r .object)" "$(seq 350 | grep -vx 100)"
}

@test "the suppressed are listed, and the list undoes them" {
    enqueue_many 2
    fault refuse at=rcpt reply='550 5.1.1 User unknown'
    pipeline -q
    clear_faults
    run -0 notify-contact list --suppressed --since 1h
    assert_equal "$(jq -r '"\(.recipient) \(.address) \(.cause)"' <<<"$output" | sort | paste -sd ' ')" \
        'u1 u***@example.com dead u2 u***@example.com dead'
    assert_equal "$(notify-contact list --suppressed --since 2099-01-01)" ''

    notify-reconcile retry --troubled --note again
    pipeline -q
    run -1 notify-reconcile status --check
    assert_equal "$(picked '.kind, .count')" 'suppressed 2'
    run -0 notify-contact unsuppress - < <(notify-contact list --suppressed)
    assert_equal "$(picked .result)" 'unsuppressed unsuppressed'
    notify-reconcile retry --troubled --note again
    assert_equal "$(sent)" 'order:1 order:2'
}

@test "suppress takes addresses, and files as they are exported" {
    enqueue_many 5
    notify-contact suppress U1@Example.com '138 0000 0005'
    printf '\xef\xbb\xbfid,"E-mail",why\r\n7,"u2@example.com","550 from shop@example.com"\r\n\r\n' >old.csv
    printf '8,a@@b,x\r\nAnn <u3@example.com>\r\n{"email":"u4@example.com","tenant":"other"}\r\n' >>old.csv
    run -65 notify-contact suppress old.csv
    assert_output --partial 'line 4'
    assert_equal "$(sent) $(notify-contact list --suppressed | wc -l)" 'order:4 order:5 5'
    run -0 notify-contact show --recipient u5
    assert_equal "$(picked '.email_status, .phone_suppression.cause')" 'usable manual'
    run -0 notify-contact unsuppress u1@example.com u1@example.com
    assert_equal "$(picked .result)" 'unsuppressed unchanged'
    run -66 notify-contact suppress absent.csv
    assert_equal "$(sql "SELECT count(*) FROM notify_suppressions WHERE address LIKE 'u_@%'")" 0
}

@test "list prints the contacts, over several pages" {
    add_contacts 1001
    add_contact u1 tenant=other
    assert_equal "$(notify-contact list | sort -u | wc -l)" 1002
    run -0 notify-contact import - < <(notify-contact list --tenant other)
    assert_equal "$(picked .unchanged)" 1
    run -64 notify-contact list --since 1h
}

@test "a complaint lets an essential event through; a dead address does not, and is reported" {
    configure '.events.reset = .events.order_created + {essential: true}'
    enqueue news
    pipeline -q
    notify-feedback json -q <<<'{"id":1,"kind":"complained"}'
    enqueue news2
    enqueue reset event=reset
    assert_equal "$(sent)" 'news reset'
    notify-reconcile status --check

    dead_bounce "$(message_id reset)" u1@example.com | notify-feedback mail -q
    enqueue reset2 event=reset
    assert_equal "$(sent)" 'news reset'
    run -1 notify-reconcile status --check
    assert_equal "$(picked '.kind, .count')" 'suppressed 1'
    eval "$(picked .next)"
    assert_equal "$(sent)" 'news reset reset2'
}

@test "a sensitive intent loses its data at its expiry, whatever became of it" {
    configure '.events.order_created += {sensitive: true, expires: "1h", unknown_resends: 0}'
    enqueue_many 2
    enqueue order:3 recipient=nobody
    fault refuse at=rcpt to=u1@example.com
    fault lose to=u2@example.com
    pipeline -q
    at_time '+50 minutes' pipeline -q
    assert_equal "$(sql 'SELECT count(data) FROM notify_intents')" 3
    at_time '+61 minutes' pipeline -q
    assert_equal "$(states) $(sql 'SELECT count(data) FROM notify_intents')" 'failed=1 review=1 skipped=1 0'
    assert_equal "$(listed --troubled) $(sql 'SELECT count(wake_at) FROM notify_work')" '1 3 0'
}

@test "init makes its own database for its owner alone, and leaves another's mode" {
    sqlite_only
    assert_equal "$(stat -c %a "$DB")" 600
    install -m 664 /dev/null theirs.db
    notify-admin init --db theirs.db
    assert_equal "$(stat -c %a theirs.db)" 664
}

@test "SIGTERM to the shell alone stops the unit's command, after the send under way" {
    local command
    command=$(sed -n 's/^ExecStart=//p' "$ROOT/scripts/systemd/notify-outbox.service")
    grep -qF 'stop() { kill $(jobs -p) $!; wait $!; exit; }' "$ROOT/man/notify-developer.7"
    fault hold
    enqueue order:1
    background unit eval "exec $command"
    wait_until at_least 1 held
    kill "$PID"
    release
    finish "$PID"
    assert_equal "$status $output$(states)" '0 accepted=1'
    run ! kill -0 -- "-$PID"
}

@test "pause ROUTE --event falls through to no backup, and covers a site that is added later" {
    configure '.routes.spare = .routes.mail | .events.order_created +=
        {send: ["mail", "spare"], templates: {mail: "order_created", spare: "order_created"}} |
        .events.other = .events.order_created'
    notify-admin pause mail --event order_created
    notify-admin pause mail --main-only
    configure '.sites.east = {enabled: true, routes: {mail: .routes.mail},
                              templates: {order_created: {mail: "order_created"}}}'
    enqueue main
    enqueue east site=east
    enqueue other event=other
    pipeline -q
    assert_equal "$(states) $(attempts other route)" 'accepted=1 pending=2 spare'
    notify-admin resume mail --event order_created
    pipeline -q
    assert_equal "$(attempts main route) $(attempts east site route)" 'spare east|mail'
}
