#!/usr/bin/env bats
# The pages behind a message's links, and the shipped nginx example in front of them.
# shellcheck disable=SC2016

load helpers
load listen

setup() {
    setup_outbox --maildir mail
    start_listener
    printf 'Subject: Hello\n\n{{order_no}}\n{{unsubscribe_url}}\n{{confirm_url}}\n' >templates/order_created.txt
    configure --arg url "$LISTEN_URL" '.events.order_created += {confirm_within: "1h",
        unsubscribe_url: ($url + "/unsubscribe/{{token}}"), confirm_url: ($url + "/confirm/{{token}}")}'
    enqueue order:1
    pipeline -q
    LEAVE=$(link unsubscribe) CONFIRM=$(link confirm)
}

link() {
    python3 -c 'import email, sys; print(email.message_from_file(sys.stdin).get_payload(decode=True).decode())' \
        <"$(taken .file)" | grep -o "/$1/[0-9a-f-]*"
}

next_mail() {
    enqueue "$1"
    pipeline -q
    intent "$1" state reason
}

@test "a GET changes nothing, and RFC 8058's POST unsubscribes" {
    notify-admin check >/dev/null
    assert_equal "$(ask "$LEAVE") $(ask "$LEAVE" --head) $(ask "$CONFIRM") $(ask "$LEAVE" -X PUT)" '200 200 200 405'
    assert_equal "$(next_mail order:2) $(facts)" 'accepted| 0'
    assert_equal "$(ask "$LEAVE" -d List-Unsubscribe=One-Click) $(ask "$LEAVE" -F List-Unsubscribe=One-Click)" '200 200'
    grep -qi '^Referrer-Policy: no-referrer' headers
    assert_equal "$(next_mail order:3)" 'skipped|unsubscribed'
    stop_listener
    refute_output --partial "${LEAVE##*-}"
}

@test "a token serves its own page alone" {
    local path
    for path in "/confirm/${LEAVE##*/}" "/unsubscribe/${CONFIRM##*/}" "/confirm/$(message_token order:1)" \
        "${CONFIRM/\/1-//2-}" "$CONFIRM-1" "${CONFIRM%?}" /confirm/ '/confirm/%3Cscript%3E'; do
        assert_equal "$path $(ask "$path" -d '')" "$path 404"
        grep -q 'not valid' answer
    done
    assert_equal "$(facts) $(next_mail order:2)" '0 accepted|'
    assert_equal "$(ask "$CONFIRM" -d '') $(ask "$CONFIRM" -d '') $(facts) $(fate order:1)" '200 200 1 accepted|1|confirmed'

    configure '.events.order_created.confirm_url = "https://shop.example/confirm"'
    run -78 notify-admin check
    assert_output --partial 'confirm_url: needs {{token}}'
}

@test "a text and a webhook carry the link too" {
    configure '.routes.sms = aliyun | .routes.hook = webhook
        | .events.text = .events.order_created + {send: ["sms"], fields: ["confirm_url"], templates: {sms: "SMS_1"}}
        | .events.hook = .events.order_created + {send: ["hook"], templates: {}}'
    enqueue order:2 event=text
    enqueue order:2 event=hook
    pipeline -q
    taken '.variables.confirm_url // .body.data.confirm_url // empty' | xargs -n 1 curl -sf -o answer -d ''
    assert_equal "$(intent order:2 delivery | paste -sd ' ')" 'confirmed confirmed'
}

@test "the language is the browser's first choice of the two" {
    local row
    for row in :en zh:zh-Hans 'ZH-tw,en;q=0.9:zh-Hans' 'en,zh:en' 'fr, en;q=0.2, zh-CN;q=0.5:zh-Hans' \
        'zh;q=0:en' 'zha,*:en'; do
        ask "$LEAVE" -H "Accept-Language: ${row%:*}" >/dev/null
        assert_equal "${row%:*}:$(sed -n 's/<html lang="\(.*\)">/\1/p' answer)" "$row"
    done
}

@test "in a browser, one click unsubscribes and one confirms" {
    sqlite_only
    needs chromedriver
    run -0 python3 "$ROOT/test/peers/browser.py" en-GB "$LISTEN_URL$LEAVE"
    assert_output $'Unsubscribe\nYou are unsubscribed'
    run -0 python3 "$ROOT/test/peers/browser.py" zh-CN "$LISTEN_URL$CONFIRM"
    assert_output $'确认\n已确认'
    assert_equal "$(fate order:1) $(next_mail order:2)" 'accepted|1|confirmed skipped|unsubscribed'
}

@test "the nginx example passes the pages on, and logs no token" {
    sqlite_only
    needs nginx
    local port
    port=$(free_port)
    cat >nginx.conf <<END
daemon off; master_process off; pid nginx.pid; events {}
http {
    $(printf '%s_temp_path .; ' client_body proxy fastcgi uwsgi scgi)
    server {
        listen 127.0.0.1:$port;
        access_log access.log;
        $(sed "s|http://127.0.0.1:8026|$LISTEN_URL|" "$ROOT/scripts/nginx/notify-listen.conf")
    }
}
END
    background nginx nginx -p "$PWD" -c nginx.conf -e error.log
    LISTEN_URL=http://127.0.0.1:$port
    wait_until prints 200 ask "$CONFIRM" -d ''
    assert_equal "$(fate order:1)" 'accepted|1|confirmed'
    stop_listener
    assert_equal "$(ask "$LEAVE")" 502
    run cat access.log error.log
    refute_output --regexp "${LEAVE##*-}|${CONFIRM##*-}"
}
