#!/usr/bin/env bats
# notify-scan-stale. Times are hours after T0; with `after` at 3d, a row of hour H is stale at H+72.
# shellcheck disable=SC2016 # jq has variables of its own

load helpers

T0=1800000000 # 2027-01-15T08:00:00Z
QUERY="SELECT 'listing:' || id AS object, owner AS recipient, site, since FROM listings"

setup() {
    setup_outbox
    sql 'CREATE TABLE listings (id integer, owner text, site text, since bigint)'
    configure --arg query "$QUERY" '.routes.sms = aliyun
        | .events.stale = {send: ["sms"], templates: {sms: "SMS_1"}}
        | .scans.old = {event: "stale", query: $query}'
}

# hourly FIRST LAST: a listing for each of those hours, which is also its id.
hourly() {
    sql "INSERT INTO listings (id, owner, since)
         WITH RECURSIVE n(i) AS (SELECT $1 UNION ALL SELECT i + 1 FROM n WHERE i < $2)
         SELECT i, 'u1', $T0 + i * 3600 FROM n"
}

scan_at() { notify-scan-stale --now "$((T0 + $1 * 3600))" "${@:2}"; }

# reminds HOUR IDS [OPTION...]: a run at that hour succeeds in silence, for just those, in order.
reminds() {
    run -0 --separate-stderr scan_at "$1" "${@:3}"
    # shellcheck disable=SC2154
    assert_equal "$stderr" ''
    assert_equal "$(listed)" "$2"
}

listed() { jq -r '.object | ltrimstr("listing:")' <<<"$output" | paste -sd ' '; }
ids() { seq -s ' ' "$1" "$2"; }
mark() { sql 'SELECT * FROM notify_scans'; }

@test "a first run takes only its window, ends included, and the reminders are sent" {
    hourly -500 100
    sql "INSERT INTO listings VALUES (901, 'u1', NULL, $T0 - 1), (902, 'u1', NULL, $T0 + 86401)"
    reminds 96 "$(ids 0 24)"
    assert_equal "$(jq -c 'del(.id)' <<<"${lines[0]}")" \
        '{"result":"created","scan":"old","tenant":"default","event":"stale","object":"listing:0","recipient":"u1"}'
    reminds 96 ''
    reminds 97 '902 25'
    run -0 pipeline -q
    assert_equal "$(copies)" 27
}

@test "an object is reminded once, whatever became of its intent or its owner" {
    hourly 1 4
    enqueue listing:1 event=stale recipient=someone version=7
    enqueue listing:2 event=stale tenant=other
    enqueue listing:3
    reminds 80 '2 3 4'
    run -0 pipeline -q
    notify-admin prune --older-than 0s
    sql "UPDATE listings SET owner = 'u2', since = since + 3600"
    reminds 81 ''
}

@test "450 rows are reached in three runs, through ties and after leaving the window" {
    sql "INSERT INTO listings (id, owner, since)
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 450)
         SELECT i, 'u1', $T0 + (450 - i - (450 - i) % 150) / 150 FROM n"
    assert_equal "$(scan_at 96 | wc -l)" 200
    assert_equal "$(sql "SELECT count(*) FROM notify_intents
                         WHERE CAST(substr(object, 9) AS integer) > 300")" 150
    assert_equal "$(scan_at 126 | wc -l)" 200
    assert_equal "$(scan_at 156 | wc -l)" 50
    reminds 157 ''
    assert_equal "$(states)" pending=450
}

@test "downtime is made up for, back to 7 days, and what that cuts off is counted once" {
    hourly 1 600
    reminds 72 ''
    reminds 172 "$(ids 1 100)"
    run -0 --separate-stderr scan_at 372
    assert_equal "$(listed)" "$(ids 132 300)"
    assert_regex "$stderr" 'scan old: 31 objects grew stale more than 7d ago'
    reminds 372 ''
}

@test "changing after sets off no flood, and loses nothing that a full batch left" {
    hourly 0 400
    configure '.scans.old += {after: "6d", batch: 20}'
    reminds 168 "$(ids 0 19)"
    configure '.scans.old += {after: "1d", batch: 3}'
    reminds 169 '20 21 22'
    reminds 170 '23 24 121'
    configure '.scans.old.batch = 200'
    reminds 171 "$(ids 122 147)"

    configure '.scans.old.after = "2d"'
    reminds 171 "$(ids 99 120)"
    reminds 200 "$(ids 148 152)"
    configure '.scans.old.after = 0'
    reminds 226 '153 154'
}

