# Leases, signals, and a ledger that fails at the worst moment.
# shellcheck disable=SC2030,SC2031
load helpers
setup() { setup_outbox; }

# Starts a sender on the claims that are due, and waits until the sink holds $1 of its messages.
send_until_held() {
    notify-claim "${@:2}" >claims
    background sender notify-send <claims
    wait_until at_least "$1" held
}

lapsed() { notify-claim --limit 0 && [[ $(states) != *claimed* ]]; }

@test "a claim line that is repeated, stale, edited or shared sends at most once" {
    enqueue_many 100
    notify-claim >claims
    jq -c '.event = "other" | .tenant = "acme" | .recipient = "x@example.org"' claims | cat - claims >twice
    background other notify-send <twice
    notify-send <twice >ours
    finish "$PID"
    assert_equal "$(copies) $(states)" '100 accepted=100'
    run -0 notify-send < <(head -1 claims)
    assert_output --partial '"outcome":null,"stage":null,"code":null,"state":"accepted","reason":"stale_claim"'

    enqueue late
    notify-claim --lease 1ms >stale
    wait_until lapsed
    notify-claim >fresh
    assert_equal "$(jq .claim stale) $(jq .claim fresh) $(intent late attempts)" '1 2 0'
    jq -c '.claim = 3' fresh | cat stale - | notify-send
    assert_equal "$(copies)" 100
    notify-send <fresh
    assert_equal "$(copies)" 101
}

@test "kill -9 leaves at most --jobs attempts unknown, and those are resent with the same id" {
    fault hold at=reply
    enqueue_many 20
    send_until_held 4
    kill -KILL "$PID"
    finish "$PID"
    assert_equal "$(sql 'SELECT sum(copies_min), sum(copies_max) FROM notify_intents')" '0|4'
    release
    at_time '+6 minutes' pipeline -q
    assert_equal "$(states) $(sql "SELECT count(*) FROM notify_attempts WHERE outcome = 'unknown'")" 'accepted=16 pending=4 4'
    at_time '+8 minutes' pipeline -q
    assert_equal "$(copies) $(taken .message_id | sort -u | wc -l)" '24 20'
    assert_equal "$(sql 'SELECT sum(copies_min), sum(copies_max) FROM notify_intents')" '20|24'
    notify-reconcile audit sink.log
}

@test "a sender renews the leases that it holds, started or not" {
    fault hold
    enqueue_many 6
    send_until_held 4 --lease 3s
    renewed_twice() { (($(sql 'SELECT min(due_at - claimed_at) FROM notify_work') > 4500)); }
    wait_until renewed_twice
    assert_equal "$(sql 'SELECT count(*) FROM notify_work WHERE due_at - claimed_at > 60000')" 0
    run -0 notify-claim
    assert_output ''
    release
    finish "$PID"
    assert_equal "$status $(states) $(copies)" '0 accepted=6 6'
}

@test "a stopped worker's intent waits in review, and its late result settles it" {
    add_contacts 2
    fault hold
    fault defer to=u2@example.com
    enqueue order:1
    enqueue order:2 recipient=u2
    send_until_held 2
    kill -STOP "$PID"
    release
    run -0 at_time '+6 minutes' notify-claim
    assert_output 'notify-claim: 2 in review after a lease lapsed; see notify-reconcile status'
    assert_equal "$(intent order:1 state reason copies_min copies_max)" 'review|worker_alive|0|1'
    run ! notify-reconcile retry --object order:1 --allow-duplicate --note impatient
    assert_output --partial -- --force
    run ! notify-reconcile settle --not-accepted --object order:1 --note impatient
    notify-reconcile settle --not-accepted --object order:1 --note impatient --force

    kill -CONT "$PID"
    finish "$PID"
    assert_equal "$(intent order:1 state copies_min copies_max) $(attempts order:1 outcome)" 'accepted|1|1 unknown'
    assert_equal "$(intent order:2 state reason copies_max) $(copies)" 'pending|deferred|0 1'
}

