#!/usr/bin/env bats
# What an application's build and tests run, where the variables of production are not set.

load helpers

setup() {
    setup_outbox
    configure '.db = {env: "LEDGER"}'
}

@test "--db and NOTIFY_DB take the place of a db from a variable, set or not" {
    enqueue order:1
    run -0 notify-admin check --db "$DB"
    LEDGER=other.db NOTIFY_DB=$DB run -0 pipeline
    assert_equal "$(copies)" 1
    run -78 notify-admin check
    assert_output --partial 'LEDGER is not set'
}

@test "preview --to reads no variable that names a database or a server" {
    configure '.app_db = {env: "APP"} | .attachment_dir = {env: "FILES"} | .key = {env: "KEY"} |
        .routes.sms = aliyun | .routes[] += {url: {env: "URL"}, proxy: {env: "PROXY"}, ca_file: {env: "CA"}}'
    preview() { notify-admin preview --to ann@example.com --event order_created --data '{"order_no":"7"}'; }
    run -0 preview
    assert_equal "$(jq -r .subject <<<"$output")" 'Order 7'
    configure '.routes.mail.from = {env: "SENDER"}'
    run -78 preview
    assert_output --partial 'SENDER is not set'
}

@test "the strings within oauth2 may come from variables, and its secret is read only to send" {
    stop_sink
    start_sink --account oauth2:shop:secret --account smtp:shop:unused
    configure '.routes.mail += {username: "shop", oauth2: {token_url: {env: "TOKENS"}, client_id: "shop",
        client_secret: {env: "SECRET"}, scope: {file: "scope"}}}'
    echo mail.send >scope
    export NOTIFY_DB=$DB
    run -0 notify-admin preview --to ann@example.com --event order_created --data '{"order_no":"7"}'
    TOKENS=$HTTP_URL/oauth2/token run -0 notify-enqueue --event order_created --object order:1 \
        --recipient u1 --data '{"order_no":"7"}'
    TOKENS=$HTTP_URL/oauth2/token SECRET=secret run -0 pipeline
    assert_equal "$(copies) $(traced token '.scope == "mail.send"')" '1 1'
}

@test "init --sql needs only to know the kind of database" {
    configure '.routes.mail.url = {env: "RELAY"}'
    run -0 notify-admin init --sql --db postgresql://
    assert_output --partial plpgsql
    LEDGER=postgresql:// run -0 notify-admin init --sql
    assert_output --partial plpgsql
    run -78 notify-admin init --sql
    assert_output --partial 'LEDGER is not set'
}

@test "an event cannot have both a digest and attachments" {
    configure '.events.order_created += {digest: "10m", attachments: "SELECT 1 AS name, 1 AS content"}'
    run -78 notify-admin check --db "$DB"
    assert_output --partial 'a digest has no object of its own for "attachments"'
}
