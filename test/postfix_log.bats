#!/usr/bin/env bats
# Evidence from Postfix's log.

load helpers
load feedback

setup() {
    setup_outbox
    configure '.events.order_created.unknown_resends = 0'
}

# in_doubt N: order:1 to order:N in review, with their message ids in IDS[1] to IDS[N].
in_doubt() {
    fault lose
    enqueue_many "$1"
    all_in_review() { notify-admin resume mail && pipeline -q; prints "review=$1" states; }
    wait_until all_in_review "$1" >/dev/null 2>&1
    mapfile -t -O 1 IDS < <(sql 'SELECT message_id FROM notify_attempts ORDER BY intent_id')
}

fates() { sql "SELECT state || '/' || coalesce(delivery, '') FROM notify_intents ORDER BY id" | paste -sd ' '; }

# Each prints one line, from the host $HOST and the instance $NAME at the time $AT.
line() { echo "${AT:-Dec  3 06:00:00} ${HOST:-mx} ${NAME:-postfix}/$1[77]: $2: $3"; }
opened() { line cleanup "$1" "message-id=<$2>"; }
active() { line qmgr "$1" 'from=<shop@example.com>, size=512, nrcpt=1 (queue active)'; }
removed() { line qmgr "$1" removed; }
# result QUEUE_ID USER AGENT DSN STATUS [ORIGINAL_USER]
result() {
    line "$3" "$1" "to=<$2@example.com>, ${6:+orig_to=<$6@example.com>, }relay=$3, delay=1, dsn=$4, status=$5"
}
dead() { result "$1" "$2" smtp 5.1.1 'bounced (host mx said: 550 User unknown (in reply to RCPT TO command))' "${3:-}"; }

@test "what each line proves" {
    in_doubt 10
    {
        for n in {1..10}; do opened "A$n" "${IDS[n]}"; done
        line cleanup A1 'milter-reject: END-OF-MESSAGE from app: 5.7.1 No; from=<shop@example.com>'
        active A2
        result A3 u3 smtp 2.0.0 'sent (250 Ok)'
        result A4 U4 virtual 2.0.0 'sent (delivered to maildir)'
        result A5 u5 lmtp 2.0.0 'sent (250 from MTA: 250 Ok: queued as B5)'
        dead A6 u6
        dead A7 archive
        dead A8 member u8
        result A9 u9 smtp 4.4.1 'deferred (timed out)'
        result A10 archive smtp 4.4.1 'deferred (timed out)'
        for queue in A9 A10; do line qmgr "$queue" 'from=<shop@example.com>, status=expired, returned to sender'; done
    } >log
    run -0 notify-feedback postfix-log --dry-run log
    assert_equal "$(states)" review=10
    notify-feedback postfix-log -q log
    assert_equal "$(fates)" "review/ accepted/ accepted/ accepted/delivered accepted/ accepted/bounced \
accepted/ accepted/bounced accepted/bounced accepted/"
    assert_equal "$(sql 'SELECT intent_id FROM notify_suppressions')" 6

    before=$(ledger_state)
    run -0 notify-feedback postfix-log log
    refute_output
    assert_equal "$(ledger_state)" "$before"
}

@test "a discard is no delivery, and vague words after the dot no dead address" {
    in_doubt 8
    {
        for n in {1..8}; do opened "A$n" "${IDS[n]}"; done
        result A1 u1 lmtp 2.7.0 'sent (250 2.7.0 Ok, discarded, id=1-01 - spam)'
        result A2 u2 local 2.0.0 'sent (delivered to file: /dev/null)'
        result A3 u3 lmtp 2.0.0 'sent (250 2.0.0 <bounce.desk@example.com> Saved)'
        result A4 u4 smtp 5.0.0 'bounced (host mx said: 550 Mailbox unavailable (in reply to end of DATA command))'
        result A5 u5 smtp 5.0.0 'bounced (host mx said: 550 Mailbox unavailable (in reply to RCPT TO command))'
        result A6 u6 lmtp 2.0.0 'sent (250 2.0.0 from MTA(smtp:[127.0.0.1]:10025): 250 OK id=1abc-0001-AA)'
        result A7 u7 lmtp 2.5.0 'sent (250 2.5.0 OK (A1B2C3))'
        result A8 u8 lmtp 2.0.0 'sent (250 2.0.0 Message deleted as spam)'
    } >log
    notify-feedback postfix-log -q log
    assert_equal "$(fates)" 'accepted/ accepted/ accepted/delivered accepted/bounced accepted/bounced accepted/ accepted/ accepted/'
    assert_equal "$(sql 'SELECT intent_id FROM notify_suppressions')" 5
}

@test "every form of line" {
    in_doubt 8
    local n=0 form
    for form in 'Dec 31 06:00:00.123456 mx postfix/%s[1]: %s' '2026-12-31T06:00:00.123456+08:00 mx postfix-out/%s[1]: %s' \
        '2026-12-31T06:00:00+0000 mx postfix/a/%s[1]: %s\r' 'Thu 2026-12-31 06:00:00 UTC mx postfix/%s[1]: %s' \
        '<22>1 2026-12-31T06:00:00Z mx postfix/%s 1 - - %s' '[  12.345678] mx postfix/%s[1]: %s' '%.0s%s' \
        '{"_HOSTNAME":"mx","__REALTIME_TIMESTAMP":"1798696800000000","SYSLOG_IDENTIFIER":"postfix/%s","MESSAGE":"%s"}'; do
        n=$((n + 1))
        # shellcheck disable=SC2059
        printf "$form\n" qmgr "4Yk${n}z: from=<shop@example.com>, size=1, nrcpt=1 (queue active)" >>late
        # shellcheck disable=SC2059
        printf "$form\n" cleanup "4Yk${n}z: message-id=<${IDS[n]}>" >>early
    done
    printf 'Dec 31 06:00:00 mx sshd[1]: \xff\n-- No entries --\n' >>early
    notify-feedback postfix-log -q early late
    assert_equal "$(states)" accepted=8
}