@test "cancel stops what has not begun, and acceptance outranks it" {
    fault hold
    enqueue_many 6
    send_until_held 4
    notify-reconcile cancel --state claimed --note withdrawn
    release
    finish "$PID"
    assert_equal "$(states) $(copies)" 'accepted=4 cancelled=2 4'
}

@test "SIGTERM and SIGINT finish the sends under way and hand back the rest, read or not" {
    enqueue_many 1500
    sent=0
    for signal in TERM INT; do
        fault hold
        send_until_held $((sent += 4))
        kill "-$signal" "$PID"
        wait_until prints 4 sql "SELECT count(*) FROM notify_intents WHERE state = 'claimed'"
        release
        finish "$PID"
        assert_equal "$status $(states) $(copies)" "0 accepted=$sent pending=$((1500 - sent)) $sent"
    done
}

@test "stopping either end of a pipeline leaves no claim behind" {
    enqueue_many 400
    fault delay for=20ms
    mkfifo pipe
    for end in sender claimer both; do
        before=$(copies)
        background claimer eval 'exec notify-claim --follow >pipe'
        claimer=$PID
        background sender eval 'exec notify-send <pipe'
        sender=$PID
        wait_until at_least $((before + 8)) copies
        [[ $end == claimer ]] || kill "$sender"
        [[ $end == sender ]] || kill "$claimer" || ended "$claimer"
        finish "$claimer"
        finish "$sender"
        assert_equal "$status $(sql "SELECT count(*) FROM notify_intents WHERE state NOT IN ('pending', 'accepted')")" '0 0'
    done
    assert_equal "$(sql "SELECT count(*) FROM notify_intents WHERE state = 'accepted'")" "$(copies)"
}

@test "notify-claim stays a batch ahead, and a closed pipe loses nothing" {
    enqueue_many 1000
    mkfifo pipe
    background claimer eval 'exec notify-claim >pipe'
    exec {reader}<pipe
    wait_until at_least 1 sql "SELECT count(*) FROM notify_intents WHERE state = 'claimed'"
    assert_equal "$(states)" 'claimed=8 pending=992'
    exec {reader}<&-
    finish "$PID"
    assert_equal "$status $(states)" '74 pending=1000'

    notify-claim >claims
    run -74 bash -c 'notify-send <claims >/dev/full'
    assert_equal "$(states)" "accepted=$(copies) pending=$((1000 - $(copies)))"
}

# Takes the ledger's write lock, until unlock_ledger.
lock_ledger() {
    local lock='BEGIN IMMEDIATE;'
    ! on_postgres || lock='BEGIN; LOCK notify_work IN EXCLUSIVE MODE;'
    ! on_mysql || lock='LOCK TABLES notify_work READ;'
    mkfifo lock
    exec {LOCK}<>lock
    background locker sql <lock
    echo "$lock SELECT 'locked';" >&"$LOCK"
    wait_until grep -q locked locker.out
    LOCKER=$PID
}

unlock_ledger() {
    kill -KILL -- "-$LOCKER"
}

# The sender has been told 250 and cannot write it down. $1 is its status.
expect_unrecorded() {
    release
    finish "$SENDER"
    assert_equal "$status $(copies)" "$1 4"
    assert_equal "$(jq -c '[.outcome, .recorded]' sender.out | uniq -c | xargs)" '4 [accepted,false]'
}

expect_mended() {
    notify-feedback json <sender.out
    notify-feedback json <sender.out
    assert_equal "$(states) $(sql 'SELECT sum(copies_min), sum(copies_max) FROM notify_intents')" 'accepted=4 claimed=2 4|4'
}

@test "a ledger that is locked just after the 250: nothing more starts, and feedback mends it" {
    configure '.db_timeout = "300ms"'
    fault hold
    enqueue_many 6
    send_until_held 4
    SENDER=$PID
    lock_ledger
    expect_unrecorded 75
    unlock_ledger
    expect_mended
}

