#!/usr/bin/env bats
# notify-admin rekey: what a leaked key can still do, and what survives a lost one.
# shellcheck disable=SC2016

load helpers

setup() {
    setup_outbox --maildir inbox --account aliyun:east-key:east-secret
    configure --argjson sealed "$(echo main-secret | notify-admin seal)" '
        .events.order_created.unsubscribe_url = "https://example.com/u/{{token}}" |
        .routes.sms = aliyun + {access_key_secret: $sealed} |
        .events.text = {fields: ["order_no"], send: ["sms"], templates: {sms: "SMS_MAIN"}}'
}

link() { grep -rho "com/u/$(intent "$1" id)-[0-9a-f]*" inbox | cut -d/ -f3; }
report_delivery() { jq -nc --arg id "$1" '{message_id: $id, kind: "delivered"}' | notify-feedback json -q; }

site_in_a_row() {
    row=$(jq -c --argjson sealed "$(echo east-secret | notify-admin seal)" '{sites: {east: {
        enabled: true, templates: {text: {sms: "SMS_EAST"}},
        routes: {sms: (.routes.sms + {access_key_id: "east-key", access_key_secret: $sealed})}}}}' notify.json)
    sql "CREATE TABLE settings (body text); INSERT INTO settings VALUES ('$row')"
    configure '.settings = "SELECT body FROM settings"'
}

@test "earlier mail, suppressions and limits still match, through two new keys" {
    configure '.routes.sms.per_recipient = "1/h"'
    enqueue_many 2
    enqueue text:1 event=text
    pipeline -q
    notify-contact suppress --recipient u2
    chmod 640 notify.key
    notify-admin rekey
    enqueue order:3
    pipeline -q
    notify-admin rekey
    notify-admin check
    assert_equal "$(stat -c %a notify.key) $(echo notify.key* notify.json*)" '640 notify.key notify.json'

    enqueue order:4 recipient=u2
    enqueue text:2 event=text
    pipeline -q
    assert_equal "$(intent order:4 reason) $(intent text:2 attempts)" 'suppressed 0'
    for object in order:1 order:3; do
        report_delivery "$(attempts $object message_id)"
        assert_equal "$(intent $object delivery)" delivered
    done
    notify-admin prune --older-than 0s
    add_contact u1 email=moved@example.com
    assert_equal "$(notify-reconcile list --to u1@example.com | jq -r .object)" $'order:1\norder:3'
    notify-contact unsubscribe --token "$(link order:1)"
    notify-contact unsubscribe --token "$(link order:3)"
}

