#!/usr/bin/env bats
# Strings of the configuration, and the key, from the environment or from files.

load helpers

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
    run -78 notify-claim
    assert_output --partial 'routes.file.from: '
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
