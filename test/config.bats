#!/usr/bin/env bats
# Finding and reading the configuration. test/unit/config.c has the rule for each key.

load helpers

setup() {
    isolate
    new_database app
    SMTP_URL=smtp://127.0.0.1:1 write_config
    notify-admin init >/dev/null
}

record() { notify-enqueue --event order_created --object "$1" --recipient u1 "${@:2}"; }

@test "every error is reported at once, by its place, and no secret is quoted" {
    configure '.enabeld = true | .routes.mail += {url: "smtp://me:hunter2@127.0.0.1:1", pasword: "hunter2"}
        | .events.order_created.send = ["mail", "smss"] | .events.order_created.expires = 3'
    run -78 record order:1
    assert_equal "${#lines[@]}" 5
    assert_line --partial 'notify.json: unknown key "enabeld"; did you mean "enabled"?'
    assert_line --partial 'notify.json: routes.mail: unknown key "pasword"; did you mean "password"?'
    assert_line --partial 'routes.mail.url: cannot hold a user name or password'
    assert_line --partial 'events.order_created.send: unknown route "smss"'
    assert_line --partial 'events.order_created.expires: must be a duration'
    refute_output --partial hunter2
}

@test "the file is found in its usual place, and may have been saved on Windows" {
    mkdir -p .config/notify
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' notify.json; } >.config/notify/notify.json
    run -66 record order:1 --config missing.json
    NOTIFY_CONFIG='' run -0 record order:1
    iconv -t utf-16 notify.json >wide.json
    run -78 record order:2 --config wide.json
    assert_output --partial 'save the file as UTF-8'
}

@test "its paths are relative to the file, but --db to the working directory" {
    sqlite_only
    configure '.db = "app.db"'
    mkdir elsewhere && cd elsewhere
    run -0 record order:1 --config ../notify.json
    run -66 record order:2 --db app.db
    run -0 record order:2 --db ../app.db
    assert_equal "$(states)" pending=2
}

@test "enqueuing needs neither the key nor a secret, and minds no site's defect" {
    configure '.routes.mail += {username: "u", password: {file: "missing"}} | .sites.east.routs = {}'
    rm notify.key
    run -0 record order:1
    assert_output --partial created
}
