# shellcheck shell=bash
# What the suites of notify-feedback share.

message_id() { attempts "$1" message_id | tail -n 1; }
strays() { sql 'SELECT count(*) FROM notify_strays'; }

# ledger_state: changes with any write that notify-feedback could make.
ledger_state() {
    sql 'SELECT sum(revision) FROM notify_work; SELECT * FROM notify_strays ORDER BY digest;
         SELECT count(*) FROM notify_queue_ids; SELECT * FROM notify_receipts ORDER BY 1, 2'
}

# dsn MESSAGE_ID RECIPIENT ACTION STATUS WORDS [ENVID]: an RFC 3464 report.
dsn() {
    cat <<END
From: MAILER-DAEMON@relay.example
Subject: Delivery report
Content-Type: multipart/report; report-type=delivery-status; boundary=part

--part

This is a report on your message.
--part
Content-Type: message/delivery-status

Reporting-MTA: dns; relay.example${6:+
Original-Envelope-Id: $6}

Final-Recipient: rfc822; $2
Action: $3
Status: $4
Diagnostic-Code: smtp; $5
--part
Content-Type: text/rfc822-headers

Message-ID: <$1>
--part--
END
}

dead_bounce() { dsn "$1" "$2" failed 5.1.1 "550 5.1.1 <$2>: User unknown" "${3:-}"; }

# complaint MESSAGE_ID [TYPE]: an RFC 5965 report.
complaint() {
    cat <<END
From: feedback@provider.example
Subject: FW: Order PO-1
Content-Type: multipart/report; report-type=feedback-report; boundary=part

--part

A user has reported this message.
--part
Content-Type: message/feedback-report

Feedback-Type: ${2:-abuse}
--part
Content-Type: message/rfc822

Message-ID: <$1>

Your order is in.
--part--
END
}

mbox_entry() {
    echo 'From MAILER-DAEMON  Thu Dec 31 06:00:00 2026'
    "$@"
    echo
}
