#!/usr/bin/env bats
# Recording intents: through the view, as an application does, and with notify-enqueue.

load helpers

setup() {
    isolate
    new_database
    SMTP_URL=smtp://127.0.0.1:1 write_config
    notify-admin init >/dev/null
}

count() { sql 'SELECT count(*) FROM notify_intents'; }

# work OBJECT COLUMN...: how the intent is stored.
work() {
    local IFS=,
    sql "SELECT ${*:2} FROM notify_work JOIN notify_keys USING (id) WHERE object = '$1'"
}

orders() {
    seq "$1" "$2" | sed 's/.*/{"event":"order_created","object":"order:&","recipient":"u1"}/'
}

@test "an intent commits or rolls back with the business change" {
    local order="INSERT INTO orders VALUES (1);
                 INSERT INTO notify_enqueue (event, object, recipient) VALUES ('order_created', 'order:1', 'u1')"
    sql "CREATE TABLE orders (id integer); BEGIN; $order; ROLLBACK"
    assert_equal "$(count)" 0
    sql "BEGIN; $order; COMMIT"
    assert_equal "$(intent order:1 tenant version recipient state priority attempts copies_max)" \
        'default|1|u1|pending|0|0|0'
    assert_equal "$(sql 'SELECT count(*) FROM notify_intents WHERE next_at = created_at')" 1
}

@test "notify-enqueue knows every provider, and loads no library for sending" {
    run -0 ldd "$BUILD/bin/notify-enqueue"
    refute_output --regexp 'libcurl|libgmime'
}

@test "ten replays leave one intent, however the key is spelt" {
    sql "$(for n in {1..10}; do
        echo "INSERT INTO notify_enqueue (event, object, recipient, data) VALUES ('order_created', 42, 7, '{\"n\":$n}');"
    done)
         INSERT INTO notify_enqueue (tenant, event, object, version, recipient) VALUES ('default', 'order_created', '42', 1, '7');
         INSERT INTO notify_enqueue (tenant, event, object, version, recipient, site) VALUES (NULL, 'order_created', '42', '', 7, 'east')"
    run -0 notify-enqueue <<<'{"event":"order_created","object":42.0,"recipient":7,"version":"1","data":{"n":1}}'
    assert_output '{"id":1,"result":"duplicate"}'
    assert_equal "$(sql 'SELECT id, object, recipient, site, data FROM notify_intents')" '1|42|7||{"n":1}'

    # Each part of the key counts, and so does where one ends and the next begins.
    sql "INSERT INTO notify_enqueue (tenant, event, object, version, recipient) VALUES
         ('b', 'e', 'o', '1', 'r'), ('t', 'b', 'o', '1', 'r'), ('t', 'e', 'b', '1', 'r'), ('t', 'e', 'o', 'b', 'r'),
         ('t', 'e', 'o', '1', 'b'), ('t', 'e', 'o', '1r', NULL), ('t', 'e', 'o', '1r', NULL), ('t', 'e', 'o', '1', 'r'),
         ('t', 'e', 'o', '1', '\\162'), ('t', 'e', 'o', '1', '\\')"
    assert_equal "$(count)" 10
}

@test "OR REPLACE and OR IGNORE change nothing, also from the application's trigger" {
    sqlite_only
    sql "CREATE TABLE orders (id PRIMARY KEY);
         CREATE TRIGGER tell AFTER INSERT ON orders BEGIN
             INSERT INTO notify_enqueue (event, object) VALUES ('order_created', NEW.id);
         END;
         INSERT INTO orders VALUES (42);
         UPDATE notify_work SET state = 'accepted';
         INSERT OR REPLACE INTO orders VALUES (42);
         INSERT OR REPLACE INTO notify_enqueue (event, object) VALUES ('order_created', 42.0), ('order_created', x'3432')"
    assert_equal "$(states)" accepted=1
    run ! sql "INSERT OR IGNORE INTO notify_enqueue (event) VALUES ('order_created')"
    assert_output --partial 'object is required'
    assert_equal "$(sql 'INSERT INTO orders (rowid, id) VALUES (900, 43); SELECT last_insert_rowid()')" 900
}

@test "through SQL only a missing event or object is an error" {
    run ! enqueue order:1 event=
    assert_output --partial 'event is required'
    run ! sql "INSERT INTO notify_enqueue (event, object) VALUES ('order_created', NULL)"
    assert_output --partial 'object is required'

    local long pair n=0
    long=$(head -c 6000 /dev/urandom | base64 -w0)
    enqueue "$long" "event=$long" "recipient=$long" "tenant=$long" "version=$long" 'data={oops'
    for pair in priority=high priority=1.5 priority=-9223372036854775808 template_version=0 \
        not_before=soon not_before=2027-02-31 'expires_at=2027-01-01 25:00' expires_at=20270115080000 \
        expires_at=infinity "data=$(printf '%0262145d' 0)"; do
        enqueue "order:$((++n))" "$pair"
        assert_regex "$(work "order:$n" defect)" "^${pair%%=*} is "
    done
    assert_equal "$(sql 'SELECT count(*) FROM notify_work WHERE due_at = created_at')" 11
}

