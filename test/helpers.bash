# shellcheck shell=bash disable=SC2034
# What every suite shares. A typical one:
#
#     load helpers
#     setup() { setup_outbox; }
#
#     @test "a lost reply leaves the copy in doubt" {
#         fault lose times=1
#         enqueue order:1
#         run -0 pipeline
#         assert_equal "$(intent order:1 state copies_min copies_max)" 'pending|0|1'
#         assert_equal "$(copies)" 1
#     }
#
# Without a setup of its own a suite gets `isolate`. A teardown of its own must end with `clean_up`.
# scripts/lib adds sql, wait_until, ended, free_port, postgres_*, mysql_* and postfix_*.
#
# NOTIFY_BUILD is the build folder (build). NOTIFY_TEST_DB is sqlite, postgres, mariadb or mysql.
# NOTIFY_TEST_PG or NOTIFY_TEST_MYSQL is the URL of a throw-away server, which setup_suite.bash
# starts if need be.

bats_require_minimum_version 1.7.0

# Every test reads this file afresh, and these libraries' own loaders start a process for each part.
for part in "${BATS_LIB_PATH%%:*}"/bats-{support,assert}/src/*.bash; do
    # shellcheck disable=SC1090
    source "$part"
done

ROOT=${BASH_SOURCE[0]%/test/*}
BUILD=${NOTIFY_BUILD:-build}
[[ $BUILD == /* ]] || BUILD=$ROOT/$BUILD

# shellcheck source=scripts/lib/wait.sh
source "$ROOT/scripts/lib/wait.sh"
# shellcheck source=scripts/lib/sql.sh
source "$ROOT/scripts/lib/sql.sh"
# shellcheck source=scripts/lib/sink.sh
source "$ROOT/scripts/lib/sink.sh"
# shellcheck source=scripts/lib/postgres.sh
source "$ROOT/scripts/lib/postgres.sh"
# shellcheck source=scripts/lib/mysql.sh
source "$ROOT/scripts/lib/mysql.sh"
# shellcheck source=scripts/lib/postfix.sh
source "$ROOT/scripts/lib/postfix.sh"
PATH=$BUILD/bin:$PATH

setup() { isolate; }
teardown() { clean_up; }

## Setting up

# Bats records the stack before every command, which costs more than most commands do. Spare the
# shared helpers: a failure inside one is reported at the line that called it.
trace_suite_only() {
    [[ $- == *T* ]] || return 0
    set +T
    # shellcheck disable=SC2046
    declare -ft setup $(shopt -s extglob && compgen -A function -X "@(${SHARED_FUNCTIONS//$'\n'/|}|test_*)")
}

# isolate: enters the test's own folder, and forgets the machine's configuration and accounts.
isolate() {
    trace_suite_only
    cd "$BATS_TEST_TMPDIR" || return
    unset NOTIFY_DB NOTIFY_SINK NO_COLOR COLUMNS {http,https,smtp,smtps,all,no}_proxy \
        {HTTP,HTTPS,SMTP,SMTPS,ALL,NO}_PROXY "${!ALIYUN_@}" "${!ALIBABA_@}" "${!PG@}" MYSQL_PWD
    export HOME=$PWD XDG_CONFIG_HOME=$PWD/.config NOTIFY_CONFIG=$PWD/notify.json TZ=UTC LC_ALL=C.UTF-8
    # Reports go to files, so that clean_up finds even those of a process that nobody checked.
    export ASAN_OPTIONS=${ASAN_OPTIONS:-}:log_path=$PWD/sanitizer
    export TSAN_OPTIONS=${TSAN_OPTIONS:-}:log_path=$PWD/sanitizer
    export G_SLICE=always-malloc UBSAN_OPTIONS=${UBSAN_OPTIONS:-}:log_path=$PWD/sanitizer
}

# setup_outbox [SINK OPTION...]: a sink, a ledger, the contact u1, and a working configuration: the
# event order_created sends the template of that name, with the field order_no, by the route mail.
setup_outbox() {
    isolate
    if ! on_sqlite && [[ $(declare -f "$BATS_TEST_NAME") == *at_time* ]]; then own_server; fi
    start_sink "$@"
    new_database app
    write_config
    notify-admin init >/dev/null
    add_contacts 1
}

# new_database NAME: an empty one, as $DB: the file NAME.db, or a server's URL.
new_database() {
    DB=$BATS_TEST_TMPDIR/$1.db
    ! on_sqlite || return 0
    local name=$1_$$_$SRANDOM
    if on_postgres; then
        DB=$NOTIFY_TEST_PG sql "CREATE DATABASE $name STRATEGY file_copy"
        DB=${NOTIFY_TEST_PG%/*}/$name
    else
        DB=$NOTIFY_TEST_MYSQL sql "CREATE DATABASE $name"
        DB=${NOTIFY_TEST_MYSQL%/*}/$name
    fi
    DATABASES+=("$name")
}

write_config() {
    mkdir -p templates
    printf 'Subject: Order {{order_no}}\n\nYour order {{order_no}} is in.\n' >templates/order_created.txt
    cat >"$NOTIFY_CONFIG" <<END
{
  "db": "$DB",
  "enabled": true,
  "country_code": "86",
  "routes": {"mail": {"provider": "smtp", "url": "$SMTP_URL", "from": "Shop <shop@example.com>"}},
  "events": {
    "order_created": {"fields": ["order_no"], "send": ["mail"], "templates": {"mail": "order_created"}}
  }
}
END
}

# configure [JQ OPTION...] FILTER: changes the configuration atomically. In the filter, `aliyun`,
# `twilio` and `webhook` are whole routes to the newest sink: configure '.routes.sms = aliyun'
configure() {
    jq "${@:1:$#-1}" "
        def aliyun: {provider: \"aliyun\", url: \"${HTTP_URL:-}\", sign_name: \"Main\",
                     access_key_id: \"main-key\", access_key_secret: \"main-secret\"};
        def twilio: {provider: \"twilio\", url: \"${HTTP_URL:-}\", from: \"+15005550006\",
                     account_sid: \"$TWILIO_SID\", auth_token: \"twilio-token\"};
        def webhook: {provider: \"webhook\", url: \"${HTTP_URL:-}/hook\", secret: \"$WEBHOOK_SECRET\"};
        ${*: -1}" "$NOTIFY_CONFIG" >"$NOTIFY_CONFIG.new" && mv "$NOTIFY_CONFIG.new" "$NOTIFY_CONFIG"
}

on_postgres() { [[ ${NOTIFY_TEST_DB:-sqlite} == postgres ]]; }
on_sqlite() { [[ ${NOTIFY_TEST_DB:-sqlite} == sqlite ]]; }
on_mysql() { ! on_sqlite && ! on_postgres; } # or MariaDB
sqlite_only() { on_sqlite || skip "${1:-SQLite only}"; }
mysql_only() { on_mysql || skip "${1:-MySQL and MariaDB only}"; }
not_on_mysql() { ! on_mysql || skip "$1"; }
postgres_only() { on_postgres || skip "${1:-PostgreSQL only}"; }

# A sanitizer keeps memory of its own, so a test cannot judge the programs'.
sanitized() { grep -qa '__[at]san_init' "$BUILD/bin/notify-send"; }

# needs root|postfix|PROGRAM...: skips the test if one is lacking, but fails it when CI=true.
needs() {
    local need
    for need; do
        case $need in
        root) ((EUID == 0)) ;;
        postfix) postfix_usable ;;
        *) command -v "$need" >/dev/null ;;
        esac && continue
        [[ ${CI:-} == true ]] || skip "needs $need"
        fail "CI must provide $need"
        return
    done
}

## The ledger

# On MySQL what the application writes is in the ledger's own tables only once a program has run. So
# there `sql` runs one before it reads them after a write; `sql_from_stdin` never does. It also spells
# a text key and a cast to integer as MySQL must have them.
if on_mysql; then
    sql() {
        local written=$BATS_TEST_TMPDIR/.written statements=${1:-}
        if [[ $statements =~ notify_(work|keys|intents|requests) && -e $written ]]; then
            rm -f "$written"
            (cd / && HOME=/ NOTIFY_CONFIG='' notify-enqueue --db "$DB" </dev/null &>/dev/null) || true
        fi
        [[ $statements && ! $statements =~ INSERT|UPDATE|DELETE ]] || : >"$written"
        statements=${statements// [tT][eE][xX][tT] PRIMARY/ varchar(255) PRIMARY}
        statements=${statements// [tT][eE][xX][tT] UNIQUE/ varchar(255) UNIQUE}
        statements=${statements// AS [iI][nN][tT][eE][gG][eE][rR])/ AS SIGNED)}
        if (($#)); then sql_from_stdin <<<"$statements"; else sql_from_stdin; fi
    }
fi

# add_contact RECIPIENT [COLUMN=VALUE...]: its email is RECIPIENT@example.com unless one is given.
# The values go into JSON strings as they are.
add_contact() {
    local -A row=([recipient]=$1 [email]=$1@example.com)
    local pair column members=''
    for pair in "${@:2}"; do
        row[${pair%%=*}]=${pair#*=}
    done
    for column in "${!row[@]}"; do
        members+=",\"$column\":\"${row[$column]}\""
    done
    notify-contact import - <<<"{${members#,}}" >/dev/null
}

# add_contacts N: u1 to uN, with u1@example.com and +8613800000001 and so on.
add_contacts() {
    awk -v n="$1" 'BEGIN { while (++i <= n) {
        printf "{\"recipient\":\"u%d\",\"email\":\"u%d@example.com\",", i, i
        printf "\"phone\":\"+86138%08d\"}\n", i } }' | notify-contact import - >/dev/null
}

# enqueue OBJECT [COLUMN=VALUE...]: by SQL. By default order_created, for u1, with an order_no.
enqueue() {
    local -A row=([event]=order_created [object]=$1 [recipient]=u1 [data]='{"order_no":"PO-1"}')
    local pair column columns='' values=''
    for pair in "${@:2}"; do
        row[${pair%%=*}]=${pair#*=}
    done
    for column in "${!row[@]}"; do
        columns+=,$column values+=",'${row[$column]//\'/\'\'}'"
    done
    sql "INSERT INTO notify_enqueue (${columns#,}) VALUES (${values#,})"
}

# enqueue_many N [EVENT]: order:1 for u1 up to order:N for uN, and those contacts.
enqueue_many() {
    add_contacts "$1"
    sql "INSERT INTO notify_enqueue (event, object, recipient, data)
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
         SELECT '${2:-order_created}', 'order:' || i, 'u' || i, '{\"order_no\":\"PO-' || i || '\"}' FROM n"
}

# intent OBJECT COLUMN..., attempts OBJECT COLUMN...: rows of notify_intents and notify_attempts.
intent() {
    local IFS=,
    sql "SELECT ${*:2} FROM notify_intents WHERE object = '$1' ORDER BY id"
}

attempts() {
    local IFS=,
    sql "SELECT ${*:2} FROM notify_attempts
         WHERE intent_id IN (SELECT id FROM notify_intents WHERE object = '$1') ORDER BY intent_id, n"
}

endless_query() {
    if on_sqlite; then
        echo 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) AS n FROM n'
    else
        echo "SELECT $(on_postgres && echo pg_)sleep(600) AS n"
    fi
}

# states: how many intents are in each, as "accepted=49 failed=1".
states() {
    sql "SELECT state || '=' || count(*) FROM notify_intents GROUP BY state ORDER BY state" | paste -sd ' '
}

# pipeline [SEND OPTION...]: fails if either side does.
pipeline() (
    set -o pipefail
    notify-claim | notify-send "$@"
)

## The sink. Each helper means the one named $SINK, so a second is `SINK=backup start_sink`.

SINK=sink
TWILIO_SID=AC00000000000000000000000000000001
WEBHOOK_SECRET=whsec_bm90aWZ5LW91dGJveC10ZXN0LXNlY3JldC0wMQ==

# start_sink [OPTION...]: sets SMTP_URL, HTTP_URL and their _PORTs; after stop_sink, the same ones.
# It knows the accounts of `configure`, and lets a signature's time be as far off as at_time likes.
start_sink() {
    local skew=--skew=30000d
    [[ $* != *--skew* ]] || skew=
    sink_start "$SINK" --account aliyun:main-key:main-secret --account "twilio:$TWILIO_SID:twilio-token" \
        --account "webhook:main:$WEBHOOK_SECRET" ${skew:+"$skew"} "$@"
    SINKS+=("$PWD/$SINK")
}

stop_sink() { sink_stop "$SINK"; }

# fault ACTION [KEY=VALUE...], as in notify-sink(1): fault refuse at=rcpt to=u1@example.com times=1
fault() { notify-sink fault --control "$SINK.control" "$@"; }
clear_faults() { notify-sink clear --control "$SINK.control"; }
release() { notify-sink release --control "$SINK.control"; }

# copies [JQ CONDITION]: counts the log's lines. taken JQ_FILTER: prints something of each.
copies() { count_lines '' "$SINK.log" "$@"; }
taken() { jq -rc "$1" "$SINK.log"; }

# traced connect|disconnect|login|refusal|fault [JQ CONDITION]: counts those lines of the trace.
traced() { count_lines "\"event\":\"$1\"" "$SINK.trace" "${@:2}"; }
held() { count_lines '"action":"hold"' "$SINK.trace"; }
most_connections() { jq -n '[inputs.open] | max // 0' "$SINK.trace"; }

# count_lines TEXT FILE [JQ CONDITION]. jq is slow to start, and wait_until asks often.
count_lines() {
    if [[ ${3:-} ]]; then
        jq -Rn --arg text "$1" "[inputs | select(contains(\$text)) | fromjson | select($3)] | length" "$2"
    else
        grep -cF -- "$1" "$2" || (($? == 1))
    fi
}

## Processes and time

# For wait_until: `wait_until prints accepted intent order:1 state`, `wait_until at_least 3 copies`.
prints() { [[ $("${@:2}") == "$1" ]]; }
at_least() { (($("${@:2}") >= $1)); }

# background NAME COMMAND...: writes to NAME.out and NAME.err, and sets PID, which also names its
# process group. clean_up kills the group. `finish PID` waits, and sets what `run` would.
background() {
    local launch=()
    [[ $(type -t "$2") != file ]] || launch=(exec)
    set -m
    ("${launch[@]}" "${@:2}") <&0 >"$1.out" 2>"$1.err" 3>&- &
    PID=$!
    set +m
    BACKGROUND[PID]=$PWD/$1
}

finish() {
    wait_until ended "$1" || return
    status=0
    wait "$1" || status=$?
    output=$(cat "${BACKGROUND[$1]}".{out,err})
    mapfile -t lines <<<"$output"
}

# Timeouts keep to the real steady clock, and files to their real times. The loader expands $LIB.
FAKE_CLOCK=("LD_PRELOAD=/usr/\$LIB/faketime/libfaketimeMT.so.1" FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1)

# at_time WHEN COMMAND...: under faketime, with a clock that runs on from WHEN, which is as for
# date -d: '+10 minutes', '2027-03-14 06:30Z'. A server's clock follows only after own_server.
at_time() (
    local now='' when
    until [[ $now == "${EPOCHREALTIME%[.,]*}" ]]; do # so that '+1 hour' is never a second more
        now=${EPOCHREALTIME%[.,]*}
        when=$(date -d "$1" +%s) || exit
    done
    printf -v FAKETIME %+d "$((when - now))"
    if [[ ${SERVER_CLOCK:-} ]]; then
        echo "$FAKETIME" >"$SERVER_CLOCK.new" && mv "$SERVER_CLOCK"{.new,}
    fi
    export FAKETIME "${FAKE_CLOCK[@]}"
    # AddressSanitizer would hang if its allocator read the faked clock.
    ASAN_OPTIONS+=:verify_asan_link_order=0:allocator_release_to_os_interval_ms=-1
    "${@:2}"
)

# own_server [MYSQL OPTION...]: before setup_outbox, gives a test a database server to itself, for
# at_time to set its clock (which stays so) and for server_down and server_up. Does nothing on SQLite.
# setup_outbox calls it for a test whose own body names at_time.
# shellcheck disable=SC2120
own_server() {
    ! on_sqlite && [[ -z ${SERVER_CLOCK:-} ]] || return 0
    if on_postgres; then
        postgres_create --no-fsync
        NOTIFY_TEST_PG=$POSTGRES_URL SERVER_CLOCK=$POSTGRES_DIR/clock
    else
        mysql_create "$NOTIFY_TEST_DB" --no-fsync "${MYSQL_SUITE_MODE:-}" "$@"
        NOTIFY_TEST_MYSQL=$MYSQL_URL SERVER_CLOCK=$MYSQL_DIR/clock
    fi
    echo +0 >"$SERVER_CLOCK"
    POSTGRES_ENVIRONMENT=("${FAKE_CLOCK[@]}" "FAKETIME_TIMESTAMP_FILE=$SERVER_CLOCK" FAKETIME_NO_CACHE=1)
    MYSQL_ENVIRONMENT=("${POSTGRES_ENVIRONMENT[@]}")
    [[ $NOTIFY_TEST_DB != mysql ]] ||
        MYSQL_ENVIRONMENT=("LD_PRELOAD=$BATS_RUN_TMPDIR/shifted_clock.so" "SHIFTED_CLOCK=$SERVER_CLOCK")
    server_up
}

own_postgres() { own_server; }
server_up() { if on_postgres; then postgres_up; else mysql_up; fi; }
server_down() { if on_postgres; then postgres_down; else mysql_down KILL; fi; }

# Ends what the test started. bats shows the output only if the test has failed.
clean_up() {
    local each result=0
    cd "$BATS_TEST_TMPDIR" || return 1
    for each in "${!BACKGROUND[@]}"; do
        # The id of one that ended long ago may be another process's by now.
        ended "$each" || state_of "$each" || continue
        { kill -KILL -- "-$each" && wait "$each"; } 2>/dev/null || true
    done
    for each in "${SINKS[@]}"; do
        sink_stop "$each" || result=1
    done
    postfix_stop
    # On MySQL dropping a database costs more than keeping it until the server goes.
    [[ ${POSTGRES_DIR:-} ]] || ! on_postgres || for each in "${DATABASES[@]}"; do
        DB=$NOTIFY_TEST_PG sql "DROP DATABASE IF EXISTS $each WITH (FORCE)"
    done
    postgres_stop
    mysql_stop
    for each in *.err sanitizer.*; do
        [[ -s $each ]] || continue
        head -v -n 60 "$each"
        [[ $each == *.err ]] || result=1
    done
    return "$result"
}

# The traps of bats stay traced, or they could not turn the tracing off once a test has failed.
SHARED_FUNCTIONS=$(compgen -A function -X 'bats_*_trap')
