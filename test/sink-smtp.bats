#!/usr/bin/env bats
# notify-sink's SMTP side, as seen by curl and by a bare socket.

load helpers

setup() {
    sqlite_only "the sink has no ledger"
    isolate
    printf 'Message-ID: <one@example.com>\r\nSubject: Hi\r\n\r\nText\r\n' >mail.eml
}

# send [RECIPIENT [CURL OPTION...]]
send() {
    curl -sS --max-time 20 "$SMTP_URL" -T mail.eml --mail-from shop@example.com \
        --mail-rcpt "${1:-ann@example.com}" "${@:2}"
}

# say LINE...: sends them all at once, and prints the replies up to the end of the connection.
say() {
    local socket
    exec {socket}<>"/dev/tcp/127.0.0.1/$SMTP_PORT"
    printf '%s\r\n' "$@" >dialogue
    cat dialogue >&"$socket"
    timeout 20 tr -d '\r' <&"$socket"
    exec {socket}>&-
}

codes() { say "$@" | sed -n 's/^\([0-9]*\) .*/\1/p' | paste -sd ' '; }
one_mail() { codes 'HELO c' 'MAIL FROM:<>' 'RCPT TO:<a@b>' DATA '' . QUIT; }

@test "the sink logs each copy with its envelope and headers, and keeps the mail" {
    start_sink --maildir box
    run codes 'EHLO c' 'MAIL FROM:<shop@example.com> SIZE=90 ENVID=a+2Bb SMTPUTF8' \
        'RCPT TO:<ann@example.com> NOTIFY=FAILURE' 'RCPT TO:<李@example.com>' DATA \
        'message-id:' ' <one@example.com>' 'Subject: =?UTF-8?B?6K6i5Y2V?=' ' 1001' '' \
        '..dot' 'Subject: not this' . QUIT
    assert_output '220 250 250 250 250 354 250 221'
    run taken '[.message_id, .channel, .sender, .recipient, .envid, .subject, .connection] | join("|")'
    assert_output 'one@example.com|mail|shop@example.com|ann@example.com|a+b|订单 1001|1
one@example.com|mail|shop@example.com|李@example.com|a+b|订单 1001|1'
    assert_equal "$(copies '(.time / 1000 - now) | fabs < 60')" 2
    assert grep -qx .dot "$(taken .file | uniq)"
    assert_equal "$(stat -c %a sink.log)" 600
}

@test "the sink refuses what it did not offer, and sloppy mail" {
    start_sink --without dsn,SMTPUTF8,8BITMIME --size 2000
    run say 'EHLO c' QUIT
    assert_line '250-SIZE 2000'
    refute_line --regexp 'DSN|UTF8|8BIT|AUTH'
    run codes 'MAIL FROM:<>' 'EHLO c' 'MAIL FROM:<> ENVID=x' 'MAIL FROM:<> SMTPUTF8' \
        'MAIL FROM:<> SIZE=2001' 'MAIL FROM:<李@b>' 'MAIL a' 'RCPT TO:<a@b>' DATA STARTTLS QUIT
    assert_output '220 503 250 555 555 552 553 501 503 554 502 221'

    local body
    for body in $'a\n.\nb' $'a\rb' 李 "$(printf %999s a)" "$(printf '%900s\r\n' a b c)"; do
        run codes 'HELO c' 'MAIL FROM:<>' 'RCPT TO:<a@b>' DATA "$body" . QUIT
        assert_output --regexp '^220 250 250 250 354 55[24] 221$'
    done
    assert_equal "$(copies)" 0

    SINK=plain start_sink --without PIPELINING
    assert_equal "$(one_mail)" '220 554'
    send
}

@test "with an account the sink takes mail only after a login" {
    start_sink --account smtp:outbox:pass:word
    run ! send
    run -67 send ann@example.com --user outbox:wrong
    send ann@example.com --user outbox:pass:word --login-options AUTH=PLAIN
    send ann@example.com --user outbox:pass:word --login-options AUTH=LOGIN --sasl-ir
    send ann@example.com --user outbox: --oauth2-bearer pass:word
    fault defer at=auth account=outbox
    run -67 send ann@example.com --user outbox:pass:word
    assert_equal "$(copies '.account == "outbox"') $(copies)" '3 3'
    assert_equal "$(traced login .ok) $(traced login)" '3 5'
}