# Leaves the second of three mails with its envelope at the server, and its attempt not yet open.
announce_second() {
    fault hold to=u1@example.com
    fault delay at=rcpt to=u2@example.com for=1ms
    enqueue_many 3
    notify-claim >claims
    background sender notify-send --jobs 1 <claims
    SENDER=$PID
    wait_until at_least 1 held
    lock_ledger
    release
    wait_until at_least 2 traced fault
}

@test "an envelope goes ahead of its attempt, but the mail does not" {
    announce_second
    kill -KILL "$SENDER"
    wait_until at_least 1 traced disconnect
    assert_equal "$(taken .recipient)" u1@example.com
    unlock_ledger
    assert_equal "$(intent order:2 attempts copies_max)" '0|0'
}

@test "a mail whose attempt is refused after its envelope is not sent, and spoils no other" {
    not_on_mysql 'the lock there lets its holder only read'
    announce_second
    echo "UPDATE notify_work SET claim = claim + 1, revision = revision + 1 WHERE id = 2; COMMIT;" >&"$LOCK"
    finish "$SENDER"
    assert_equal "$status $(taken '.recipient + " " + .subject' | xargs)" \
        '0 u1@example.com Order PO-1 u3@example.com Order PO-3'
}

@test "a server that gives up on an envelope gets the mail on a new connection" {
    announce_second
    stop_sink
    start_sink
    unlock_ledger
    finish "$SENDER"
    assert_equal "$status $(states) $(copies) $(intent order:2 attempts copies_max)" '0 accepted=3 3 1|1'
}

@test "an envelope that cannot be written goes on a new connection, at no cost" {
    cc -D_GNU_SOURCE -shared -fPIC -o reset.so "$ROOT/test/peers/broken_pipe.c" -ldl
    enqueue_many 3
    notify-claim >claims
    LD_PRELOAD=$PWD/reset.so ASAN_OPTIONS+=:verify_asan_link_order=0 run -0 notify-send --jobs 1 <claims
    assert_equal "$(taken .connection | xargs), $(intent order:2 state attempts copies_max)" '1 2 2, accepted|1|1'
}

@test "a ledger that is full just after the 250" {
    sqlite_only
    needs prlimit
    fault hold
    enqueue_many 6
    notify-claim >claims
    mkfifo out
    background copier eval 'exec cat out'
    copier=$PID
    background sender eval 'exec notify-send -q <claims >out 2>/dev/null'
    SENDER=$PID
    wait_until at_least 4 held
    prlimit --pid "$SENDER" --fsize=1
    release
    finish "$copier"
    mv copier.out sender.out
    expect_unrecorded 74
    expect_mended
}

@test "a ledger that turns read-only just after the 250" {
    fault hold
    enqueue_many 6
    send_until_held 4
    SENDER=$PID
    if on_postgres; then
        sql "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
             CREATE TRIGGER refuse BEFORE UPDATE ON notify_work EXECUTE FUNCTION refuse()"
    elif on_mysql; then
        sql "CREATE TRIGGER refuse BEFORE UPDATE ON notify_work FOR EACH ROW SIGNAL SQLSTATE '45000'"
    else
        sql "CREATE TRIGGER refuse BEFORE UPDATE ON notify_work BEGIN SELECT RAISE(ABORT, 'read-only'); END"
    fi
    expect_unrecorded 74
    sql "DROP TRIGGER refuse $(! on_postgres || echo ON notify_work)"
    expect_mended
}

@test "if an attempt cannot be opened, nothing is sent" {
    configure '.db_timeout = "200ms"'
    enqueue_many 3
    notify-claim >claims
    lock_ledger
    run -75 notify-send <claims
    refute_output --partial '{'
    assert_equal "$(copies)" 0
}
