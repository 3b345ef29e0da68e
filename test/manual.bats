#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031
# The examples in README.md and the manual are run as they are printed, but that every route is
# first aimed at the test's own sink.

load helpers

## Reading the pages

# blocks PAGE: its examples, each ended by a NUL; with $SECTION, only those under that heading.
blocks() {
    if [[ $1 == README.md ]]; then
        sed -n '/^```[a-z]/,/^```$/{ /^```[a-z]/d; s/^```$/\x00/; p }' "$ROOT/$1"
    else
        awk -v only="${SECTION:-}" '/^\.Sh / { on = only == "" || $0 == ".Sh " only } on' "$ROOT/man/$1" |
            sed -n '/^\.Bd -literal/,/^\.Ed/{ /^\.Bd/d; s/^\.Ed/\x00/; p }' |
            sed 's/\\&//g; s/\\(aq/\x27/g; s/\\(dq/"/g; s/\\e/\\/g'
    fi | sed -z 's/^\n//'
}

# block PAGE TEXT: the first example that holds the text.
block() { blocks "$1" | grep -zF -m 1 -- "$2" | tr -d '\0' | grep ''; }

rendered() { mandoc -Tascii -O width=1000 "$ROOT/man/$1" | sed 's/.\x08//g'; }

## Running them

# aimed: the configuration on stdin, with the sink as the url of every route, a site's too.
aimed() {
    jq --arg smtp "$SMTP_URL" --arg http "$HTTP_URL" '
        (.routes[]?, .sites[]?.routes[]?) |=
            del(.proxy) + if .endpoint then {} else {url: (if .provider == "smtp" then $smtp else $http end)} end'
}

aim() {
    [[ -e $NOTIFY_CONFIG ]] || return 0
    aimed <"$NOTIFY_CONFIG" >aimed.json && mv aimed.json "$NOTIFY_CONFIG"
}

# session TEXT: each command after a "$ " must succeed. It goes on over indented lines and a
# here-document; any other line is output that must appear.
session() {
    local line
    awk -v heredoc="<<'END'" '
        BEGIN { printf "" >"expected" }
        inside { print; inside = $0 != "END"; next }
        /^\$ / { print "aim; " substr($0, 3); inside = index($0, heredoc); next }
        /^ / { print; next }
        /./ { print >"expected" }' <<<"$1" >session.sh
    assert [ -s session.sh ]
    export -f aim aimed
    export SMTP_URL HTTP_URL
    background session bash -e -o pipefail session.sh </dev/null
    finish "$PID"
    assert_success
    while IFS= read -r line; do
        assert_line "$line"
    done <expected
}

sessions() { session "$(blocks "$1" | grep -z '^\$ ' | tr -d '\0')"; }

runbook() { SECTION=$1 sessions notify-runbook.7; }

# crontab_of PAGE: its lines must succeed, in silence.
crontab_of() {
    local command commands
    mapfile -t commands < <(blocks "$1" | tr -d '\0' | sed -nE 's|^([0-9*/]+ +){5}||p')
    assert [ "${#commands[@]}" -gt 0 ]
    aim
    touch mail.log
    for command in "${commands[@]}"; do
        run -0 bash -o pipefail -c "${command//\/var\/log\//}"
        assert_output ''
    done
}

# add routes|events|scans PAGE NAME: puts the page's entry of that name into the configuration.
add() {
    configure --argjson entry "{$(block "$2" "\"$3\": {")}" ".$1 += \$entry"
    aim
}

# order_of RECIPIENT: an outbox that has sent them order:1001, and whose books balance.
order_of() {
    setup_outbox
    add_contact "$1"
    enqueue order:1001 "recipient=$1"
    pipeline -q
    sql "CREATE TABLE owed (object TEXT, recipient TEXT, version INTEGER, at TEXT);
         INSERT INTO owed VALUES ('order:1001', '$1', 1, '2026-12-15')"
    configure '.events.order_created.expect = "SELECT * FROM owed"'
}

@test "README: the first steps, the INSERT and the crontab line send one mail" {
    start_sink
    new_database app
    export NOTIFY_DB=$DB
    sessions README.md
    assert_output --partial ann@example.com
    sql "$(block README.md INSERT)"
    crontab_of README.md
    assert_equal "$(taken .recipient)" ann@example.com
}

