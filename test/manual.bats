#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031
# The examples in README.md and the manual are run as they are printed, but that every route is
# first aimed at the test's own sink.

load helpers

## Reading the pages

# blocks PAGE: its examples, each ended by a NUL.
blocks() {
    if [[ $1 == README.md ]]; then
        sed -n '/^```[a-z]/,/^```$/{ /^```[a-z]/d; s/^```$/\x00/; p }' "$ROOT/$1"
    else
        sed -n '/^\.Bd -literal/,/^\.Ed/{ /^\.Bd/d; s/^\.Ed/\x00/; p }' "$ROOT/man/$1" |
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
            del(.proxy) + {url: (if .provider == "smtp" then $smtp else $http end)}'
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
    start_sink --account smtp:outbox:secret --account aliyun:LTAI...:secret
    for secret in smtp aliyun; do echo secret >$secret.secret; done
    echo "$WEBHOOK_SECRET" >erp.secret

    session "$(block $page 'init --db')"
    add routes $page mail
    session "$(block $page 'check --probe')"
    add routes $page sms
    add events $page order_shipped
    session "$(block $page '--event order_shipped')"
    add routes $page erp
    add events $page order_paid
    session "$(block $page '--event order_paid')"
    crontab_of $page
    session "$(block $page --adopt)"
    assert_equal "$(taken .channel)" $'mail\nsms\nwebhook'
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
         CREATE TABLE orders (id INTEGER, applicant TEXT);
         CREATE TABLE settings (value TEXT);
         INSERT INTO settings VALUES ('$(block $page '"sites"' | aimed |
        jq --argjson sealed "$(echo secret | notify-admin seal)" '(.. | select(.sealed?)) = $sealed')')"
    configure '.settings = "SELECT value FROM settings"'
    notify-admin check

    enqueue order:1
    enqueue order:2 recipient=u2
    enqueue order:3 recipient=u2 site=east
    pipeline -q
    assert_equal "$(taken '.subject // .template' | sort)" $'Order PO-1\nSMS_100000002\nSMS_200000001'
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
    configure ".events.order_created.expect = \"SELECT 'order:1' AS object, 'u1' AS recipient\""
    sessions notify-enqueue.1
    assert_equal "$(states)" pending=5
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

@test "notify-runbook(7)" {
    order_of u11
    sql "INSERT INTO owed VALUES ('order:1001', 'u11', 2, '2026-12-15')"
    sessions notify-runbook.7
    assert_equal "$(intent order:1001 version)" $'1\n2'
    assert [ -s books.csv ]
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

@test "every page that is referred to exists, and README lists them all" {
    local name section page
    while read -r name section; do
        assert [ -f "$ROOT/man/$name.$section" ]
    done < <(grep -ohE 'Xr notify[^ ]* [0-9]' "$ROOT"/man/* | cut -d ' ' -f 2- | sort -u)
    assert_equal "$(grep -oE '\(man/[^)]*' "$ROOT/README.md" | cut -c 2- | sort -u)" \
        "$(cd "$ROOT" && printf '%s\n' man/* | sort)"
}
