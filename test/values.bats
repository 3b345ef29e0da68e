#!/usr/bin/env bats
# A value is read right or refused: data, times, zones, phone numbers and options.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and run sets stderr

load helpers

T0=1800000000 # 2027-01-15T08:00:00Z

setup() { setup_outbox; }

# every_channel FIELD...: the events by_mail, by_sms and by_hook, with those fields.
every_channel() {
    configure --arg fields "$*" '($fields | split(" ")) as $fields
        | .routes.sms = aliyun | .routes.hook = webhook
        | .events.by_mail = {fields: $fields, send: ["mail"], templates: {mail: "order_created"}}
        | .events.by_sms = {fields: $fields, send: ["sms"], templates: {sms: "SMS_1"}}
        | .events.by_hook = {fields: $fields, send: ["hook"]}'
}

subject_is() { printf 'Subject: %s\n\nHello.\n' "$1" >templates/order_created.txt; }
raw() { notify-admin preview --raw --recipient u1 --event "$@"; }
subjects() { taken 'select(.subject).subject' | sort; }

@test "numbers keep their digits in mail, SMS and webhooks" {
    every_channel a b c d
    subject_is '{{a}} {{b}} {{c}} {{d}}{{#a}} some{{/a}}{{^d}} none{{/d}}'
    local data='{"a":19.90,"b":12345678901234567890,"c":1e400,"d":0.00}'
    enqueue o:1 event=by_mail "data=$data"
    notify-enqueue -q <<<"{\"event\":\"by_mail\",\"object\":2.0,\"recipient\":\"u1\",\"data\":$data}"
    run -0 pipeline
    assert_equal "$(subjects | uniq -c | xargs)" '2 19.90 12345678901234567890 1e400 0.00 some none'
    assert_equal "$(intent 2 data)" "$data"
    assert_equal "$(raw by_sms --data "$data")" '{"a":"19.90","b":"12345678901234567890","c":"1e400","d":"0.00"}'
    run -0 raw by_hook --data "$data"
    assert_output --partial "\"data\":$data"
}

@test "a query's decimals keep their digits, its JSON is JSON, and its text stays text" {
    every_channel total whole note items
    subject_is '{{total}} {{whole}} {{note}}{{#items}} <{{name}}>{{/items}}'
    sql "CREATE TABLE orders (id text, total numeric(12,2), whole numeric(12,2), note text);
         CREATE TABLE items (id text, name text);
         INSERT INTO orders VALUES ('o:1', 19.90, 100, '[1]');
         INSERT INTO items VALUES ('o:1', 'pen'), ('o:1', 'pen')"
    local list="json_group_array(json_object('name', name))" query
    ! on_mysql || list="json_arrayagg(json_object('name', name))"
    ! on_postgres || list="json_agg(json_build_object('name', name))"
    for query in "(SELECT $list FROM items) AS items FROM orders" \
        "items FROM orders JOIN (SELECT id, $list AS items FROM items GROUP BY id) AS i USING (id)"; do
        configure --arg query "SELECT total, whole, note, $query WHERE id = :object ORDER BY total" \
            '(.events.by_mail, .events.by_hook).query = $query'
        run -0 raw by_mail --object o:1
        assert_output --partial 'Subject: 19.90 100.00 [1] <pen> <pen>'
        run -0 raw by_hook --object o:1
        assert_output --partial '{"total":19.90,"whole":100.00,"note":"[1]","items":[{"name":"pen"},{"name":"pen"}]}'
    done
}

@test "a PostgreSQL array is a list" {
    postgres_only
    every_channel words sums grid none
    configure --arg query "SELECT ARRAY['a', 'b, \"c\" \\}', '', 'NULL', NULL] AS words, ARRAY[19.90] AS sums,
        '[0:1][1:1]={{1},{2}}'::int[] AS grid, '{}'::varchar[] AS none" '.events.by_hook.query = $query'
    run -0 raw by_hook --object o:1
    assert_output --partial '{"words":["a","b, \"c\" \\}","","NULL",null],"sums":[19.90],"grid":[[1],[2]],"none":[]}'
}

