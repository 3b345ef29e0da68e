#!/usr/bin/env bats
# The headers that hosted mail services are given, and finding an attempt by a relay's own id.

load helpers
load feedback
setup() { setup_outbox --maildir maildir; }

# header NAME: that of the last mail taken.
header() { sed -n "1,/^\$/s/^$1: //p" "$(taken .file | tail -n 1)"; }

# send_by SERVICE [JQ]: one new mail. Sets TOKEN to that of its attempt.
send_by() {
    configure ".routes.mail |= (del(.configuration_set) | .service = \"$1\" | ${2:-.})"
    enqueue "order:$1"
    pipeline -q
    TOKEN=$(taken .envid | tail -n 1)
}

@test "each service gets the header that brings the attempt's token back" {
    send_by ses '.configuration_set = "shop-events"'
    assert_equal "$(header X-SES-MESSAGE-TAGS) $(header X-SES-CONFIGURATION-SET)" "notify=$TOKEN shop-events"
    send_by sendgrid
    assert_equal "$(header X-SMTPAPI | jq -r .unique_args.notify)" "$TOKEN"
    send_by mailgun
    assert_equal "$(header X-Mailgun-Variables | jq -r .notify)" "$TOKEN"
    send_by postmark
    assert_equal "$(header X-PM-Metadata-notify) $(header X-PM-KeepID)" "$TOKEN true"

    configure '.routes.mail.configuration_set = "shop-events"'
    run -78 notify-admin check
    assert_output --partial '"configuration_set" needs "service": "ses"'
}

@test "Resend gets the same key after a lost reply" {
    fault lose times=1
    send_by resend
    local key
    key=$(header Resend-Idempotency-Key)
    run -0 at_time '+2 minutes' pipeline
    assert_equal "$(copies) $(header Resend-Idempotency-Key)" "2 ${key:?}"
}

@test "the id in a 250 finds the attempt: in a bounce, in JSON and in show" {
    local ses=0100018c2f3a4b5c-1a2b3c4d-1111-2222-3333-444455556666-000000 n=0 reply
    for reply in "Ok $ses" '2.0.0 Ok: queued as 4F2A1B' 'OK id=1rXyZa-000AbC-2D' 'Ok: queued as 77AA01' \
        'Ok: queued as TWICE1' 'Ok: queued as TWICE1'; do
        fault refuse at=reply "to=u$((n += 1))@example.com" "reply=250 $reply"
    done
    notify-feedback json -q <<<'{"remote_id":"77AA01","kind":"delivered"}'
    enqueue_many 6
    run -0 pipeline
    assert_equal "$(notify-reconcile show "$ses" | jq -r '.object // empty' | head -n 1)" order:1

    dead_bounce "$ses@email.amazonses.com" u1@example.com >amazon
    dead_bounce new@relay.example u2@example.com | sed '/^Reporting-MTA/aX-Postfix-Queue-ID: 4F2A1B' >postfix
    dead_bounce 20261231.1@relay.example u3@example.com |
        sed '/^Message-ID/aReceived: from app by relay.example with esmtp (Exim 4.96)\n\tid 1rXyZa-000AbC-2D' >exim
    sed s/u2@/stranger@/ postfix >stranger
    run -0 notify-feedback mail stranger
    assert_equal "$(intent order:2 delivery)" ''

    run -0 notify-feedback mail amazon postfix exim
    run -0 notify-feedback json <<<'{"remote_id":"TWICE1","kind":"delivered"}'
    assert_equal "$(sql "SELECT coalesce(delivery, '-') FROM notify_intents ORDER BY object" | xargs)" \
        'bounced bounced bounced delivered - -'
    assert_equal "$(strays)" 1
}