@test "notify-outbox(7): from nothing to a mail, an SMS and a webhook" {
    sqlite_only
    local page=notify-outbox.7 secret
    start_sink
    for secret in smtp aliyun; do echo secret >$secret.secret; done
    echo "$WEBHOOK_SECRET" >erp.secret

    session "$(block $page 'init --db')"
    assert_output --partial 'Order PO-1001'
    stop_sink
    start_sink --account smtp:outbox:secret --account aliyun:LTAI...:secret
    add routes $page mail
    session "$(block $page 'check --probe')"
    add routes $page sms
    add events $page order_shipped
    session "$(block $page '--event order_shipped')"
    add routes $page erp
    add events $page order_paid
    session "$(block $page '--event order_paid')"
    DB=app.db sql "$(block $page INSERT)"
    crontab_of $page
    assert_equal "$(taken .channel | paste -sd ' ')" 'mail mail sms webhook mail'
}

@test "notify.json(5): the configuration, its template and the settings row" {
    local page=notify.json.5
    start_sink --account smtp:outbox:secret --account aliyun:LTAI...:secret
    new_database app
    export NOTIFY_DB=$DB SMS_SECRET=secret
    echo secret >smtp.secret
    mkdir templates
    block $page '"routes"' | aimed >notify.json
    block $page Subject: >templates/order_created.txt
    notify-admin init
    sql "CREATE TABLE users (id TEXT, email TEXT, phone TEXT);
         INSERT INTO users VALUES ('u1', 'u1@example.com', NULL), ('u2', NULL, '13800000002');
         CREATE TABLE settings (value TEXT);
         INSERT INTO settings VALUES ('$(block $page '"sites"' | aimed |
        jq --argjson sealed "$(echo secret | notify-admin seal)" '(.. | select(.sealed?)) = $sealed')')"
    configure --argjson limits "{$(block $page '"per_recipient"')}" '.routes.sms += $limits
        | .settings = "SELECT value FROM settings"'
    add events $page login_code
    notify-admin check

    enqueue order:1
    enqueue order:2 recipient=u2
    enqueue order:3 recipient=u2 site=east
    pipeline -q
    assert_equal "$(taken '.subject // .template' | sort)" $'Order PO-1\nSMS_100000002\nSMS_200000001'
}

@test "notify-providers(7): each route is sound" {
    sqlite_only
    local page=notify-providers.7 entry name count=0
    setup_outbox
    while read -r name; do export "$name=$WEBHOOK_SECRET"; done < <(grep -oP '"env": "\K\w+' "$ROOT/man/$page")
    while read -rd '' entry; do
        configure --argjson entry "{${entry/'"MFkwEwYH..."'/null}}" --arg n $((++count)) --arg http "$HTTP_URL" '
            .routes += ($entry | with_entries(.key += $n) | (.[].oauth2.token_url? | values) = $http + "/oauth2/token")'
    done < <(blocks $page | grep -z '"provider"' | sed "s/AC\.\.\./$TWILIO_SID/")
    aim
    assert [ "$count" -ge 15 ]
    sql 'CREATE TABLE hooks (tenant, url, secret)'
    notify-admin check
}

@test "notify-ledger(5): the transaction and the trigger enqueue" {
    local page=notify-ledger.5
    setup_outbox
    if on_postgres; then
        sql 'CREATE TABLE orders (id INTEGER, applicant TEXT)'
        sql "$(block $page 'now()')"
        sql "$(block $page 'CREATE FUNCTION')"
    elif on_mysql; then
        sql 'CREATE TABLE orders (id INTEGER, applicant TEXT)'
        sql "$(block notify-mysql.7 'START TRANSACTION')"
        sql "$(block notify-mysql.7 'CREATE TRIGGER')"
    else
        sessions $page
        sql "$(block $page 'CREATE TRIGGER')"
    fi
    sql "INSERT INTO orders VALUES (1002, 'u1')"
    pipeline -q
    assert_equal "$(intent order:1001 recipient) $(taken .subject)" 'u42 Order PO-1002'
}

@test "notify-developer(7): the migration, each kind of test, and the container" {
    local page=notify-developer.7
    order_of u42
    assert_equal "$(sql "$(block $page 'SELECT event')")" 'order_created|u42'
    session "$(block $page 'init --sql')"
    grep -q notify_enqueue 0002_ledger.sql
    session "$(block $page 'preview --to')"

    configure --argjson entries "{$(block $page NOTIFY_KEY)}" '. + $entries | .routes.mail.url = {env: "SMTP_URL"}'
    NOTIFY_KEY=$(<notify.key)
    export NOTIFY_KEY DATABASE_URL=$DB SMTP_URL
    enqueue order:2
    run -0 bash -e -o pipefail -c "$(block $page Maildir | cut -c 3-)" 3>&-
    assert_output --partial 'Subject: Order PO-1'

    block $page 'trap stop' >entry
    background container bash entry
    enqueue order:3
    wait_until at_least 2 copies
    kill "$PID"
    finish "$PID"
    assert_equal "$status $(states)" '0 accepted=3'
}