@test "what encoders write never stops a message" {
    subject_is 'x{{#order_no}}{{.}}{{/order_no}}'
    local deep data n=0
    deep=$(printf '[%.0s' {1..3000})$(printf ']%.0s' {1..3000})
    for data in '{"order_no":"1 cut \ud83d"}' '{"order_no":"2 \u0000 \ude00\ud83d\ude00"}' \
        '{"order_no":NaN}' '{"order_no":"old","order_no":4}' '[]' \
        '{"z":[-Infinity,"\ud83d\"]",{"\u0000":1e999}],"y":"\u0000","order_no":"6","x":NaN}' \
        "{\"deep\":$deep,\"order_no\":7}"; do
        enqueue "o:$((++n))" "data=$data"
    done
    notify-enqueue -q <<<'{"event":"order_created","object":"o:8","recipient":"u1","data":[]}'
    run -0 pipeline
    assert_equal "$(LC_ALL=C subjects | paste -sd '|')" 'x|x|x1 cut �|x2 � �😀|x4|x6|x7|xNaN'
}

@test "broken JSON is still refused, and a key takes no substitute" {
    local data
    for data in '{"a":1' '{"a":01}' '{"a":[1,]}' '{"a":"\x"}' '{"a":1} 2' '{"a":-}' '[1]'; do
        run -65 notify-enqueue --event order_created --object o --data "$data"
    done
    run -65 notify-enqueue <<<'{"event":"order_created","object":"a\ud83d"}'
    enqueue o:1 'data={"order_no":"1","unlisted":[{"cut'
    run pipeline
    assert_equal "$(intent o:1 state reason)" 'skipped|bad_data'
}

# peak_of COMMAND...: runs it, and leaves its peak memory in the file megabytes.
peak_of() {
    /usr/bin/python3 -c 'import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024, file=open("megabytes", "w"))' "$@"
}

# enqueue_large COUNT: each has 240 KB that its event does not list.
enqueue_large() {
    local junk n
    junk=$(printf '{},%.0s' {1..80000})
    for ((n = 1; n <= $1; n++)); do
        echo "{\"event\":\"order_created\",\"object\":$n,\"recipient\":\"u1\",\"data\":{\"junk\":[$junk{}],\"order_no\":1}}"
    done | notify-enqueue -q
}

@test "unlisted members cost no memory" {
    ! sanitized || skip 'a sanitizer keeps what is freed'
    enqueue_large 20
    notify-claim | peak_of notify-send -q
    assert_equal "$(copies)" 20
    assert [ "$(<megabytes)" -lt 100 ]
}

@test "large intents are claimed a few at a time" {
    sqlite_only
    ! sanitized || skip 'a sanitizer keeps what is freed'
    enqueue_large 120
    assert_equal "$(peak_of notify-claim | wc -l)" 120
    assert [ "$(<megabytes)" -lt 25 ]
}

@test "an intent waits when memory runs out for its data" {
    cc -D_GNU_SOURCE -shared -fPIC -o full.so "$ROOT/test/peers/no_memory.c" -ldl
    enqueue o:1
    notify-claim >claims
    LD_PRELOAD=$PWD/full.so ASAN_OPTIONS+=:verify_asan_link_order=0 run notify-send <claims
    assert_output --partial 'out of memory'
    assert_equal "$(intent o:1 state reason)" 'pending|no_memory'
    at_time '+20 minutes' pipeline
    assert_equal "$(subjects)" 'Order PO-1'
}

