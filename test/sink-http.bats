#!/usr/bin/env bats
# notify-sink's gateways, as seen by curl. vectors/sdk-requests.jsonl holds requests that the
# providers' own Node SDKs sent to a server on loopback.

load helpers

setup() {
    sqlite_only "the sink has no ledger"
    isolate
}

# call PATH [CURL OPTION...]: prints the status, and leaves the rest in "answer" and "headers".
call() { curl -gsS --max-time 20 -o answer -D headers -w '%{http_code}' "$HTTP_URL$1" "${@:2}"; }
answer() { jq -rc "$1" answer; }

# replay NAME [SED SCRIPT]: sends a captured request byte for byte, or as edited.
replay() {
    local socket
    jq -j --arg name "$1" 'select(.name == $name) | .request_line, "\r\n",
        (.headers[] | sub("keep-alive"; "close"), "\r\n"), "\r\n", .body' \
        "$ROOT/test/vectors/sdk-requests.jsonl" | sed "${2:-}" >request
    exec {socket}<>"/dev/tcp/127.0.0.1/$HTTP_PORT"
    cat request >&"$socket"
    timeout 20 sed '1,/^\r$/d' <&"$socket" >answer
    exec {socket}>&-
}

# Without accounts it checks no signature.
start_open_sink() {
    sink_start sink
    SINKS+=(sink)
}

aliyun() {
    call "/?$2" -X POST -H "x-acs-action: $1" -H 'x-acs-version: 2017-05-25' \
        -H "Authorization: ACS3-HMAC-SHA256 Credential=${KEY:-key},SignedHeaders=host,Signature=0"
}
text() { aliyun SendSms "PhoneNumbers=13800000001&SignName=S&TemplateCode=SMS_1&OutId=$1"; }

MESSAGES=/2010-04-01/Accounts/AC1/Messages
twilio() { call "$@" --user AC1:token; }
create() { twilio $MESSAGES.json -d "To=%2B15005550001&From=%2B15005550006&ContentSid=HX1$1"; }

# hook ID [SECONDS]: signed with $WEBHOOK_SECRET by openssl.
hook() {
    local seconds=${2:-$EPOCHSECONDS} key mac
    key=$(base64 -d <<<"${WEBHOOK_SECRET#whsec_}")
    mac=$(printf %s "$1.$seconds.{\"n\":1}" | openssl dgst -sha256 -hmac "$key" -binary | base64)
    call /hook -d '{"n":1}' -H "webhook-id: $1" -H "webhook-timestamp: $seconds" \
        -H "webhook-signature: v1,old v1,$mac" -H "Idempotency-Key: \"$1\""
}

@test "the Aliyun gateway takes what the SDK signed, and nothing altered, stale or repeated" {
    local account=aliyun:FAKE-ACCESS-KEY-ID:fake-access-key-secret-for-tests name edit code
    start_sink --account "$account"
    for name in send_{minimal,chinese,space_star_tilde_plus,all_printable_ascii} query_by_day; do
        replay "$name"
        assert_equal "$name $(answer .Code)" "$name OK"
    done
    assert_equal "$(taken 'select(.message_id == "out-0001") | [.channel, .recipient, .sender, .template, .variables.name]')" \
        '["sms","13800000000","测试签名","SMS_000000001","张三"]'

    while read -r code edit; do
        replay send_minimal "$edit"
        assert_equal "$(answer .Code)" "$code"
    done <<'END'
SignatureNonceUsed
SignatureDoesNotMatch s/TestSign/OurSign/
SignatureDoesNotMatch s/^accept:/content-type:/
InvalidAccessKeyId.NotFound s/Credential=FAKE/Credential=NO/
IncompleteSignature /^Authorization/d
InvalidAction.NotFound s/SendSms/SendFax/
END
    assert_equal "$(copies)" 4

    SINK=punctual start_sink --account "$account" --skew 15m
    replay send_minimal
    assert_equal "$(answer .Code)" InvalidTimeStamp.Expired
}

@test "Aliyun's records come in pages, by account, with the delivery that a fault chose" {
    start_open_sink
    fault undelivered code=MK:0001 times=1
    fault pending times=1
    fault unlisted to=+8613800000001 times=1
    local id query
    for id in a b c d; do text "$id"; done
    KEY=other text e
    query="PhoneNumber=13800000001&PageSize=2&SendDate=$(taken '.time / 1000 + 28800 | strftime("%Y%m%d")' | head -n 1)"
    page() {
        aliyun QuerySendDetails "$query&CurrentPage=$1" >/dev/null
        answer '[.TotalCount, (.SmsSendDetailDTOs.SmsSendDetailDTO[] | .OutId, .SendStatus, .ErrCode)] | join(" ")'
    }
    assert_equal "$(page 1)" '3 a 2 MK:0001 b 1 '
    assert_equal "$(page 2)" '3 d 3 DELIVERED'
    clear_faults
    assert_equal "$(page 1) / $(page 2)" '4 a 2 MK:0001 b 3 DELIVERED / 4 c 3 DELIVERED d 3 DELIVERED'
    query=${query%=*}=20200101
    assert_equal "$(page 1)" 0

    aliyun SendSms 'PhoneNumbers=13800000001&SignName=S&TemplateCode=T&TemplateParam={"n":1}'
    assert_equal "$(answer .Code) $(copies)" 'isv.INVALID_JSON_PARAM 5'
}

