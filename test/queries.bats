#!/usr/bin/env bats
# shellcheck disable=SC2016
# The configured queries: an error is never an answer, and none takes for ever.

load helpers

setup() {
    setup_outbox
    sql "CREATE TABLE users (id integer, email text);
         INSERT INTO users VALUES (1, 'u1@example.com'), (2, 'u2@example.com'), (3, 'u3@example.com')"
}

# endless CONDITION: an expression that is true, unless the condition keeps it from ever ending.
endless() { echo "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n WHERE $1) SELECT count(*) FROM n) > 0"; }

set_query() { configure --arg sql "$2" "$1 = \$sql"; }

@test "an event's or the directory's query that never ends holds only its own intent" {
    configure '.query_timeout = "500ms" | .directory = "SELECT email FROM users WHERE id = :recipient"'
    local place n
    for place in .events.order_created.query .directory; do
        set_query "$place" "SELECT email FROM users WHERE id = :recipient AND $(endless ":object = '${place}2'")"
        for n in 1 2 3; do enqueue "$place$n" "recipient=$n"; done
        run pipeline -q
        assert_output --partial 'no answer within 500ms (query_timeout)'
        assert_equal "$(intent "${place}1" state) $(intent "${place}2" state reason) $(intent "${place}3" state)" \
            'accepted pending|query_failed accepted'
        configure 'del(.events.order_created.query)'
    done
    wait_until prints accepted=5\ pending=1 states
}

@test "a scan, an expect and the settings query are bounded too" {
    local sql
    sql="SELECT id AS object, id AS recipient, 1 AS since, 1 AS at FROM users WHERE $(endless 'i > 0')"
    configure '.query_timeout = "100ms" | .scans.stale = {event: "order_created", after: "1h"}'
    set_query .scans.stale.query "$sql"
    set_query .events.order_created.expect "$sql"
    run -78 notify-scan-stale
    assert_output --partial query_timeout
    run -78 notify-reconcile missing
    assert_output --partial query_timeout
    set_query .settings "SELECT '{}' FROM users WHERE $(endless 'i > 0')"
    run -78 notify-send </dev/null
    assert_output --partial query_timeout
}

@test "a column or a view with no declared type is matched" {
    sqlite_only
    sql "CREATE TABLE loose (id, org, email); INSERT INTO loose VALUES (1, '7', 'one@example.com'), ('2', 7, 'two@example.com');
         CREATE VIEW people AS SELECT * FROM loose UNION ALL SELECT id + 10, 7, email FROM users"
    configure '.directory = "SELECT email FROM people WHERE id = :recipient AND org = :tenant"'
    for id in 1 2 13 01; do enqueue "order:$id" recipient=$id tenant=7; done
    pipeline -q
    assert_equal "$(taken .recipient | sort | xargs)" 'one@example.com two@example.com u3@example.com'
}

@test "an id such as 1e0 is no number, and a quoted name is never a text" {
    sqlite_only
    sql "CREATE TABLE guests (id text, email text); INSERT INTO guests VALUES ('4e0', 'guest@example.com')"
    set_query .directory 'SELECT "email" FROM users WHERE "id" = :recipient
        UNION ALL SELECT email AS "a""b" FROM guests WHERE id = :recipient'
    for id in 1e0 20e-1 3 4e0; do enqueue 1e1 recipient=$id; done
    pipeline -q
    assert_equal "$(taken .recipient | sort | xargs)" 'guest@example.com u3@example.com'

    sql 'ALTER TABLE users RENAME COLUMN id TO user_id'
    enqueue renamed recipient=1
    run -78 pipeline -q
    assert_output --partial 'no such column: id'
    assert_equal "$(intent renamed state reason)" 'pending|query_failed'
}

@test "check names an event's query that does not bind :tenant where the directory does" {
    configure '.events.order_created.query = "SELECT 1 AS due FROM users WHERE id = :object"'
    notify-admin check
    set_query .directory "SELECT email FROM users WHERE id = :recipient AND :tenant <> ''"
    run -78 notify-admin check
    assert_output --partial 'events.order_created.query: the query does not bind :tenant'
    configure '.events.order_created |= del(.query) + {directory: "SELECT email FROM users WHERE id = :object"}'
    run -78 notify-admin check
    assert_output --partial 'events.order_created.directory: the query does not bind :tenant'
}

@test "a parameter of the wrong type holds an event's intent, and finds nobody in the directory" {
    postgres_only
    configure '.directory = "SELECT email FROM users WHERE id = :recipient"
        | .events.order_created.query = "SELECT 1 AS due FROM users WHERE id = :object"'
    enqueue ticket:5 recipient=1
    enqueue 2 recipient=2
    enqueue 3 recipient=u3
    run pipeline -q
    assert_output --partial 'the query of event order_created'
    assert_output --partial 'finds nobody by an id of the wrong type'
    assert_equal "$(intent ticket:5 state reason) $(intent 2 state) $(intent 3 reason)" \
        'pending|query_failed accepted no_contact'
    notify-reconcile show "$(intent 3 id)" | grep 'wrong type'
}