@test "the enqueue, its view, scans and expect read the same times" {
    local time n=0 times=("$T0" "${T0}000" "${T0}000000" "${T0}000000000" 639355968000000000
        2461420.8333333335 '2027-01-15 08:00:00.000000' 2027-01-15T08:00
        '2027-01-15 08:00:00.000 +00:00' '2027-01-15 16:00:00+08'
        '2027-01-15T13:30:00.0000000+0530' '2027-01-15 08:00:00 UTC' 2027-01-15t08:00z
        '2027-01-15 03:00:00 -0500 EST m=+0.01' '2027-01-15T17:00+09:00[Asia/Tokyo]'
        '2027-01-15 16:00:00+08:00:00' $'2027-01-15 08:00:00,0009\t')
    sql 'CREATE TABLE things (id text, at text)'
    for time in "${times[@]}"; do
        enqueue "view:$((++n))" "not_before=$time"
        notify-enqueue -q --event order_created --object "flag:$n" --not-before "$time"
        sql "INSERT INTO things VALUES ('$n', '$time')"
    done
    assert_equal "$(sql 'SELECT not_before, count(*) FROM notify_work GROUP BY 1')" "${T0}000|$((2 * n))"

    configure '.events.order_created.expect = "SELECT id AS object, 1 AS recipient, at FROM things"
        | .scans.old = {event: "order_created", window: "1s",
                        query: "SELECT id AS object, 1 AS recipient, at AS since FROM things"}'
    run -0 notify-scan-stale --dry-run --now "$((T0 + 3 * 86400))"
    assert_equal "${#lines[@]}" "$n"
    run notify-reconcile missing --since "$T0" --until "$((T0 + 1))"
    assert_equal "$(grep -c '^{' <<<"$output") ${#lines[@]}" "$n $n"

    for time in 20270115 202701150800 20270115080000 '2027-01-15 08:00 +8x' '2027-01-15 24:00' \
        2027-W03-5T08:00:00Z 20270115T080000Z '2027-01-15 08:00 UTC+8' '2027-01-15 08:00:00 CST' \
        '2027-01-15 08:00 +05 30' 01/02/2027 tomorrow; do
        enqueue "$time" "not_before=$time"
        assert_equal "$(sql 'SELECT defect FROM notify_work ORDER BY id DESC LIMIT 1')" 'not_before is not a time'
        run -65 notify-enqueue --event order_created --object o --not-before "$time"
    done

    set -- 2100-06-30T23:59:60Z '9999-12-31 23:59:59.9999999' # a leap second, and .NET's last time
    enqueue edge:view "not_before=$1" "expires_at=$2"
    notify-enqueue -q --event order_created --object edge:flag --not-before "$1" --expires-at "$2"
    assert_equal "$(sql 'SELECT not_before, expires_at FROM notify_work ORDER BY id DESC LIMIT 2' | uniq)" \
        '4118083199000|253402300799999'
}

@test "a scan's :from and :to find a column of any unit" {
    local kind n=0
    for kind in "integer $T0" "bigint ${T0}000" "bigint ${T0}000000000" 'numeric(20,10) 2461420.8333333335'; do
        sql "CREATE TABLE t$((++n)) (at ${kind% *}); INSERT INTO t$n VALUES (${kind#* })"
        configure ".scans.old = {event: \"order_created\", query:
            \"SELECT 'o' AS object, 1 AS recipient, at AS since FROM t$n WHERE at BETWEEN :from AND :to\"}"
        run -0 notify-scan-stale --dry-run --now "$((T0 + 3 * 86400 + 60))"
        assert_output --partial '"object":"o"'
        run -0 notify-scan-stale --dry-run --now "$((T0 + 30 * 86400))"
        assert_output ''
    done
}

@test "quiet hours go by what people mean by an offset, or else the machine's zone" {
    sql "CREATE TABLE users (id text, email text, timezone text);
         INSERT INTO users VALUES ('a', 'a@example.com', 'UTC+8'), ('b', 'b@example.com', 'GMT-5'),
             ('c', 'c@example.com', '+5:30'), ('d', 'd@example.com', NULL),
             ('e', 'e@example.com', 'Tokyo'), ('f', 'f@example.com', 'CST+8')"
    configure '.directory = "SELECT email, timezone FROM users WHERE id = :recipient"
        | .events.order_created += {quiet_hours: "00:00-23:00", expires: "30000d"}'
    local who
    for who in a b c d e f; do enqueue "$who" "recipient=$who"; done
    TZ=Asia/Dubai run at_time "@$T0" pipeline -q
    assert_output --regexp '"e": unknown time zone "Tokyo"'
    assert_output --regexp '"f": unknown time zone "CST\+8"'
    local hours=''
    for who in a b c d e f; do
        hours+=" $(date -ud "$(intent "$who" next_at)" +%R)"
    done
    assert_equal "$hours" ' 15:00 04:00 17:30 19:00 19:00 19:00'
}

