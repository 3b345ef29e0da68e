#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031
# Living in a database that is somebody else's: its tools, encodings, users and accidents.

load helpers
load session

setup() { setup_outbox; }

@test "the printed schema holds nothing that a driver takes for a placeholder" {
    local db
    for db in app.db postgresql:// mysql://; do
        notify-admin init --sql --db "$db" >schema.sql
        run -1 grep '[?%]' schema.sql
    done
}

@test "check notices a view, trigger or function that differs, and init mends it" {
    local edit edits=('s/> 262144/> 9/' 's/w.state, w.reason/w.reason AS state, w.reason/'
        's/history cannot be changed/no/')
    ! on_postgres || edits+=('s/plpgsql SECURITY DEFINER/plpgsql/' 's/{1,9}/{2,9}/')
    # There a view is compared with what the script noted of it.
    ! on_mysql || edits=("${edits[1]}; /^UPDATE notify_ledger SET views/,/;$/d")
    for edit in "${edits[@]}"; do
        notify-admin init --sql --from 2 | sed "$edit" | sql
        run -78 notify-admin check
        assert_output --regexp 'notify_[a-z_]* is not as notify-outbox defines it'
        run -0 notify-admin init
        assert_output --partial Repaired
        notify-admin check
    done
    # A tool that only strips comments and indentation changes nothing.
    notify-admin init --sql --from 2 | sed 's/^ *--.*//; s/^ *//' | sql
    notify-admin check
}

@test "the manual's look-ups go by an index" {
    enqueue_many 2000
    ! on_postgres || sql ANALYZE
    local where explain='EXPLAIN QUERY PLAN'
    ! on_mysql || sql 'ANALYZE TABLE notify_keys, notify_work' >/dev/null
    on_sqlite || explain=EXPLAIN
    for where in "object = 'order:7'" "recipient = 'u7'" \
        "tenant = 'default' AND event = 'order_created' AND object = 'order:7' AND version = '1' AND recipient = 'u7'"; do
        run -0 sql "$explain SELECT state FROM notify_intents WHERE $where"
        assert_output --regexp 'notify_keys_(key|whole_object|recipient)|\|k\|+(ref|range|index_merge)\|(PRIMARY,)?(object|recipient)'
        refute_output --regexp 'SCAN [kw]|Seq Scan on notify_(keys|work)'
        assert_equal "$(sql "SELECT id FROM notify_intents WHERE $where")" 7
    done
}

@test "the views give times to the millisecond" {
    sqlite_only
    enqueue order:1 not_before=4102444800.007
    assert_equal "$(intent order:1 not_before expires_at)" '2100-01-01T00:00:00.007Z|'
}

@test "enqueuing notifies nobody, and TRUNCATE is refused" {
    postgres_only
    run -0 sql "LISTEN notify_outbox; INSERT INTO notify_enqueue (event, object) VALUES ('order_created', 'a')"
    assert_output ''
    for table in keys work attempt_log facts; do
        run ! sql "TRUNCATE notify_$table"
        assert_output --partial 'notify: '
    done
}

@test "a sequence that lags behind the ids loses no intent" {
    postgres_only
    enqueue_many 5
    lag() { sql 'ALTER TABLE notify_keys ALTER id RESTART'; }
    for level in 'READ COMMITTED' SERIALIZABLE; do
        lag
        sql "BEGIN ISOLATION LEVEL $level; INSERT INTO notify_enqueue (event, object)
             VALUES ('order_created', '$level'), ('order_created', '$level'); COMMIT"
    done
    lag
    run -0 notify-enqueue --event order_created --object program
    assert_output --partial created
    assert_equal "$(states)" pending=8
}

