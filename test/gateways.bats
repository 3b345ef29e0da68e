#!/usr/bin/env bats
# Aliyun, Twilio and webhooks on the wire, judged by the sink's log.

load helpers
load faults
setup() { setup_outbox; }

# use aliyun|twilio|webhook [TEMPLATE]: makes that the event's only route.
use() {
    configure ".routes = {out: $1} | .events.order_created += {send: [\"out\"], templates: {${2:+out: \"$2\"}}}"
}

# waits OBJECT: whole minutes until its next attempt.
waits() {
    local next
    next=$(notify-reconcile list --object "$1" | jq -r .next_at)
    echo $((($(date -d "$next" +%s) - EPOCHSECONDS + 30) / 60))
}

@test "Aliyun gets the template code and only the fields, as strings" {
    use aliyun SMS_1
    configure '.events.order_created.fields += ["total"] | .routes.out.sign_name = "【小店】"'
    add_contact abroad phone=+447700900123
    add_contact ohio phone=+13805550123
    enqueue order:1 'data={"order_no":"甲 a*b~+&=","total":12.5,"private":"x"}'
    enqueue order:2 recipient=abroad 'data={"order_no":"A","total":1}'
    enqueue order:3 'data={"order_no":" ","total":1}'
    enqueue order:4 recipient=ohio 'data={"order_no":"A","total":1}'
    run -0 pipeline --jobs 1

    assert_equal "$(taken '[.sender, .template, .variables]' | head -n 1)" \
        '["小店","SMS_1",{"order_no":"甲 a*b~+&=","total":"12.5"}]'
    assert_equal "$(taken .recipient | xargs)" '13800000001 447700900123 0013805550123'
    assert_equal "$(taken '"\(.message_id)|\(.remote_id)"' | head -n 1)" \
        "$(attempts order:1 "message_id || '-1'" remote_id)"
    assert_equal "$(intent order:3 state reason)" 'skipped|bad_data'
    assert_equal "$(traced connect)" 1
}

@test "Aliyun's answers are sorted by their Code" {
    use aliyun SMS_1
    each_fault out outcome code <<'END'
refuse => rejected|isv.MOBILE_NUMBER_ILLEGAL|failed 0 0
refuse code=isv.SMS_TEMPLATE_ILLEGAL => rejected|isv.SMS_TEMPLATE_ILLEGAL|failed 0 0
defer => deferred|isv.BUSINESS_LIMIT_CONTROL|pending 0 0
refuse code=isp.SYSTEM_ERROR => unknown|isp.SYSTEM_ERROR|review 0 0
refuse status=200 body=<html> => unknown|200|review 0 0
refuse code=isv.AMOUNT_NOT_ENOUGH => deferred|isv.AMOUNT_NOT_ENOUGH|pending 0 69
refuse code=isv.SMS_SIGNATURE_ILLEGAL => deferred|isv.SMS_SIGNATURE_ILLEGAL|pending 0 69
lose => unknown||review 1 0
refuse code=Throttling.User status=503 => deferred|Throttling.User|pending 0 69
END
    clear_faults
    fault defer reply=触发小时级流控Permits:5
    enqueue order:limited
    run -0 pipeline
    assert_regex "$(waits order:limited)" '^6[0-6]$'
}

@test "Twilio gets a ContentSid and a callback that names the attempt" {
    use twilio HX00000000000000000000000000000001
    configure ".routes.out.status_callback = \"$HTTP_URL/status?shop=1\""
    enqueue order:0 'data={"order_no":7}'
    run -0 pipeline
    assert_equal "$(taken '[.recipient, .sender, .template, .variables]')" \
        '["+8613800000001","+15005550006","HX00000000000000000000000000000001",{"order_no":"7"}]'
    assert_equal "$(taken '"\(.message_id)|\(.remote_id)"')" "$(attempts order:0 "message_id || '-1'" remote_id)"
    each_fault out outcome code <<'END'
refuse => rejected|21211|failed 0 0
refuse code=21655 => rejected|21655|failed 0 0
refuse code=20500 status=500 => unknown|20500|review 0 0
refuse code=21635 => rejected|21635|failed 0 0
refuse code=21705 => deferred|21705|pending 0 69
refuse code=21606 => deferred|21606|pending 0 69
defer => deferred|20429|pending 0 69
END
}

@test "a wrong secret is the route's fault with each provider, and is never shown" {
    local route
    enqueue order:1
    for route in 'aliyun + {access_key_secret: "wrong-horse"}' 'twilio + {auth_token: "wrong-horse"}' \
        'webhook + {secret: "whsec_wronghorsewronghorsewronghorse00"}'; do
        use "($route)" HX00000000000000000000000000000001
        [[ $route != webhook* ]] || configure '.events.order_created.templates = {}'
        run -69 pipeline
        refute_output --partial horse
        [[ $route == webhook* ]] || run ! notify-admin check --probe
        refute_output --partial horse
    done
    run attempts order:1 outcome reply
    refute_output --regexp 'horse|13800000001|PO-1'
    assert_equal "${#lines[@]} $(copies) $(intent order:1 state)" '3 0 pending'

    configure '.routes += {out: webhook, sms: aliyun, abroad: twilio}'
    run -0 notify-admin check --probe
    assert_equal "$(copies)" 0
}