@test "nothing is enqueued while the event cannot be sent, and no flood follows" {
    hourly 0 1000
    cp notify.json on.json
    local hour=96 off
    reminds "$hour" "$(ids 0 24)"
    for off in '.enabled = false' '.events.stale.enabled = false' '.routes.sms.enabled = false' \
        '.events.stale.templates.sms = " "' 'del(.events.stale.templates)'; do
        configure "$off"
        reminds $((hour + 10)) ''
        cp on.json notify.json
        hour=$((hour + 100))
        reminds "$hour" "$(ids $((hour - 96)) $((hour - 72)))"
    done
}

@test "the settings query switches a scan and sets its age; a site alone serves only its rows" {
    hourly 1 3
    sql "UPDATE listings SET site = 'east' WHERE id = 2; CREATE TABLE settings (value text);
         INSERT INTO settings VALUES ('{\"events\":{\"stale\":{\"enabled\":false}}}')"
    configure '.settings = "SELECT value FROM settings" | del(.events.stale.templates)
        | .sites.east = {enabled: true, routes: {sms: aliyun}, templates: {stale: {sms: "SMS_2"}}}'
    reminds 80 ''
    sql "UPDATE settings SET value = '{\"scans\":{\"old\":{\"after\":\"10h\"}}}'"
    reminds 20 2
    assert_equal "$(intent listing:2 site)" east
}

@test "a broken template or query keeps the scan's place, and the other scans go on" {
    hourly 1 100
    configure '.scans.other = .scans.old | .scans.old.event = "order_created"'
    reminds 72 ''
    mv templates/order_created.txt away
    run -78 --separate-stderr scan_at 74
    assert_regex "$stderr" 'scan old: .*order_created.txt'
    assert_equal "$(jq -r .scan <<<"$output" | paste -sd ' ')" 'other other'
    mv away templates/order_created.txt

    sql 'ALTER TABLE listings RENAME TO away'
    run -78 scan_at 120 old
    assert_output --partial listings
    sql 'ALTER TABLE away RENAME TO listings'
    reminds 150 "$(ids 1 78)" old

    run -64 notify-scan-stale olf
    assert_output --partial 'did you mean old?'
    configure '.scans.old.query |= sub("since FROM"; "since AS sinse FROM")'
    run -78 scan_at 150 old
    assert_output --partial '"since"'
}

@test "a dry run, a look at the past and an idle run leave the scan's place alone" {
    hourly -200 24
    configure '.events.stale.fields = ["title", "price"]
        | .scans.old.query |= sub("since FROM"; "since, id AS price, $data AS data FROM")
        | .scans.old.query |= sub("\\$data"; "'\''{\"title\":\"Tent\"}'\''")'
    reminds 96 "$(ids 0 24)" --dry-run
    assert_equal "$(mark)$(states)" ''
    notify-enqueue -q <<<"$output"
    assert_equal "$(intent listing:5 data | jq -cS)" '{"price":5,"title":"Tent"}'

    reminds 96 ''
    local before
    before=$(mark)
    reminds 100 ''
    reminds 500 '' --dry-run
    reminds 0 "$(ids -96 -72)"
    assert_equal "$(mark)" "$before"
    reminds 109 ''
    refute [ "$(mark)" = "$before" ]
}

@test "an object's recipients go together, each once, and never across a batch" {
    hourly 1 3
    sql "INSERT INTO listings SELECT id, 'u2', site, since FROM listings WHERE id > 1;
         INSERT INTO listings SELECT id, 'u3', site, since FROM listings WHERE id = 3"
    configure '.scans.old.batch = 2'
    reminds 80 1
    reminds 80 '2 2'
    reminds 80 '3 3 3'
    reminds 80 ''
}

