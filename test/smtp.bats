#!/usr/bin/env bats
# Each outcome at each stage of SMTP, judged by the sink's log.

load helpers
load faults
setup() { setup_outbox; }

@test "a refusal is sorted by its stage and its words" {
    each_fault mail outcome stage code <<'END'
refuse at=rcpt => rejected|rcpt|550|failed 0 0
defer at=rcpt => deferred|rcpt|450|pending 0 0
refuse at=data => rejected|data|554|failed 0 0
defer at=data => deferred|data|451|pending 0 0
refuse at=final => rejected|final|554|failed 0 0
defer at=final => deferred|final|451|pending 0 0
refuse at=mail 'reply=552 5.3.4 Too big' => rejected|mail|552|failed 0 0
refuse at=connect => deferred|connect|554|pending 0 69
defer at=hello => deferred|connect|421|pending 0 69
refuse at=mail => deferred|mail|550|pending 0 69
defer at=mail 'reply=421 4.3.2 Busy' => deferred|mail|421|pending 0 69
refuse at=rcpt 'reply=554 5.7.1 Relay access denied' => deferred|rcpt|554|pending 0 69
END
}

@test "a broken connection is unknown only once the dot may have left" {
    each_fault mail outcome stage code <<'END'
close at=connect => deferred|connect||pending 0 69
close at=mail => deferred|mail||pending 0 0
close at=rcpt => deferred|rcpt||pending 0 0
close at=data => deferred|data||pending 0 0
close at=final => unknown|final||pending 0 0
lose => unknown|final||pending 1 0
close at=idle => accepted|final|250|accepted 1 0
refuse at=data 'reply=250 Out of turn' => deferred|data||pending 0 0
refuse at=final reply=garbage => unknown|final||pending 0 0
hang at=quit => accepted|final|250|accepted 1 0
END
}

@test "a server that hangs or drips is left at the timeout" {
    configure '.routes.mail.timeout = "500ms"'
    each_fault mail outcome stage code <<'END'
hang at=connect => deferred|connect||pending 0 69
drip at=hello for=5ms => deferred|connect||pending 0 69
drip at=rcpt for=5ms => deferred|rcpt||pending 0 0
hang at=final => unknown|final||pending 0 0
drip at=reply for=5ms => unknown|final||pending 1 0
END
}

@test "a large mail that is cut off in its body is certainly not sent" {
    { printf 'Subject: Large\n\n{{#order_no}}\n' && yes "$(printf %099d 0)" | head -n 10000 &&
        printf '{{/order_no}}\n'; } >templates/order_created.txt
    local data='data={"order_no":[1,2,3,4,5,6,7,8]}'
    fault reset at=body times=1
    enqueue order:1 "$data"
    run -0 pipeline
    assert_equal "$(attempts order:1 outcome stage) $(copies)" 'deferred|body 0'

    enqueue order:2 "$data"
    enqueue order:3 'data={"order_no":[1,2,3,4,5,6,7,8,9]}'
    run -0 pipeline
    assert_equal "$(copies '.size > 8000000')" 1
    assert_equal "$(intent order:3 state reason)" 'skipped|bad_data'
}

@test "refusals leave the connection fit for the next mail, with or without PIPELINING" {
    local without
    for without in DSN PIPELINING; do
        SINK=$without start_sink --without "$without" --fault 'refuse at=rcpt to=u2@example.com' \
            --fault 'refuse at=data to=u3@example.com' --fault 'refuse at=final to=u4@example.com'
        new_database "${without,,}"
        write_config
        rm notify.key
        notify-admin init >/dev/null
        enqueue_many 6
        run -0 pipeline --jobs 1
        assert_equal "$(states)" 'accepted=3 failed=3'
        assert_equal "$(SINK=$without taken .recipient | sort | xargs)" 'u1@example.com u5@example.com u6@example.com'
        assert_equal "$(SINK=$without traced connect)" 1
    done
    assert_equal "$(SINK=PIPELINING copies .envid) $(SINK=DSN copies .envid)" '3 0'
    assert_equal "$(attempts order:1 remote_id)" "$(SINK=PIPELINING taken 'select(.recipient == "u1@example.com").remote_id')"
}

