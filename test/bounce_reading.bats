#!/usr/bin/env bats
# How notify-feedback mail judges a mail. Each one here quotes the Message-ID of intent 1.

load helpers
load feedback

setup() {
    setup_outbox
    enqueue order:1
    pipeline -q
    ID=$(message_id order:1)
    mkdir mails
}

# mail NAME FROM SUBJECT BODY [HEADER...]: NAME is KIND.dead.WHAT or KIND.live.WHAT.
mail() {
    printf '%s\n' "From: $2" "Subject: $3" "${@:5}" '' "$4" >"mails/$1"
}

# returned NAME SUBJECT BODY [HEADER...]: from a mailer daemon, and with our mail below.
returned() {
    mail "$1" MAILER-DAEMON@relay.example "$2" "$3

Received: from app.example by relay.example
Message-ID: <$ID>
Subject: Unknown user; delivery delayed

Mailbox full. We will retry. I am out of the office." "${@:4}"
}

# Lists the mails that are not judged as their names say.
misjudged() {
    notify-feedback mail --dry-run mails >judged
    assert_equal "$(wc -l <judged)" "$(find mails -type f | wc -l)"
    jq -c '"mails/\(.kind).\(if .dead then "dead" else "live" end)." as $name
        | select((.file | startswith($name) | not) or (.kind != "none" and .id != 1))' judged
}

@test "reports for machines" {
    dead_bounce "$ID" u1@example.com >mails/bounced.dead.unknown
    dead_bounce "$ID" u1@example.com | sed 's/$/\r/' >mails/bounced.dead.crlf
    dead_bounce "$ID" u1@example.com | sed 's/boundary=part/boundary=lost/' >mails/bounced.dead.broken
    dead_bounce other@example.com u1@example.com "$(taken .envid)" >mails/bounced.dead.envid
    dsn "$ID" u1@example.com failed 5.0.0 '550 No such user' >mails/bounced.dead.words
    dsn "$ID" u1@example.com error 5.0.0 '550 No such user' >mails/bounced.dead.opensmtpd
    dsn "$ID" u1@example.com failed 5.1.1 '550 5.1.1 message size exceeded' >mails/bounced.live.size
    dsn "$ID" u1@example.com failed 5.2.2 '552 Mailbox full' >mails/bounced.live.full
    dsn "$ID" u1@example.com failed 5.1.1 '550 5.7.1 Go away' >mails/bounced.live.block
    dsn "$ID" u1@example.com failed 5.1.0 '550 Sender address rejected: User unknown' >mails/bounced.live.sender
    dsn "$ID" u1@example.com failed 4.4.7 '450 User unknown' >mails/bounced.live.expired
    dsn "$ID" u1@example.com delayed 4.1.1 '450 User unknown' >mails/delayed.live.report
    dsn "$ID" u1@example.com delivered 2.0.0 '250 Ok' >mails/delivered.live.report
    dsn "$ID" u1@example.com relayed 2.0.0 '250 Ok' >mails/none.live.relayed
    dead_bounce "$ID" u1@example.com | grep -v ^Action >mails/bounced.dead.no-action
    dead_bounce "$ID" u1@example.com | sed 's/MAILER-DAEMON/postmaster/; s/^Subject: /&Re: /' >mails/bounced.dead.re
    complaint "$ID" >mails/complained.live.abuse
    complaint "$ID" not-spam >mails/none.live.not-spam
    complaint "$ID" auth-failure >mails/none.live.dmarc
    run -0 misjudged
    refute_output
    assert_equal "$(jq -r 'select(.file | endswith("full")).status' judged)" 5.2.2
}

@test "bounces and warnings in free form" {
    returned bounced.dead.exim 'Mail delivery failed' 'The following address failed:
  u1@example.com
    Unrouteable address'
    returned bounced.live.exim 'Mail delivery failed' 'SMTP error after MAIL FROM:<shop@example.com>:
    550 No such user'
    returned bounced.dead.vague 'Undelivered Mail' '550 Mailbox unavailable (in reply to RCPT TO command)'
    returned bounced.live.vague 'Undelivered Mail' '550 Mailbox unavailable (in reply to end of DATA command)'
    returned bounced.live.filter 'Undelivered Mail' '550 Unknown user u1@example.com (in reply to end of DATA command)'
    returned bounced.live.aborted 'Notification' 'Sending to these recipients was aborted after 5 hours.'
    mail bounced.dead.mdaemon MDaemon@mail.example 'Warning: u1@example.com - User unknown!' \
        'u1@example.com - no such user here.' "References: <$ID>"
    mail bounced.live.stranger gw1@mail.example 'Mail could not be delivered' "Your mail could not be delivered. No such user.
Message-ID: <$ID>" 'Precedence: bulk'
    returned bounced.dead.qmail 'failure notice' 'Sorry, no mailbox here by that name. (#5.1.1)'
    returned bounced.live.echo 'Undeliverable: Delayed' 'Your message
  Subject: Unknown user has been delayed
could not be delivered.'
    returned bounced.live.guesses 'Undeliverable' 'Delivery failed. The address may not exist, or may be busy.'
    returned bounced.dead.german 'Unzustellbar: Order' 'Die eingegebene E-Mail-Adresse konnte nicht gefunden werden.'
    returned bounced.dead.french 'Notification' "Votre message n'a pas été distribué, car l'adresse est introuvable."
    returned bounced.dead.japanese 'Notification' 'アドレスが見つからなかったため、メールは配信されませんでした。'
    returned bounced.live.chinese '系统退信' '收件人邮箱已满，邮件无法送达。'
    returned delayed.live.english 'Notification' 'Your message could not be delivered for 4 hours: 450 User
unknown. It will be retried.'
    returned bounced.live.given-up 'Mail delivery failed' 'This is a permanent error. 451 Your message is delayed'
    returned delayed.live.queue 'Notification' 'Your message could not be delivered. It remains in the queue.'
    returned delayed.live.attempts 'Undelivered mail' 'We were unable to deliver it. More attempts will be made.'
    returned delayed.live.resend '通知' '您的邮件暂时未能投递成功，系统正在重试。'
    returned none.live.success 'Successful delivery' 'You may still hear of mail delivery errors.'
    returned delayed.live.subject 'Warning: could not send message' '451 4.4.1 No answer'
    returned delayed.live.chinese '通知' '邮件暂时无法投递，系统将继续尝试。'
    returned delayed.live.german 'Zustellung verzögert: Order' 'Die Nachricht wurde noch nicht zugestellt.'
    returned delayed.live.unknown-language 'Ilmoitus' 'Viestiä ei ole vielä toimitettu: 451 4.4.1 timeout'
    mail bounced.dead.html PostMaster@mail.example "=?gbk?B?$(printf 退信 | iconv -t gbk | base64)?=" \
        "$(echo '<style>p{}</style><td>退信原因</td><td>收件人邮件地址（u1@example.com）不存在，邮件无法送达。</td>' |
            iconv -t gbk | base64)" \
        'Content-Type: text/html; charset=gb2312' 'Content-Transfer-Encoding: base64' "References: <$ID>"
    run -0 misjudged
    refute_output
}