@test "the view and the program store the same intent" {
    local columns=(queue sort_key due_at next_at wake_at reason site priority not_before expires_at template_version defect data)
    local expected='later|0|4102444800250|4102444800250|4000000000000|not_before|east|7|4102444800250|4000000000000|2||{"a":"é"}'
    enqueue by:sql site=east priority=7 not_before=2100-01-01T08:00:00.25+08:00 expires_at=4000000000 \
        template_version=2 'data={"a":"é"}'
    notify-enqueue --event order_created --object by:flags --site east --priority 7 --template-version 2 \
        --not-before 2100-01-01T08:00:00.25+08:00 --expires-at 4000000000 --data '{"a": "é"}'
    notify-enqueue <<<'{"event":"order_created","object":"by:line","site":"east","priority":7,"template_version":"2","not_before":4102444800.25,"expires_at":4e9,"data":{"a":"é"},"tenant":null}'
    for way in sql flags line; do
        assert_equal "$(work "by:$way" "${columns[@]}")" "$expected"
    done
    assert_regex "$(intent by:sql next_at)" '^2100-01-01.00:00:00.25'
}

@test "bad lines are named, and the good ones still take effect" {
    run -65 --separate-stderr notify-enqueue <<'END'
{"event":"order_created","object":"order:1"}
{"event":"order_craeted","object":"order:2"}
{"event":"order_created","object":"order:3","recipent":"u1"}
{"event":"order_created","object":"order:4","data":["secret"]}
{"event":"order_created"}
not json

{"event":"order_created","object":"order:8","not_before":"01/02/2027 08:00"}
{"event":"order_created","object":true}
{"event":"order_created","object":"order:10","priority":1.5}
{"event":"order_created","object":"order:1","data":{"a":"secret"}}
{"event":"order_created","object":"order:12"}
END
    assert_equal "$(jq -r .result <<<"$output" | xargs)" 'created duplicate created'
    # shellcheck disable=SC2154
    output=$stderr
    assert_output --partial 'line 2: unknown event "order_craeted"; did you mean "order_created"?'
    assert_output --partial 'line 3: unknown key "recipent"; did you mean "recipient"?'
    assert_output --partial 'line 4: data must be a JSON object'
    assert_output --partial 'line 5: object is required'
    assert_output --partial 'line 6: not JSON'
    assert_output --partial 'line 8: not_before must be a time, such as'
    assert_output --partial 'line 9: object must be a string or a number'
    assert_output --partial 'line 10: priority must be a whole number'
    assert_output --partial 'line 11: warning: intent 1 has this key and other data'
    refute_output --partial secret
    assert_equal "$(count)" 2
}

@test "flags: usage, replays, and no need of the key or a secret" {
    rm notify.key
    configure '.routes.mail += {username: "u", password: {env: "NOT_SET"}}'
    local flags=(--event order_created --object order:1 --recipient u1)
    run -0 notify-enqueue "${flags[@]}" --data '{"a":1,"b":2}'
    assert_output '{"id":1,"result":"created"}'
    run -0 notify-enqueue "${flags[@]}" --data '{"b":2, "a":1}'
    assert_output '{"id":1,"result":"duplicate"}'
    run -0 notify-enqueue "${flags[@]}" --data '{"a":3}' -q
    assert_output --partial 'other data'
    run -0 notify-enqueue "${flags[@]}" --version 2
    assert_output --partial '"created"'
    run -0 notify-enqueue --version
    assert_output --partial notify-outbox
    run -0 notify-enqueue </dev/null
    assert_output ''

    run -64 notify-enqueue --event order_created
    run -64 notify-enqueue "${flags[@]}" lines.json
    run -65 notify-enqueue "${flags[@]}" --data '{'
    run -65 notify-enqueue --event nothing --object order:1
    run -66 notify-enqueue lines.json
    run -66 notify-enqueue "${flags[@]}" --db absent.db
    assert [ ! -e absent.db ]
    assert_equal "$(count)" 2
}

@test "a line is committed and answered while the input stays open" {
    mkfifo input
    exec {writer}<>input
    background enqueue notify-enqueue <input
    {
        orders 1 1
        printf '\n{"event":"order_created",'
    } >&"$writer"
    wait_until grep -q created enqueue.out
    assert_equal "$(count)" 1
    enqueue order:2 # it holds no lock while it waits
}

@test "of racing programs exactly one creates each intent" {
    local pids=() n
    orders 1 1200 >forwards
    tac forwards >backwards
    for n in forwards backwards; do
        background "$n" notify-enqueue "$n"
        pids+=("$PID")
    done
    background again notify-enqueue forwards
    for n in "${pids[@]}" "$PID"; do
        finish "$n"
        assert_equal "$status" 0
    done
    assert_equal "$(count)" 1200
    assert_equal "$(jq -cs 'map(select(.result == "created").id) | [length, (unique | length)]' ./*.out)" '[1200,1200]'
    assert_equal "$(jq .id forwards.out)" "$(tac backwards.out | jq .id)"
}
