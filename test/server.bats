#!/usr/bin/env bats
# What every database server has: a network, crashes and a clock of its own.

load helpers
load server

setup() {
    ! on_sqlite || skip 'SQLite has no server'
    isolate
}

# A test that does not name at_time itself keeps a server whose clock is right.
skewed() { at_time "$@"; }

# cut_commit WHEN TEXT, as in cut-commit.py
cut_commit() {
    rm -f proxy.out
    background proxy "$ROOT/test/cut-commit.py" "$(server_port)" "$@"
    wait_until test -s proxy.out
    through "$(head -n 1 proxy.out)"
}

drain() { notify-claim --lease 1s | notify-send -q && states && sleep 0.2; }

@test "the driver keeps the same contract as SQLite's" {
    make -sC "$ROOT" BUILD="${BUILD#"$ROOT"/}" "${BUILD#"$ROOT"/}/test/db"
    new_database
    "$BUILD/test/db" "$DB"
}

@test "a commit whose answer is lost still reports what it created" {
    setup_outbox
    for when in before after; do
        cut_commit "$when" 'INSERT INTO notify_work'
        run -0 notify-enqueue --event order_created --object "$when"
        assert_output --partial '"created"'
        grep -q cut proxy.out
    done
    assert_equal "$(states)" pending=2
}

@test "a connection cut during any commit of a send makes exactly one copy" {
    setup_outbox
    local when text n=0
    for text in 'INSERT INTO notify_attempt_log' 'UPDATE notify_attempt_log' 'SKIP LOCKED'; do
        for when in before after; do
            enqueue "order:$((++n))"
            cut_commit "$when" "$text"
            wait_until prints "accepted=$n" drain
            grep -q cut proxy.out
            assert_equal "$(copies) $(intent "order:$n" copies_min)" "$n 1"
        done
    done
}

@test "a worker that falls silent within a transaction soon loses its locks" {
    setup_outbox
    enqueue_many 2
    for when in idle midway; do
        cut_commit "$when" 'SKIP LOCKED'
        background "$when" notify-claim --limit 1
        wait_until grep -q cut proxy.out
        kill -STOP "$PID"
    done
    through "$(server_port)"
    wait_until prints accepted=2 drain
    assert_equal "$(copies)" 2
}

# shellcheck disable=SC2034,SC2153
@test "a crash of the server in the middle of a drain loses and doubles nothing" {
    if on_postgres; then
        postgres_start && NOTIFY_TEST_PG=$POSTGRES_URL
    else
        mysql_start "$NOTIFY_TEST_DB" && NOTIFY_TEST_MYSQL=$MYSQL_URL
    fi
    setup_outbox
    enqueue_many 40
    fault hold to=u20@example.com times=1
    background pipeline pipeline -q
    wait_until at_least 1 held
    server_down
    release
    server_up
    finish "$PID"
    assert_equal "$status $(states) $(copies)" '0 accepted=40 40'
}

@test "a worker whose clock is an hour off does no harm" {
    setup_outbox
    enqueue later "not_before=$(date -d '+30 minutes' +%s)"
    enqueue leased
    notify-claim >claims
    enqueue soon "expires_at=$(date -d '+30 minutes' +%s)"
    run -0 skewed '+1 hour' pipeline -q
    skewed '+1 hour' notify-enqueue --event order_created --object now --recipient u1 --data '{"order_no":1}'
    run -0 skewed '-1 hour' pipeline -q
    assert_equal "$(sql 'SELECT object, state FROM notify_intents ORDER BY id' | xargs)" \
        'later|pending leased|claimed soon|accepted now|accepted'
    assert_equal "$(sql "SELECT count(*) FROM notify_attempt_log
                         WHERE ${EPOCHSECONDS}999 - ended_at BETWEEN 0 AND 300000")" 2
}
