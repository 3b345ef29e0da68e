#!/usr/bin/env bats
# notify-listen believes, reads and answers the services' calls.
# shellcheck disable=SC2016

load helpers
load listen

setup() {
    [[ $BATS_TEST_DESCRIPTION != *"is away"* ]] || own_server
    setup_outbox
    configure '.events.order_created.unknown_resends = 0 | .routes.sms = aliyun + {callback_secret: "s+e/c="}
        | reduce ("ses", "sendgrid", "mailgun", "postmark", "resend") as $name (.;
              .routes[$name] = .routes.mail + {service: $name, callback_secret: ["old", "new"]})'
}

# sample NAME OBJECT: that event, about this intent's first attempt and its recipient.
sample() {
    sed "s/1001-0123456789abcdef0123456789abcdef/$(message_token "$2")/g
         s/ann@example.org/$(intent "$2" recipient)@example.com/g" "$ROOT"/test/fuzz/seeds/*/"$1"
}

@test "each service's events say what they prove, and only a dead address or a complaint suppresses" {
    local rows=(
        ses-send:: ses-delay:: ses-delivery:delivered: ses-bounce-hard:bounced:suppressed
        ses-bounce-soft:bounced: ses-bounce-suppressed:bounced: ses-reject:bounced:
        ses-complaint:complained:suppressed ses-subscription::unsubscribed sns-notification:bounced:suppressed
        mailgun-accepted:: mailgun-delivered:delivered: mailgun-failed-temporary::
        mailgun-failed-permanent:bounced:suppressed mailgun-failed-suppressed:bounced:
        mailgun-complained:complained:suppressed mailgun-unsubscribed::unsubscribed
        postmark-delivery:delivered: postmark-bounce-transient:: postmark-bounce-soft:bounced:
        postmark-bounce-hard:bounced:suppressed postmark-complaint:complained:suppressed
        postmark-subscription::unsubscribed resend-sent:: resend-delayed:: resend-delivered:delivered:
        resend-bounce-hard:bounced:suppressed resend-bounce-soft:bounced: resend-failed:bounced:
        resend-suppressed:bounced: resend-complained:complained:suppressed sendgrid-bounce:bounced:suppressed
        sendgrid-batch:complained:unsubscribed)
    enqueue_many ${#rows[@]}
    pipeline -q
    start_listener
    local row n=0 name service
    for row in "${rows[@]}"; do
        n=$((n + 1)) name=${row%%:*} service=${row%%-*}
        assert_equal "$name $(sample "$name" order:$n | post "/callback/${service/sns/ses}" -u any:old)" "$name 200"
    done
    assert_equal "$(sql "SELECT count(DISTINCT intent_id) FROM notify_facts WHERE kind = 'evidence'")" $n
    assert_equal "$(sql "SELECT count(*) FROM notify_facts WHERE evidence = 'delayed'")" 5

    sql "INSERT INTO notify_enqueue (event, object, recipient, data)
         SELECT event, 'next', recipient, '{\"order_no\":1}' FROM notify_intents"
    pipeline -q || true
    assert_equal "$(sql "SELECT coalesce(a.delivery, '') || ':' || CASE b.state WHEN 'accepted' THEN '' ELSE b.reason END
        FROM notify_intents a JOIN notify_intents b ON b.recipient = a.recipient AND b.object = 'next'
        WHERE a.object <> 'next' ORDER BY a.id")" "$(printf '%s\n' "${rows[@]#*:}")"
    stop_listener
    refute_output --regexp "@example|$(message_token order:1)"
}

@test "the sink's signed reports settle lost replies by themselves, for every service" {
    LISTEN_PORT=$(free_port)
    local url=http://127.0.0.1:$LISTEN_PORT/callback name public
    openssl ecparam -name prime256v1 -genkey -noout -out sendgrid.pem
    public=$(openssl pkey -in sendgrid.pem -pubout -outform DER | base64 -w 0)
    stop_sink
    start_sink --events "ses:${url/\/\////sns:new@}/ses" --events "postmark:$url/postmark?key=new" \
        --events "sendgrid:$url/sendgrid" --signing-key sendgrid:sendgrid.pem \
        --events "mailgun:$url/mailgun" --signing-key mailgun:key \
        --events "resend:$url/resend" --signing-key "resend:$WEBHOOK_SECRET" \
        --events "twilio:$url/twilio" --events "aliyun:$url/sms?key=s+e/c="
    configure --arg public "$public" --arg secret "$WEBHOOK_SECRET" --arg url "$url" '
        .routes.sendgrid.signing_key = $public | .routes.mailgun.signing_key = "key"
        | .routes.resend.signing_key = $secret | .routes.ses.configuration_set = "notify"
        | .routes.twilio = twilio + {status_callback: ($url + "/twilio")}
        | reduce (.routes | keys[]) as $name (.; .events[$name] = .events.order_created + {send: [$name], templates:
              {($name): ({sms: "SMS_1", twilio: "HX00000000000000000000000000000001"}[$name] // "order_created")}})'
    add_contacts 2
    fault undelivered to=u2@example.com
    fault undelivered to=+8613800000002
    for name in ses sendgrid mailgun postmark resend twilio sms; do enqueue bounced event=$name recipient=u2; done
    pipeline -q
    fault lose
    for name in ses sendgrid mailgun postmark resend twilio sms; do enqueue lost event=$name; done
    pipeline -q || true
    assert_equal "$(states)" 'accepted=7 review=7'

    start_listener
    wait_until prints "$(yes 'accepted|1|delivered' | head -n 7)" fate lost
    wait_until prints "$(yes 'accepted|1|bounced' | head -n 7)" fate bounced
    assert_equal "$(traced callback '.status != 0 and .status != 200')" 0
    stop_listener
}

@test "signatures are judged as the services' own SDKs judge them" {
    sqlite_only
    local vectors=$ROOT/test/vectors/callbacks.json service n headers target expected
    configure --slurpfile all "$vectors" '$all[0] as $v
        | .routes.sendgrid.signing_key = $v.sendgrid[0].public_key
        | .routes.mailgun.signing_key = $v.mailgun[0].signing_key | .routes.resend.signing_key = $v.resend[0].secret
        | .routes.twilio = twilio + {auth_token: $v.twilio[0].key, status_callback: "https://hooks.shop.example/twilio"}'
    start_listener env FAKETIME='2026-12-31 08:00:00' "${FAKE_CLOCK[@]}" \
        "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0:allocator_release_to_os_interval_ms=-1"
    while IFS='|' read -r service n target expected; do
        mapfile -t headers < <(jq -r ".${service}[$n].headers // {} | to_entries[] | \"-H\(.key): \(.value)\"" "$vectors")
        assert_equal "$service $n $(jq -j ".${service}[$n].body" "$vectors" | post "/callback/$service$target" "${headers[@]}")" \
            "$service $n $expected"
    done < <(jq -r 'del(.about) | to_entries[] | .key as $service | .value | to_entries[]
        # An SDK passes a changed Mailgun event, which a memory of its nonce does not.
        | [$service, .key, (.value.url // "" | sub("^[^?]*"; "")),
           if .value.valid and (.value.name | contains("outside") | not) then 200 else 401 end] | join("|")' "$vectors")
    assert_equal "$(jq -j '.mailgun[0].body' "$vectors" | post /callback/mailgun)" 200

    stop_listener
    start_listener env FAKETIME='2026-12-31 08:00:00' "${FAKE_CLOCK[@]}" \
        "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0:allocator_release_to_os_interval_ms=-1"
    assert_equal "$(jq -j '.mailgun[1].body' "$vectors" | post /callback/mailgun)" 401
}

@test "a call without the route's secret changes nothing, and the log holds no secret" {
    enqueue order:1
    pipeline -q
    configure '.routes.bare = aliyun | .routes.unread = aliyun + {callback_secret: {file: "missing"}}'
    start_listener
    sample ses-delivery order:1 >event
    local path
    for path in ses 'ses?key=' 'ses?key=ne' 'ses?key=newer' 'ses?key=s+e/c=' 'bare' 'bare?key=' 'resend'; do
        assert_equal "$path $(post "/callback/$path" -u new: <event)" "$path 401"
    done
    grep -qi '^WWW-Authenticate: Basic' headers
    for path in 'mail?key=new' 'none?key=new' ''; do
        assert_equal "$(post "/callback/$path" <event)" 404
    done
    assert_equal "$(post '/callback/unread?key=new' <event) $(ask '/callback/ses?key=new') $(facts)" '503 405 0'

    assert_equal "$(post '/callback/ses?key=new' <event) $(post '/callback/ses?flag&key=%6eew' <event) $(facts)" '200 200 1'
    assert_equal "$(post '/callback/sms?key=s+e/c=' <<<'[]') $(<answer)" '200 {"code":0,"msg":"ok"}'
    assert_equal "$(post '/callback/ses?key=new' <<<'{"a') $(post '/callback/mailgun?key=new' <<<'{}')" '400 406'
    assert_equal "$(sample sns-subscription order:1 | post '/callback/ses?key=new')" 200

    configure '.routes.ses.callback_secret = "newest"'
    wait_until prints 401 ask '/callback/ses?key=new' --data-binary @event
    stop_listener
    assert_output --partial 'https://sns.example.test/?Action=ConfirmSubscription'
    refute_output --regexp "key=|s\+e/c|newer|$(message_token order:1)"
}

@test "keys that could take no effect are refused" {
    local change
    cp notify.json good.json
    for change in '.mail.callback_secret = "x"' '.ses.signing_key = "x"' '.ses.service = "sez"'; do
        configure ".routes$change"
        run -78 notify-listen --listen 127.0.0.1:0
        assert_output --regexp 'routes\.(mail|ses)'
        cp good.json notify.json
    done
    run -64 notify-listen --listen 8026
    run -69 notify-listen --listen "127.0.0.1:$HTTP_PORT"
}

@test "an API key given as signing_key is named, costs no mail, and has the service call again" {
    configure '.routes.mail += {service: "sendgrid", signing_key: "SG.made.up"} | .routes.resend.signing_key = "re_made_up"'
    run -78 notify-admin check
    assert_output --regexp 'route mail: "signing_key" must be.*route resend: "signing_key" must be'
    enqueue order:1
    run -0 pipeline
    start_listener
    assert_equal "$(copies) $(post /callback/mail <<<'[]')" '1 503'
}

@test "calls are still taken once nobody reads the output" {
    enqueue_many 2
    pipeline -q
    start_listener bash -c 'exec "$@" >/dev/full' -
    for n in 1 2; do
        assert_equal "$(sample ses-delivery order:$n | post '/callback/ses?key=new') $(fate order:$n)" '200 accepted|1|delivered'
    done
    assert_equal "$(grep -c 'no longer printed' listen.err)" 1
}

@test "a site's route speaks only of what that site sent" {
    configure '.events.order_created += {send: ["sms"], templates: {sms: "SMS_1"}}
        | .sites.east = {enabled: true, routes: {sms: (aliyun + {callback_secret: "east"})},
                         templates: {order_created: {sms: "SMS_2"}}}'
    enqueue main
    enqueue east site=east
    pipeline -q
    start_listener
    assert_equal "$(jq -s 'map({success: true, biz_id: .remote_id})' sink.log | post '/callback/east/sms?key=east')" 200
    assert_equal "$(fate main) $(fate east)" 'accepted|1| accepted|1|delivered'
}

@test "while the ledger is away a call gets 503, and afterwards it is taken" {
    enqueue order:1
    pipeline -q
    sample ses-delivery order:1 >event
    configure '.db_timeout = "1s"'
    start_listener
    if ! on_sqlite; then
        server_down
    else
        background lock sqlite3 -cmd '.timeout 20000' "$DB" 'BEGIN IMMEDIATE' '.shell touch locked; until test -e free; do sleep 0.1; done'
        wait_until test -e locked
    fi
    assert_equal "$(post '/callback/ses?key=new' <event)" 503
    if ! on_sqlite; then server_up; else touch free && finish "$PID"; fi
    wait_until prints 200 ask '/callback/ses?key=new' --data-binary @event
    { kill -KILL "$LISTENER" && wait "$LISTENER"; } 2>/dev/null || true
    assert_equal "$(fate order:1)" 'accepted|1|delivered'
}

@test "a push of 8 MiB is read in little memory, and a larger one is refused" {
    sqlite_only
    python3 -c 'print("[" + "{},         " * 699000 + "{\"success\":true,\"biz_id\":\"1\"}]")' >push
    python3 -c 'print("[[" + "{},         " * 699000 + "{}]]")' >nested
    start_listener
    assert_equal "$(post '/callback/sms?key=s+e/c=' <push) $(post '/callback/sms?key=s+e/c=' <nested)" '200 400'
    assert_equal "$(cat push push | post /callback/sms)" 413
    assert_equal "$(cat push push | post /callback/sms -H 'Transfer-Encoding: chunked')" 413
    assert_equal "$(ask /confirm/x -H "X: $(head -c 40000 push)")" 431
    ! sanitized || return 0
    assert [ "$(awk '/VmHWM/ { print $2 }' "/proc/$LISTENER/status")" -lt 100000 ]
    run -65 bash -c 'ulimit -d 100000 && notify-feedback aliyun push nested'
}

@test "silent and dripping clients are cut off" {
    sqlite_only
    start_listener env FAKETIME='+0 x20' "${FAKE_CLOCK[0]}" NO_FAKE_STAT=1 \
        "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0:allocator_release_to_os_interval_ms=-1"
    local address=/dev/tcp/127.0.0.1/${LISTEN_URL##*:}
    background silent bash -c 'cat <"$0"' "$address"
    local silent=$PID
    background dripping bash -c 'exec >"$0"; printf "POST /callback/ses HTTP/1.1\r\nX: "
        while printf x; do sleep 0.1; done' "$address"
    finish "$silent"
    finish "$PID"
    refute ended "$LISTENER"
}

@test "connections, large bodies and logged refusals keep to their limits, and service returns" {
    sqlite_only
    start_listener
    run -0 python3 "$ROOT/test/peers/crowd.py" "${LISTEN_URL##*:}" '/callback/sms?key=s+e/c='
    assert_output 'served at once: 256
then: 200
beside four of 8 MiB: 503 for a large one, 200 for a small one
then: 200'
    curl -s -o answer#1 -d '' "$LISTEN_URL/callback/sms?key=[1-60]"
    # A new minute may have begun meanwhile.
    assert [ "$(grep -c 'was refused' listen.err)" -le 40 ]
    stop_listener
    assert_output --partial 'no more are named this minute'
}