@test "what a person or a vacation program writes is never a bounce" {
    local answer=("In-Reply-To: <$ID>") auto=('Return-Path: <>' 'Auto-Submitted: auto-replied' "References: <$ID>")
    local paste="My message could not be delivered: 550 5.1.1 User unknown

Received: from app.example
Message-ID: <$ID>"
    mail none.live.reply u1@example.com 'Re: Order PO-1' "$paste" "${answer[@]}"
    mail none.live.retitled u1@example.com 'Delivery failed' "$paste" "${answer[@]}"
    mail none.live.pasted u1@example.com 'Undeliverable: Order PO-1' "$paste"
    mail none.live.postmaster postmaster@example.com 'Re: Undeliverable' "$paste" "${answer[@]}"
    mail none.live.away u1@example.com 'Automatic reply: Delivery failed' 'Back on Monday.' "${auto[@]}"
    mail none.live.untitled u1@example.com 'Delivery failed' 'Your message was not delivered to me.
Call 550 1234.' "${auto[@]}"
    mail none.live.left u1@example.com 'Order PO-1' 'This address no longer exists.' "${auto[@]}"
    mail none.live.daemon MAILER-DAEMON@example.com 'Out of Office' 'Room 550, ask for the key.' "${auto[@]}"
    mail none.live.daemon-words MAILER-DAEMON@example.com 'Auto reply' 'Your message will not be delivered to my phone.' "${auto[@]}"
    mail none.live.postmaster-away postmaster@example.com 'Delivery failed' 'I am on vacation.' "${auto[@]}"
    mail none.live.chinese u1@example.com '自动回复: 退信' '邮件无法送达本人。' "${auto[@]}"
    dead_bounce "$ID" u1@example.com |
        sed 's/^From: .*/From: u1@example.com/; s/^Subject: /&Fwd: /' >mails/none.live.forwarded
    head -c 3000 "$BUILD/bin/notify-feedback" >mails/none.live.binary
    run -0 misjudged
    refute_output
}

@test "the bounce of somebody's answer to our mail is not ours" {
    dead_bounce answer@example.com u1@example.com |
        sed "s/^Message-ID: .*/&\nReferences: <first@example.com>\n <$ID>/" >bounce
    run -0 notify-feedback mail bounce
    assert_equal "$(jq -c '[.kind, .id]' <<<"$output")" '["bounced",null]'
}

@test "mails come from files, mboxes, Maildirs and stdin, and a bad source spoils no other" {
    mkdir -p box/{new,cur,tmp}
    complaint "$ID" | tee box/new/1 box/cur/2:2,S box/tmp/3 >single
    { mbox_entry complaint "$ID" && printf 'From here on, more.\n\n' && mbox_entry dead_bounce "$ID" a@example.com; } >mbox
    run -66 --separate-stderr notify-feedback mail --dry-run single missing box mbox - < <(mbox_entry complaint "$ID")
    assert_equal "$(jq -r '.file' <<<"$output" | paste -sd ' ')" 'single box/new/1 box/cur/2:2,S mbox mbox#2 -'
    assert_equal "$(intent order:1 delivery)" ''

    run -0 notify-feedback mail <<<$'From: u1@example.com\n\nThanks.'
    refute_output
    run -0 --separate-stderr env -u NOTIFY_CONFIG notify-feedback mail --dry-run single
    assert_output --partial '"kind":"complained"'
}

@test "a mail that is huge or built to hurt is refused or read, and the next still counts" {
    { mbox_entry head -c 34M /dev/zero && echo && mbox_entry complaint "$ID"; } >mbox
    run -65 notify-feedback mail mbox
    assert_output --partial 'limit of 32 MiB'
    assert_equal "$(intent order:1 delivery)" complained

    { printf 'To: ' && yes a: | head -n 200000 | tr -d '\n' && printf '\n\n'; } >mails/none.live.groups
    { echo 'To: ' && yes ' a:a:a:a:a:a:a:a:a:a:' | head -n 15000 && echo; } >mails/none.live.folded
    { printf 'Content-Type: text/html\n\n' && yes '<b>é</b> ' | head -n 90000 | tr -d '\n'; } >mails/none.live.markup
    seq 5000 | sed 's/.*/Content-Type: multipart\/mixed; boundary=b&\n\n--b&/' >mails/none.live.nested
    run -0 misjudged
    refute_output
}
