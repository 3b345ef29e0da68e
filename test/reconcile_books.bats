#!/usr/bin/env bats
# The ledger against the application's tables, and against a receiver's log.
# shellcheck disable=SC2154 # run sets stderr

load helpers
load reconcile

setup() { setup_outbox; }

# orders "(ID, TENANT, APPLICANT, TIME), ...": the table, and an expect query on it.
orders() {
    sql "CREATE TABLE orders (id INTEGER, org TEXT, applicant TEXT, placed TEXT);
         INSERT INTO orders VALUES $1"
    expect "SELECT org AS tenant, 'order:' || id AS object, applicant AS recipient, placed AS at,
            '{\"order_no\":\"PO-' || id || '\"}' AS data FROM orders ORDER BY id, applicant"
}

# shellcheck disable=SC2016
expect() { configure --arg sql "$1" '.events.order_created.expect = $sql'; }

balance() { picked '[.objects, .expected, .intents, .missing, .unexpected]'; }

@test "books counts both sides, and missing mends them" {
    one_of_each
    orders "(1, NULL, 'u1', NULL), (2, 'default', 'u2', NULL), (3, '', 'u3', NULL), (3, '', 'u3', NULL),
            (4, NULL, 'u1', NULL), (5, NULL, 'u1', NULL), (5, NULL, 'u3', NULL), (1, 'acme', 'u1', NULL)"
    enqueue order:1 event=unheard_of
    run -1 notify-reconcile books
    assert_equal "$(balance)" '[6,7,6,2,1] [null,null,1,null,null]'
    assert_equal "$(picked 'select(.objects) | [.accepted, .failed, .review, .skipped, .pending, .expired,
                            .attempts, .attempts_accepted, .attempts_rejected, .attempts_unknown]')" \
        '[1,1,1,1,1,1,3,1,1,1]'
    run -1 notify-reconcile books --tenant acme
    assert_equal "$(balance)" '[1,1,0,1,0]'
    run -0 notify-reconcile unexpected
    assert_equal "$(picked .object)" order:6

    sql "INSERT INTO orders VALUES (6, NULL, 'u1', NULL)"
    run -0 notify-enqueue < <(notify-reconcile missing --all)
    assert_equal "$(picked .result)" 'created created'
    run -0 notify-reconcile books
    run -0 notify-reconcile missing --all
    assert_output ''
    run -78 pipeline -q # for the intent of an unknown event
    assert_equal "$(copies '.recipient == "u3@example.com" and .subject == "Order PO-5"')" 1
}

@test "a row decides its intent's period, in any form of time" {
    orders "(1, NULL, 'u1', '2020-01-31 23:59:59'), (2, NULL, 'u2', '2020-02-01T07:59:59+08:00'),
            (3, NULL, 'u3', '1580515200'), (4, NULL, 'u4', NULL), (5, NULL, 'u5', '2020-02-10')"
    enqueue_many 4
    run -0 env TZ=Asia/Shanghai notify-reconcile books --since 2020-01-01 --until 2020-02-01
    assert_equal "$(balance)" '[3,3,3,0,0]'
    run -1 notify-reconcile books --since 2020-02-01 --until 2020-03-01
    assert_equal "$(balance)" '[3,3,2,1,0]'
    run -0 notify-reconcile books --since 1h
    assert_equal "$(balance)" '[1,1,1,0,0]'

    enqueue order:1 version=2
    run -0 notify-reconcile books --until 2020-02-01
    run -1 notify-reconcile books --since 1h
    assert_equal "$(balance)" '[1,1,2,0,1]'
}

@test "numbers match their text, and pruned intents still count" {
    add_contact 42
    enqueue 1001 recipient=42 version=2
    pipeline -q
    notify-admin prune --older-than 0s
    assert_equal "$(sql 'SELECT count(*) FROM notify_attempts')" 0
    expect 'SELECT 1001 AS object, CAST(42 AS FLOAT) AS recipient, 2 AS version'
    run -0 notify-reconcile books
    assert_equal "$(picked '[.expected, .accepted, .attempts, .attempts_pruned]')" '[1,1,1,1]'
    run -0 notify-reconcile audit sink.log
    run -0 notify-reconcile show "$(taken .message_id)"
    assert_regex "$(picked .summary)" pruned
}

