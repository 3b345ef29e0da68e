#!/usr/bin/env bats
# A ledger that was restored or copied sends nothing until an operator says which it was.

load helpers

setup() { setup_outbox; }

back_up() {
    case ${NOTIFY_TEST_DB:-sqlite} in
    sqlite) sql .dump ;;
    postgres) pg_dump --clean --if-exists "$DB" ;;
    mariadb) mysql_program mariadb-dump ;;
    mysql) mysql_program "${MYSQLD%/*}/mysqldump" && sleep 1 ;; # it notes times to the second
    esac >backup.sql
}

restore() {
    ! on_sqlite || rm "$DB"*
    if on_mysql; then mysql_client; else sql; fi <backup.sql >/dev/null
}

sends_nothing() {
    local before
    before=$(copies)
    run -78 notify-claim
    assert_output --regexp 'init --adopt.*init --moved'
    run -78 notify-send </dev/null
    run -1 notify-reconcile status --check
    assert_output --partial 'init --moved'
    run -78 notify-admin init
    run -78 notify-admin check
    assert_output --partial 'init --adopt'
    assert_equal "$(copies)" "$before"
}

@test "a restored dump is noticed, and --adopt lets only new intents go" {
    enqueue order:1
    back_up
    pipeline -q
    restore
    sends_nothing
    notify-admin init --adopt
    enqueue order:2
    pipeline -q
    assert_equal "$(intent order:1 state reason) $(intent order:2 state) $(copies)" 'review|adopted accepted 2'
    notify-admin check
}

@test "a copy is noticed, the original is not, and --moved lets the copy send" {
    enqueue order:1
    local original=$DB
    if on_postgres; then
        DB=$NOTIFY_TEST_PG sql "CREATE DATABASE ${original##*/}_copy TEMPLATE ${original##*/}"
        DATABASES+=("${DB##*/}_copy")
    elif on_mysql; then
        back_up && sql "CREATE DATABASE ${DB##*/}_copy" && DB=${DB}_copy restore
    else
        cp -a "$DB" "${DB}_copy" && cp -a "$DB-mark" "${DB}_copy-mark"
    fi
    DB=${DB}_copy write_config
    sends_nothing
    notify-claim --limit 0 --db "$original"
    run -64 notify-admin init --moved --adopt
    notify-admin init --moved
    pipeline -q
    assert_equal "$(copies)" 1
}

@test "a backup written over the file is noticed, even one taken between claim and send" {
    sqlite_only
    enqueue order:1
    notify-claim >claims
    sql '.backup backup.db'
    notify-send -q <claims
    sql '.restore backup.db'
    sends_nothing
    notify-admin init --adopt
    cp backup.db "$DB"
    sends_nothing
}

@test "a backup written over a running service's file stops it" {
    sqlite_only
    enqueue order:1
    sql '.backup backup.db'
    follow() { notify-claim --follow | notify-send -q; }
    background service follow
    wait_until prints accepted=1 states
    sql '.restore backup.db'
    finish "$PID"
    assert_output --partial 'init --adopt'
    assert_equal "$(copies)" 1
}

@test "upkeep and a new name are no restore" {
    enqueue order:1
    pipeline -q
    if on_postgres; then
        sql 'VACUUM FULL'
    elif on_mysql; then
        sql 'OPTIMIZE TABLE notify_keys, notify_ledger'
    else
        sql VACUUM
        mv "$DB" renamed.db && DB=$PWD/renamed.db && write_config
    fi
    enqueue order:2
    pipeline -q
    assert_equal "$(copies)" 2
}

@test "a promoted standby is no restore" {
    postgres_only
    postgres_start --no-fsync
    NOTIFY_TEST_PG=$POSTGRES_URL new_database standby
    write_config
    notify-admin init
    add_contacts 1
    enqueue order:1
    postgres_down
    touch "$POSTGRES_DIR/data/standby.signal"
    postgres_up
    background pipeline pipeline -q
    wait_until grep -rq 'read-write mode during recovery\|in a read-only transaction' "$POSTGRES_DIR"/*log
    sql 'SELECT pg_promote()'
    finish "$PID"
    assert_equal "$status $(copies)" '0 1'
}

@test "a ledger from the printed schema sends without --moved, and is then known" {
    new_database printed
    write_config
    notify-admin init --sql | sql
    notify-admin init
    add_contacts 1
    enqueue order:1
    pipeline -q
    assert_equal "$(copies)" 1
    back_up
    restore
    sends_nothing
}

@test "what a scan or missing makes for the time before an adoption goes to review" {
    sql "CREATE TABLE tickets (id text, who text, since bigint);
         INSERT INTO tickets VALUES ('old', 'u1', $((EPOCHSECONDS - 3700)))"
    configure '.events.reminder = .events.order_created
        | .scans.stale = {event: "reminder", after: "1h", query: "SELECT id AS object, who AS recipient, since FROM tickets"}
        | .events.order_created.expect = "SELECT id AS object, who AS recipient, since + 3600 AS at FROM tickets"'
    notify-admin init --adopt
    # The adoption is put a minute back, so that a ticket can have gone stale since.
    sql "UPDATE notify_ledger SET adopted_at = $((EPOCHSECONDS - 60))000;
         INSERT INTO tickets VALUES ('new', 'u1', $((EPOCHSECONDS - 3610)))"
    notify-scan-stale
    notify-reconcile missing | notify-enqueue
    assert_equal "$(intent old state reason copies_max | xargs)" 'review|adopted|1 review|adopted|1'
    assert_equal "$(intent new state | xargs)" 'pending pending'
}

@test "a receipt or a poll settles a text that the original sent" {
    configure '.routes.sms = aliyun | .events.order_created += {send: ["sms"], templates: {sms: "SMS_1"}}'
    enqueue_many 2
    back_up
    pipeline -q
    local token
    token=$(attempts order:1 message_id)
    restore
    enqueue order:3
    notify-admin init --adopt
    grep -o "${token%@*}[^\"]*" sink.log | head -n 1 |
        jq -R '[{out_id: ., success: true, err_code: "DELIVERED", biz_id: "1"}]' | notify-feedback aliyun
    assert_equal "$(intent order:1 state delivery copies_min copies_max)" 'accepted|delivered|1|1'
    notify-feedback poll
    assert_equal "$(intent order:2 state copies_max) $(intent order:3 state)" 'accepted|1 review'
}
