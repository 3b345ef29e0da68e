#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq has variables of its own; run sets $stderr

load helpers

@test "init from nothing writes a starter whose advice leads to a mail, and overwrites nothing" {
    sqlite_only
    unset NOTIFY_CONFIG
    start_sink
    mkdir -p .config/notify/templates
    printf 'Subject: Mine\n\n{{order_no}}\n' >.config/notify/templates/order_created.txt
    PATH=/usr/bin:/bin run -0 "$BUILD/bin/notify-admin" init
    local advice=$output
    assert_equal "$(stat -c %a .config/notify/notify.key)" 600
    assert_equal "$(DB=.config/notify/notify.db sql 'PRAGMA journal_mode')" wal
    NOTIFY_CONFIG=.config/notify/notify.json configure \
        ".routes.mail.url |= sub(\"127.0.0.1:2525\"; \"127.0.0.1:$SMTP_PORT\")"

    cksum .config/notify/notify.{json,key,db} >before
    run -0 notify-admin init
    assert_output ''
    cksum .config/notify/notify.{json,key,db} | diff before -
    run -0 notify-admin check
    assert_output ''
    sed -n '/notify-sink/d; s/^  //p' <<<"$advice" | PATH=/usr/bin:/bin bash -e -o pipefail
    assert_equal "$(taken .subject)" Mine
}

@test "the starter names the database given, and is withdrawn if that cannot be used" {
    run ! notify-admin init --db missing/app.db
    refute [ -e notify.json ]
    new_database
    run -0 notify-admin init --db "$DB"
    assert_equal "$(jq -r .db notify.json)" "$DB"
    if ! on_sqlite; then
        refute_output --partial "$DB"
        assert_equal "$(stat -c %a notify.json)" 600
    fi
    refute_output --regexp 'set "db"|another database'
    enqueue order:1
    run -0 notify-admin init --db other.db
    assert_output --partial 'notify.json names another database'
}

@test "init repairs a ledger, and refuses any key but its own" {
    setup_outbox
    enqueue order:1
    sql 'DROP VIEW notify_attempts'
    run -78 notify-admin check
    assert_output --partial 'has lost notify_attempts'
    run -0 notify-admin init
    assert_output --partial Repaired
    enqueue order:2
    assert_equal "$(states)" pending=2

    mv notify.key own.key
    run -78 notify-admin init
    assert_output --partial 'notify.key is missing'
    refute [ -e notify.key ]
    openssl rand -hex 32 >notify.key
    run -78 notify-admin init
    run -78 notify-admin check
    run -78 notify-admin seal <<<secret
    mv own.key notify.key
    run -0 notify-admin init

    rm notify.key
    sql 'UPDATE notify_ledger SET key_check = NULL'
    run -0 notify-admin init --adopt
    assert_equal "$(states)" review=2
}

@test "inits that race agree on one ledger and one key" {
    new_database
    SMTP_URL=smtp://127.0.0.1:1 write_config
    local n pids=()
    for n in 1 2 3 4; do
        background "init$n" notify-admin init
        pids+=("$PID")
    done
    for n in "${pids[@]}"; do
        finish "$n"
        assert_equal "$status" 0
    done
    assert_equal "$(sql 'SELECT count(*) FROM notify_ledger')" 1
    run -0 notify-admin check
}

@test "init --sql changes nothing, and what it prints makes a ledger that lacks only its key" {
    run -66 notify-admin init --adopt
    new_database
    notify-admin init --sql --db "$DB" >schema.sql
    refute [ -e notify.json ]
    refute [ -e app.db ]
    sql <schema.sql
    enqueue order:1
    SMTP_URL=smtp://127.0.0.1:1 write_config
    run -0 notify-admin init
    assert_output --regexp '^Created the key[^\n]*$|^Created the key'
    refute_output --partial 'the ledger in'
    run -0 notify-admin check
    ! on_sqlite || assert_output --partial 'journal_mode = WAL'
}

@test "init --adopt moves all that is unfinished to review, and old claims send nothing" {
    setup_outbox
    enqueue done:1
    pipeline -q
    enqueue_many 450
    notify-claim --limit 5 >claims
    run -0 notify-admin init --adopt
    assert_output --partial 'Moved 450'
    assert_equal "$(states)" 'accepted=1 review=450'
    assert_equal "$(intent order:1 reason)" adopted
    notify-send -q <claims
    pipeline -q
    assert_equal "$(copies)" 1
    run -0 notify-admin init --adopt
    assert_output ''
}

