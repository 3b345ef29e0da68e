#!/usr/bin/env bats
# What the SMS providers push, and what they say when asked.

load helpers
load feedback

setup() {
    [[ $BATS_TEST_DESCRIPTION != *"with age"* ]] || own_postgres
    setup_outbox --account aliyun:east-key:east-secret
    configure '.routes.sms = aliyun | .events.order_created += {send: ["sms"], templates: {sms: "SMS_1"}}'
}

use_twilio() {
    configure '.routes.sms = twilio + {status_callback: "http://127.0.0.1/status"}
        | .events.order_created.templates.sms = "HX00000000000000000000000000000001"'
}

send() {
    enqueue "$@"
    pipeline -q
}

# last FIELD: of the last text that the sink took.
last() { taken ".$1" | tail -n 1; }
fate() { intent "$1" state copies_min delivery; }
questions() { traced login; }

@test "Aliyun's reports match by OutId or BizId, and a failure suppresses nobody" {
    fault lose times=1
    send order:1
    lost=$(last message_id)
    send order:2
    jq -n --arg lost "$lost" --arg biz "$(last remote_id)" '[
        {success: true, out_id: $lost, biz_id: "1^0", err_code: "DELIVERED"},
        {success: false, biz_id: $biz, err_code: "MOBILE_NOT_ON_SERVICE", err_msg: "13800000001 停机"},
        {success: true, out_id: "1-0123456789abcdef0123456789abcdef-1", biz_id: $biz},
        {content: "a reply"}]' >push
    run -65 notify-feedback aliyun <push
    assert_output --partial 'report 4'
    assert_equal "$(fate order:1) $(fate order:2) $(strays)" 'accepted|1|delivered accepted|1|bounced 1'
    run sql 'SELECT note FROM notify_facts'
    refute_output --partial 13800000001

    run -65 notify-feedback aliyun < <(jq -n '[range(500)]')
    assert_equal "${#lines[@]}" 101

    run -0 notify-feedback aliyun < <(jq -c '.[:3][]' push)
    refute_output
    send order:3
    assert_equal "$(fate order:3)" 'accepted|1|'
}

@test "a receipt that overtakes the provider's reply is matched once that is recorded" {
    fault hold at=reply
    enqueue order:1
    background send pipeline
    wait_until at_least 1 held
    run -0 notify-feedback aliyun <<<"{\"success\":true,\"biz_id\":\"$(last remote_id)\"}"
    assert_output --partial '"result":"kept"'
    release
    finish "$PID"
    pipeline
    assert_equal "$(fate order:1) $(strays)" 'accepted|1|delivered 0'
}

@test "Twilio's callbacks match by the query or the SID, in any order" {
    use_twilio
    fault lose times=2
    send order:1
    QUERY_STRING="a=b&notify=$(last message_id)" notify-feedback twilio <<<"MessageSid=$(last remote_id)&MessageStatus=sent"
    assert_equal "$(fate order:1)" 'accepted|1|'
    notify-feedback poll --all
    assert_equal "$(fate order:1)" 'accepted|1|delivered'

    send order:2
    printf 'MessageSid=%s&MessageStatus=undelivered&ErrorCode=30005' "$(last remote_id)" | notify-feedback twilio
    notify-feedback poll --all
    assert_equal "$(fate order:2)" 'review|0|'
    notify-feedback twilio --query "http://127.0.0.1/status?notify=$(last message_id)" \
        <<<"MessageSid=$(last remote_id)&MessageStatus=sent&To=%2B8613800000001"
    assert_equal "$(fate order:2) $(strays)" 'accepted|1|bounced 0'

    run -65 notify-feedback twilio <<<'Body=hello'
}

@test "poll finds a lost reply on a later page, and finding nothing proves nothing" {
    configure '.routes.sms.per_recipient = []'
    for n in {1..55}; do
        echo "{\"event\":\"order_created\",\"object\":\"filler:$n\",\"recipient\":\"u1\",\"data\":{\"order_no\":\"1\"}}"
    done >fillers
    notify-enqueue <fillers >/dev/null
    pipeline -q
    fault lose times=1
    send order:1
    sed s/filler/later/ fillers | notify-enqueue >/dev/null
    pipeline -q
    fault close times=1
    send order:2
    fault undelivered times=1
    send order:3

    notify-feedback poll --all -q
    assert_equal "$(fate order:1) $(fate order:2) $(fate order:3)" 'accepted|1|delivered review|0| accepted|1|bounced'
    assert_equal "$(sql 'SELECT count(*) FROM notify_receipts WHERE poll_at IS NOT NULL')" 1
}

@test "poll asks with the account that sent, and only about the number that was used" {
    configure '.sites.east = {enabled: true, templates: {order_created: {sms: "SMS_2"}},
        routes: {sms: (aliyun + {access_key_id: "east-key", access_key_secret: "east-secret"})}}'
    add_contacts 3
    fault lose times=2
    send order:1 site=east
    send order:2 recipient=u2
    send order:3 recipient=u3
    add_contact u2 phone=+8613900000000

    fault refuse at=query account=east-key code=isv.ACCOUNT_ABNORMAL
    run -69 notify-feedback poll --all
    assert_output --partial 'route east/sms: cannot ask'
    assert_output --partial 'intent 2: cannot ask'
    assert_equal "$(fate order:1) $(fate order:3)" 'review|0| accepted|1|delivered'

    clear_faults
    cp notify.json whole.json
    configure 'del(.sites)'
    run -78 notify-feedback poll --all
    run -0 notify-feedback poll --all --config whole.json
    assert_equal "$(fate order:1) $(fate order:2)" 'accepted|1|delivered review|0|'
}

@test "poll asks ever less often with age, and then no more" {
    use_twilio
    fault pending
    send order:1
    local when asked=() before
    for when in '10 seconds' '2 minutes' '150 seconds' '10 hours' '14 hours' '16 hours' '31 days'; do
        before=$(questions)
        at_time "+$when" notify-feedback poll -q
        asked+=($(($(questions) - before)))
    done
    assert_equal "${asked[*]}" '0 1 0 1 0 1 0'
    assert_equal "$(sql 'SELECT count(*) FROM notify_receipts WHERE poll_at IS NOT NULL')" 0
}

@test "one event's faulty directory query holds up no other poll, and its own goes on once mended" {
    sql "CREATE TABLE guests (id TEXT, phone TEXT); INSERT INTO guests VALUES ('order:1', '+8613900000000')"
    configure '.events.guest = .events.order_created + {directory: "SELECT phone FROM guests WHERE id = :object"}'
    fault lose times=2
    send order:1 event=guest
    send order:2
    sql 'ALTER TABLE guests RENAME TO visitors'
    run -78 notify-feedback poll --all -q
    assert_output --regexp 'event guest: cannot ask about its messages: .*guests'
    assert_equal "$(fate order:1) $(fate order:2)" 'review|0| accepted|1|delivered'
    sql 'ALTER TABLE visitors RENAME TO guests'
    configure '.events.guest.query = {env: "UNSET"}'
    run -78 notify-feedback poll --all -q
    assert_output --regexp 'event guest: cannot ask about its messages: .*UNSET'
    configure 'del(.events.guest.query)'
    run -0 notify-feedback poll --all -q
    assert_equal "$(fate order:1)" 'accepted|1|delivered'
}
