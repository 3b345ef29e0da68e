#!/usr/bin/env bats
# The Django application in scripts/examples/saas.
# shellcheck disable=SC2016,SC2030,SC2031

load helpers

setup() {
    postgres_only
    isolate
    cp -R "$ROOT/scripts/examples/saas/." .
    mkdir bin && ln -s /usr/bin/python3 bin # the one that has Debian's Django
    PATH=$PWD/bin:$PATH
}

@test "saas: the README's steps send four mails, and the digest after ten minutes" {
    own_server
    new_database plank
    start_sink --maildir Maildir
    export DATABASE_URL=$DB SMTP_URL
    sed -n '/^```sh/,/^```$/{/^```/!p}' README.md >commands
    echo 'declare -p NOTIFY_KEY NOTIFY_CONFIG >variables' >>commands
    run -0 bash -e -o pipefail commands
    assert_equal "$(taken '.recipient + " " + .subject' | sort)" "\
ann@example.com Due soon: Publish the Q&A page
ann@example.com Your Plank invoice PL-1001
bob@example.com Reset your Plank password
cy@example.com ann invites you to Plank"

    eval "$(<variables)"
    run -0 at_time '+11 minutes' pipeline
    assert_equal "$(taken .subject | tail -n +5)" 'New comments on your tasks (2)'
    assert_equal "$(states)" 'accepted=5 cancelled=1 merged=2'
    run -0 notify-reconcile audit sink.log
    run -0 notify-reconcile status --check
}

@test "saas: its own tests pass, and its migrations match its models" {
    new_database plank
    export DATABASE_URL=$DB SECRET_KEY=test
    DATABASES+=("test_${DB##*/}")
    notify-admin init --sql --db postgresql:// >plank/migrations/0002_ledger.sql
    run -0 python3 manage.py makemigrations --check --dry-run
    run -0 python3 manage.py test --noinput
    assert_line --regexp '^Ran [1-9][0-9]+ tests'
}