@test "libphonenumber's examples are read in each usual spelling, and none as another number" {
    sqlite_only
    local kind tried right wrong
    for kind in MOBILE FIXED_LINE; do
        read -r tried right wrong < <("$ROOT/test/phone-examples.py" "$kind")
        assert_equal "$wrong" 0
        assert [ "$tried" -gt 1400 ]
        assert [ "$((right * 100))" -ge "$((tried * 99))" ]
    done
}

@test "a number that was suppressed with its trunk prefix in stays suppressed" {
    every_channel
    notify-contact set --recipient u1 --phone +353850123456
    # What 0.1.0 kept, and the fingerprint that it gave it.
    sql "UPDATE notify_contacts SET phone = '+3530850123456'"
    local fingerprint
    fingerprint=$(/usr/bin/python3 -c 'from hashlib import blake2b
master = bytes.fromhex(open("notify.key").read())
key = blake2b(digest_size=32, key=master, salt=b"\1", person=b"notify-1").digest()
def digest(*parts): return blake2b("\0".join(parts + ("",)).encode(), digest_size=16, key=key).hexdigest()
print(digest("fingerprint", "default", digest("address", "+3530850123456")))')
    sql "INSERT INTO notify_suppressions (fingerprint, cause, intent_id, attempt_at)
         VALUES ('$fingerprint', 'dead', 1, 1000)"
    enqueue o:1 event=by_sms
    run pipeline
    assert_equal "$(intent o:1 state reason)" 'skipped|suppressed'
    notify-contact unsuppress --recipient u1
    assert_equal "$(notify-contact show --recipient u1 | jq -r '.phone + .phone_status')" +353850123456usable
}

@test "an imported row keeps its good fields, and its bad ones are named" {
    run -65 --separate-stderr notify-contact import - <<END
recipient,email,phone,timezone,disabled
u1,new@example.com,138 0000 0009 ext 4,Tokyo,
u2,not mail,tel:+1-202-555-0123,UTC+8,
u3,not mail,,,
u4,u4@example.com,,,perhaps
END
    assert_output '{"created":1,"updated":1,"unchanged":0,"rejected":2}'
    assert_regex "$stderr" 'line 2: .*without its phone.*line 2: .*without its timezone.*line 3: .*without its email'
    assert_equal "$(sql 'SELECT recipient, email, phone FROM notify_contacts ORDER BY 1' | xargs)" \
        'u1|new@example.com|+8613800000001 u2||+12025550123'
}

@test "no command lets a second value replace the first" {
    local program command option tried=0
    for program in "$BUILD"/bin/*; do
        for command in '' $("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z-]*\) .*/\1/p'); do
            for option in $("$program" ${command:+"$command"} --help | sed -n 's/^  \(--format\|--object\) [A-Z].*/\1/p'); do
                run -64 "$program" ${command:+"$command"} "$option" json "$option=json" </dev/null
                assert_output --regexp "$option (is given twice|has no effect)"
                tried=$((tried + 1))
            done
        done
    done
    assert [ "$tried" -gt 30 ]
    run -0 notify-reconcile list --object --object --state failed --state pending
}

@test "an option that could have no effect is refused" {
    run -64 notify-sink --smtp 0 --db app.db
    run -64 notify-sink --smtp 0 --format csv
    run -64 notify-sink --http 0 --maildir mail
    run -64 notify-sink clear --control sink.control --format json
    run -64 notify-admin init --format json
    run -64 notify-admin seal --format csv <<<secret
    run -64 notify-admin preview --event order_created --raw --format json
}

@test "make stops at a library that is too old, and names it" {
    printf 'Name: GLib\nDescription: old\nVersion: 2.56.4\n' >glib-2.0.pc
    PKG_CONFIG_PATH=$PWD run -2 make -n -C "$ROOT" all
    assert_output --regexp 'glib-2.0.*2\.56\.4.*too old'
}
