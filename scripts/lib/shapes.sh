# shellcheck shell=bash
# The part "shapes" of scripts/bench: work that once grew faster than the job, at N and at 10 N.
# Each shape prints its seconds and the peak MiB of the largest process.
# shellcheck disable=SC2016,SC2154

timed() { command time -f '%e %M' -o shape.time "$@" >/dev/null 2>shape.err || true; shape_figures; }
shape_figures() { tail -n 1 shape.time | awk '{ printf "%.2f s, %d MiB\n", $1, $2 / 1024 }'; }
timed_pipeline() { timed sh -c "notify-claim $* | notify-send -q --jobs $JOBS"; }

# shape_backlog COUNT JQ_OBJECT: intents for u1; in the object, . is each one's number.
shape_backlog() {
    jq -nc "range($1) | {event: \"order_created\", object: \"s:\(.)\", recipient: \"u1\",
                         data: {order_no: .}} + $2" | notify-enqueue >/dev/null
}

add_sites() { # COUNT URL
    configure --arg url "$2" ".events.ping = {send: [\"hook\"]} | .sites = ([range($1) | {key: \"s\(.)\", value:
        {enabled: true, routes: {hook: {provider: \"webhook\", url: \$url, secret: \"whsec_$(head -c 24 /dev/zero | base64)\"}}}}]
        | from_entries)"
}

# Runs a service until CONDITION holds, and prints how long one more intent then takes to leave.
latency_once() { # COLUMN VALUE CONDITION...
    local claimer sender began
    rm -f pipe && mkfifo pipe
    notify-claim --follow >pipe 2>/dev/null &
    claimer=$!
    notify-send -q <pipe 2>/dev/null &
    sender=$!
    wait_until "${@:3}"
    began=$EPOCHREALTIME
    sql "INSERT INTO notify_enqueue (event, object, recipient, data, $1)
         VALUES ('order_created', 'late', 'u1', '{\"order_no\":\"LATE\"}', '$2')"
    until grep -q LATE shape.log; do sleep 0.01; done
    echo "$(calc "$EPOCHREALTIME - $began") s, $(awk '/VmHWM/ { print int($2 / 1024) }' "/proc/$sender/status") MiB"
    kill -KILL "$claimer" "$sender"
    wait "$claimer" "$sender" 2>/dev/null || true
}

shape_sink() { # FAULT
    rm -f shape.*
    sink_start shape --fault "$1"
    trap 'sink_stop shape' EXIT
    new_outbox own "$SMTP_PORT" 1
}

lines_in() { (($(wc -l <"$1") >= $2)); }

shape_hanging_sites() (
    shape_sink 'hang via=webhook'
    add_sites "$1" "$HTTP_URL/hook"
    shape_backlog $(($1 * 2)) "{event: \"ping\", site: \"s\(. % $1)\"}"
    latency_once priority 0 lines_in shape.trace $(($1 * 2))
)

shape_other_tenant() (
    shape_sink 'delay for=20ms'
    notify-contact set --tenant other --recipient u1 --email u1@example.org >/dev/null
    shape_backlog "$1" {}
    latency_once tenant other lines_in shape.log 100
)

shape_idle_tenant() {
    new_outbox own "$fast_port" 1
    shape_backlog "$1" {}
    timed_pipeline --tenant other
}

shape_sites_down() {
    new_outbox own "$fast_port" 1
    add_sites "$1" "http://127.0.0.1:$(free_port)/hook"
    shape_backlog "$1" '{event: "ping", site: "s\(.)"}'
    timed_pipeline
}

shape_unreached_rate() {
    new_outbox own "$fast_port" 1
    configure '.routes.mail.rate = ["1000000/d"]'
    shape_backlog "$1" {}
    timed_pipeline
}

shape_one_recipient() {
    new_outbox own "$fast_port" 1
    configure '.routes.mail.per_recipient = ["5/h"]'
    shape_backlog "$1" {}
    timed_pipeline
}

shape_held_and_edited() {
    shape_one_recipient "$1" >/dev/null
    configure '.db_timeout = "29s"'
    timed_pipeline
}

shape_query_fails_again() {
    new_outbox own "$fast_port" 1
    configure '.events.order_created.query = "SELECT 1 AS one FROM absent"'
    shape_backlog "$1" {}
    timed_pipeline >/dev/null
    timed_pipeline
}

shape_unlisted_data() {
    new_outbox own "$fast_port" 1
    shape_backlog "$1" '{data: {order_no: 1, rest: [range(80000) | {}]}}'
    timed_pipeline
}

application_rows() { # COUNT
    db=app.db sql "CREATE TABLE things AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
                   SELECT i, $((EPOCHSECONDS - 7200)) AS since FROM n"
}

shape_scan() {
    new_outbox own "$fast_port" 1
    application_rows "$1"
    configure --arg query "SELECT 'one' AS object, 'u' || i AS recipient, since, i AS order_no FROM things" \
        '.scans.old = {event: "order_created", after: "1h", query: $query}'
    timed notify-scan-stale
}

shape_books() {
    new_outbox own "$fast_port" 1
    application_rows "$1"
    configure '.events.order_created.expect = "SELECT i AS object, i AS recipient, since AS at FROM things"'
    timed notify-reconcile books
}

shape_log() {
    new_outbox own "$fast_port" 1
    seq "$1" | awk -v at="$(date +%FT%T%:z)" '{ print at " relay postfix/smtp[7]: 4F2A1: to=<u" $1 "@example.com>," \
        " relay=none, delay=1, dsn=4.4.1, status=deferred (no route)" }' >shape.maillog
    timed notify-feedback postfix-log shape.maillog
}

shape_push() {
    new_outbox own "$fast_port" 1
    jq -nc "[range($1) | {}]" >shape.json
    timed notify-feedback aliyun <shape.json
}

part_shapes() {
    local name size label
    while read -r name size label; do
        printf '%-46s %8d: %-18s %8d: %s\n' "$label" "$size" "$("shape_$name" "$size" </dev/null)" \
            $((size * 10)) "$("shape_$name" $((size * 10)) </dev/null)"
    done <<END
hanging_sites 50 One mail, while so many sites hang
other_tenant 30000 One mail, behind so many of another tenant
idle_tenant 30000 An idle run with --tenant, beside so many
sites_down 500 A run for so many sites that are down
unreached_rate 10000 A drain under a rate that is never reached
one_recipient 5000 A run that holds so many for one recipient
held_and_edited 5000 The next run, after an unrelated edit
query_fails_again 5000 A run in which their query fails again
unlisted_data 20 A drain with 240 KB of {} in each
scan 6000 A scan of one object with so many recipients
books 100000 The books of so many rows
log 1000 So many log lines with one queue id
push 270000 A receipt push of so many entries
END
}
