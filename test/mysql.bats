#!/usr/bin/env bats
# What only MySQL and MariaDB have: an inbox, lax comparisons, collations, rights and TLS.
# `app` is SQL as an application runs it: no program has moved the inbox's rows meanwhile.

load helpers
load session

setup() {
    mysql_only
    isolate
}

INSERT="INSERT INTO notify_enqueue (event, object, recipient, data) VALUES ('order_created'"
DATA="'{\"order_no\":1}'"

app() { sql_from_stdin <<<"$1"; }
inbox() { app 'SELECT count(*) FROM notify_enqueue'; }
record() { notify-enqueue --event order_created --object order:1 "$@"; }

# new_user NAME GRANTS...: sets AS, the URL of $DB for a user who has only those.
new_user() {
    local name=$1_$SRANDOM grant
    app "CREATE USER $name@'127.0.0.1' IDENTIFIED BY 'hunter@2'"
    for grant in "${@:2}"; do app "GRANT $grant TO $name@'127.0.0.1'"; done
    AS=mysql://$name:hunter%402@${DB#*@}
}

as_user() { DB=${AS/\%40/@} app "$1"; }

@test "an intent shows once as soon as it commits, and any program takes it in" {
    setup_outbox
    app "$INSERT, 'order:1', 'u1', $DATA), ('order_created', 'order:1', 'u1', 'a replay')"
    local view='SELECT id, tenant, object, version, state, data FROM notify_intents'
    assert_equal "$(app "$view")" '|default|order:1|1|pending|{"order_no":1}'
    local created
    created=$(app 'SELECT created_at FROM notify_intents')
    run -0 notify-reconcile list
    app "$INSERT, 'order:1', 'u1', 'a later replay')"
    assert_equal "$(inbox) $(app "$view")" '1 1|default|order:1|1|pending|{"order_no":1}'
    assert_equal "$(app 'SELECT created_at FROM notify_intents' | cut -c -23)" "${created:0:23}"

    background service bash -c 'notify-claim --follow | notify-send -q'
    wait_until prints 1 copies
    app "$INSERT, 'order:2', 'u1', $DATA)"
    wait_until prints 2 copies
    assert_equal "$(inbox)" 0
}

@test "keys differ by case, accent, trailing space and emoji" {
    setup_outbox
    local object values=''
    for object in a A á 'a ' 😀 😁; do values+=", ('order_created', '$object', 'u1', $DATA)"; done
    app "$INSERT, 'a', 'U1', $DATA)$values$values"
    assert_equal "$(app 'SELECT count(*) FROM notify_intents')" 7
    run -0 pipeline -q
    assert_equal "$(states) $(app "SELECT count(*) FROM notify_intents WHERE object = 'a'")" 'accepted=6 skipped=1 2'
    run -0 notify-enqueue --event order_created --object 'a ' --recipient u1 --data '{"order_no":1}'
    assert_output '{"id":5,"result":"duplicate"}'
}

@test "neither the application nor a worker waits for the other, at any isolation level" {
    setup_outbox
    configure '.db_timeout = "1s"'
    open_session
    local level n=0
    for level in 'READ COMMITTED' 'REPEATABLE READ' SERIALIZABLE; do
        # The row that is not yet committed lies between two that are, and has the key of one.
        app "$INSERT, 'before $level', 'u1', $DATA)"
        in_session "SET TRANSACTION ISOLATION LEVEL $level; BEGIN; $INSERT, '$level', 'u1', $DATA);
                    $INSERT, 'late $level', 'u1', $DATA);
                    INSERT INTO notify_cancel (event, object) VALUES ('order_created', 'none')"
        app "SET innodb_lock_wait_timeout = 1; SET TRANSACTION ISOLATION LEVEL $level;
             $INSERT, '$level', 'u1', $DATA);
             INSERT INTO notify_subscribe (recipient, subscribed) VALUES ('u2', 0)"
        run -0 pipeline -q
        assert_equal "$(copies)" $((n += 2))
        in_session COMMIT
        run -0 pipeline -q
        assert_equal "$(copies)" $((n += 1))
    done

    in_session 'BEGIN; SELECT version FROM notify_ledger FOR UPDATE; UPDATE notify_work SET revision = 9'
    app "SET innodb_lock_wait_timeout = 1; $INSERT, 'SERIALIZABLE', 'u1', $DATA); $INSERT, 'new', 'u1', $DATA)"
}

@test "writers with replays and rollbacks, beside two drains, make one intent for each key" {
    setup_outbox
    local writer n pids=()
    background first bash -c 'exec notify-claim --follow >/dev/null'
    background second bash -c 'exec notify-claim --follow >/dev/null'
    for writer in 1 2 3 4; do
        for n in {1..150}; do
            echo "BEGIN; $INSERT, 'never:$n', 'u1', NULL); $INSERT, 'order:$n', 'u1', NULL); ROLLBACK;
                  BEGIN; $INSERT, 'order:$((n * writer % 200))', 'u1', NULL);
                  $INSERT, 'order:$((200 - n))', 'u1', NULL); COMMIT;"
        done >"$writer.sql"
        background "writer$writer" sql_from_stdin <"$writer.sql"
        pids+=("$PID")
    done
    for n in "${pids[@]}"; do
        finish "$n"
        assert_equal "$status" 0
    done
    wait_until prints 0 inbox
    assert_equal "$(app 'SELECT count(*), count(DISTINCT object), max(id) FROM notify_intents')" '200|200|200'
    assert_equal "$(cat first.err second.err)" ''
}