@test "a faulty query or row is named, and is never taken for a clean result" {
    enqueue order:1
    run -78 notify-reconcile missing
    run -64 notify-reconcile books --event order_craeted
    expect 'SELECT * FROM nowhere'
    run -78 --separate-stderr notify-reconcile books
    assert_regex "$stderr" 'events.order_created.expect: .*nowhere'
    assert_equal "$(balance)" '[null,null,1,null,null]'
    expect 'SELECT 1 AS object'
    run -78 notify-reconcile unexpected
    assert_output --partial 'object and recipient'

    expect "SELECT 'order:2' AS object, 'u1' AS recipient, 'last week' AS at, '{}' AS data
            UNION ALL SELECT NULL, 'u1', NULL, NULL UNION ALL SELECT 'order:3', 'u1', NULL, '[1]'
            UNION ALL SELECT 'order:4', 'u1', NULL, NULL"
    run -65 --separate-stderr notify-reconcile missing --all
    assert_equal "$(picked .object)" 'order:2 order:4'
    assert_regex "$stderr" 'order:2: "at".*empty object.*order:3 is missing, but its data'
}

@test "audit names each intent outside its bounds and each message that is not ours" {
    one_of_each
    run -0 notify-reconcile audit sink.log
    assert_output ''
    run -0 notify-reconcile audit - < <(taken '{message_id: "<\(.message_id)>"}')
    run -0 notify-reconcile audit - < <(taken 'select(.recipient != "u3@example.com")')

    run -1 notify-reconcile audit - < <(cat sink.log sink.log)
    assert_equal "$(picked '[.problem, .id, .copies, .copies_min, .copies_max]')" \
        '["too_many",1,2,1,1] ["too_many",3,2,0,1]'
    run -1 notify-reconcile audit /dev/null
    assert_equal "$(picked '[.problem, .id, .copies]')" '["too_few",1,0]'
    run -0 notify-reconcile audit /dev/null --until 1h
    run -1 notify-reconcile audit - --until 1h < <(cat sink.log sink.log)

    local refused first
    refused=$(attempts order:2 message_id)
    first=$(attempts order:1 message_id | tr -d '<>')
    jq -cn '{message_id: ($ARGS.positional[], null)}' --args "$refused" "2-${first#1-}" "99-${first#1-}" \
        "${first%@*}-2" other@example.com | cat sink.log - >doctored.log
    run -1 notify-reconcile audit doctored.log
    assert_equal "$(picked '"\(.problem):\(.id // .line)"')" \
        'never_sent:4 never_sent:5 never_sent:6 never_sent:7 never_sent:8 too_many:2'

    run -65 notify-reconcile audit - < <(echo '{"id":1}' && cat sink.log)
    assert_output --partial 'line 1: it has no message_id'
    run -66 notify-reconcile audit absent.log
    run -74 notify-reconcile audit .
    refute_output --partial too_few
}

@test "audit takes each provider's names, and one route's log at a time" {
    configure '.routes += {ali: aliyun, twi: twilio, hook: webhook} | .events += {
        a: {send: ["ali"], templates: {ali: "SMS_1"}}, h: {send: ["hook"]},
        t: {send: ["mail", "twi"], fields: ["order_no"],
            templates: {mail: "order_created", twi: "HX00000000000000000000000000000001"}}}'
    for event in order_created a h; do
        enqueue_many 70 "$event"
    done
    add_contact bounced phone=+8613900000000
    enqueue order:1 event=t recipient=bounced
    fault refuse at=rcpt to=bounced@example.com
    pipeline -q
    assert_equal "$(states) $(copies)" 'accepted=211 211'

    run -0 notify-reconcile audit sink.log
    run -0 notify-reconcile audit - --route ali,twi < <(taken 'select(.channel == "sms") | {message_id: .remote_id}')
    run -0 notify-reconcile audit - --route mail < <(taken 'select(.channel == "mail")')
    run -1 notify-reconcile audit - --route twi </dev/null
    assert_equal "$(picked '.problem, .event')" 'too_few t'
    run -1 notify-reconcile audit - --route mail < <(taken 'select(.channel == "mail" or .provider == "twilio")')
    assert_equal "$(picked '.problem, .event')" 'too_many t'
}