@test "a log may be read a line at a time, and what is kept between runs holds no address" {
    in_doubt 3
    one_by_one() { while read -r; do notify-feedback postfix-log -q <<<"$REPLY"; done; }
    {
        for n in 1 2 3; do opened "A$n" "${IDS[n]}"; done
        AT='Dec  5 01:00:00' dead A1 u1
        result A2 u2 smtp 4.4.1 'deferred (u2@example.com timed out)'
        result A3 archive smtp 4.4.1 'deferred (timed out)'
    } | one_by_one
    run sql 'SELECT * FROM notify_queue_ids'
    assert_output --partial deferred
    refute_output --regexp 'u[0-9]@'
    {
        for n in 2 3; do line qmgr "A$n" 'from=<shop@example.com>, status=expired, returned to sender'; done
        for n in 1 2 3; do AT='Dec  5 01:00:00' removed "A$n"; done
    } | one_by_one
    assert_equal "$(fates)" 'accepted/bounced accepted/bounced accepted/'
    assert_equal "$(sql 'SELECT intent_id FROM notify_suppressions')" 1
    assert_equal "$(sql 'SELECT count(*) FROM notify_queue_ids')" 0
}

@test "a queue id that another message, host or instance uses proves nothing of ours" {
    in_doubt 6
    {
        opened A1 "${IDS[1]}" && opened A1 foreign@example.com && active A1 && dead A1 u1
        opened A2 "${IDS[2]}" && HOST=other active A2 && HOST=other dead A2 u2
        opened A3 "${IDS[3]}" && NAME=postfix-in opened A3 foreign@example.com
        NAME=postfix-in active A3 && NAME=postfix-in dead A3 u3
        opened A4 "${IDS[4]}" && active A4 && removed A4
        opened A5 "${IDS[5]}"
        opened A6 "${IDS[6]}" && NAME=postfix-slow dead A6 u6
    } | notify-feedback postfix-log -q
    AT='Dec  3 06:00:05' opened A5 foreign@example.com | notify-feedback postfix-log -q
    for n in 4 5; do AT='Dec  3 06:00:09' dead "A$n" "u$n" && AT='Dec  2 06:00:00' dead "A$n" "u$n"; done |
        notify-feedback postfix-log -q
    assert_equal "$(fates)" 'review/ review/ review/ accepted/ review/ accepted/bounced'
}

@test "other people's mail leaves nothing behind, and a compressed log is refused" {
    life=$(opened QUEUE other@example.com && active QUEUE && dead QUEUE someone && removed QUEUE)
    seq 300 | awk -v life="$life" '{ text = life; gsub(/QUEUE/, "F" $1, text); print text }' >log
    before=$(ledger_state)
    run -0 notify-feedback postfix-log log
    refute_output
    assert_equal "$(ledger_state)" "$before"

    gzip log
    run -65 notify-feedback postfix-log log.gz
    assert_output --partial zcat
}

@test "from a pipe that stays open, evidence is recorded as it comes" {
    in_doubt 1
    opened A1 "${IDS[1]}" >log
    follow() { tail -n +1 -F log | notify-feedback postfix-log; }
    background follow follow
    active A1 >>log
    wait_until grep -q '"state":"accepted"' follow.out
}

# Passes SMTP on to Postfix, but hangs up in place of the reply to the final dot.
swallow_final_reply() {
    exec python3 -c '
import select, socket, sys
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as relay:
        while True:
            source = select.select([client, relay], [], [])[0][0]
            data = source.recv(65536)
            if not data or (source is relay and b"queued as" in data):
                break
            (relay if source is client else client).sendall(data)' "$@"
}

@test "a real Postfix's log settles a swallowed 250, and its own bounce suppresses" {
    needs postfix python3
    postfix_start --local ann --local shop
    port=$(free_port)
    background proxy swallow_final_reply "$port" "$POSTFIX_PORT"
    wait_until listening "$port"
    configure ".routes.mail += {url: \"smtp://127.0.0.1:$port\", from: \"shop@local.test\"}"
    add_contact ann email=ann@local.test
    add_contact ghost email=ghost@local.test
    enqueue order:1 recipient=ann
    enqueue order:2 recipient=ghost
    pipeline -q
    assert_equal "$(states)" review=2
    wait_until at_least 3 grep -c ': removed$' "$POSTFIX_LOG"

    run -0 notify-feedback postfix-log --dry-run "$POSTFIX_LOG"
    assert_equal "$(jq -c 'select(.dead) | [.id, .status]' <<<"$output")" '[2,"5.1.1"]'
    run -0 notify-feedback mail "$POSTFIX_DIR/mail/shop"
    assert_output --partial '{"id":2,"kind":"bounced","status":"5.1.1","dead":true,"result":"added"'
    enqueue order:3 recipient=ghost
    pipeline -q

    notify-feedback postfix-log -q "$POSTFIX_LOG"
    assert_equal "$(fates) $(intent order:3 reason)" 'accepted/delivered accepted/bounced skipped/ suppressed'
    assert_equal "$(sql 'SELECT sum(copies_min), sum(copies_max) FROM notify_intents') $(strays)" '2|2 0'
}
