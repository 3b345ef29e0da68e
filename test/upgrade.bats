#!/usr/bin/env bats
# shellcheck disable=SC2016
# A ledger of version 1 is upgraded whole. format1/ holds dumps of one that release 0.1.0 made, its
# key and configuration, a token from one of its mails, and what that release's notify-reconcile
# show and notify-contact show printed. Each object is named for what became of it. Never remake it.

load helpers
load feedback
load session

OLD=$ROOT/test/format1/${NOTIFY_TEST_DB:-sqlite}

setup() {
    not_on_mysql "release 0.1.0 could keep no ledger there"
    isolate
}

restore() {
    start_sink --account 'smtp:outbox:sealed password'
    new_database app
    write_config
    install -m 600 "${OLD%/*}/notify.key" .
    jq --arg db "$DB" --arg smtp "$SMTP_URL" --arg http "$HTTP_URL" \
        '.db = $db | .routes[].url = $smtp | .routes.sms.url = $http' "${OLD%/*}/notify.json" >notify.json
    sql <"$OLD.sql" >/dev/null
}

# Prints a query for each table or view, naming the columns that it has now and is to keep.
queries_of_rows() {
    local table columns
    for table in notify_{keys,work,attempt_log,facts,contacts,subscriptions,suppressions,receipts,strays,attempts}; do
        columns="pragma_table_info('$table')"
        ! on_postgres || columns="(SELECT attname AS name FROM pg_attribute WHERE attrelid = '$table'::regclass AND attnum > 0) c"
        echo "SELECT 'SELECT'; SELECT name || ',' FROM $columns WHERE name NOT IN ('lane', 'rank', 'wake_at', 'renewed_after', 'renewed_at');
              SELECT '0 FROM $table ORDER BY 1, 2, 3;';"
    done | sql
}

# printed_still FILE: each value in the file's lines is still in those of `shown`, but for the prose.
printed_still() {
    run -0 jq -nc --slurpfile old "$1" '[inputs] as $new | $old | del(.[] | .summary, .next, .timeline[]?.text)
        | paths(type != "object" and type != "array") as $path
        | select(getpath($path) != ($new | getpath($path))) | $path' shown
    assert_output ''
}

@test "every row, timeline and contact survives init, or the script for an application's migrations" {
    local way person
    for way in init script; do
        restore
        queries_of_rows >rows.sql
        sql <rows.sql >before
        run -78 notify-claim
        assert_output --regexp 'has version 1.*run notify-admin init'
        if [[ $way == init ]]; then
            run -0 notify-admin init
            assert_output --partial Upgraded
        else
            notify-admin init --sql --from 1 | sql
        fi
        run -0 notify-admin init
        assert_output ''
        sql <rows.sql | diff before -
        assert_equal "$(sql 'SELECT id, retried_after FROM notify_work WHERE retried_at > 0')" '9|1'
        notify-reconcile show {1..22} >shown
        printed_still "$OLD.intents.jsonl"
        for person in u1 u2 u5 u9 'u12 --tenant other'; do
            # shellcheck disable=SC2086
            notify-contact show --recipient $person
        done >shown
        printed_still "$OLD.contacts.jsonl"
        stop_sink
        rm -f app.db*
    done
}

@test "what waited is sent once, under the old pause, rate, suppressions, secret and ids" {
    own_postgres
    restore
    notify-admin init
    local soon='2026-12-31 13:30Z' deferred
    deferred=$(message_id deferred)
    enqueue accepted
    enqueue suppressed recipient=u5
    at_time "$soon" notify-contact unsubscribe --token "$(<"$OLD.token")"
    assert_equal "$(notify-contact show --recipient u6 | jq -c .unsubscribed)" '["watched"]'
    dead_bounce "$(message_id watched)" u6@example.com | at_time "$soon" notify-feedback mail
    assert_equal "$(intent watched delivery)" bounced

    sent() { taken .recipient | sort -V | sed 's/@.*//' | xargs; }
    at_time "$soon" pipeline -q
    at_time '2026-12-31 15:00Z' pipeline -q
    assert_equal "$(sent)" 'other u3 u7 u8 u10 u11'
    assert_equal "$(copies ".message_id == \"$deferred\"")" 1
    assert_equal "$(intent open copies_min copies_max) $(intent slow:2 reason)" '1|2 rate'
    assert_equal "$(intent held:1 reason) $(intent later reason)" 'route_paused not_before'

    at_time '2027-01-01 15:00Z' notify-admin resume held
    at_time '2027-01-01 15:00Z' pipeline -q
    assert_equal "$(sent)" 'other u1 u1 u1 u3 u7 u8 u10 u11'
    assert_equal "$(intent suppressed state attempts)" 'skipped|0'
}