@test "an application needs only INSERT, and keeps its LAST_INSERT_ID" {
    setup_outbox
    app 'CREATE TABLE orders (id int AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT 500'
    new_user app 'INSERT ON '{orders,notify_enqueue,notify_cancel}
    run -0 as_user "INSERT INTO orders VALUES (); $INSERT, 'order:1', 'u1', $DATA);
                    INSERT INTO notify_cancel (event, object) VALUES ('order_created', 'order:1');
                    $INSERT, 'order:' || last_insert_id(), 'u1', $DATA); SELECT last_insert_id()"
    assert_output 500
    run ! as_user 'SELECT data FROM notify_work'
    run -0 pipeline -q
    assert_equal "$(app 'SELECT object, state FROM notify_intents ORDER BY id' | xargs)" \
        'order:1|cancelled order:500|accepted'
}

@test "typed values and times are read as the writer's session meant them, and no row stops the rest" {
    setup_outbox
    app "SET time_zone = '+08:00';
         INSERT INTO notify_enqueue (event, object, data, priority, not_before, expires_at)
         VALUES ('order_created', 42, json_object('a', 1), 5.0, TIMESTAMP '2100-02-01 08:00:00', '2100-03-02T00:00:00Z');
         $INSERT, concat('order:1', char(0 USING utf8mb4), 'x'), 'u1', $DATA);
         $INSERT, repeat('''', 9000000), 'u1', $DATA);
         $INSERT, 'order:1', 'u1', $DATA)"
    run -0 pipeline -q
    assert_equal "$(intent 42 data priority 'left(not_before, 16)' 'left(expires_at, 16)')" \
        '{"a": 1}|5|2100-02-01 00:00|2100-03-02 00:00'
    assert_equal "$(app 'SELECT coalesce(reason, state) FROM notify_intents ORDER BY id' | xargs)" \
        'not_before bad_data bad_data accepted'
}

@test "a directory query never takes 42abc for user 42, nor u42 for user 0" {
    setup_outbox
    app "CREATE TABLE users (id int PRIMARY KEY, email text);
         INSERT INTO users VALUES (0, 'zero@example.com'), (42, 'right@example.com')"
    configure '.directory = "SELECT email FROM users WHERE id = :recipient"'
    local who
    for who in 42abc u42 42e0 ' ' - '42 ; --' 42; do enqueue "order:$who" "recipient=$who"; done
    run pipeline -q
    assert_equal "$(taken .recipient) $(states)" 'right@example.com accepted=1 skipped=6'
}

@test "on a server as it comes, with a binary log and no SUPER, all works and check names the risks" {
    own_server --sql-mode=STRICT_TRANS_TABLES,ONLY_FULL_GROUP_BY --log-bin=binlog --binlog-format=ROW \
        --sync-binlog=0 --innodb-flush-log-at-trx-commit=2 --default-time-zone=-05:00 --autocommit=OFF \
        --character-set-server=latin1
    start_sink
    new_database app
    new_user owner "ALL ON ${DB##*/}.*"
    DB=$AS write_config
    notify-admin init
    add_contacts 1
    app "CREATE TABLE orders (id int, no varchar(9), at timestamp NULL); INSERT INTO orders VALUES (1, 'é\\', now());
         $INSERT, 'order:1', 'u1', NULL); COMMIT"
    configure ".events.order_created.query = \"SELECT no AS order_no FROM orders WHERE 'order:' || id = :object\""
    run notify-admin check
    assert_output --partial 'takes || for OR'
    configure ".events.order_created.query = \"SELECT no AS order_no FROM orders WHERE concat('order:', id) = :object\""
    run -0 notify-admin check
    assert_output --partial 'innodb_flush_log_at_trx_commit = 1, sync_binlog = 1'
    run -0 pipeline -q
    assert_equal "$(taken .subject)" "Order é\\"
    for table in keys work attempt_log facts; do
        run ! app "TRUNCATE notify_$table"
        assert_output --partial notify_no_truncate
    done

    # A TIMESTAMP is a moment, whatever zone the scan takes other times to be in.
    configure '.scans.old = {event: "order_created", timezone: "Asia/Tokyo", after: "1h", window: "1h", query:
        "SELECT 2 AS object, 1 AS recipient, at AS since FROM orders WHERE at BETWEEN :from AND :to"}'
    run -0 notify-scan-stale --dry-run --now "$(date -d '+90 minutes' +%s)"
    assert_output --partial '"object":"2"'

    app "SET GLOBAL binlog_format = 'STATEMENT'"
    run -74 record
    assert_output --partial 'BINLOG_FORMAT = STATEMENT'
}

@test "the password is never shown, and can stay out of the URL" {
    setup_outbox
    local port url expected
    port=$(sed -E 's|.*:([0-9]+)/.*|\1|' <<<"$DB")
    configure '.db_timeout = "50ms"'
    while read -r expected url; do
        run "-$expected" record --db "$url"
        refute_output --regexp 'hunter|swordfish|:pw[0-9]'
    done <<END
78 mysql://notify:hunter2@127.0.0.1:$port/app
75 mariadb://notify:hunter2@127.0.0.1:$(free_port)/app
78 mysql://notify:hunter@swordfish@127.0.0.1:$port/app
78 mysql://notify:hunter/swordfish@127.0.0.1:$port/app
78 mysql://notify:hunter%zz@127.0.0.1:$port/app
78 mysql://notify@127.0.0.1:$port/app?password=hunter2
78 mysql://notify:hunter2@127.0.0.1:$port/
78 $DB?ssl-mode=PREFERRED
78 $DB?ssl-mode=DISABLED&ssl-ca=ca.pem
66 ${DB}_absent
66 $NOTIFY_TEST_MYSQL
END
    new_user owner "ALL ON ${DB##*/}.*"
    run -0 record --db "$AS"
    url=${AS/:hunter\%402/}
    run -78 record --db "$url"
    MYSQL_PWD=hunter@2 run -0 record --db "$url"
    printf '[client]\npassword = hunter@2\n' >.my.cnf
    run -0 record --db "$url"
}

@test "TLS is verified, by name too, unless that is turned off; a socket needs none" {
    local name
    for name in server other; do
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$name" \
            -addext subjectAltName=DNS:localhost -keyout "$name.key" -out "$name.pem" 2>/dev/null
    done
    own_server "--ssl-cert=$PWD/server.pem" "--ssl-key=$PWD/server.key"
    setup_outbox
    app "CREATE USER near@localhost IDENTIFIED BY 'x'; GRANT ALL ON *.* TO near@localhost;
         CREATE USER far@'127.0.0.1' IDENTIFIED BY 'x' REQUIRE SSL; GRANT ALL ON *.* TO far@'127.0.0.1'"
    local place=$MYSQL_PORT/${DB##*/}
    run -0 record --db "mysql://near:x@localhost/${DB##*/}?socket=$MYSQL_DIR/socket"
    run -78 record --db "mysql://far:x@localhost:$place"
    run -0 record --db "mysql://far:x@localhost:$place?ssl-ca=server.pem"
    run -0 record --db "mysql://far:x@localhost:$place?ssl-mode=REQUIRED"
    # The last is loopback in a spelling that is not taken for it, and so stands for any other host.
    for name in "localhost:$place?ssl-ca=other.pem" "127.0.0.1:$place?ssl-ca=server.pem" \
        "localhost:$place?ssl-mode=VERIFY_IDENTITY" "127.1:$place"; do
        run -78 record --db "mysql://far:x@$name"
        assert_output --partial 'see ssl-ca and ssl-mode'
    done
}

@test "an init that broke off is finished by the next, and an altered view is noticed" {
    new_database app
    SMTP_URL=smtp://127.0.0.1:1 write_config
    notify-admin init --sql | sed '/notify_attempt_log (/,$d' | sql
    run -78 record
    run -0 notify-admin init
    run -0 record
    run -0 notify-admin check
    app 'CREATE OR REPLACE VIEW notify_erase AS SELECT tenant, recipient FROM notify_requests'
    run ! notify-admin check
    assert_output --partial 'notify_erase is not as'
    run -0 notify-admin init
    run -0 notify-admin check
}

@test "a server that has turned read-only is waited for" {
    own_server
    setup_outbox
    new_user worker "ALL ON ${DB##*/}.*"
    app 'SET GLOBAL read_only = 1'
    configure '.db_timeout = "100ms"'
    run -75 record --db "$AS"
    configure '.db_timeout = "30s"'
    background patient record --db "$AS"
    app 'SET GLOBAL read_only = 0'
    finish "$PID"
    assert_equal "$(jq -r .result patient.out)" created
}

@test "an id that is too long is refused by its line, and the other contacts go in" {
    setup_outbox
    longest=张$(printf %0254d 0)
    run -65 notify-contact import - <<END
recipient,tenant,email
a,,a@example.com
${longest}0,,b@example.com
$longest,$longest,c@example.com
d,${longest}0,d@example.com
END
    assert_line --partial 'line 3: the recipient is longer than the database'
    assert_line --partial 'line 5: the tenant is longer than the database'
    assert_line '{"created":2,"updated":0,"unchanged":0,"rejected":2}'
    run -65 notify-contact set --recipient "${longest}0" --email a@example.com
    run -65 notify-contact unsubscribe --recipient "${longest}0"
    assert_output --partial 'limit of 255 characters'
}

@test "the ledger has every table and column that it has on SQLite" {
    new_database app
    notify-admin init --sql --db "$DB" | sql
    notify-admin init --sql --db other.db | sqlite3 other.db
    sqlite3 other.db "SELECT t.name || '|' || c.name FROM sqlite_master t, pragma_table_info(t.name) c" | sort >theirs
    app 'SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = database()' | sort >ours
    assert_equal "$(comm -23 theirs ours)" ''
}