@test "the old key opens no secret, and forges nothing for mail that leaves later" {
    # What the old key makes of the same intents, in a ledger of its own.
    mkdir old && cp -r notify.json notify.key templates old
    old() { DB=$PWD/old/l.db NOTIFY_DB=$PWD/old/l.db NOTIFY_CONFIG=$PWD/old/notify.json "$@"; }
    old notify-admin init
    old add_contacts 1
    for n in 1 2; do old notify-enqueue --event order_created --object order:$n --recipient u1 --data '{"order_no":1}'; done
    old pipeline -q
    forged=("$(grep -rho 'u/1-[0-9a-f]*' inbox)" "$(grep -rho 'u/2-[0-9a-f]*' inbox)")
    mapfile -t forged_ids < <(taken .message_id)
    rm inbox/new/*

    enqueue order:1
    run -0 --separate-stderr notify-admin rekey
    assert_equal "$(jq -c '[.row, .path, .result]' <<<"$output")" '[null,"routes.sms.access_key_secret","replaced"]'
    enqueue order:2
    enqueue text:1 event=text
    pipeline -q
    for i in 0 1; do
        run -65 notify-contact unsubscribe --token "${forged[i]#u/}"
        report_delivery "${forged_ids[i]}" || true
    done
    assert_equal "$(states) $(intent order:1 delivery)$(intent order:2 delivery)" 'accepted=3 '
    notify-contact unsubscribe --token "$(link order:1)"

    cp notify.json old
    run -78 old notify-admin check
    assert_output --partial 'sealed with another key'
    cp old/notify.key .
    run -78 notify-send </dev/null
}

@test "a site keeps paying until its row is changed, but no other old text opens there" {
    site_in_a_row
    later=$(echo east-secret | notify-admin seal | jq -r .sealed)
    notify-admin rekey >printed
    enqueue text:1 event=text site=east
    pipeline -q
    run -78 notify-admin check
    assert_output --partial 'settings row 1: the key that was replaced'
    read -r old new < <(notify-admin rekey --reseal | jq -r 'select(.result == "to_replace" and .row == 1) | "\(.old) \(.sealed)"')
    sql "UPDATE settings SET body = '${row/"$old"/$new}'"
    notify-admin check
    enqueue text:2 event=text site=east
    pipeline -q
    assert_equal "$(copies '.account == "east-key"')" 2
    run -0 notify-admin rekey --reseal
    assert_output ''

    sql "UPDATE settings SET body = '${row/"$old"/$later}'"
    run -0 notify-admin rekey --reseal
    assert_output --partial '"result":"unreadable"'
}

@test "a running service takes up the new key, and keeps its OAuth grant" {
    stop_sink && start_sink --maildir inbox --account smtp:shop:unused --account oauth2:app:right-horse
    configure ".routes.mail += {username: \"shop\", oauth2: {token_url: \"$HTTP_URL/oauth2/token\",
               client_id: \"app\", client_secret: \"right-horse\", refresh_token: \"first-horse\"}}"
    background service bash -c 'notify-claim --follow | notify-send -q'
    enqueue order:1
    wait_until at_least 1 copies
    notify-admin rekey
    enqueue text:1 event=text
    wait_until at_least 2 copies
    notify-admin check --probe
    configure '.routes.mail.oauth2.scope = "other"'
    notify-admin check --probe
    enqueue order:2
    wait_until at_least 3 copies
    notify-contact unsubscribe --token "$(link order:2)"
    assert_equal "$(traced token) $(traced refusal)" '2 0'
}

@test "killed after any step, it finishes when it is run again" {
    enqueue order:1
    pipeline -q
    for step in made taken resealed; do
        cp notify.key before.key && cp notify.json before.json
        case $step in
        made) printf '%064d\n' 7 >notify.key.new ;;
        *) notify-admin rekey --new-key notify.key.new ;;&
        taken) cp before.json notify.json ;;&
        taken | resealed)
            run -78 notify-send </dev/null
            assert_output --partial 'run it again'
            ;;
        esac
        cp notify.key.new new.key
        notify-admin rekey
        cmp notify.key new.key
        notify-admin check
        notify-contact unsubscribe --token "$(link order:1)"
    done
    run -64 notify-admin rekey --new-key before.key
}

@test "a key in the environment is replaced through a file" {
    KEY=$(<notify.key) && export KEY && rm notify.key
    configure '.key = {env: "KEY"}'
    run -64 notify-admin rekey
    notify-admin rekey --new-key next.key
    run -78 notify-admin check
    KEY=$(<next.key) notify-admin check
}

@test "a lost key costs the secrets, and no intent, nor a suppression that the directory knows" {
    fault refuse at=rcpt to=u2@example.com reply='550 5.1.1 no such user' times=1
    enqueue_many 3
    pipeline -q || true
    notify-contact suppress --recipient u3
    notify-contact suppress stranger@example.com
    run -64 notify-admin rekey --lost
    rm notify.key
    for n in 1 2 3; do enqueue "again:$n" "recipient=u$n"; done
    run -78 notify-admin init
    assert_output --partial 'rekey --lost'
    run -0 notify-admin rekey --lost
    assert_output --partial '"result":"unreadable"'
    assert_output --partial '1 of the suppressed addresses'
    pipeline -q || true
    assert_equal "$(intent again:1 state) $(intent again:2 reason) $(intent again:3 reason)" 'accepted suppressed suppressed'
}
