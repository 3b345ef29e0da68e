# shellcheck shell=bash
# The incidents of scripts/chaos, in a ledger and a sink of their own. Something breaks for a while
# and is mended; nobody runs a command. Each broken promise is a line on stdout.

INCIDENT_SIZE=60

incident_set_up() {
    sink_start sink --account smtp:outbox:password --account aliyun:key:secret \
        --account "webhook:main:$1"
    if [[ $DB == *://* ]]; then
        sql 'CREATE DATABASE incidents'
        DB=${DB%/*}/incidents
    else
        DB=$PWD/app.db
    fi
    mkdir templates
    printf 'Subject: {{n}}\n\nOrder {{n}} is in.\n' >templates/order.txt
    echo password >password
    jq -n --arg db "$DB" --arg smtp "$SMTP_URL" --arg http "$HTTP_URL" --arg secret "$1" '
        {db: $db, enabled: true, country_code: "86",
         routes: {mail: {provider: "smtp", url: $smtp, from: "shop@example.com",
                         username: "outbox", password: {file: "password"}},
                  sms: {provider: "aliyun", url: $http, sign_name: "Shop",
                        access_key_id: "key", access_key_secret: "secret"},
                  hook: {provider: "webhook", url: ($http + "/hook"), secret: $secret}},
         events: ({smtp: {send: ["mail"], templates: {mail: "order"}, query: "SELECT 1 AS one FROM shop"},
                   aliyun: {send: ["sms"], templates: {sms: "SMS_1"}},
                   webhook: {send: ["hook"]}} | .[].fields = ["n"])}' >notify.json
    notify-admin init >/dev/null
    jq -nc "range($INCIDENT_SIZE) | {recipient: \"u\(.)\", email: \"u\(.)@example.com\",
                                     phone: \"\(13800000000 + .)\"}" | notify-contact import - >/dev/null
    sql 'CREATE TABLE shop (id integer); INSERT INTO shop VALUES (1)'
}

# pick WORD...: sets PICK.
pick() {
    roll 1 $#
    PICK=${!ROLL}
}

refuse_everything() { # PROVIDER
    local words=() fault=(refuse "via=$1")
    for _ in 1 2 3; do
        pick mailbox unavailable user unknown quota sender policy denied 'no such' full later account
        words+=("$PICK")
    done
    case $1 in
    smtp)
        pick mail rcpt data final && fault+=("at=$PICK")
        pick 450 451 452 550 551 552 553 554 && roll 0 79
        fault+=("reply=$PICK ${PICK:0:1}.$((ROLL / 10)).$((ROLL % 10)) ${words[*]}")
        ;;
    aliyun) pick MOBILE_NUMBER_ILLEGAL SMS_TEMPLATE_ILLEGAL AMOUNT_NOT_ENOUGH NEWS && fault+=("code=isv.$PICK") ;;
    webhook) pick 400 401 404 409 422 && fault+=("status=$PICK") ;;
    esac
    notify-sink fault --control sink.control "${fault[@]}"
    WHAT="${fault[*]}" MEND=(notify-sink clear --control sink.control)
}

# Breaks something. Sets EVENT, WHAT and MEND.
incident_begin() { # NUMBER
    EVENT=smtp
    case $(($1 % 6)) in
    0 | 4) refuse_everything smtp ;;
    1)
        sql 'ALTER TABLE shop RENAME TO store'
        WHAT='a renamed table' MEND=(sql 'ALTER TABLE store RENAME TO shop')
        ;;
    2)
        cp templates/order.txt good && echo '{{#n}}' >>templates/order.txt
        WHAT='a typo in a template' MEND=(mv good templates/order.txt)
        ;;
    3)
        mv password good && pick gone wrong && { [[ $PICK == gone ]] || echo wrong >password; }
        WHAT="a password that is $PICK" MEND=(mv good password)
        ;;
    5) pick aliyun webhook && EVENT=$PICK && refuse_everything "$PICK" ;;
    esac
}

cron_run() { notify-claim 2>>workers.err | notify-send -q 2>>workers.err || true; }
none_waits() { cron_run && [[ $(sql "SELECT count(*) FROM notify_intents WHERE state IN ('pending', 'claimed')") == 0 ]]; }

incident() { # NUMBER
    local first=$(($1 * INCIDENT_SIZE)) deadline got
    incident_begin "$1"
    jq -nc "range($INCIDENT_SIZE) | {event: \"$EVENT\", object: (. + $first), recipient: \"u\(.)\",
                                     data: {n: (. + $first)}}" | notify-enqueue >/dev/null
    cron_run
    cron_run
    ! notify-reconcile status --check &>/dev/null || echo "the check passed during $WHAT"
    (($(wc -l <sink.log) <= first)) || echo "something was sent during $WHAT"
    "${MEND[@]}"

    deadline=$((SECONDS + 90))
    until none_waits || ((SECONDS > deadline)); do sleep 0.3; done
    got=$(jq -r '.subject // .variables.n // .body.data.n' sink.log | sort -u | wc -l)
    ((got == first + INCIDENT_SIZE && got == $(wc -l <sink.log))) ||
        echo "after $WHAT, $got of $((first + INCIDENT_SIZE)) had gone, in $(wc -l <sink.log) copies"
    [[ -z $(notify-contact list --suppressed) ]] || echo "an address is suppressed after $WHAT"
    notify-reconcile status --check &>/dev/null || echo "the check still fails after $WHAT"
}

# Call it in a subshell: it changes the folder, the variables and the traps.
run_incidents() { # COUNT SEED
    local number
    mkdir incidents && cd incidents || return
    export NOTIFY_CONFIG=$PWD/notify.json
    trap 'sink_stop sink' EXIT
    incident_set_up whsec_Y2hhb3Mtd2ViaG9vay1zZWNyZXQtMDAwMQ==
    RANDOM=$2
    for ((number = 0; number < $1; number++)); do incident "$number"; done
}
