#!/usr/bin/env bats
# notify-admin copy. Each test moves between this run's kind of database and a SQLite file.
# shellcheck disable=SC2030,SC2031

load helpers

setup() { setup_outbox --maildir inbox; }

# use LOCATION: the programs and `sql` work there from now on, and OLD is where they were.
use() {
    OLD=$DB DB=$1
    configure ".db = \"$DB\""
}

# next_target: sets TARGET to a new file, or after a file, to a new database of this run's kind.
next_target() {
    local DB=$DB
    if [[ $DB == /* ]]; then new_database "copy$((++COPIES))"; else DB=$PWD/copy$((++COPIES)).db; fi
    TARGET=$DB
}

move() { next_target && notify-admin copy --to "$TARGET" >/dev/null && use "$TARGET"; }
catch_up() { notify-admin copy --db "$OLD" --to "$DB"; }
in_old() { DB=$OLD "$@"; }
cancel() { sql "INSERT INTO notify_cancel (event, object) VALUES ('order_created', '$1')"; }
choose() { sql "INSERT INTO notify_subscribe (recipient, event, subscribed) VALUES ('$1', '$2', '$3')"; }

everything() {
    sql "SELECT id, tenant, object, recipient, data, state, reason, copies_max FROM notify_intents ORDER BY id"
    notify-reconcile show 1 2 3 4
    notify-contact list --suppressed
    sql 'SELECT * FROM notify_limits ORDER BY scope'
    sql 'SELECT * FROM notify_scans'
    sql 'SELECT * FROM notify_grants'
    sql 'SELECT tenant, recipient, event, subscribed FROM notify_subscriptions'
}

some_history() {
    configure '.events.order_created.unsubscribe_url = "https://example.com/u/{{token}}" | .routes.mail.rate = "100/h"'
    fault refuse at=rcpt to=u2@example.com reply='550 5.1.1 no such user'
    enqueue_many 3
    pipeline -q || true
    notify-contact suppress --recipient u3
    notify-contact unsubscribe --recipient u2
    enqueue "it's \\ 😀 " tenant=é not_before=2099-01-01
    sql "INSERT INTO notify_scans VALUES ('s', 'e', 1, 9007199254740993, -3, 4);
         INSERT INTO notify_grants (name, sealed) VALUES ('g', '')"
} >/dev/null 2>&1

@test "everything arrives, there and back, and earlier mail still matches" {
    some_history
    sql 'CREATE TABLE notify_settings (body varchar(9))'
    before=$(everything)
    for _ in there back; do
        next_target
        run -0 notify-admin copy --to "$TARGET"
        assert_equal "$(jq -c '[.result, .intents, .late]' <<<"$output")" '["moved",4,0]'
        run -78 notify-send </dev/null
        assert_output --partial 'handed its work to a copy'
        use "$TARGET"
        assert_equal "$(everything)" "$before"
        run ! sql 'SELECT * FROM notify_settings'
        notify-admin check
    done
    enqueue order:1
    enqueue order:4
    pipeline -q
    assert_equal "$(intent order:4 id state) $(copies)" '5|accepted 3'
    jq -c '{message_id, kind: "delivered"}' sink.log | notify-feedback json -q
    assert_equal "$(intent order:1 delivery)" delivered
    notify-contact unsubscribe --token "$(grep -rho 'com/u/1-[0-9a-f]*' inbox | cut -d/ -f3)"
}

@test "from PostgreSQL to MariaDB and back" {
    postgres_only 'runs once, with PostgreSQL'
    some_history
    before=$(everything)
    mysql_start mariadb --no-fsync
    first=$DB && new_database back && back=$DB DB=$first
    for TARGET in "$MYSQL_URL" "$back"; do
        notify-admin copy --to "$TARGET"
        use "$TARGET"
        assert_equal "$(everything)" "$before"
    done
}

@test "what the application writes to the source afterwards follows, though the target has ids of its own" {
    add_contacts 4
    for round in a b; do
        enqueue "$round:copied"
        enqueue "$round:standing" && cancel "$round:standing" && enqueue "$round:standing" version=2
        move
        enqueue "$round:own" && enqueue "$round:both" && enqueue "$round:own-gone"
        in_old enqueue "$round:late" priority=7 expires_at=2099-01-01
        in_old enqueue "$round:both"
        in_old enqueue "$round:gone" && in_old cancel "$round:gone" && in_old enqueue "$round:gone" version=2
        in_old cancel "$round:copied" && in_old cancel "$round:own-gone"
        enqueue "$round:copied" version=2
        in_old enqueue "$round:erased" recipient=u4
        in_old sql "INSERT INTO notify_erase (recipient) VALUES ('u4')"
        run -78 notify-claim --db "$OLD"
        run -0 catch_up
        assert_equal "$(jq -c '[.result, .late, .requests]' <<<"$output")" '["forwarded",4,4]'
        run -0 catch_up
        assert_output ''
        pipeline -q
        assert_equal "$(sql "SELECT object, version, state FROM notify_intents WHERE object LIKE '$round:%'" |
            cut -c3- | sort | xargs)" "both|1|accepted copied|1|cancelled copied|2|accepted erased|1|cancelled \
gone|1|cancelled gone|2|accepted late|1|accepted own-gone|1|cancelled own|1|accepted standing|1|cancelled standing|2|accepted"
        assert_equal "$(intent "$round:late" priority) $(intent "$round:erased" data)" '7 '
        run -0 catch_up
        assert_output ''
    done
    assert_equal "$(copies)" 12
}

@test "the target's check fails while anything is left in the source" {
    enqueue order:1
    move
    notify-admin rekey >/dev/null
    notify-reconcile status --check
    in_old enqueue order:2 && in_old cancel order:1
    run -1 notify-reconcile status --check
    assert_equal "$(jq -c '[.kind, .count]' <<<"$output")" '["stranded",2]'
    refute_output --regexp ':pw[0-9]'
    run -1 notify-reconcile status --check --db "$OLD"
    refute_output --partial 'init --adopt'
    catch_up
    notify-reconcile status --check
    in_old enqueue order:3
    in_old sql 'DROP TABLE notify_scans'
    run -0 notify-reconcile status
    assert_output --partial 'cannot be read'
}

@test "a choice made in the source follows, and gives way to a later one in the target" {
    add_contacts 3
    move
    in_old choose u1 '' false && in_old choose u2 order_created false
    notify-contact unsubscribe --db "$OLD" --recipient u3
    choose u1 order_created true
    catch_up
    for n in 1 2 3; do enqueue "order:$n" "recipient=u$n"; done
    pipeline -q
    assert_equal "$(states) $(intent order:1 state)" 'accepted=1 skipped=2 accepted'
    assert_equal "$(sql "SELECT count(*) FROM notify_preferences WHERE recipient = 'u1'")" 2
    run -0 catch_up
    assert_output ''
}

@test "an enqueue that commits late, under an id that the copy has passed, follows too" {
    postgres_only 'only there do ids commit out of order'
    mkfifo statements
    background slow bash -c "psql -XqAt '$DB' <statements"
    exec 8>statements
    echo "BEGIN; INSERT INTO notify_enqueue (event, object, recipient, data)
          VALUES ('order_created', 'slow', 'u1', '{\"order_no\":1}'); SELECT 'in';" >&8
    wait_until grep -q in slow.out
    enqueue quick
    move
    echo 'COMMIT;' >&8
    exec 8>&-
    finish "$PID"
    catch_up
    pipeline -q
    assert_equal "$(intent quick id state) $(intent slow id state)" '2|accepted 3|accepted'
}

@test "a target in use, the ledger itself and a second target are refused" {
    run -64 notify-admin copy
    run -64 notify-admin copy --to "$DB"
    next_target
    notify-admin init --db "$TARGET"
    DB=$TARGET enqueue theirs
    enqueue order:1
    run -78 notify-admin copy --to "$TARGET"
    assert_output --partial 'is in use'
    pipeline -q
    assert_equal "$(copies) $(DB=$TARGET states)" '1 pending=1'

    move
    run -78 notify-admin copy --db "$OLD" --to third.db
    assert_output --partial 'handed its work to another copy'
}

@test "it waits for a sender, and neither ledger sends until it has been run again" {
    configure '.db_timeout = "1s"'
    fault hold times=1
    enqueue order:1
    background sender pipeline -q
    wait_until at_least 1 held
    enqueue order:2 not_before=2099-01-01
    next_target
    run -75 notify-admin copy --to "$TARGET"
    assert_output --partial 'a sender still holds claims'
    run -78 notify-send </dev/null
    run -78 notify-send --db "$TARGET" </dev/null
    run -78 notify-admin init --moved --db "$TARGET"
    assert_output --partial 'unfinished copy'
    release
    finish "$PID"
    notify-admin copy --to "$TARGET"
    use "$TARGET"
    pipeline -q
    assert_equal "$(states) $(copies)" 'accepted=1 pending=1 1'
}

@test "run again, it mends whatever differs, page by page" {
    enqueue_many 1200
    move
    # As if it had been killed at the very end, and both sides had changed since.
    sql "UPDATE notify_ledger SET home = 'unfinished'; UPDATE notify_work SET data = NULL WHERE id IN (1, 500, 1200);
         DELETE FROM notify_contacts WHERE recipient LIKE 'u7%';
         INSERT INTO notify_contacts (recipient, tenant) SELECT 'u1', object FROM notify_keys"
    in_old sql "DELETE FROM notify_contacts WHERE recipient = 'u999'"
    in_old enqueue order:0
    run -0 catch_up
    assert_equal "$(jq -c '[.result, .intents, .late]' <<<"$output")" '["moved",1201,0]'
    for query in 'SELECT id, data FROM notify_work' 'SELECT recipient, tenant, email FROM notify_contacts'; do
        assert_equal "$(sql "$query" | sort | cksum)" "$(in_old sql "$query" | sort | cksum)"
    done
}

@test "bytes that only SQLite holds do not stop it" {
    on_sqlite || move
    for bytes in 61ff 61fe 610062 610063; do
        sql "INSERT INTO notify_enqueue (event, object, recipient, data)
             VALUES ('order_created', x'$bytes', 'u1', '{\"order_no\":\"' || x'ff' || '\"}')"
    done
    move
    pipeline -q || true
    assert_equal "$(states) $(copies)" 'skipped=4 0'
}

@test "a row that differs only in a later pass is mended in its own table" {
    sqlite_only
    some_history
    before=$(everything)
    TARGET=$PWD/target.db
    notify-admin init --db "$TARGET"
    # These tables lose their rows in the first passes, as if the source kept gaining them.
    DB=$TARGET sql 'CREATE TABLE passes (n);
        CREATE TRIGGER pass AFTER INSERT ON notify_scans BEGIN INSERT INTO passes VALUES (1); END'
    for table in contacts grants limits scans subscriptions suppressions; do
        DB=$TARGET sql "CREATE TRIGGER lose_$table AFTER INSERT ON notify_$table
            WHEN (SELECT count(*) FROM passes) < 6 BEGIN DELETE FROM notify_$table; END"
    done
    run -0 notify-admin copy --to "$TARGET"
    use "$TARGET"
    assert_equal "$(everything)" "$before"
}

@test "a row that the target cannot hold is named" {
    ! on_sqlite || skip 'a file holds anything'
    move
    add_contact "张$(printf %0300d 0)" email=long@example.com
    next_target
    if on_postgres; then
        DB=$NOTIFY_TEST_PG sql "DROP DATABASE ${TARGET##*/};
            CREATE DATABASE ${TARGET##*/} ENCODING LATIN1 TEMPLATE template0"
    fi
    run -65 notify-admin copy --to "$TARGET"
    assert_output --regexp 'notify_contacts, recipient "张0+", tenant "default": the recipient (has a character|is longer)'
    sql "DELETE FROM notify_contacts WHERE recipient <> 'u1'"
    run -0 notify-admin copy --to "$TARGET"
    use "$TARGET"
    in_old choose "张$(printf %0300d 0)" '' 0
    run -65 catch_up
    assert_output --regexp 'choice of recipient "张0+", tenant "default": the recipient (has a character|is longer)'
    enqueue order:1
    pipeline -q
    assert_equal "$(states)" accepted=1
}