@test "the Twilio gateway creates, fetches and lists for the right account only" {
    start_sink --account twilio:AC1:token --account twilio:AC00000000000000000000000000000000:fake-auth-token
    replay create_content_template
    assert_equal "$(answer .status) $(taken '[.message_id, .variables["1"]] | join(" ")')" "accepted $(answer .sid) 张三"
    local foreign sid
    foreign=$(answer .sid)
    replay list
    assert_equal "$(answer '.messages[].sid')" "$foreign"

    assert_equal "$(call $MESSAGES.json --user AC1:wrong -d To=1)" 401
    assert_equal "$(twilio $MESSAGES.json -d 'To=12&From=1&Body=x') $(answer .code)" '400 21211'
    assert_equal "$(twilio "$MESSAGES/$foreign.json")" 404
    fault undelivered times=1
    assert_equal "$(create '&StatusCallback=https%3A%2F%2Fexample.com%2Fcb%3Fa%3D1%26notify%3D7-abc-1')" 201
    sid=$(answer .sid)
    assert_equal "$(taken "select(.remote_id == \"$sid\") | .message_id")" 7-abc-1
    twilio "$MESSAGES/$sid.json"
    assert_equal "$(answer '[.status, .error_code]')" '["undelivered",30003]'

    create
    create
    twilio "$MESSAGES.json?To=%2B15005550001&DateSent%3E=2020-01-01&PageSize=2"
    assert_equal "$(answer '[.messages[].status]')" '["delivered","delivered"]'
    twilio "$(answer .next_page_uri)"
    assert_equal "$(answer '[.messages[].sid, .next_page_uri]')" "[\"$sid\",null]"
    twilio "$MESSAGES.json?DateSent%3C=2020-01-01"
    assert_equal "$(answer .messages)" '[]'
}

@test "a webhook must be signed and recent, and only its first copy has an effect" {
    start_sink --skew 5m
    fault lose times=1
    run -52 hook one
    assert_equal "$(hook one) $(hook two)" '200 200'
    assert_equal "$(hook old $((EPOCHSECONDS - 400))) $(WEBHOOK_SECRET=whsec_b3RoZXI= hook forged)" '401 401'
    assert_equal "$(call /hook -d '{}') $(call /hook)" '400 405'
    run taken '[.message_id, .effect, .account, .recipient, .idempotency_key, .body.n] | join(" ")'
    assert_output 'one true main /hook "one" 1
one false main /hook "one" 1
two true main /hook "two" 1'
}

@test "--size bounds a request's body, also with no SMTP port" {
    background small notify-sink --http 0 --size 10 --ports small.ports
    wait_until test -e small.ports
    local url
    url=http://127.0.0.1:$(jq .http small.ports)
    assert_equal "$(HTTP_URL=$url hook a) $(HTTP_URL=$url call /hook -d 12345678901)" '200 413'
    kill "$PID"
    finish "$PID"
    assert_success
}

@test "each gateway puts a fault in its own words" {
    start_open_sink
    local fault expected
    while IFS='|' read -r fault expected; do
        eval "fault $fault times=3"
        assert_equal "$(text a) $(answer .Code) $(create) $(answer .code) $(hook a)" "$expected"
    done <<'END'
refuse|200 isv.MOBILE_NUMBER_ILLEGAL 400 21211 400
defer|200 isv.BUSINESS_LIMIT_CONTROL 429 20429 429
refuse status=403 code=21610|403 21610 403 21610 403
defer status=503|503 InternalError 503 20500 503
redirect|307 null 307 null 307
END
    assert grep -q '^Location: /moved' headers
    fault defer via=webhook retry-after=120 body='<busy>' times=1
    assert_equal "$(create) $(hook a) $(cat answer)" '201 429 <busy>'
    assert grep -q '^Retry-After: 120' headers
    fault refuse at=reply status=500 times=1
    assert_equal "$(hook a) $(copies)" '500 2'
    fault refuse at=query times=1
    assert_equal "$(twilio $MESSAGES.json)" 400

    fault close times=1
    run -52 hook b
    fault reset times=1
    run -56 hook b
    for fault in hang 'drip for=10ms'; do
        eval "fault $fault times=1"
        run -28 twilio $MESSAGES.json -d 'To=%2B15005550001&From=1&Body=x' --max-time 1
    done
    assert_equal "$(copies)" 2

    two_at_once() { twilio $MESSAGES.json -o answer "$HTTP_URL$MESSAGES.json" >/dev/null; }
    local before
    before=$(traced connect)
    two_at_once
    assert_equal "$(traced connect)" $((before + 1))
    fault close at=idle
    two_at_once
    assert_equal "$(traced connect)" $((before + 3))

    fault hold
    background held hook c
    wait_until prints 1 held
    stop_sink
    assert_equal "$(copies)" 2
}