@test "notify-templates(5): the template makes a mail" {
    setup_outbox
    sessions notify-templates.5
    configure '.events.order_created += {fields: ["order_no", "items", "note"], templates: {mail: "order_shipped"}}'
    notify-admin check
    run -0 notify-admin preview --event order_created --recipient u1 \
        --data '{"order_no":"PO-1","items":[{"count":2,"title":"Tea"}]}'
    assert_output --regexp '- 2 x Tea.*<li>2 x Tea</li>'
}

@test "notify-scan-stale(1): the scan reminds of a stale row" {
    local page=notify-scan-stale.1
    setup_outbox
    configure '.routes.sms = aliyun
        | .events.listing_stale = {fields: ["title"], send: ["sms"], templates: {sms: "SMS_1"}}'
    add scans $page unrented
    sql "CREATE TABLE listings (id INTEGER, owner TEXT, published_at TEXT, title TEXT, status TEXT);
         INSERT INTO listings VALUES (1, 'u1', '$(date -d '-80 hours' +%FT%TZ)', 'Flat', 'published')"
    sql "$(block $page 'CREATE VIEW')"
    sessions $page
    assert_equal "$(intent listing:1 recipient state)" 'u1|pending'
}

@test "notify-enqueue(1)" {
    setup_outbox
    sessions notify-enqueue.1
    assert_equal "$(states)" pending=4
}

@test "the pages of the other programs" {
    order_of u42
    local page
    for page in admin claim send feedback reconcile contact; do
        sessions "notify-$page.1"
    done
    crontab_of notify-feedback.1
    assert_equal "$(intent order:1001 delivery)" confirmed
}

@test "notify-sink(1)" {
    needs curl
    sessions notify-sink.1
    assert_line failed
    assert_line 'ann@example.com: Hello'
}

# texting: an outbox in which u42 has a phone, and two events are texts.
texting() {
    setup_outbox
    add_contact u42 phone=13800000042
    configure '.routes.sms = aliyun + {price: 0.045}
        | .events.shipped = {fields: ["order_no"], send: ["sms"], templates: {sms: "SMS_1"}}
        | .events.login_code = .events.shipped'
}

@test "runbook: stopping everything, and maintenance" {
    local page=notify-runbook.7
    setup_outbox
    enqueue order:1
    runbook DESCRIPTION
    session "$(block $page 'pause --all')"
    run pipeline -q
    session "$(block $page 'resume --all')"
    assert_equal "$(states) $(copies)" 'cancelled=1 0'

    enqueue order:2
    runbook MAINTENANCE
    pipeline -q
    assert_equal "$(intent order:2 state)" accepted
}

@test "runbook: the relay was down" {
    setup_outbox
    configure '.events.order_created.unknown_resends = 0 | .events.login_code = .events.order_created'
    fault lose times=1
    enqueue doubtful
    pipeline -q
    stop_sink
    enqueue waiting
    enqueue late expires_at=2020-01-01T00:00:00Z event=login_code
    run -69 pipeline -q
    start_sink
    runbook 'THE RELAY WAS DOWN ALL NIGHT'
    pipeline -q
    assert_equal "$(states) $(copies)" 'accepted=2 cancelled=1 3'
    notify-reconcile status --check
}

@test "runbook: an empty balance" {
    texting
    fault refuse via=aliyun code=isv.AMOUNT_NOT_ENOUGH
    enqueue order:1 event=shipped
    run -69 pipeline -q
    clear_faults
    runbook 'A REFUSED QUOTA OR AN EMPTY BALANCE'
    pipeline -q
    assert_equal "$(states)" accepted=1
}

@test "runbook: too many bounces" {
    order_of u1
    taken '{message_id, kind: "bounced", code: "5.1.1"}' | notify-feedback json
    runbook 'TOO MANY BOUNCES'
    enqueue order:2
    pipeline -q
    assert_equal "$(states)" accepted=2
}

@test "runbook: he got no mail, and the month-end count" {
    order_of u11
    runbook 'HE GOT NO MAIL'
    assert_equal "$(intent order:1001 version)" $'1\n2'
    sql "INSERT INTO owed VALUES ('order:1001', 'u11', 2, '2026-12-15')"
    runbook 'THE MONTH-END COUNT'
    assert_equal "$(wc -l <books.csv)" 2
}