@test "the application writes on through an upgrade, and keeps its triggers, views and grants" {
    restore
    sql 'CREATE TABLE orders (id integer); CREATE VIEW mine AS SELECT state FROM notify_intents'
    local statement="INSERT INTO notify_enqueue (event, object) VALUES ('order_created', 'app:' || NEW.id)"
    if on_postgres; then
        sql "GRANT INSERT ON notify_enqueue TO PUBLIC;
             CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS \$\$ BEGIN $statement; RETURN NEW; END \$\$;
             CREATE TRIGGER tell AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION tell()"
    else
        sql "PRAGMA journal_mode = WAL; CREATE TRIGGER tell AFTER INSERT ON orders BEGIN $statement; END;
             CREATE VIEW broken AS SELECT * FROM long_gone"
    fi
    write_orders() {
        local n=0
        until [[ -e stop ]]; do echo "INSERT INTO orders VALUES ($((++n)));" && sleep 0.01; done | sql
    }
    orders() { sql 'SELECT count(*) FROM orders'; }
    background application write_orders
    wait_until at_least 3 orders
    notify-admin init
    wait_until at_least "$(($(orders) + 3))" orders
    touch stop
    finish "$PID"
    assert_success
    assert_equal "$(sql 'SELECT count(*) - 22 FROM mine')" "$(orders)"
    ! on_postgres || assert_equal "$(sql "SELECT has_table_privilege('public', 'notify_enqueue', 'INSERT')")" t
}

@test "an upgrade that is killed half way leaves the old ledger working, and can be run again" {
    restore
    queries_of_rows >rows.sql
    sql <rows.sql >before
    # A trigger makes the upgrade's last statement hang.
    if on_postgres; then
        sql "CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600); END';
             CREATE TRIGGER hang BEFORE UPDATE ON notify_ledger FOR EACH ROW EXECUTE FUNCTION hang()"
        PGOPTIONS='-c client_connection_check_interval=50' background init notify-admin init
        wait_until prints 1 sql "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    else
        sql "CREATE TABLE filler (a); CREATE VIEW endless AS WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i FROM n) SELECT i FROM n;
             CREATE TRIGGER hang BEFORE UPDATE ON notify_ledger
             BEGIN INSERT INTO filler VALUES (zeroblob(9000000)); SELECT count(*) FROM endless; END"
        background init notify-admin init
        wait_until at_least 4000000 stat -c %s "$DB"
    fi
    kill -KILL "$PID"
    finish "$PID"
    sql <rows.sql | diff before -
    enqueue meanwhile
    run -78 notify-claim
    assert_output --partial 'has version 1'
    if on_postgres; then sql 'DROP FUNCTION hang CASCADE'; else sql 'DROP TRIGGER hang'; fi
    notify-admin init
    assert_equal "$(notify-reconcile show "$(intent meanwhile id)" | jq -r .state)" pending
}

@test "an upgrade gives way to a transaction that reads the ledger and then enqueues" {
    postgres_only
    restore
    open_session
    in_session 'BEGIN; SELECT count(*) FROM notify_intents'
    background init notify-admin init
    wait_until at_least 1 sql "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'notify_intents'::regclass"
    in_session "INSERT INTO notify_enqueue (event, object) VALUES ('order_created', 'last'); COMMIT"
    finish "$PID"
    assert_success
    assert_equal "$(intent last state)" pending
}

@test "a queue id that is still in the relay keeps its message; one that was removed or reused does not" {
    restore
    local id opened='{"token":"TOKEN"}'
    id=$(message_id watched)
    sql "INSERT INTO notify_queue_lines (queue, digest, received_at, instance, step, at, report) VALUES
         ('OPEN@mx', 'a', 1, 'postfix', 4, 1000, '{}'), ('OPEN@mx', 'b', 1, 'postfix', 0, 2000, '${opened/TOKEN/${id%@*}}'),
         ('GONE@mx', 'a', 1, 'postfix', 0, 1000, '${opened/TOKEN/${id%@*}}'), ('GONE@mx', 'b', 1, 'postfix', 4, 1000, '{}'),
         ('USED@mx', 'a', 1, 'postfix', 0, 1000, '${opened/TOKEN/${id%@*}}'), ('USED@mx', 'b', 1, 'postfix', 0, 2000, '${opened/TOKEN/}')"
    notify-admin init
    assert_equal "$(sql 'SELECT queue FROM notify_queue_ids')" OPEN@mx
    notify-feedback postfix-log <<<'Dec 31 06:00:00 mx postfix/local[1]: OPEN: to=<u6@example.com>, relay=local, dsn=2.0.0, status=sent (ok)'
    assert_equal "$(intent watched delivery)" delivered
}

@test "a copy of the old schema without rows is upgraded too" {
    restore
    sql 'DELETE FROM notify_ledger'
    run -0 notify-admin init
    assert_output --partial Upgraded
}
