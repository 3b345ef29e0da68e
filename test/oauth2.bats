#!/usr/bin/env bats
# Logging in with tokens from the sink's token endpoint, where each refresh token serves once.

load helpers

setup() {
    setup_outbox --account smtp:shop:unused --account oauth2:app:right-horse
    configure ".routes.mail += {username: \"shop\", oauth2: {token_url: \"$HTTP_URL/oauth2/token\",
               client_id: \"app\", client_secret: \"right-horse\", scope: \"mail offline\"}}"
}

# rotating [SECONDS]: the route has a refresh token, and access tokens last so long.
rotating() {
    configure ".routes.mail.oauth2 += {refresh_token: \"first-horse\",
               token_url: \"$HTTP_URL/oauth2/token?expires_in=${1:-3600}\"}"
}

smtp_connections() { taken .connection | sort -u | wc -l; }

@test "a client's credentials get one token for all of a run's connections" {
    fault delay for=20ms
    enqueue_many 20
    run -0 pipeline --jobs 4
    assert_equal "$(states) $(copies '.account == "shop"')" 'accepted=20 20'
    assert_equal "$(traced token) $(traced token '.grant == "client_credentials" and .scope == "mail offline"')" '1 1'
}

@test "processes share the access token, and spend each refresh token once" {
    rotating
    fault delay at=query for=200ms
    local round probes pid
    for round in 1 2; do
        probes=()
        for _ in 1 2 3 4; do
            notify-admin check --probe >/dev/null &
            probes+=($!)
        done
        for pid in "${probes[@]}"; do wait "$pid"; done
        assert_equal "$(traced token) $(traced refusal)" "$round 0"
        # Another scope needs another access token, but the first refresh token is spent.
        configure ".routes.mail.oauth2.scope = \"mail $round\""
    done
    enqueue order:1
    run -0 pipeline
    assert_equal "$(copies) $(traced token) $(traced refusal)" '1 3 0'
    run -0 sql 'SELECT * FROM notify_grants'
    assert_equal "${#lines[@]}" 1
    refute_output --regexp 'horse|sink-'
}

@test "a token is renewed before it expires, and the connection stays" {
    rotating 2
    fault delay for=100ms
    enqueue_many 20
    run -0 pipeline --jobs 1
    assert_equal "$(states) $(smtp_connections)" 'accepted=20 1'
    (($(traced token) > 1))
}

@test "a token that the server no longer takes is replaced at no cost, but only once" {
    rotating
    run -0 notify-admin check --probe
    fault refuse at=auth times=1
    enqueue order:1
    run -0 pipeline
    assert_equal "$(attempts order:1 outcome) $(traced token)" 'accepted 2'

    fault refuse at=auth
    enqueue order:2
    run -69 pipeline
    assert_equal "$(attempts order:2 outcome stage code) $(traced token)" 'deferred|auth|535 3'
}

@test "a failure to get a token is the route's, shows no secret, and mends by itself" {
    rotating
    fault refuse at=query 'reply=No first-horse for right-horse'
    enqueue_many 3
    run -69 pipeline
    assert_output --partial 'invalid_grant (the route needs a new "refresh_token")'
    refute_output --partial horse
    assert_equal "$(states) $(sql 'SELECT outcome, stage FROM notify_attempts')" 'pending=3 deferred|auth'

    clear_faults
    run -0 at_time '+1 minute' pipeline
    assert_equal "$(states)" accepted=3
}

@test "a token endpoint that hangs holds up no other route, and its killed caller no other process" {
    rotating
    configure '.routes.out = webhook | .events.hook = {send: ["out"]}'
    fault hang at=query times=1
    enqueue order:1
    notify-claim >claims
    mkfifo feed
    notify-send <feed >/dev/null &
    local sender=$! pipe
    exec {pipe}>feed
    cat claims >&"$pipe"
    wait_until grep -q '"action":"hang"' sink.trace
    enqueue order:2 event=hook
    notify-claim >&"$pipe"
    wait_until test -s sink.log
    kill -KILL "$sender"
    wait "$sender" || true
    exec {pipe}>&-
    run -0 timeout 60 notify-admin check --probe
}

@test "a sender that is told to stop does not wait for a token" {
    configure '.routes.mail.timeout = "1h"'
    fault hang at=query
    enqueue order:1
    notify-claim >claims
    notify-send <claims >/dev/null &
    local sender=$!
    wait_until grep -q '"action":"hang"' sink.trace
    kill -TERM "$sender"
    wait_until ended "$sender"
    assert_equal "$(intent order:1 state attempts)" 'pending|0'
}

@test "mistakes in oauth2 are named" {
    local row
    cp notify.json good.json
    while read -r row; do
        configure ".routes.mail |= (${row% => *})"
        run -78 notify-admin check
        assert_output --partial "${row#* => }"
        cp good.json notify.json
    done <<'END'
.oauth2 = "x" => routes.mail.oauth2: must be an object
.oauth2.scopes = "x" => scopes
del(.oauth2.token_url) => needs "token_url"
del(.oauth2.client_secret) => needs a "client_secret"
.oauth2.token_url = "http://login.example/token" => must be https://
.oauth2.client_secret = {env: "NO_SUCH_SECRET"} => routes.mail.oauth2.client_secret
.password = "x" => only one of
del(.username) => needs "username"
END
}