@test "a server that ends a used connection gets a new one, at no cost" {
    fault close at=idle times=1
    fault defer at=idle times=1
    fault close at=rcpt to=u4@example.com times=1
    fault defer at=data to=u5@example.com times=1 'reply=421 4.7.0 Enough for one session'
    fault defer at=mail after=8 times=1 'reply=451 4.4.2 Timeout waiting for data from client.'
    fault defer at=rcpt to=u10@example.com times=1 'reply=451 4.4.2'
    fault refuse at=mail after=14 times=1 'reply=554 5.7.1 Too many messages in this session'
    enqueue_many 12
    run -0 pipeline --jobs 1
    assert_equal "$(states) $(copies)" 'accepted=12 12'
    assert_equal "$(sql 'SELECT count(*) FROM notify_attempts')" 12
    assert_equal "$(traced connect)" 8
}

@test "one mail that always breaks the connection holds up no other" {
    fault close at=rcpt to=u2@example.com
    enqueue_many 4
    run -0 pipeline --jobs 1
    assert_equal "$(states) $(copies)" 'accepted=3 pending=1 3'
    assert_equal "$(intent order:2 attempts copies_max)" '1|0'
}

@test "a spare reply is never taken for another mail's" {
    fault refuse at=data to=u1@example.com reply=$'354 Go\r\n250 Spare'
    fault refuse at=final to=u2@example.com reply=$'451 4.3.0 Later\r\n550 5.1.1 No such user'
    enqueue_many 3
    run -0 pipeline --jobs 1
    assert_equal "$(sql 'SELECT outcome FROM notify_attempts ORDER BY intent_id' | xargs)" 'deferred deferred accepted'
    assert_equal "$(taken .recipient)" u3@example.com
}

@test "what the server cannot carry is refused without asking it" {
    add_contact wide email=张三@example.com
    enqueue order:1 recipient=wide
    run -0 pipeline
    assert_equal "$(taken .recipient)" 张三@example.com

    stop_sink
    start_sink --without SMTPUTF8 --size 1000
    enqueue order:2 recipient=wide
    enqueue order:3 "data={\"order_no\":\"$(printf %01000d 0)\"}"
    enqueue order:4
    run -0 pipeline --jobs 1
    assert_equal "$(states) $(traced refusal)" 'accepted=2 failed=2 0'
}

@test "the history keeps the server's words, but none that echo the message" {
    fault refuse 'reply=554 5.7.1 u1@example.com: banned word Zebra in: Your order Zebra is in.'
    enqueue order:1 'data={"order_no":"Zebra"}'
    run -0 pipeline
    run attempts order:1 reply
    assert_output --partial 'banned word'
    refute_output --regexp 'Zebra|Your order|u1@'

    clear_faults
    fault refuse 'reply=554 5.7.1 Banned subject: Order Authentication required'
    enqueue order:2 'data={"order_no":"Authentication required"}'
    run -0 pipeline
    assert_equal "$(attempts order:2 outcome)" rejected

    clear_faults
    fault refuse 'reply=554 5.7.1 Banned: O&#39;Neil and O%27Neil'
    enqueue order:3 "data={\"order_no\":\"O'Neil\"}"
    run -0 pipeline
    assert_equal "$(attempts order:3 reply)" '5.7.1 Banned: *** and ***'
}

@test "a refusal is sorted before it is redacted, but an echo suppresses nobody" {
    fault refuse times=1 'reply=554 Banned words: no such user'
    fault refuse times=1 'reply=554 We do not take: no such user'
    fault refuse 'reply=554 Message rejected: Email address is not verified'
    enqueue order:1 'data={"order_no":"no such user"}'
    enqueue order:2 'data={"order_no":"no such user"}'
    enqueue order:3 'data={"order_no":"verified"}'
    run -69 pipeline --jobs 1
    assert_equal "$(attempts order:3 outcome reply)" 'deferred|Message rejected: Email address is not ***'
}