@test "an outage is probed with a harmless call, and costs no further text" {
    local route minutes=0 n=0
    for route in aliyun twilio; do
        use "$route" HX00000000000000000000000000000001
        fault refuse status=503 body=down
        fault refuse at=query status=503 body=down
        for _ in 1 2 3 4 5; do enqueue "order:$((n += 1))"; done
        for _ in 1 2 3; do run at_time "+$((minutes += 20)) minutes" pipeline --jobs 1; done
        assert_regex "$(states)" "pending=2 review=$((n * 3 / 5))"

        # A key that may only send is no outage.
        clear_faults
        fault refuse at=query status=403 body=no
        run -0 at_time "+$((minutes += 20)) minutes" pipeline --jobs 1
        assert_equal "$(copies)" $((n * 2 / 5))
        clear_faults
    done
}

@test "a webhook's statuses are sorted, and no redirect is followed" {
    use webhook
    each_fault out outcome code <<'END'
refuse status=400 => deferred|400|pending 0 0
refuse status=422 => deferred|422|pending 0 0
refuse status=409 => deferred|409|pending 0 0
refuse status=500 => unknown|500|pending 0 0
refuse status=404 => deferred|404|pending 0 69
refuse status=410 => rejected|410|failed 0 0
redirect to=/hook => deferred|307|pending 0 69
reset => unknown||pending 0 0
END
    clear_faults
    fault refuse status=503 retry-after=7200 times=1
    fault defer retry-after=3600
    enqueue order:busy
    enqueue order:limited
    run -69 pipeline --jobs 1
    assert_regex "$(waits order:busy) $(waits order:limited)" '^1[23][0-9] 6[0-6]$'
}

@test "a webhook that answers 400 to all is paused with a hint, and loses nothing" {
    use webhook
    fault refuse status=400
    enqueue_many 12
    run pipeline --jobs 1
    assert_equal "$(states)" pending=12
    run notify-reconcile status --check
    assert_failure
    assert_output --regexp 'check .?"secret'

    clear_faults
    run -0 at_time '+10 minutes' pipeline
    assert_equal "$(states)" accepted=12
}

@test "Retry-After is read in full, as seconds or as a date" {
    use webhook
    fault refuse status=409 retry-after=86400 times=1
    fault refuse status=409 "retry-after=$(date -ud '+2 days' '+%a, %d %b %Y %T GMT')"
    enqueue order:day
    enqueue order:date
    run -0 pipeline --jobs 1
    assert_regex "$(waits order:day) $(waits order:date)" '^1[45][0-9]{2} (2[89]|3[01])[0-9]{2}$'
}

@test "a webhook whose reply is lost is sent again, and has one effect" {
    use webhook
    configure '.routes.out.secret |= ["whsec_b2xkLXNlY3JldC1vZi0yNC1ieXRlcy4u", .]'
    fault lose times=1
    enqueue order:1
    run -0 pipeline
    run -0 at_time '+2 minutes' pipeline

    assert_equal "$(intent order:1 state copies_min copies_max)" 'accepted|1|2'
    assert_equal "$(copies) $(copies .effect)" '2 1'
    assert_equal "$(taken '[.message_id, .idempotency_key, .body]' | sort -u | wc -l)" 1
    assert_equal "$(taken 'select(.effect).body | fromjson? // . | [.type, .object, .data]')" \
        '["order_created","order:1",{"order_no":"PO-1"}]'
}

@test "a request is not repeated when a kept connection dies, nor doubted when an idle one closes" {
    use aliyun SMS_1
    fault lose to=+8613800000002
    enqueue_many 3
    run -0 pipeline --jobs 1
    assert_equal "$(states) $(copies)" 'accepted=2 review=1 3'
    assert_equal "$(taken .connection | head -n 2 | uniq | wc -l)" 1

    clear_faults
    fault close at=idle
    configure '.routes.out.rate = ["1/300ms"]'
    enqueue order:4
    enqueue order:5
    run -0 pipeline --jobs 1
    assert_equal "$(states) $(copies)" 'accepted=4 review=1 5'
}

@test "a dripping gateway is left at the timeout, and an absent one has certainly got nothing" {
    use webhook
    configure '.routes.out.timeout = "500ms"'
    fault drip at=reply for=5ms
    enqueue order:1
    run -0 pipeline
    assert_equal "$(attempts order:1 outcome stage) $(copies)" 'unknown|response 1'

    stop_sink
    enqueue order:2
    run -69 pipeline
    assert_equal "$(attempts order:2 outcome stage)" 'deferred|connect'
}

@test "proxy variables divert nothing" {
    configure '.routes.out = webhook | .events.hook = {send: ["out"]}'
    enqueue order:1
    enqueue order:2 event=hook
    all_proxy=http://127.0.0.1:$(free_port) run -0 pipeline
    assert_equal "$(copies)" 2
}
