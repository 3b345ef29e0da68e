#!/usr/bin/env bats
# The ledger as a guest in the application's database: its making, repair and guards.

load helpers
load session

setup() {
    isolate
    new_database
    SMTP_URL=smtp://127.0.0.1:1 write_config
}

record() { notify-enqueue --event order_created --object order:1; }

refused() {
    run ! sql "$1"
    assert_output --partial 'notify: '
}

@test "the printed schema alone makes a ledger, and what --from prints may be run again" {
    sql 'CREATE TABLE orders (id integer)'
    run -66 record
    assert_output --partial 'run notify-admin init'
    notify-admin init --sql >schema.sql
    sql <schema.sql
    enqueue order:2
    notify-admin init --sql --from "$(sql 'SELECT version FROM notify_ledger')" | sql
    run -0 record
    assert_equal "$(states)" pending=2
}

@test "a lost view, trigger or index is noticed, and init repairs it" {
    notify-admin init
    enqueue order:1
    local part table=''
    ! on_postgres || table='ON notify_facts'
    local parts=('VIEW notify_enqueue' 'VIEW notify_attempts' 'INDEX notify_keys_key'
        "TRIGGER notify_facts_no_delete $table")
    ! on_mysql || parts=('TABLE notify_enqueue' 'VIEW notify_attempts' 'VIEW notify_cancel')
    for part in "${parts[@]}"; do
        sql "DROP $part"
        run -78 record
        assert_output --partial "has lost $(cut -d' ' -f2 <<<"$part"); run notify-admin init"
        notify-admin init
    done
    enqueue order:1
    enqueue order:2
    assert_equal "$(states)" pending=2

    sql 'UPDATE notify_ledger SET version = 99'
    run -78 record
    run -78 notify-admin init
    assert_output --partial 'version 99'
}

@test "a lost table is made again in today's shape, and a lost version is told from the schema" {
    notify-admin init
    local table cascade=''
    ! on_postgres || cascade=CASCADE
    ! on_mysql || sql 'DROP TABLE notify_no_truncate'
    for table in $(notify-admin init --sql | grep -Po '^CREATE TABLE .*?\Knotify_(?!ledger)\w+' | sort -u); do
        sql "SELECT 1 FROM $table" 2>/dev/null || continue # a later migration dropped it
        sql "DROP TABLE $table $cascade"
    done
    run -78 record
    assert_output --partial 'has lost notify_'
    run -0 notify-admin init
    sql 'DELETE FROM notify_ledger'
    run -78 record
    run -0 notify-admin init
    assert_output --partial Repaired
    enqueue order:2
    run -0 record
    assert_equal "$(notify-claim | wc -l)" 2
}

@test "keys, finished attempts and facts cannot be rewritten" {
    notify-admin init
    enqueue order:1
    sql "INSERT INTO notify_attempt_log (intent_id, n, claim, started_at, worker, route, provider, message_id,
             retry_after, resend_after, next_step) VALUES (1, 1, 1, 1, 'w', 'mail', 'smtp', 'm', 0, 0, 0);
         INSERT INTO notify_facts (intent_id, n, kind, at) VALUES (1, 1, 'lapsed', 1);
         UPDATE notify_attempt_log SET outcome = 'unknown'"
    refused "UPDATE notify_attempt_log SET outcome = 'accepted'"
    refused 'UPDATE notify_attempt_log SET outcome = NULL'
    refused "UPDATE notify_facts SET kind = 'retry'"
    refused "UPDATE notify_keys SET recipient = 'u2'"
    for table in attempt_log facts keys work; do
        refused "DELETE FROM notify_$table"
    done
    assert_equal "$(attempts order:1 n outcome)" '1|unknown'

    sql 'UPDATE notify_work SET pruned = 1; DELETE FROM notify_attempt_log; DELETE FROM notify_facts'
    refused 'DELETE FROM notify_keys'
}

@test "next_at allows for the pause or the rate that an intent waits on" {
    notify-admin init
    enqueue order:1
    sql "UPDATE notify_work SET queue = 'hold:a';
         INSERT INTO notify_holds (name, reason, opens_at, basis, returns, since, held_at)
         VALUES ('hold:a', 'rate', 4102444800000, 0, 1, 0, 0)"
    assert_regex "$(intent order:1 next_at)" ^2100-01-01
    sql "UPDATE notify_work SET state = 'cancelled'"
    assert_equal "$(intent order:1 next_at)" ''
}

@test "the application's file keeps its journal mode and version; a new one is WAL" {
    sqlite_only
    sql 'CREATE TABLE orders (id integer); PRAGMA user_version = 7'
    notify-admin init
    record
    assert_equal "$(sql 'PRAGMA journal_mode; PRAGMA user_version' | xargs)" 'delete 7'
    cp "$DB" before.db
    notify-admin init
    record
    cmp "$DB" before.db

    notify-admin init --db own.db
    assert_equal "$(DB=own.db sql 'PRAGMA journal_mode')" wal
}

@test "a locked ledger is waited for, up to db_timeout" {
    notify-admin init
    open_session
    in_session "BEGIN; INSERT INTO notify_enqueue (event, object) VALUES ('order_created', 'order:1')"
    ! on_mysql || in_session 'SELECT version FROM notify_ledger FOR UPDATE'
    configure '.db_timeout = "100ms"'
    run -75 record
    configure '.db_timeout = "30s"'
    background patient record
    in_session ROLLBACK
    finish "$PID"
    assert_equal "$(jq -r .result patient.out)" created
}

@test "a file that is removed under a running program takes no more intents" {
    sqlite_only
    notify-admin init
    mkfifo input
    exec {writer}<>input
    background enqueue notify-enqueue <input
    echo '{"event":"order_created","object":"order:1"}' >&"$writer"
    wait_until grep -q created enqueue.out
    rm "$DB"
    echo '{"event":"order_created","object":"order:2"}' >&"$writer"
    finish "$PID"
    assert_equal "$status $(wc -l <enqueue.out)" '74 1'
}
