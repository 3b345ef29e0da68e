#!/usr/bin/env bats
# Finding intents, and telling their stories.
# shellcheck disable=SC2154 # run sets stderr

load helpers
load reconcile

setup() { setup_outbox; }

@test "list prints what notify_intents has, without data" {
    run -0 notify-reconcile list
    assert_output ''
    one_of_each
    enqueue order:7 version=007 priority=-2 site=east template_version=3 tenant=acme
    run -0 notify-reconcile list
    local names=id,tenant,event,object,version,recipient,site,priority,not_before,expires_at
    names+=,template_version,state,reason,attempts,copies_min,copies_max,delivery,created_at,next_at,merged_into
    assert_equal "$(jq -r 'keys_unsorted | join(",")' <<<"$output" | uniq)" "$names"
    assert_equal "$(picked .version\|tojson)" '1 1 1 1 1 1 "007"'
    local printed='del(.not_before, .expires_at, .created_at, .next_at, .merged_into) | map(. // "") | join("|")'
    assert_equal "$(jq -r "$printed" <<<"$output")" "$(sql "
        SELECT id, tenant, event, object, version, recipient, site, priority, template_version,
            state, reason, attempts, copies_min, copies_max, delivery FROM notify_intents ORDER BY id")"
    assert_equal "$(picked 'select(.id < 6).next_at')" 'null null null null 2099-01-01T00:00:00.000Z'
}

@test "each filter narrows the list, and a wrong word is refused" {
    one_of_each
    enqueue order:1 tenant=acme site=east recipient="o'brien" event=other
    assert_equal "$(listed --state review)" 3
    assert_equal "$(listed --state failed,expired --state accepted)" '1 2 6'
    assert_equal "$(listed --reason rejected,bad_data)" '2 4'
    assert_equal "$(listed --reason none --delivery none)" '1 7'
    assert_equal "$(listed --delivery bounced)" ''
    assert_equal "$(listed --event other)" 7
    assert_equal "$(listed --tenant default --recipient u1)" '1 4 5 6'
    assert_equal "$(listed --site east --recipient "o'brien")" 7
    assert_equal "$(listed --object order:1)" '1 7'
    assert_equal "$(listed --object order:1 --state pending)" 7
    assert_equal "$(listed --object '')" ''
    assert_equal "$(listed --route mail,sms)" '1 2 3'
    assert_equal "$(listed --route east/mail)" ''
    assert_equal "$(listed --troubled)" '2 4 6'
    assert_equal "$(listed --since 1h --until 2099-01-01)" '1 2 3 4 5 6 7'
    local last
    last=$(notify-reconcile list --event other | jq -r .created_at)
    assert_equal "$(listed --since "$last")" 7
    assert_equal "$(listed --until "$last")" '1 2 3 4 5 6'
    assert_equal "$(listed --until 1970-01-01)" ''

    run -0 notify-reconcile list --event order_craeted
    assert_output --partial 'did you mean order_created?'
    run -64 notify-reconcile list --state faild
    assert_output --partial '"faild" is not one of: pending, claimed, accepted, failed'
    run -64 notify-reconcile list --reason bounced
    assert_output --partial no_longer_due
    run -64 notify-reconcile list --state ''
    run -64 notify-reconcile list --since yesterday
    run -64 notify-reconcile list --since 1h --until 2h
}

@test "a long list comes whole and in order, and holds no lock while its reader sleeps" {
    sql "INSERT INTO notify_enqueue (event, object, recipient)
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4500)
         SELECT 'order_created', 'news', 'u' || (i * 7919 % 4500) FROM n"
    assert_equal "$(listed --object news)" "$(sql 'SELECT id FROM notify_intents ORDER BY id' | paste -sd ' ')"
    assert_equal "$(notify-reconcile | jq 'select(.kind == "intents").count')" 4500

    ! on_sqlite || sql 'PRAGMA journal_mode = DELETE' >/dev/null
    notify-reconcile list 2>list.err | { read -r && enqueue order:1; }
    assert_equal "$(intent order:1 state)" pending
    assert_equal "$(<list.err)" ''
}

@test "show tells the whole story in order, without data or addresses" {
    configure '.events.order_created.retry.delay = "1ms"'
    enqueue order:1 data='{"order_no":"SECRET-77"}'
    notify-claim --lease 1s --limit 1 >/dev/null
    fault refuse at=rcpt reply='550 5.7.1 <u1@example.com> is blocked' times=1
    sent() { pipeline -q 2>/dev/null && [[ $(intent order:1 state) == "$1" ]]; }
    wait_until sent failed
    notify-reconcile retry 1 --note 'asked u1@example.com to unblock us'
    sent accepted
    taken '{message_id, kind: "delivered"}' | notify-feedback json

    run -0 notify-reconcile show 1
    assert_equal "$(picked '.timeline[].kind')" \
        'committed claimed lapsed claimed attempt rejected retry claimed attempt accepted evidence'
    assert_equal "$(picked '.timeline[] | select(.kind == "attempt") | [.attempt, .claim, .route]')" \
        '[1,2,"mail"] [2,3,"mail"]'
    assert_equal "$(picked '.timeline[5] | .stage, .code')" 'rcpt 550'
    assert_equal "$(picked '.state, .delivery, .summary')" \
        'accepted delivered A server took it, and it was delivered.'
    for format in json csv table; do
        run -0 notify-reconcile show 1 --format "$format"
        assert_output --partial 'asked ***@example.com to unblock us'
        refute_output --partial SECRET
        refute_output --partial u1@example.com
    done
}

@test "show finds an intent by any of its names, also without the key" {
    configure '.routes.sms = aliyun | .events.text = {send: ["sms"], templates: {sms: "SMS_1"}} |
               .sites.east = {enabled: true, routes: {sms: aliyun}, templates: {text: {sms: "SMS_2"}}} |
               .sites.west = (.sites.east | .enabled = false)'
    enqueue order:1
    enqueue order:2 event=text site=east
    enqueue order:3 event=text site=west
    pipeline -q
    rm notify.key
    local mail
    mail=$(taken 'select(.channel == "mail").message_id')
    for name in 1 "$mail" "<$mail>" "${mail%@*}"; do
        run -0 notify-reconcile show "$name"
        assert_equal "$(picked .object)" order:1
    done
    for name in $(taken 'select(.template == "SMS_2") | .message_id, .remote_id'); do
        run -0 notify-reconcile show "$name"
        assert_equal "$(picked .object)" order:2
    done

    run -0 notify-reconcile show --object order:2 --format table
    assert_output --partial 'site east served'
    run -0 notify-reconcile show 3 --format table
    assert_output --regexp 'main served: .+'

    for name in 99 "1-$(printf '%032d' 0)@example.com" order:1; do
        run -65 --separate-stderr notify-reconcile show "$name" 2
        assert_equal "$(picked .id)" 2
        [[ $stderr == *"$name"* ]]
    done
    run -65 notify-reconcile show --object order:9
    run -64 notify-reconcile show
}

@test "the commands that show recommends work as they stand" {
    one_of_each
    local config=$NOTIFY_CONFIG id command
    unset NOTIFY_CONFIG
    for id in 2 3 4 6; do
        run -0 notify-reconcile show "$id" --config "$config"
        assert [ "$(picked '.next | length')" -ge 2 ]
        while read -r command; do
            [[ $command != notify-reconcile* ]] || command+=' --dry-run'
            run -0 eval "$command"
        done < <(jq -r '.next[]' <<<"$output")
    done
}