@test "overlapping runs remind an object once, although they see different owners" {
    hourly 1 450
    configure '.scans.old += {window: "30d", batch: 1000}'
    local n pids=()
    for n in 1 2 3 4; do
        jq --arg n "$n" '.scans.old.query |= sub("owner AS"; "\($n) AS")' notify.json >"$n.json"
    done
    for n in 1 2 3 4; do
        background "run$n" scan_at 600 --config "$n.json"
        pids+=("$PID")
    done
    for n in "${pids[@]}"; do
        finish "$n"
        assert_equal "$status" 0
    done
    assert_equal "$(cat run?.out | wc -l) $(states)" '450 pending=450'
}

@test "rows that cannot be used are named, and the rest go on" {
    sql "CREATE TABLE odd (object text, since text, data text);
         INSERT INTO odd VALUES ('listing:1', 'last tuesday', NULL), ('listing:2', NULL, NULL),
             ('listing:3', '2027-01-15', NULL), ('listing:4', '$T0', '[1]'), (NULL, '$T0', NULL),
             ('listing:5', '$T0', NULL)"
    configure '.scans.old.query = "SELECT object, 1 AS recipient, since, data FROM odd"'
    run -65 --separate-stderr scan_at 80
    assert_equal "$(listed)" '3 5'
    assert_regex "$stderr" 'listing:1: since "last tuesday".*listing:2: since is NULL.*listing:4: data.*object is required'
}

@test ":from and :to find the same rows in every kind of column and zone" {
    # For each: the column's type, the scan's zone, and the window's two ends with a second beyond.
    local kinds=(
        "bigint|UTC|$((T0 - 1))|$T0|$((T0 + 86400))|$((T0 + 86401))"
        "text|UTC|'2027-01-15T07:59:59Z'|'2027-01-15T08:00:00Z'|'2027-01-16T22:00:00+14:00'|'2027-01-16T08:00:01Z'"
        "text|America/Los_Angeles|'2027-01-14 23:59:59'|'2027-01-15 00:00:00'|'2027-01-16 00:00:00'|'2027-01-16 00:00:01'"
        "timestamp|Asia/Shanghai|'2027-01-15 15:59:59'|'2027-01-15 16:00:00'|'2027-01-16 16:00:00'|'2027-01-16 16:00:01'"
        "timestamptz|Asia/Tokyo|'2027-01-14 19:59:59-12:00'|'2027-01-14 20:00:00-12:00'|'2027-01-16 08:00:00+00:00'|'2027-01-16 08:00:01+00:00'"
    )
    # MySQL's TIMESTAMP is a moment, written in the session's zone.
    ! on_mysql || kinds=("${kinds[@]:0:3}" "${kinds[3]/timestamp/datetime}"
        "timestamp NULL|Asia/Tokyo|'2027-01-15 07:59:59'|'2027-01-15 08:00:00'|'2027-01-16 08:00:00'|'2027-01-16 08:00:01'")
    ! on_sqlite || kinds+=(
        "|UTC|$((T0 - 1))|$T0|'2027-01-16 08:00:00'|$((T0 + 86401))"
        "text|UTC|$((T0 - 1))|$T0|$((T0 + 86400)).0|$((T0 + 86401))"
    )
    local kind type zone early first last late n=0
    for kind in "${kinds[@]}"; do
        IFS='|' read -r type zone early first last late <<<"$kind"
        n=$((n + 1))
        sql "CREATE TABLE t$n (id text, at $type);
             INSERT INTO t$n VALUES ('a$n', $early), ('b$n', $first), ('c$n', $last), ('d$n', $late)"
        configure --arg zone "$zone" ".scans.s$n = {event: \"stale\", timezone: \$zone, query:
            \"SELECT id AS object, 1 AS recipient, at AS since FROM t$n WHERE at BETWEEN :from AND :to\"}"
        reminds 96 "b$n c$n" "s$n"
    done

    local seconds=('extract(epoch FROM at)') expression
    ! on_mysql || seconds=('unix_timestamp(at)')
    ! on_sqlite || seconds=("strftime('%s', at)" "strftime('%s', at) + 0")
    for expression in "${seconds[@]}"; do
        configure --arg query "SELECT 'new' || id AS object, 1 AS recipient, at AS since FROM t5
                               WHERE $expression BETWEEN :from AND :to" '.scans.s5.query = $query'
        reminds 96 'newb5 newc5' s5 --dry-run
    done
}
