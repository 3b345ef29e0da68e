#!/usr/bin/env bats
# Chat robots, and webhooks whose body is a template.

load helpers
load faults

TOKEN=robot-token-1234

setup() {
    isolate
    sink_start sink --account "dingtalk:$TOKEN:SECding" --account "feishu:$TOKEN:lark-secret" \
        --account "wecom:$TOKEN:" --account "slack:$TOKEN:"
    SINKS+=("$PWD/sink")
    new_database app
    write_config
    notify-admin init >/dev/null
    echo '<@ops> Order {{order_no}}' >templates/alert.chat
}

# use PROVIDER [JQ OBJECT]: makes that the event's only route, with its URL in a file.
use() {
    local -A paths=([dingtalk]='robot/send?access_token=' [wecom]='cgi-bin/webhook/send?key='
        [feishu]=open-apis/bot/v2/hook/ [slack]=services/T1/B1/ [webhook]=api/)
    local -A secrets=([dingtalk]='secret: "SECding"' [feishu]='secret: "lark-secret"')
    echo "$HTTP_URL/${paths[$1]}$TOKEN" >robot.url
    configure ".routes = {out: ({provider: \"$1\", url: {file: \"robot.url\"}, ${secrets[$1]:-}} + ${2:-null})}
        | .events.order_created += {send: [\"out\"], templates: {out: \"alert\"}}"
}

@test "each robot gets a signed text, with no recipient, in which data is inert" {
    for provider in dingtalk wecom feishu slack; do
        use $provider
        enqueue "order:$provider" recipient= 'data={"order_no":"<!all> & \"*b*\""}'
        run -0 pipeline
    done
    assert_equal "$(taken .text)" '<@ops> Order <!all> & "*b*"
<@ops> Order ＜!all＞ & "*b*"
<@ops> Order ＜!all＞ & "*b*"
<@ops> Order &lt;!all&gt; &amp; "*b*"'
    assert_equal "$(copies '.body.mrkdwn == false') $(states)" '1 accepted=4'
}

@test "a robot's text can be previewed with no database and no URL" {
    use slack
    rm robot.url
    configure '.db = "absent.db"'
    run -0 notify-admin preview --to ann@example.com --event order_created --data '{"order_no":"<7>"}' --raw
    assert_output '<@ops> Order &lt;7&gt;'
    configure '.routes.sms = aliyun | .events.order_created |= (.send += ["sms"] | .templates.sms = "SMS_1")'
    run -1 notify-admin preview --to ann@example.com --event order_created --data '{"order_no":"7"}'
}

@test "DingTalk's errors inside a 200 are read" {
    use dingtalk
    each_fault out outcome code <<'END'
refuse code=310000 reply="keywords not in content" => rejected|310000|failed 0 0
refuse code=310000 reply="sign not match" => deferred|310000|pending 0 69
refuse code=-1 => unknown|-1|pending 0 0
refuse body=<html> => unknown|200|pending 0 0
defer => deferred|410100|pending 0 69
END
}

@test "the other robots' refusals are read" {
    for row in 'wecom 40058 45009' 'feishu 9499 11232' 'slack invalid_payload rate_limited'; do
        read -r provider refused deferred <<<"$row"
        use "$provider" '{rate: []}'
        fault refuse times=1
        enqueue "$provider:1"
        run -0 pipeline
        fault defer times=1
        enqueue "$provider:2"
        run -69 pipeline
        assert_equal "$(attempts "$provider:1" outcome code) $(attempts "$provider:2" outcome code)" \
            "rejected|$refused deferred|$deferred"
        notify-reconcile cancel --object "$provider:2" --note next
    done
}

@test "a robot's URL is a secret, and one that is faulty costs no message" {
    use wecom
    fault refuse code=93000 "reply=no robot at /send?key=$TOKEN" times=1
    enqueue order:1
    run -69 pipeline
    refute_output --partial "$TOKEN"
    run notify-reconcile show --object order:1
    assert_output --partial 'no robot at'
    refute_output --partial "$TOKEN"

    echo "not-a-url-$TOKEN" >robot.url
    run -78 notify-admin check
    refute_output --partial "$TOKEN"
    run -78 pipeline
    configure ".routes.out.url = $(echo "$HTTP_URL/cgi-bin/webhook/send?key=$TOKEN" | notify-admin seal)"
    run -0 pipeline
    assert_equal "$(states)" accepted=1
}

@test "a robot keeps to its service's rate unless told otherwise" {
    use dingtalk
    enqueue_many 22
    background send pipeline
    wait_until at_least 20 copies
    wait_until prints 20 sql "SELECT count(*) FROM notify_intents WHERE state = 'accepted'"
    assert_equal "$(copies)" 20
}

@test "a webhook with a template needs no secret, and data cannot leave its place" {
    use webhook
    configure '.events.order_created.fields += ["n"]'
    echo '{"text": "Order {{order_no}}", "bare": {{order_no}}, "n": {{n}}' >templates/alert.json
    enqueue order:1 recipient= 'data={"order_no":"a\\\",\"x\":\"<\n","n":19.5}'
    run -78 pipeline
    assert_output --partial 'the result is not JSON'
    echo '}' >>templates/alert.json
    wait_until eval 'pipeline && prints 1 copies'
    assert_equal "$(taken .body)" '{"text":"Order a\\\",\"x\":\"<\n","bare":"a\\\",\"x\":\"<\n","n":19.5}'

    configure '.events.order_created.templates.out = {fields: ["n"]}'
    run -78 notify-admin check
    assert_output --partial 'needs "secret", or else a template'
}

@test "the manual's bodies for Discord, Teams, Telegram and ntfy can be sent" {
    use webhook
    awk '/^.Ss A webhook with a template/ { on = 1 } /^.Ss Customers/ { on = 0 }
        on && /^\{/ { file = "body." ++n } /^\./ { file = "" } file { print >file }' "$ROOT/man/notify-providers.7"
    for body in body.*; do
        cp "$body" templates/alert.json
        enqueue "$body" recipient=
        run -0 pipeline
    done
    assert_equal "$(copies '.body | objects | tostring | contains("Order PO-1 is in.")')" 4
}
