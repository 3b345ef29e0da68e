#!/usr/bin/env bats
# What only PostgreSQL has: isolation levels, roles and poolers.

load helpers
load server
load session

setup() {
    postgres_only
    isolate
}

INSERT="INSERT INTO notify_enqueue (event, object, recipient) VALUES ('order_created'"

sessions() { sql "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND $1"; }

start_pgbouncer() {
    local port login=${DB#*//} user=()
    port=$(free_port) login=${login%%@*}
    echo "\"${login%%:*}\" \"${login#*:}\"" >users.txt
    cat >pgbouncer.ini <<END
[databases]
* = host=127.0.0.1 port=$(server_port)
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $port
unix_socket_dir =
auth_type = md5
auth_file = $PWD/users.txt
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
END
    ((EUID != 0)) || user=(--user postgres)
    background pgbouncer pgbouncer "${user[@]}" pgbouncer.ini
    wait_until grep -q 'process up' pgbouncer.err
    through "$port"
}

follow() { notify-claim --follow | notify-send -q; }

@test "a race or a replay aborts no transaction, at any isolation level" {
    setup_outbox
    sql 'CREATE TABLE orders (level text)'
    open_session
    local level
    for level in 'READ COMMITTED' 'REPEATABLE READ' SERIALIZABLE; do
        in_session "BEGIN ISOLATION LEVEL $level; $INSERT, '$level', 'u1')"
        background rival sql "BEGIN ISOLATION LEVEL $level; INSERT INTO orders VALUES ('$level');
                              $INSERT, '$level', 'u1'); $INSERT, '$level', 'u1'); COMMIT"
        wait_until prints 1 sessions "wait_event_type = 'Lock'"
        in_session COMMIT
        finish "$PID"
        assert_equal "$status" 0
    done
    assert_equal "$(states) $(sql 'SELECT count(*) FROM orders')" 'pending=3 3'

    # Nor does a worker that has changed the intent since, or stopped while it held it.
    in_session 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1'
    notify-claim >/dev/null
    in_session "$INSERT, 'SERIALIZABLE', 'u1'); COMMIT"
    in_session "BEGIN; UPDATE notify_work SET revision = revision + 1"
    sql "SET lock_timeout = '1ms'; $INSERT, 'SERIALIZABLE', 'u1'); $INSERT, 'new', 'u1')"
}

@test "in a deadlock with notify-enqueue the application wins" {
    setup_outbox
    open_session
    in_session "BEGIN; $INSERT, 'b', 'u1')"
    printf '{"event":"order_created","object":"%s","recipient":"u1"}\n' a b >lines
    background bulk notify-enqueue lines
    wait_until prints 1 sessions "wait_event_type = 'Lock'"
    in_session "$INSERT, 'a', 'u1'); COMMIT"
    finish "$PID"
    assert_equal "$(jq -r .result bulk.out | xargs)" 'duplicate duplicate'
}

@test "an application needs only INSERT on the view, and keeps its lastval" {
    setup_outbox
    local role=app_$SRANDOM
    sql "CREATE ROLE $role; GRANT INSERT ON notify_enqueue TO $role"
    run -0 sql "SET ROLE $role;
                CREATE TEMP TABLE notify_keys (id int); CREATE TEMP TABLE notify_work (id int);
                $INSERT, 'order:1', 'u1');
                CREATE TEMP TABLE orders (id int GENERATED ALWAYS AS IDENTITY (START 500));
                INSERT INTO orders DEFAULT VALUES;
                $INSERT, 'order:2', 'u1'), ('order_created', 'order:' || lastval(), 'u1');
                SELECT lastval()"
    assert_output 500
    assert_equal "$(sql 'SELECT object FROM notify_intents ORDER BY id' | xargs)" 'order:1 order:2 order:500'
    run ! sql "SET ROLE $role; SELECT data FROM public.notify_work"
    assert_output --partial 'permission denied'
    sql "DROP OWNED BY $role; DROP ROLE $role"
}

@test "typed values and times are read in the caller's own settings" {
    setup_outbox
    sql "SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Shanghai';
         INSERT INTO notify_enqueue (event, object, data, priority, not_before, expires_at)
         VALUES ('order_created', 42, jsonb_build_object('a', 1), 5.0, timestamptz '2100-02-01 00:00Z', '02/03/2100 08:00')"
    assert_equal "$(intent 42 data priority not_before expires_at)" \
        '{"a": 1}|5|2100-02-01 00:00:00+00|2100-03-02 00:00:00+00'
}

@test "the password is never shown" {
    setup_outbox
    local port url
    port=$(server_port)
    configure '.db_timeout = "50ms"'
    while read -r expected url; do
        run "-$expected" notify-enqueue --event order_created --object order:1 --db "$url"
        refute_output --regexp 'hunter|swordfish|:pw[0-9]'
    done <<END
78 postgresql://notify:hunter2@127.0.0.1:$port/postgres
78 postgresql://notify@127.0.0.1:$port/postgres?password=hunter2
75 postgres://notify:hunter2@127.0.0.1:$(free_port)/postgres
78 postgresql://notify:hunter@swordfish@127.0.0.1:$port/postgres
78 postgresql://notify:hunter/swordfish@127.0.0.1:$port/postgres
78 postgresql://notify:hunter%zz@127.0.0.1:$port/postgres
78 postgresql://notify:hunter2@127.0.0.1:$port/postgres?colour=blue
64 oracle://notify:hunter2@127.0.0.1/shop
64 host=127.0.0.1 password=hunter2
66 ${DB}_absent
66 $NOTIFY_TEST_PG
END
}

@test "everything works through PgBouncer in transaction mode, and leaves its sessions clean" {
    needs pgbouncer
    setup_outbox
    sql "CREATE TABLE users AS SELECT 'u' || n AS id, 'u' || n || '@example.com' AS email FROM generate_series(1, 60) n"
    configure '.directory = "SELECT email FROM users WHERE id = :recipient"'
    start_pgbouncer
    notify-admin init
    background one follow
    background two follow
    seq 60 | jq -c '{event: "order_created", object: ., recipient: "u\(.)", data: {order_no: .}}' | notify-enqueue -q
    wait_until prints accepted=60 states
    assert_equal "$(copies)" 60
    for _ in 1 2 3; do
        assert_equal "$(DB=$(jq -r .db notify.json) && psql -XAt "$DB" -c "
            SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
            UNION ALL SELECT name FROM pg_prepared_statements UNION ALL SELECT pg_listening_channels()")" ''
    done
}

@test "enqueuing leaves a two-phase commit possible" {
    postgres_start --no-fsync max_prepared_transactions=1
    NOTIFY_TEST_PG=$POSTGRES_URL setup_outbox
    background claim notify-claim --follow
    sql "BEGIN; $INSERT, 'order:1', 'u1'); PREPARE TRANSACTION 'order'; COMMIT PREPARED 'order'"
    wait_until test -s claim.out
}

@test "a service outlasts a change of the tables that its prepared statements read" {
    setup_outbox
    sql "CREATE TABLE users AS SELECT 'u' || n AS id, 'u' || n || '@example.com' AS email FROM generate_series(1, 60) n"
    configure '.directory = "SELECT email FROM users WHERE id = :recipient"'
    background service follow
    enqueue_many 30
    wait_until prints accepted=30 states
    sql 'ALTER TABLE users ALTER COLUMN email TYPE varchar(99); ALTER TABLE notify_work ADD COLUMN ours text'
    enqueue_many 60
    wait_until prints accepted=60 states
    assert_equal "$(copies)" 60
    assert_equal "$(<service.err)" ''
}
