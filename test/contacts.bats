#!/usr/bin/env bats
# notify-contact: the built-in contacts, subscriptions, suppression and erasing.

load helpers

setup() { setup_outbox; }

shown() { notify-contact show --recipient "$1" "${@:3}" | jq -rc "$2"; }

@test "set changes only what is given, and the version only with a change" {
    run -0 notify-contact set --recipient 007 --email ' Ann@Example.COM' --phone '138 0000 0007'
    assert_output '{"tenant":"default","recipient":"007","result":"created"}'
    run -0 notify-contact set --recipient 007 --phone +8613800000007
    assert_output --partial unchanged
    assert_equal "$(shown 007 '[.email, .phone, .version]')" '["Ann@example.com","+8613800000007","1"]'

    notify-contact set --recipient 007 --phone '' --locale zh-CN --timezone Asia/Shanghai
    assert_equal "$(shown 007 '[.email, .phone, .locale, .timezone, .version]')" \
        '["Ann@example.com",null,"zh-CN","Asia/Shanghai","2"]'

    run -65 notify-contact set --recipient 007 --locale en --email=ann
    for bad in --email=ann --phone=1.38E+10 --locale=../x --timezone=/etc/localtime; do
        run -65 notify-contact set --recipient 007 "$bad"
    done
    assert_equal "$(shown 007 .version)" 2
    run -64 notify-contact set --email ann@example.com
    run -65 notify-contact show --recipient 7
    run -65 notify-contact disable --recipient 7
}

@test "a recipient is found only within its tenant, and only while enabled" {
    notify-contact set --tenant a/b --recipient c --email inside@example.com
    notify-contact disable --recipient u1
    enqueue order:1 tenant=a recipient=b/c
    enqueue order:2 recipient=c
    enqueue order:3 tenant=a/b recipient=c
    enqueue order:4
    run -0 pipeline
    assert_equal "$(sql 'SELECT reason FROM notify_intents ORDER BY id' | paste -sd ,)" \
        no_contact,no_contact,,contact_disabled
    assert_equal "$(copies)" 1

    notify-contact enable --recipient u1
    enqueue order:5
    run -0 pipeline
    assert_equal "$(attempts order:5 outcome directory_version)" 'accepted|3'
}

@test "the choice for one event outweighs an earlier one for all, and the reverse" {
    configure '.events.news = .events.order_created | .events.reset = .events.news + {essential: true}'
    local round=0
    sent() {
        round=$((round + 1))
        for event in order_created news reset; do enqueue "round:$round" event=$event; done
        pipeline >/dev/null
        sql "SELECT event FROM notify_intents WHERE object = 'round:$round' AND state = 'accepted'
             ORDER BY id" | paste -sd ' ' >events
    }
    notify-contact unsubscribe --recipient u1 --tenant other
    notify-contact unsubscribe --recipient u1 --event news
    sent && assert_equal "$(<events)" 'order_created reset'
    notify-contact unsubscribe --recipient u1
    notify-contact resubscribe --recipient u1 --event news
    sent && assert_equal "$(<events)" 'news reset'
    assert_equal "$(shown u1 '[.unsubscribed_all, .resubscribed]')" '[true,["news"]]'
    notify-contact unsubscribe --recipient u1
    sent && assert_equal "$(<events)" reset
    notify-contact resubscribe --recipient u1
    sent && assert_equal "$(<events)" 'order_created news reset'

    run -65 notify-contact unsubscribe --recipient u1 --event nwes
    assert_output --partial 'did you mean "news"?'
}

@test "the token in a mail unsubscribes from that event, and no other token does" {
    stop_sink && start_sink --maildir mail
    configure '.events.order_created.unsubscribe_url = "https://example.com/u/{{token}}"'
    enqueue order:1
    run -0 pipeline
    token=$(sed -n 's|.*https://example.com/u/\([^>]*\)>.*|\1|p' mail/new/*)
    for bad in nonsense "2${token#1}" "$token-1" "$(taken .message_id)"; do
        run -65 notify-contact unsubscribe --token "$bad"
    done
    assert_equal "$(shown u1 .unsubscribed)" '[]'

    run -0 notify-contact unsubscribe --token "$token"
    assert_equal "$(shown u1 '[.unsubscribed_all, .unsubscribed]')" '[false,["order_created"]]'
    run -0 notify-contact unsubscribe --token "$token"
    assert_output --partial unchanged
}

@test "a dead address is suppressed in any letter case until unsuppress" {
    add_contact twin email=U1@example.com
    add_contact u1 tenant=other
    fault refuse at=rcpt times=1
    enqueue order:1
    run -0 pipeline
    assert_equal "$(shown twin '[.email_status, .email_suppression.cause]')" '["suppressed","dead"]'
    assert_equal "$(shown u1 .email_status --tenant other)" usable
    enqueue order:2 recipient=twin
    run -0 pipeline
    assert_equal "$(intent order:2 reason)" suppressed

    run -0 notify-contact unsuppress --recipient u1
    assert_output --partial '"unsuppressed"'
    enqueue order:3 recipient=twin
    run -0 pipeline
    assert_equal "$(copies)" 1
}

@test "erase cancels what waits and leaves no address or data to be read" {
    add_contact gone email=zelda.unique@example.com phone=13900009999
    add_contact gone tenant=other
    enqueue order:0 recipient=gone data='{"order_no":"PRIVATE-0"}'
    run -0 pipeline
    sql "INSERT INTO notify_enqueue (event, object, recipient, data)
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
         SELECT 'order_created', 'order:' || i, 'gone', '{\"order_no\":\"PRIVATE-' || i || '\"}' FROM n"
    notify-claim --limit 5 >claims
    enqueue other:1 recipient=gone tenant=other
    # While anything has the file open, SQLite keeps its log.
    mkfifo idle
    background sender notify-send <>idle

    run -0 notify-contact erase --recipient gone
    assert_output '{"tenant":"default","recipient":"gone","removed":true,"erased":201,"cancelled":200}'
    assert_equal "$(sql 'SELECT object FROM notify_intents WHERE data IS NOT NULL')" other:1
    ! on_sqlite || run -1 grep -E 'zelda.unique|13900009999|PRIVATE-' "$DB"*
    run -65 notify-contact show --recipient gone

    notify-send <claims
    run -0 pipeline
    assert_equal "$(states)" 'accepted=2 cancelled=200'
    assert_equal "$(copies)" 2
}
