#!/usr/bin/env bats
# Strings of the configuration, and the key, from the environment or from files.
# shellcheck disable=SC2016

load helpers
load listen

setup() { setup_outbox; }

@test "any string may come from a variable or a file" {
    export LEDGER=$DB RELAY=$SMTP_URL STEP=file KIND=smtp
    echo 'Shop <desk@example.com>' >from
    printf "SELECT 'ann@example.com' AS email\nWHERE :recipient = 'u1'\n" >directory.sql
    configure '.db = {env: "LEDGER"} | .directory = {file: "directory.sql"} |
        .routes = {file: {provider: {env: "KIND"}, url: {env: "RELAY"}, from: {file: "from"}}} |
        .events.order_created += {send: [{env: "STEP"}], templates: {file: "order_created"}}'
    enqueue order:1
    run -0 pipeline
    assert_equal "$(taken '.sender + " " + .recipient')" 'desk@example.com ann@example.com'

    RELAY='' run -78 notify-admin check
    assert_output --partial 'routes.file.url: the environment variable RELAY is empty'
    rm from
    run -78 notify-admin preview --to ann@example.com --event order_created --data '{"order_no":1}'
    assert_output --partial 'routes.file.from: '
    STEP='' run -78 notify-admin check
    assert_output --partial 'send[0]: the environment variable STEP is empty'
}

@test "a string that is missing holds its own route, and no other" {
    configure --arg http "$HTTP_URL" '.events.order_created as $event |
        .routes += {a: (.routes.mail + {url: {env: "RELAY"}}), b: (.routes.mail + {from: {file: "from"}}),
                    c: (.routes.mail + {service: {env: "SERVICE"}, configuration_set: "set", rate: [{env: "RATE"}]}),
                    d: (twilio + {url: {env: "GATEWAY"}, proxy: $http})} |
        .sites.east = {enabled: true, tenant: {env: "TENANT"}} |
        reduce ("a", "b", "c") as $r (.; .events[$r] = $event + {send: [$r], templates: {($r): "order_created"}})'
    for event in a b c order_created; do notify-enqueue -q --event $event --object 1 --recipient u1 --data '{"order_no":1}'; done
    run -78 pipeline
    assert_equal "$(states)" 'accepted=1 pending=3'
    run -78 notify-admin check
    assert_output --partial 'routes.a.url: the environment variable RELAY is not set'
    assert_output --partial 'routes.d.url: the environment variable GATEWAY is not set'
    assert_output --partial 'sites.east.tenant: the environment variable TENANT is not set'
    refute_output --partial needs
    run -1 notify-reconcile status --check
    echo shop@example.com >from
    RELAY=$SMTP_URL SERVICE=ses RATE=9/s run -0 pipeline
    assert_equal "$(states)" accepted=4
}

@test "a string that is missing holds its own event or scan, and no other" {
    configure '.events.order_created as $event | .routes.other = .routes.mail + {provider: {env: "KIND"}} |
        .events += {a: ($event + {send: [{env: "STEP"}]}), b: ($event + {expires: {file: "life"}}),
                    c: ($event + {send: ["other"], templates: {other: "order_created"}}),
                    d: ($event + {expect: {env: "ROWS"}}), e: ($event + {digest: {file: "life"}})} |
        .scans = {lacking: {event: "order_created", query: {env: "ROWS"}}} |
        .scans.held = {event: "a", query: "SELECT 1 AS object, 1 AS recipient, 0 AS since"}'
    for event in a b c d e order_created; do notify-enqueue -q --event $event --object 1 --recipient u1 --data '{"order_no":1}'; done
    sql "UPDATE notify_work SET created_at = 1000 WHERE id IN (2, 5)"
    run -78 pipeline
    assert_equal "$(states)" 'accepted=1 pending=5'
    run -0 notify-reconcile list --to u1@example.com
    assert_output --partial '"accepted"'
    run -78 notify-scan-stale
    assert_line --regexp 'scan lacking: waits .* scans.lacking.query: the environment variable ROWS is not set'
    assert_line --regexp 'scan held: waits .* events.a.send'
    run -78 notify-reconcile missing --event d
    assert_output --partial 'ROWS is not set'
    run -1 notify-reconcile status --check
    assert_output --regexp 'lacking.*ROWS is not set.*events.a.send.*events.b.expires.*routes.other.provider'
    refute_output --partial mistake
    echo 30000d >life
    STEP=mail KIND=smtp ROWS='SELECT 1' run -0 pipeline
    assert_equal "$(states)" 'accepted=5 pending=1'
}

@test "a route sends without the secrets that only its callbacks need" {
    configure '.routes.mail += {service: "mailgun", signing_key: {env: "NO_KEY"}, callback_secret: {file: "none"}}'
    enqueue order:1
    run -0 pipeline
    assert_equal "$(copies)" 1
    run -78 notify-admin check
    assert_output --partial 'routes.mail.signing_key: '
    start_listener
    assert_equal "$(post /callback/mail <<<'{}')" 503
    stop_listener
}

@test "a secret that is missing still stops nothing but its route" {
    configure '.routes.sms = aliyun | .routes.sms.access_key_secret = {env: "NO_SUCH_SECRET"}'
    enqueue order:1
    run -0 pipeline
    assert_equal "$(copies)" 1
}

@test "a service notices that such a file has changed" {
    echo old@example.com >from
    configure '.routes.mail.from = {file: "from"}'
    service() { notify-claim --follow | notify-send -q; }
    background service service
    enqueue order:0
    wait_until at_least 1 copies
    echo new@example.com >from.new && mv from.new from
    sent_anew() { enqueue "order:$SRANDOM" && grep -q new@example.com sink.log; }
    wait_until sent_anew
}

@test "the key may be in a variable, which only the programs that use it need" {
    key=$(<notify.key)
    mv notify.key elsewhere
    for place in '.key = {env: "KEY"}' 'del(.key) | .key_file = {env: "KEY"}' 'del(.key_file) | .key = {file: "elsewhere"}'; do
        configure "$place"
        KEY=$key run -0 notify-admin init
        enqueue "order:$SRANDOM"
        notify-claim >claims
        KEY=$key run -0 notify-send <claims
    done
    assert_equal "$(copies)" 3
    assert [ ! -e notify.key ]
    configure '.key = {env: "KEY"}'
    run -78 notify-admin init
    assert_output --partial 'KEY is not set'
    KEY=${key//?/0} run -78 notify-admin check
    assert_output --partial 'is not the key'
}

@test "a settings row can read neither" {
    export PRIVATE=private@example.com
    sql "CREATE TABLE settings (row_text TEXT); INSERT INTO settings VALUES ('{\"sites\": {\"s\": {\"routes\":
         {\"mail\": {\"provider\": \"smtp\", \"url\": \"$SMTP_URL\", \"from\": {\"env\": \"PRIVATE\"}}}}}}')"
    configure '.settings = "SELECT row_text FROM settings"'
    run notify-admin check
    assert_output --partial 'mail.from: must be a string'
}
