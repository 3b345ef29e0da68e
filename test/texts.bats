#!/usr/bin/env bats
# Tencent, and Twilio's API keys and plain texts.

load helpers
load faults
load listen

setup() {
    setup_outbox --account tencent:main-id:main-key --account tencent:east-id:east-key \
        --account twilio:SK1:key-secret
    configure '.routes = {sms: {provider: "tencent", url: aliyun.url,
            secret_id: "main-id", secret_key: "main-key", app_id: "1400000000", sign_name: "【小店】"}}
        | .events.order_created += {send: ["sms"], templates: {sms: "100001"}}'
}

@test "Tencent gets the fields in their order, by a site's account, and as a backup" {
    configure '.events.order_created += {fields: ["total", "order_no"], send: ["first", "sms"]}
        | .events.order_created.templates.first = "SMS_1" | .routes.first = aliyun
        | .sites.east = {enabled: true, templates: {order_created: {sms: "200002"}}, routes:
            {sms: (.routes.sms + {secret_id: "east-id", secret_key: "east-key", sign_name: "East"})}}'
    fault refuse via=aliyun code=isv.SMS_TEMPLATE_ILLEGAL
    enqueue order:1 'data={"order_no":"甲 \"A&B\"","total":19.90}'
    enqueue order:2 site=east 'data={"order_no":"B","total":1}'
    run -0 pipeline
    assert_equal "$(taken '[.account, .recipient, .sender, .template, .variables]' | sort)" \
        '["east-id","+8613800000001","East","200002",["1","B"]]
["main-id","+8613800000001","小店","100001",["19.90","甲 \"A&B\""]]'
    assert_equal "$(taken 'select(.account == "main-id").remote_id')" "$(attempts order:1 remote_id | tail -n 1)"
}

@test "Tencent's errors are read at both levels of a 200" {
    each_fault sms outcome code <<'END'
refuse => rejected|InvalidParameterValue.IncorrectPhoneNumber|failed 0 0
refuse code=FailedOperation.TemplateIncorrectOrUnapproved => rejected|FailedOperation.TemplateIncorrectOrUnapproved|failed 0 0
defer => deferred|LimitExceeded.PhoneNumberThirtySecondLimit|pending 0 0
refuse code=InternalError.Timeout => unknown|InternalError.Timeout|review 0 0
refuse body={} => unknown|200|review 0 0
refuse code=LimitExceeded.AppDailyLimit => deferred|LimitExceeded.AppDailyLimit|pending 0 69
END
}

@test "Tencent's probe sends nothing, and finds a wrong key" {
    run -0 notify-admin check --probe
    configure '.routes.sms.secret_key = "wrong"'
    run -69 notify-admin check --probe
    assert_output --partial AuthFailure.SignatureFailure
    assert_equal "$(copies)" 0
}

@test "a poll of Tencent settles a lost reply, and brings receipts" {
    add_contacts 3
    fault lose to=+8613800000001 times=1
    fault undelivered to=+8613800000002
    fault pending to=+8613800000003
    for n in 1 2 3; do enqueue "order:$n" "recipient=u$n"; done
    run -0 pipeline
    assert_equal "$(intent order:1 state)" review
    run -0 notify-feedback poll --all
    assert_equal "$(fate order:1) $(intent order:2 delivery)" 'accepted|1|delivered bounced'
    refute_regex "$(intent order:3 delivery)" 'delivered|bounced'
}

@test "Tencent's receipts come by notify-listen and by notify-feedback" {
    configure '.routes.sms.callback_secret = "a-long-callback-secret"'
    enqueue order:1
    enqueue order:2
    run -0 pipeline
    receipt() { echo "[{\"sid\":\"$(attempts "$1" remote_id)\",\"report_status\":\"$2\",\"errmsg\":\"X\"}]"; }
    start_listener
    assert_equal "$(receipt order:1 SUCCESS | post '/callback/sms?key=a-long-callback-secret')" 200
    assert_equal "$(jq -c . answer)" '{"result":0,"errmsg":"OK"}'
    stop_listener
    receipt order:2 FAIL | notify-feedback tencent
    assert_equal "$(intent order:1 delivery) $(intent order:2 delivery)" 'delivered bounced'
    run -65 notify-feedback tencent <<<'[{"sid":"1"}]'
}

@test "Twilio takes an API key, and sends the text of a template file" {
    configure '.routes.sms = (twilio | del(.auth_token) | .api_key = "SK1")
        | .events.order_created.templates.sms = "shipped"'
    run -78 notify-admin check
    assert_output --partial api_secret
    configure '.routes.sms.api_secret = "key-secret"'
    run -78 notify-admin check
    assert_output --partial 'shipped.sms: no such template'
    echo 'Order {{order_no}} has left.' >templates/shipped.sms
    run -0 notify-admin check --probe
    enqueue order:1 'data={"order_no":"<A&B>"}'
    run -0 pipeline
    assert_equal "$(taken '[.account, .template, .variables]')" '["SK1","Order <A&B> has left.",null]'
    assert_equal "$(attempts order:1 template)" shipped
}