@test "check names every defect at once, and no secret" {
    setup_outbox
    printf 'Subject: {{order_nr}}\n\n{{#open}}\n' >templates/order_created.zh.txt
    printf 'Subject: {{price}}\n\nHello\n' >templates/east.txt
    configure '.timzone = "UTC" | .directory = "SELECT email FROM nowhere"
        | .routes.mail += {username: "u", password: {env: "NO_SUCH_PASSWORD"}, from: "not an address"}
        | .routes.sms = aliyun + {access_key_secret: {file: "no.secret"}}
        | .routes.unused = aliyun + {access_key_secret: {env: "UNUSED"}, enabled: false}
        | .events.order_created += {query: "DELETE FROM notify_work", expect: "SELECT 1 AS object"}
        | .events.welcome = {send: ["mail"], templates: {mail: "welcome"}}
        | .scans.old = {event: "welcome", query: "SELECT 1 AS object, 1 AS recipient"}
        | .sites.east = {routes: {mail: (.routes.mail + {password: "hunter2", from: "e@example.com"}),
                                  sms: (aliyun + {access_key_secret: {sealed: "AAAA"}})},
                         templates: {order_created: {mail: "east"}, order_creatd: {}}}'
    run -78 --separate-stderr notify-admin check --probe
    assert_output ''
    local expected
    for expected in 'timzone.*timezone' 'directory: .*nowhere' NO_SUCH_PASSWORD 'route mail: "from"' \
        no.secret 'order_created.query: .*read-only' 'order_created.expect: .*recipient' \
        order_created.zh.txt welcome.txt 'scans.old.query: .*since' 'east.txt.*price' \
        'sites.east.routes.sms.access_key_secret' order_creatd; do
        grep -qE "$expected" <<<"$stderr" || fail "$expected is not in: $stderr"
    done
    refute_regex "$stderr" 'hunter2|UNUSED'
    assert_equal "$(traced connect)" 0

    echo '{"db": }' >notify.json
    run -78 notify-admin check
    assert_output --regexp '^notify-admin: .*line 1'
}

@test "check reads the settings rows, and its advice alone does not fail it" {
    setup_outbox
    sql "CREATE TABLE settings (value text); INSERT INTO settings VALUES ('{\"enabled\":false}')"
    configure '.settings = "SELECT value FROM settings" | del(.events.order_created.templates)'
    configure '.directory = "SELECT value AS email FROM settings"'
    chmod 644 notify.key
    run -0 notify-admin check
    assert_output --regexp 'note: .*notify.key.*note: directory.*note: events.order_created.*note: the master switch'
    sql "UPDATE settings SET value = '{\"events\":{\"order_craeted\":{\"enabled\":false}}}'"
    run -78 notify-admin check
    assert_output --regexp 'settings row 1.*order_craeted'
}

@test "check --probe logs in to every route that is on, and sends nothing" {
    setup_outbox --account smtp:outbox:right
    configure '.routes.mail += {username: "outbox", password: "right"} | .routes.sms = aliyun
        | .routes.hook = webhook | .routes.off = .routes.mail + {enabled: false, password: "wrong"}
        | .sites.east = {enabled: true, routes: {sms: aliyun}}'
    run -0 notify-admin check --probe
    assert_equal "$(jq -r '.route + "=" + .probe' <<<"$output" | paste -sd ' ')" \
        'hook=ok mail=ok sms=ok east/sms=ok'
    configure '.routes.mail.password = "wrong" | .sites.east.routes.sms.access_key_secret = "wrong"'
    run -69 --separate-stderr notify-admin check --probe
    assert_equal "$(jq -r 'select(.probe == "failed").route' <<<"$output" | paste -sd ' ')" 'mail east/sms'
    assert_regex "$stderr" 'route mail: .*535'
    assert_equal "$(copies)" 0
}

@test "preview shows what would be sent, or why not, and changes nothing" {
    setup_outbox
    printf 'Subject: 订单 {{order_no}}\n\n您好\n' >templates/order_created.txt
    echo '<b>{{order_no}}</b>' >templates/order_created.html
    configure '.routes.sms = aliyun | .events.text = {fields: ["n"], send: ["sms"], templates: {sms: "SMS_1"}}'
    enqueue order:1 'data={"order_no":"A&B"}'
    sql 'SELECT * FROM notify_work' >before

    local id
    id=$(intent order:1 id)
    run -0 notify-admin preview "$id"
    assert_equal "$(jq -c '[.reason, .route, .to, .subject, .text, .html]' <<<"$output")" \
        '[null,"mail","u1@example.com","订单 A&B","您好\n","<b>A&amp;B</b>\n"]'
    notify-admin preview --raw "$id" >mail.eml
    run -0 notify-admin preview --format table --event order_created --recipient u1 \
        --data '{"order_no":"\u001b[31m"}'
    assert_line '您好'
    refute_output --partial $'\e'
    run -0 notify-admin preview --event text --recipient u1 --site east --data '{"n":7,"secret":1}'
    assert_equal "$(jq -c '[.template, .sign_name, .body, .note]' <<<"$output")" \
        '["SMS_1","Main","{\"n\":\"7\"}","the site is not configured"]'
    run -0 notify-admin preview --event order_created --recipient u1
    assert_equal "$(jq -c '[.reason, .route]' <<<"$output")" '["bad_data",null]'
    run -1 notify-admin preview --raw --event order_created --recipient nobody
    assert_output --partial no_contact
    run -65 notify-admin preview 999
    run -65 notify-admin preview --event order_creatd
    run -64 notify-admin preview

    sql 'SELECT * FROM notify_work' | diff before -
    assert_equal "$(traced connect)" 0
    pipeline -q
    grep -qF "Message-ID: <$(attempts order:1 message_id)>" mail.eml
}

