# A fault that is no message's own costs no message, and no money.
# shellcheck disable=SC2016
load helpers
setup() { setup_outbox; }

reasons() { sql "SELECT DISTINCT reason FROM notify_intents WHERE state = 'pending'" | xargs; }
suppressed() { sql 'SELECT count(*) FROM notify_suppressions WHERE attempt_at > lifted_at'; }

# Runs from cron, a quarter of an hour apart, until nothing is pending.
MINUTES=0
advance_clock() { MINUTES=$((MINUTES + 16)); }
next_run() { advance_clock && at_time "+$MINUTES minutes" pipeline -q; }
drain_at_times() {
    for _ in 1 2 3 4; do
        next_run || true
        [[ $(states) == *pending* ]] || return 0
    done
    fail "still $(states)"
}

add_sms() {
    configure '.routes.sms = aliyun | .events.text = {fields: ["order_no"], send: ["sms"], templates: {sms: "SMS_1"}}'
}

@test "a relay that refuses everything, in any words, fails and suppresses nobody" {
    configure '.events.order_created.retry = {attempts: 1}'
    local n=0 at reply
    while read -r at reply; do
        configure ".events.run$((++n)) = .events.order_created"
        enqueue_many 40 "run$n"
        fault refuse "at=$at" "reply=$reply"
        for _ in 1 2 3; do
            advance_clock
            run -69 at_time "+$MINUTES minutes" pipeline -q
            refute_output --partial failed\ \(
        done
        assert_equal "$reply: $(states) $(reasons) $(suppressed)" \
            "$reply: $( ((n == 1)) || echo "accepted=$((n * 40 - 40)) ")pending=40 route_paused 0"
        run -1 notify-reconcile status --check
        clear_faults
        drain_at_times
        assert_equal "$(states) $(copies)" "accepted=$((n * 40)) $((n * 40))"
    done <<END
rcpt 550 5.1.1 User unknown
final 550 Request failed; Mailbox unavailable
final 554 The moon is in the wrong house
rcpt 450 4.1.9 Ask again some other day
rcpt 550 5.2.251 Something new
END
    run -0 notify-reconcile show 1 --format table
    assert_output --partial excused
}

@test "what a run of refusals did to the same people's other intents is undone too" {
    add_contacts 15
    for n in {1..15}; do enqueue "a:$n" "recipient=u$n" && enqueue "b:$n" "recipient=u$n"; done
    fault refuse at=rcpt
    run -69 pipeline -q --jobs 1
    clear_faults
    drain_at_times
    assert_equal "$(states) $(suppressed)" 'accepted=30 0'
}

@test "a relay that refuses everything costs no message of an event that has few" {
    configure '.events.b = .events.order_created | .events.c = .events.b'
    add_contacts 14
    for n in {1..6}; do
        enqueue "a:$n" "recipient=u$n"
        enqueue "b:$n" event=b "recipient=u$((n + 6))"
    done
    fault refuse at=rcpt
    run pipeline -q
    refute_output --partial failed
    enqueue c event=c recipient=u13
    next_run
    assert_equal "$(states) $(suppressed)" 'pending=13 0'
    run -1 at_time "+$MINUTES minutes" notify-reconcile status --check
    clear_faults
    fault refuse at=rcpt to=u13@example.com
    drain_at_times
    assert_equal "$(states) $(suppressed)" 'accepted=12 failed=1 1'
}

@test "dead addresses at the head of a queue still end failed and suppressed" {
    for n in {1..40}; do fault refuse at=rcpt "to=u$n@example.com"; done
    enqueue_many 100
    run -69 pipeline -q
    drain_at_times
    while [[ $(states) == *pending* ]]; do drain_at_times; done
    assert_equal "$(states) $(suppressed)" 'accepted=60 failed=40 40'
}

@test "a message that alone draws a route fault fails, and the others go at once" {
    fault refuse at=rcpt to=bad@example.com 'reply=554 5.7.1 Relay access denied'
    add_contact bad
    enqueue bad recipient=bad priority=1
    enqueue_many 10
    run pipeline -q --jobs 1
    assert_equal "$(copies)" 10
    run -0 pipeline -q
    assert_equal "$(states) $(intent bad reason)" 'accepted=10 failed=1 rejected'
}

@test "refusals of one event hold up no other, and end when its template is changed" {
    add_sms
    configure '.events.other = .events.text + {templates: {sms: "SMS_2"}}'
    fault refuse via=aliyun code=isv.NEVER_HEARD_OF times=10
    enqueue_many 30 text
    run -69 pipeline -q --jobs 1
    assert_output --partial 'route sms is paused for event text'
    enqueue one event=other
    run pipeline -q
    assert_equal "$(states) $(intent one state)" 'accepted=1 pending=30 accepted'
    configure '.events.text.templates.sms = "SMS_3"'
    run -0 pipeline -q
    assert_equal "$(states)" accepted=31
}

@test "an unknown event, a faulty template and an unreadable switch hold until they are mended" {
    add_sms
    sql 'CREATE TABLE settings (value text)'
    configure '.settings = "SELECT value FROM settings" |
        .events.typo = {fields: ["order_no"], send: ["mail", "sms"], templates: {mail: "typo", sms: "SMS_1"}}'
    printf 'Subject: x\n\n{{#order_no}}\n' >templates/typo.txt
    enqueue new event=new
    enqueue typo event=typo
    run -78 pipeline -q
    assert_line --partial 'event new: the configuration has no such event'
    assert_line --regexp 'event typo: .*typo.txt'
    assert_equal "$(intent new state reason) $(intent typo state reason)" 'pending|unknown_event pending|no_template'

    configure '.events.new = .events.order_created'
    printf 'Subject: {{orderno}}\n\nHello.\n' >templates/typo.txt
    run -78 pipeline -q
    assert_output --partial '"orderno" is not among the "fields"'
    cp templates/{order_created,typo}.txt
    run -0 pipeline -q
    assert_equal "$(states) $(copies '.channel == "mail"')" 'accepted=2 2'

    local n=2 row
    for row in '{"enabled": "false"}' '{"events": {"order_created": {"enabled": "no"}}}' '{"enabled": false,}' \
        '{"sites": {"east": {"enabled": "yes"}}}' '{"Enabled": false}' \
        '{"events": {"order_created": {"disabled": true}}}'; do
        sql "INSERT INTO settings VALUES ('$row')"
        enqueue "order:$((++n))" site=east
        run -78 pipeline -q
        assert_output --partial 'cannot be read; its intents stay pending'
        assert_equal "$(intent "order:$n" state reason)" 'pending|bad_switch'
        sql 'DELETE FROM settings'
        run -0 pipeline -q
        assert_equal "$(states)" "accepted=$n"
    done
}

@test "a budget pauses its route until resume grants as much again, and refusals are free" {
    configure '.routes.mail.budget = ["5/d"]'
    fault refuse at=rcpt to=u1@example.com
    enqueue_many 13
    run -69 pipeline -q --jobs 1
    assert_output --partial 'reached its "budget"'
    assert_equal "$(states) $(reasons)" 'accepted=5 failed=1 pending=7 route_paused'
    run at_time '+25 hours' pipeline -q
    assert_equal "$(copies)" 5
    notify-admin resume mail
    run -69 pipeline -q
    assert_equal "$(copies)" 10
    configure '.routes.mail.budget = []'
    run -0 pipeline -q
    assert_equal "$(copies)" 12
}

@test "by default a loop sends one phone fifty texts a day, and others still get theirs" {
    add_sms
    add_contacts 2
    sql "INSERT INTO notify_enqueue (event, object, recipient, data)
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)
         SELECT 'text', i, 'u1', '{\"order_no\":1}' FROM n"
    enqueue real event=text recipient=u2
    pipeline -q
    assert_equal "$(copies) $(reasons) $(intent real state)" '51 per_recipient accepted'
    run -1 notify-reconcile status --check
    assert_output --partial 'Of 350 intents waiting for the \"per_recipient\" of route sms'
    configure '.routes.sms.per_recipient = []'
    pipeline -q
    assert_equal "$(copies)" 401
}

@test "when main pays for a site because of a defect, stderr says so" {
    add_sms
    configure '.sites.east = {enabled: true, templates: {text: {sms: "SMS_E"}},
                              routes: {sms: (aliyun + {access_key_secret: {file: "absent"}})}} |
               .sites.idle = {enabled: false}'
    for site in east easst idle; do enqueue "$site" event=text "site=$site"; done
    run -0 pipeline -q
    assert_line --partial 'main sends, and pays, for site east: a secret'
    assert_line --partial 'main sends, and pays, for site easst: the site is not configured'
    refute_output --partial 'site idle'
    assert_equal "$(states)" accepted=3
}
