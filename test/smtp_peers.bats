#!/usr/bin/env bats
# TLS, logins, proxies and relaying, against servers that we did not write.

load helpers
setup() { setup_outbox; }

certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=peer \
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out "$1" 2>/dev/null
}

# start_peer plain|starttls|smtps [USER:PASSWORD]: aiosmtpd, and a route to it that demands TLS.
start_peer() {
    local port scheme=smtp
    port=$(free_port)
    [[ $1 != smtps ]] || scheme=smtps
    certificate cert.pem
    touch peer.log
    background peer /usr/bin/python3 -W ignore "$ROOT/test/peers/smtp_server.py" "$port" "$@"
    wait_until listening "$port"
    configure ".routes.mail += {url: \"$scheme://127.0.0.1:$port\", tls: \"required\",
               ca_file: \"cert.pem\", username: \"outbox\", password: \"right-horse\"}"
}

# start_go_between: sets FRONT_PORT, PROXY_PORT and TLS_PROXY_PORT, and adds the event hook.
start_go_between() {
    certificate cert.pem
    background between /usr/bin/python3 "$ROOT/test/peers/go_between.py" "$HTTP_PORT"
    wait_until test -s between.out
    read -r FRONT_PORT PROXY_PORT TLS_PROXY_PORT <between.out
    configure ".routes.out = webhook + {url: \"https://127.0.0.1:$FRONT_PORT/hook\", ca_file: \"cert.pem\"} |
               .events.hook = {send: [\"out\"]}"
}

mails() { SINK=peer copies ".event == \"mail\" and (${1:-true})"; }
last_attempt() { attempts order:1 outcome stage code | tail -n 1; }

@test "STARTTLS: a wrong certificate, name or password sends nothing, and the right ones all" {
    start_peer starttls outbox:right-horse
    certificate other.pem
    enqueue order:1
    cp notify.json good.json

    configure '.routes.mail.ca_file = "other.pem"'
    run -69 pipeline
    assert_equal "$(last_attempt)" 'deferred|tls|'

    cp good.json notify.json
    configure '.routes.mail.url |= sub("127.0.0.1"; "localhost")'
    run -69 pipeline
    assert_equal "$(last_attempt)" 'deferred|tls|'
    assert_equal "$(cat peer.log)" ''

    cp good.json notify.json
    configure '.routes.mail.password = "wrong-horse"'
    run -69 pipeline
    assert_equal "$(last_attempt) $(mails)" 'deferred|auth|535 0'

    cp good.json notify.json
    enqueue_many 5
    run -0 pipeline
    assert_equal "$(states) $(mails) $(mails '.tls and .login')" 'accepted=5 5 5'
}

@test "implicit TLS carries small and large mail, and a probe sends none" {
    start_peer smtps outbox:right-horse
    run -0 notify-admin check --probe
    assert_equal "$(cat peer.log)" '{"event": "login", "ok": true}'

    { printf 'Subject: Large\n\n{{#order_no}}\n' && yes "$(printf %0899d 0)" | head -n 1000 &&
        printf '{{/order_no}}\n'; } >templates/order_created.txt
    enqueue order:1 'data={"order_no":[1,2,3,4,5,6,7,8]}'
    enqueue order:2 'data={"order_no":[]}'
    run -0 pipeline --jobs 1
    assert_equal "$(states) $(mails '.tls and .login') $(mails '.size > 7000000')" 'accepted=2 2 1'
}

@test "without STARTTLS not even the password leaves" {
    start_peer plain outbox:right-horse
    enqueue order:1
    run -69 pipeline
    assert_equal "$(last_attempt)" 'deferred|tls|'
    assert_equal "$(cat peer.log)" ''
}

@test "a server that offers no login gets no mail from a route that has one" {
    start_peer plain
    configure 'del(.routes.mail.tls)'
    enqueue order:1
    run -69 pipeline
    assert_output --partial 'set "tls": "required"'
    assert_equal "$(last_attempt) $(mails)" 'deferred|auth| 0'
}

@test "smtps:// to a STARTTLS port is explained" {
    start_peer starttls
    configure '.routes.mail.url |= sub("smtp:"; "smtps:")'
    run -69 notify-admin check --probe
    assert_output --partial 'this port does not begin with TLS'
}

@test "HTTPS: a stranger's certificate gets nothing, and a kept connection repeats no request" {
    local change
    start_go_between
    enqueue order:1 event=hook
    cp notify.json good.json
    for change in 'del(.ca_file)' '.url |= sub("127.0.0.1"; "localhost")'; do
        configure ".routes.out |= ($change)"
        run -69 pipeline
        assert_equal "$(last_attempt) $(copies)" 'deferred|connect| 0'
        cp good.json notify.json
    done

    configure ".routes.sms = aliyun + {url: \"https://127.0.0.1:$FRONT_PORT\", ca_file: \"cert.pem\"} |
               .events.text = {send: [\"sms\"], templates: {sms: \"SMS_1\"}}"
    fault lose to=+8613800000002
    enqueue_many 3 text
    run -0 pipeline --jobs 1
    assert_equal "$(states) $(copies)" 'accepted=3 review=1 4'
    assert_equal "$(taken 'select(.template).connection' | uniq | wc -l)" 2
}

@test "one route's certificates and connections serve no other route to the same server" {
    start_go_between
    configure '.routes.other = (.routes.out | del(.ca_file)) | .events.other = {send: ["other"]}'
    enqueue order:1 event=hook
    enqueue order:2 event=other
    run -69 pipeline --jobs 1
    assert_equal "$(attempts order:1 outcome) $(attempts order:2 outcome) $(copies)" 'accepted deferred 1'
}

@test "a proxy carries mail and HTTPS, and one that refuses us is the route's fault" {
    local proxy
    start_go_between
    for proxy in "http://outbox:right-horse@127.0.0.1:$PROXY_PORT" "socks5://127.0.0.1:$PROXY_PORT" \
        "https://outbox:right-horse@127.0.0.1:$TLS_PROXY_PORT"; do
        configure ".routes[] += {proxy: \"$proxy\", ca_file: \"cert.pem\"}"
        enqueue "mail:${proxy%%:*}"
        enqueue "hook:${proxy%%:*}" event=hook
        no_proxy='*' run -0 pipeline
    done
    assert_equal "$(states) $(copies) $(wc -l <tunnels.log)" 'accepted=6 6 6'

    configure '.routes[].proxy |= sub("right"; "wrong")'
    enqueue order:1
    enqueue order:2 event=hook
    run -69 pipeline
    assert_output --partial 407
    refute_output --partial horse
    assert_equal "$(attempts order:1 outcome stage) $(attempts order:2 outcome stage) $(copies)" \
        'deferred|connect deferred|connect 6'
}

@test "a server that stalls at any step of connecting holds up no other route, nor the exit" {
    local step port steps=(greeting ehlo starttls handshake auth refusal)
    certificate cert.pem
    touch stalls.log
    background peer /usr/bin/python3 "$ROOT/test/peers/stalling_server.py" "${steps[@]}"
    wait_until grep -q refusal peer.out
    while read -r step port; do
        configure ".routes.$step = .routes.mail + {url: \"smtp://127.0.0.1:$port\", timeout: \"10m\",
                       tls: \"required\", ca_file: \"cert.pem\", username: \"u\", password: \"horse\"} |
                   .events.$step = {fields: [\"order_no\"], send: [\"$step\"], templates: {$step: \"order_created\"}}"
        enqueue "$step:1" "event=$step"
    done <peer.out
    fault hold at=connect
    enqueue order:1
    notify-claim >claims
    background sender notify-send --jobs 20 <claims
    wait_until prints 6 grep -c . stalls.log
    wait_until prints 1 held
    release
    wait_until prints accepted intent order:1 state
    kill "$PID"
    finish "$PID"
    assert_equal "$(copies) $(attempts refusal:1 outcome stage code)" '1 deferred|auth|535'
}

@test "a name look-up that never ends is left at the timeout, and holds up nothing" {
    cc -D_GNU_SOURCE -shared -fPIC -o slow.so "$ROOT/test/peers/slow_lookup.c" -ldl
    # More look-ups than libcurl has threads for by default.
    # shellcheck disable=SC2016
    configure --arg mail "smtp://quick.invalid:$SMTP_PORT" '
        .routes.mail += {url: $mail, tls: "none", timeout: "10s"} | reduce range(1; 25) as $n (.;
            .routes["out\($n)"] = webhook + {url: "https://slow.invalid:\($n)/", timeout: "300ms"} |
            .events["hook\($n)"] = {send: ["out\($n)"]})'
    for n in {1..24}; do enqueue "hook:$n" "event=hook$n"; done
    notify-claim >hooks
    enqueue order:1
    notify-claim >mail
    mail_last() { cat hooks && wait_until prints deferred attempts hook:24 outcome && cat mail; }
    run -69 timeout -s KILL 60 env "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0" \
        "LD_PRELOAD=$PWD/slow.so" notify-send < <(mail_last)
    assert [ -e looking ]
    assert_equal "$(attempts hook:1 outcome stage) $(copies)" 'deferred|connect 1'
}

@test "a token logs in, and is never tried as a password" {
    stop_sink
    start_sink --account smtp:outbox:the-token --without XOAUTH2
    configure '.routes.mail += {username: "outbox", oauth2_token: "the-token"}'
    enqueue order:1
    run -69 pipeline
    assert_equal "$(last_attempt) $(traced login)" 'deferred|auth| 0'

    stop_sink
    start_sink --account smtp:outbox:the-token
    notify-admin resume mail
    run -0 pipeline
    assert_equal "$(taken .account)" outbox
}

@test "Postfix delivers, refuses a dead address, and denies a sender and relaying" {
    needs postfix
    postfix_start --local u1 smtpd_reject_unlisted_recipient=yes \
        smtpd_relay_restrictions=reject_unauth_destination \
        'smtpd_sender_restrictions=check_sender_access inline:{banned@example.com=REJECT}'
    configure ".routes.mail.url = \"smtp://127.0.0.1:$POSTFIX_PORT\""
    add_contact gone email=gone@local.test
    add_contact here email=u1@local.test
    enqueue order:1 recipient=gone
    enqueue order:2 recipient=here
    run -0 pipeline --jobs 1
    assert_equal "$(attempts order:1 outcome stage code)" 'rejected|rcpt|550'
    wait_until grep -q "$(attempts order:2 remote_id): to=<u1@local.test>.*status=sent" "$POSTFIX_LOG"
    run grep -rhi '^Message-ID:' "$POSTFIX_DIR/mail/u1/new"
    assert_output "Message-ID: <$(attempts order:2 message_id)>"

    enqueue order:3
    run -69 pipeline
    assert_equal "$(attempts order:3 outcome stage code)" 'deferred|rcpt|554'

    configure '.routes.mail.return_path = "banned@example.com"'
    enqueue order:4 recipient=here priority=1
    run -69 pipeline --jobs 1
    assert_equal "$(attempts order:4 outcome stage code)" 'deferred|rcpt|554'
}
