#!/usr/bin/env bats
# The directory query, on tables as applications keep them.

load helpers

setup() {
    setup_outbox
    sql "CREATE TABLE users (id INTEGER, org TEXT, email TEXT, phone BIGINT, disabled TEXT);
         INSERT INTO users VALUES (1, 'default', 'one@example.com', 13800000001, NULL),
             (1, 'acme', 'acme@example.com', NULL, '0'), (0, 'default', 'zero@example.com', NULL, 'f')"
}

directory() { configure --arg sql "$1" ".directory = \$sql"; }
reasons() { sql 'SELECT coalesce(reason, state) FROM notify_intents ORDER BY id' | paste -sd ' '; }

@test "each row is read for what the application means by it" {
    directory 'SELECT * FROM users WHERE org = :tenant AND id = :recipient'
    sql "INSERT INTO users VALUES (2, 'default', 'a@example.com', NULL, 't'),
             (3, 'default', 'a@example.com', NULL, '2026-01-01 10:00:00'), (4, 'default', ' ', NULL, ''),
             (5, 'default', 'a@example.com, b@example.com', NULL, 'FALSE'),
             (6, 'default', 'a@example.com', NULL, NULL), (6, 'default', 'b@example.com', NULL, NULL)"
    for id in 0 2 3 4 5 6 u1 ''; do enqueue "order:$id" recipient=$id; done
    enqueue order:acme recipient=1 tenant=acme
    run -0 pipeline
    assert_equal "$(reasons)" \
        'accepted contact_disabled contact_disabled no_address bad_address no_contact no_contact no_contact accepted'
    assert_equal "$(taken .recipient | sort | paste -sd ' ')" 'acme@example.com zero@example.com'

    before=$(notify-contact show --recipient 1)
    assert_equal "$(jq -r .phone <<<"$before")" +8613800000001
    sql "UPDATE users SET email = 'new@example.com' WHERE id = 1"
    refute [ "$(notify-contact show --recipient 1 | jq .version)" = "$(jq .version <<<"$before")" ]
}

@test "without :tenant it serves the default tenant alone, and the built-in contacts are moot" {
    directory "SELECT email, 1 = 2 AS disabled FROM users WHERE org = 'default' AND id = :recipient"
    run -0 notify-contact set --recipient 1 --email other@example.com
    assert_output --partial 'built-in contacts are not used'
    run -78 notify-contact disable --recipient 1
    run -65 notify-contact show --recipient 1 --tenant acme
    assert_output --partial 'does not bind :tenant'

    notify-contact unsubscribe --recipient 0
    enqueue order:1 recipient=1 tenant=acme
    enqueue order:2 recipient=0
    enqueue order:3 recipient=1
    run -0 pipeline
    assert_equal "$(reasons)" 'no_contact unsubscribed accepted'
    assert_equal "$(taken .recipient)" one@example.com
}

@test "a faulty query is named, skips nobody, and fails check even when it has no row" {
    for columns in 'email AS emial' 'email, disabled AS is_disabled' 'email AS address' nonesuch; do
        directory "SELECT $columns FROM users WHERE org = :tenant AND id = :recipient"
        run -78 notify-contact show --recipient 1
        assert_output --partial 'the directory query'
    done
    directory 'SELECT email AS emial FROM users WHERE org = :tenant AND id = :recipient'
    enqueue order:1 recipient=1
    run pipeline
    assert_output --partial 'returns the column "emial" but not "email"'
    assert_equal "$(intent order:1 state attempts)" 'pending|0'

    sql 'DELETE FROM users'
    run ! notify-admin check
    assert_output --partial emial
}