@test "a sealed secret logs in, and what is no secret is refused unquoted" {
    setup_outbox --account 'smtp:outbox:pass 密码'
    configure --argjson sealed "$(printf 'pass 密码\r\n' | notify-admin seal)" \
        '.routes.mail += {username: "outbox", password: $sealed}'
    enqueue order:1
    run -0 pipeline -q
    assert_equal "$(copies)" 1
    local input
    for input in '' '\n' 'hunter2\nmore\n' 'hunter2\0' 'hunter2\xff' '%070000d'; do
        run -65 bash -c 'printf "$1" | notify-admin seal' - "$input"
        refute_output --partial hunter2
    done
    run -64 notify-admin seal hunter2
    refute_output --partial hunter2
}

@test "pause holds a route, or a site's alone, until resume" {
    setup_outbox
    sql 'CREATE TABLE settings (value text)'
    configure '.settings = "SELECT value FROM settings"'
    sql "INSERT INTO settings VALUES ('$(jq -c '{sites: {east: {enabled: true, routes,
        templates: {order_created: {mail: "order_created"}}}}}' notify.json)')"
    enqueue main:1
    enqueue east:1 site=east
    run -64 notify-admin pause mail east/mial
    assert_output --partial 'did you mean east/mail?'
    run -64 notify-admin resume nothing-like-it
    assert_output --partial 'has mail, east/mail'

    run -0 notify-admin pause east/mail --note 'unpaid bill'
    assert_output '{"route":"east/mail","result":"paused"}'
    run pipeline -q
    assert_equal "$(intent main:1 state) $(intent east:1 state reason attempts)" \
        'accepted pending|route_paused|0'
    run notify-reconcile status
    assert_output --partial 'unpaid bill'
    notify-admin resume east/mail
    run -0 pipeline -q
    assert_equal "$(copies) $(attempts east:1 site)" '2 east'

    rm notify.key
    run -0 notify-admin pause mail
}

@test "prune removes data and history, keeps keys and counts, and spares what is unsettled" {
    setup_outbox
    configure '.routes.sms = aliyun | .events.order_created.unknown_resends = 0
        | .events.watched = .events.order_created + {confirm_within: "1d"}
        | .events.text = {send: ["sms"], templates: {sms: "SMS_1"}}'
    enqueue_many 250
    enqueue skipped:1 recipient=nobody
    enqueue text:1 event=text recipient=u3
    enqueue watched:1 event=watched recipient=u3
    enqueue later:1 not_before=2099-01-01T00:00:00Z
    fault refuse at=rcpt to=u1@example.com
    fault lose to=u2@example.com
    run -0 pipeline -q
    local counts='SELECT id, object, state, reason, attempts, copies_min, copies_max FROM notify_intents ORDER BY id'
    sql "$counts" >before

    run -64 notify-admin prune
    run -0 notify-admin prune --older-than 1h
    assert_output ''
    run -0 notify-admin prune --older-than 0s --dry-run
    assert_output '{"pruned":251,"spared":3,"dry_run":true}'
    assert_equal "$(attempts order:1 outcome)" rejected
    run -0 notify-admin prune --older-than 0s
    assert_output '{"pruned":251,"spared":3,"dry_run":false}'

    sql "$counts" | diff before -
    assert_equal "$(sql 'SELECT object FROM notify_intents WHERE data IS NOT NULL ORDER BY id' | paste -sd ' ')" \
        'order:2 watched:1 later:1'
    assert_equal "$(sql 'SELECT count(*) FROM notify_attempts
        UNION ALL SELECT count(*) FROM notify_receipts
        UNION ALL SELECT count(*) FROM notify_facts f JOIN notify_work w ON w.id = f.intent_id
                  WHERE pruned = 1' | paste -sd ' ')" '2 0 0'
    run -0 notify-enqueue --event order_created --object order:9 --recipient u9
    assert_output --partial duplicate
    run -0 notify-reconcile audit sink.log
    run -65 notify-admin preview "$(intent order:9 id)"
    run -0 notify-admin prune --older-than 0s
    assert_output ''
}