@test "a fault strikes at its stage, and a copy exists only from the reply on" {
    start_sink
    local fault copies replies before=0
    while IFS='|' read -r fault copies replies; do
        eval "fault $fault times=1"
        assert_equal "$fault: $(one_mail)" "$fault: $replies"
        assert_equal "$fault: $(copies)" "$fault: $((before += copies))"
    done <<'END'
refuse at=connect|0|554
defer at=hello|0|220 421
refuse at=mail|0|220 250 550 503 554 502 502 221
defer at=rcpt|0|220 250 250 450 554 502 502 221
defer at=data reply='421 4.7.0 Go away'|0|220 250 250 250 421
refuse at=body|0|220 250 250 250 354 554
refuse|0|220 250 250 250 354 554 221
defer reply=$'452-two\n452 lines'|0|220 250 250 250 354 452 221
close at=connect|0|
close at=rcpt|0|220 250 250
close|0|220 250 250 250 354
lose|1|220 250 250 250 354
refuse at=reply reply='999 What'|1|220 250 250 250 354 999 221
defer at=idle|1|220 250 250 250 354 250 421
close at=quit|1|220 250 250 250 354 250
delay for=1ms|1|220 250 250 250 354 250 221
END
    fault reset times=1
    run -56 send
    # Not with curl, which would wait two minutes for the reply to its QUIT, whatever --max-time.
    fault hang times=1
    local socket
    exec {socket}<>"/dev/tcp/127.0.0.1/$SMTP_PORT"
    printf '%s\r\n' 'HELO c' 'MAIL FROM:<>' 'RCPT TO:<a@b>' DATA '' . QUIT >&"$socket"
    wait_until prints 1 traced fault '.action == "hang"'
    run -124 timeout 0.3 cat <&"$socket"
    assert_regex "${lines[-1]}" '^354 '
    exec {socket}>&-
    assert_equal "$(copies)" "$before"

    fault drip at=connect for=1ms
    run head -c 24 <"/dev/tcp/127.0.0.1/$SMTP_PORT"
    assert_output $'451-slowly\r\n451-slowly\r'
}

@test "faults choose by recipient, by count and by seeded chance" {
    start_sink --fault 'refuse at=rcpt to=Bob@example.com' --fault 'defer after=1 times=2'
    run ! send bob@example.com
    local results=''
    for _ in 1 2 3 4; do
        send 2>/dev/null && results+=y || results+=n
    done
    assert_equal "$results" ynny
    clear_faults
    send bob@example.com

    local name
    for name in 7 07 8; do
        SINK=$name start_sink --seed "${name#0}" --fault 'refuse at=rcpt chance=0.5'
        codes 'HELO c' 'MAIL FROM:<>' 'RCPT TO:<'{1..40}'@b>' QUIT >"$name.codes"
    done
    assert cmp 7.codes 07.codes
    refute cmp -s 7.codes 8.codes
}

@test "held mails wait side by side until released, and a stopping sink takes none" {
    start_sink --fault hold
    local senders=() sender
    for sender in a b c; do
        background "$sender" send
        senders+=("$PID")
    done
    wait_until prints 3 held
    assert_equal "$(copies) $(most_connections)" '0 3'
    release
    for sender in "${senders[@]}"; do
        finish "$sender"
        assert_success
    done
    assert_equal "$(copies)" 3

    fault hold
    background late send
    wait_until prints 4 held
    local port=$SMTP_PORT idle
    exec {idle}<>"/dev/tcp/127.0.0.1/$port"
    read -ru "$idle" _
    stop_sink
    start_sink
    assert_equal "$SMTP_PORT $(copies)" "$port 3"
}

@test "the sink says what is wrong with its options, and acknowledges nothing it cannot log" {
    start_sink
    local words
    for words in explode 'refuse at=rpct' 'refuse tims=1' 'refuse times=0' 'refuse chance=2' \
        'delay for=soon' 'refuse 550' 'lose at=mail' 'refuse at=mail to=a@b' \
        'close at=connect via=twilio' 'refuse at=query via=smtp' 'refuse via=oauth2' \
        'undelivered via=webhook' 'redirect at=rcpt' 'refuse to=a@b to=c@d' 'hang for=5s' \
        'delay status=500' 'refuse via=smtp code=550'; do
        run -64 eval "fault $words"
    done
    run -64 notify-sink --smtp 0 --without STARTTLS
    run -64 notify-sink --smtp 0 --account smtp:lonely
    run -64 notify-sink --smtp 0 --fault 'refuse reply="'
    run -64 notify-sink --smtp 0 --events ses:http://127.0.0.1:1/ses --signing-key ses:key
    assert_output --partial 'ses signs nothing'
    run -64 notify-sink clear
    run -69 notify-sink clear --control absent
    run -69 notify-sink --smtp "$SMTP_PORT"
    assert_output --partial "port $SMTP_PORT"
    run -74 notify-sink --smtp 0 --control sink.control
    NOTIFY_SINK=sink.control notify-sink clear

    SINK=boxed start_sink --maildir box
    rmdir box/tmp
    assert_equal "$(one_mail) $(SINK=boxed copies)" '220 250 250 250 354 452 221 0'

    background full notify-sink --smtp 0 --log /dev/full --ports full.ports
    wait_until test -e full.ports
    SMTP_PORT=$(jq .smtp full.ports) run one_mail
    refute_output --partial '354 250'
    finish "$PID"
    assert_failure 74
}