@test "runbook: she got no text, and the bill" {
    texting
    configure '.sites.east = {enabled: true, routes: {sms: (aliyun + {price: 0.5})}, templates: {shipped: {sms: "SMS_2"}}}'
    fault undelivered times=1
    enqueue order:1 event=shipped recipient=u42
    pipeline -q
    enqueue order:2 event=shipped site=east
    pipeline -q
    runbook 'SHE GOT NO TEXT'
    assert_output --regexp '"object":"order:1",[^}]*"delivery":"bounced"'

    session "$(SECTION='THE BILL BY SITE' blocks notify-runbook.7 | tr -d '\0' |
        sed 's/2026-12-01 --until 2027-01-01/1d/')"
    grep -q '^,"sms",1,.*,0\.045,' bill.csv
    grep -q '^"east","sms",1,.*,0\.5,' bill.csv
    grep -q '<svg' week.html
}

@test "runbook: alerts reach a chat group, also when the ledger is away" {
    sqlite_only
    local page=notify-runbook.7
    setup_outbox
    mkdir alerts
    echo "$HTTP_URL/services/T1/B1/token" >alerts/robot.url
    block $page robot.url >alerts/notify.json
    runbook 'ALERTS TO A CHAT GROUP'
    block $page '#!/bin/sh' >alert
    sh alert
    notify-admin pause mail
    sh alert
    mv app.db away.db
    at_time '+1 minute' sh alert
    run taken .text
    assert_equal "$(copies)" 2
    assert_output --regexp '^Outbox: ! Route mail has been paused.*Outbox: .*app\.db'
}

@test "runbook: upgrading, restoring and moving" {
    sqlite_only
    local page=notify-runbook.7
    order_of u42
    runbook UPGRADING
    enqueue order:2
    sql '.backup copy.db'
    rm app.db* && mv copy.db app.db
    run -78 pipeline -q
    runbook RESTORING
    pipeline -q
    assert_equal "$(states)" accepted=2

    sql '.backup copy.db'
    rm app.db* && mv copy.db app.db
    session "$(block $page 'init --moved')"
    session "$(block $page 'copy --to' | sed 's/postgresql:.*/new.db/')"
    configure '.db = "new.db"'
    enqueue order:3
    session "$(block $page 'copy --db' | sed 's/postgresql:.*/new.db/')"
    pipeline -q
    assert_equal "$(DB=new.db states) $(copies)" 'accepted=3 3'
}

@test "runbook: a leaked key, and a lost one" {
    setup_outbox
    cp notify.key leaked.key
    runbook 'A LEAKED KEY'
    run -1 cmp -s notify.key leaked.key
    rm notify.key
    enqueue order:1
    runbook 'A LOST KEY'
    pipeline -q
    assert_equal "$(states)" accepted=1
}

@test "every command and option in --help is in the program's page, or is a common one" {
    needs mandoc
    local program name page common command commands option
    common=$(rendered notify-outbox.7 | sed -n '/^CONVENTIONS/,/^ *Data goes/p')
    for program in "$BUILD"/bin/*; do
        name=${program##*/}
        page=$(rendered "$name.1")
        commands=$("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z-]*\) .*/\1/p')
        for command in '' $commands; do
            grep -qw -- "${command:-$name}" <<<"$page" || fail "$name(1) lacks $command"
            run -0 "$program" ${command:+"$command"} --help
            while read -r option; do
                # The page of notify-admin leaves an intent's fields to that of notify-enqueue.
                [[ $command != preview ]] || ! notify-enqueue --help | grep -qe "$option " || continue
                [[ "$page $common " == *"$option"[^a-z-]* ]] || fail "$name(1) lacks $command $option"
            done < <(sed -nE 's/^  (-[a-z], )?(--[a-z-]+).*/\2/p' <<<"$output")
        done
    done
}

@test "every metric is in the page" {
    local metric metrics
    order_of u42
    mapfile -t metrics < <(notify-reconcile status --format prometheus | sed -n 's/^# TYPE \([a-z_]*\).*/\1/p')
    assert [ "${#metrics[@]}" -gt 0 ]
    for metric in "${metrics[@]}"; do
        grep -qw "$metric" "$ROOT/man/notify-reconcile.1" || fail "notify-reconcile(1) lacks $metric"
    done
}

@test "every page that is referred to exists, and README lists them all" {
    local name section page
    while read -r name section; do
        assert [ -f "$ROOT/man/$name.$section" ]
    done < <(grep -ohE 'Xr notify[^ ]* [0-9]' "$ROOT"/man/* | cut -d ' ' -f 2- | sort -u)
    assert_equal "$(grep -oE '\(man/[^)]*' "$ROOT/README.md" | cut -c 2- | sort -u)" \
        "$(cd "$ROOT" && printf '%s\n' man/* | sort)"
}