@test "in any encoding, a foreign reply is recorded and a bad byte spoils only its own intent" {
    postgres_only
    local encoding name sent=0
    for encoding in SQL_ASCII WIN1252 LATIN1; do
        name=${encoding,,}_$SRANDOM
        DB=$NOTIFY_TEST_PG sql "CREATE DATABASE $name ENCODING '$encoding' TEMPLATE template0"
        DATABASES+=("$name")
        DB=${NOTIFY_TEST_PG%/*}/$name
        write_config
        notify-admin init
        add_contacts 2
        fault refuse at=rcpt to=u2@example.com times=1 'reply=550 5.1.1 用户不存在 é'
        PGCLIENTENCODING=UTF8 enqueue latin 'data={"order_no":"café"}'
        notify-enqueue --event order_created --object chinese --recipient u1 --data '{"order_no":"订单😀"}'
        enqueue refused recipient=u2
        if [[ $encoding != LATIN1 ]]; then
            sql "INSERT INTO notify_enqueue (event, object, recipient, data) VALUES
                 ('order_created', 'data', 'u1', E'{\"order_no\":\"\\x81\"}'),
                 ('order_created', E'key\\x81', 'u1', '{\"order_no\":1}')"
        fi
        if [[ $encoding != SQL_ASCII ]]; then
            run -65 notify-enqueue < <(printf '{"event":"order_created","object":"%s","recipient":"u1"}\n' 订单 latin)
            assert_output --regexp 'line 1: the key has a character.*"duplicate"'
            run -65 notify-contact import - <<<$'recipient,locale\n张三,zh\nu3,en'
            assert_output --regexp 'line 2: the recipient has a character.*"created":1'
        fi
        run -0 pipeline -q
        assert_regex "$(states)" '^accepted=2 failed=1( skipped=2)?$'
        assert_regex "$(PGCLIENTENCODING=UTF8 attempts refused reply)" '(用户不存在|u7528.*) é'
        sent=$((sent + 1))
        assert_equal "$(copies '.subject == "Order café"') $(copies '.subject == "Order 订单😀"')" "$sent $sent"
        notify-reconcile list >/dev/null
    done
}

@test "a user who may only read the file is refused, and leaves nothing beside it" {
    sqlite_only
    needs root
    local folder
    folder=$(mktemp -d) && chmod 777 "$folder"
    install -m 644 "$DB" "$folder/app.db"
    install -m 755 "$BUILD/bin/notify-reconcile" "$folder"
    run setpriv --reuid nobody --regid nogroup --clear-groups env -i -C "$folder" ./notify-reconcile status --db app.db
    local left=("$folder"/app.db*)
    rm -r "$folder"
    assert_equal "$status ${#left[@]}" '74 1'
    assert_output --partial 'may not write the file'
}

@test "an idle --follow notices that its file was replaced" {
    sqlite_only
    enqueue order:1
    background claim notify-claim --follow
    wait_until test -s claim.out
    sql '.backup new.db'
    mv new.db "$DB"
    finish "$PID"
    assert_failure 74
    assert_output --partial 'removed or replaced'
}

@test "check names a session that keeps an old snapshot" {
    postgres_only
    open_session
    in_session 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM notify_intents'
    sql 'DO $$ BEGIN FOR i IN 0..10000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$'
    run -0 notify-admin check
    assert_output --partial 'has kept a snapshot'
}

@test "an event or a tenant of 1.2 MB is skipped" {
    local huge='hex(zeroblob(600000))'
    on_sqlite || huge="repeat('x', 1200000)"
    sql "INSERT INTO notify_enqueue (event, tenant, object, recipient) VALUES
         ($huge, 'default', 'a', 'u1'), ('order_created', $huge, 'b', 'u1'), ('order_created', 'default', $huge, $huge)"
    enqueue order:1
    run -0 pipeline -q
    assert_equal "$(states) $(intent a reason) $(intent b reason)" 'accepted=1 skipped=3 bad_data bad_data'
}

@test "a site that is committed with its first intent serves it" {
    sql 'CREATE TABLE settings (body text)'
    configure '.settings = "SELECT body FROM settings"'
    follow() { notify-claim --follow | notify-send -q; }
    background service follow
    local n site
    for n in 1 2 3 4 5; do
        site=$(jq -c --arg name "s$n" '{sites: {($name): {enabled: true, routes, templates: {order_created: {mail: "order_created"}}}}}' notify.json)
        sql "BEGIN; INSERT INTO settings VALUES ('$site'); INSERT INTO notify_enqueue (event, object, recipient, site, data)
             VALUES ('order_created', 'order:$n', 'u1', 's$n', '{\"order_no\":1}'); COMMIT"
        wait_until prints "$n" copies
        assert_equal "$(attempts "order:$n" site)" "s$n"
    done
}
