#!/usr/bin/env bats
# The applications in scripts/examples, run as their READMEs and crontabs say.
# shellcheck disable=SC2016 # jq has variables of its own

load helpers

# follow_readme NAME: runs its block of commands in a copy, against this test's sink and database.
follow_readme() {
    cp -R "$ROOT/scripts/examples/$1/." .
    sed -i "s/127.0.0.1:2525/127.0.0.1:$SMTP_PORT/; s/127.0.0.1:8025/127.0.0.1:$HTTP_PORT/" notify.json
    configure 'del(.events[].quiet_hours)' # the test may run at any hour
    new_database "$1"
    sed -n '/^```sh/,/^```$/{/^```/!p}' README.md >commands
    on_sqlite || configure --arg db "$DB" '.db = $db'
    if on_mysql; then
        sed -n 's/^    sed /sed /p' README.md | bash -e
        export DB && export -f mysql_client mysql_program
        sed -i "s/sqlite3 $1.db/mysql_client/; s/tables.sql triggers-sqlite/tables-mysql.sql triggers-mysql/" commands
    elif on_postgres; then
        sed -i "s|sqlite3 $1.db|psql -Xq -v ON_ERROR_STOP=1 $DB|; s/triggers-sqlite/triggers-postgres/" commands
    fi
    run -0 bash -e -o pipefail commands
}

# cron_job PATTERN: runs the crontab's lines that match.
cron_job() { grep -E "^[0-9*].*$1" crontab | sed -E 's/^([^ ]+ +){5}//' | sh -e; }

@test "purchasing mails each order's applicant, within the order's own organisation" {
    not_on_mysql 'this example has no files for it'
    start_sink --maildir Maildir
    follow_readme purchasing
    assert_equal "$(taken '.recipient + " " + .subject' | sort)" \
        $'buyer@north.example Order PO-1001 was created\nbuyer@south.example 采购单 PO-1002 已创建'
    grep -rqF 'Desks &amp; chairs' Maildir
    assert_equal "$(intent order:1003 state reason)$(intent order:1004 state)" 'skipped|no_contact'

    sql "DROP TRIGGER orders_notify $(on_postgres && echo ON orders);
         INSERT INTO orders (id, org, order_no, applicant, item) VALUES (1005, 'south', 'PO-1005', 'u2', 'Ink')"
    run -1 notify-reconcile books
    cron_job missing
    run -0 cron_job notify-send
    assert_output ''
    assert_equal "$(copies '.subject == "Order PO-1005 was created"')" 1
    run -0 notify-reconcile books
}

@test "the marketplace texts at its three points, through the site or through main" {
    start_sink --account aliyun:east-key:east-secret
    follow_readme marketplace
    assert_equal "$(taken '[.template, .account, .sender, .recipient[-4:], .variables]' | sort)" \
        '["SMS_100000002","main-key","Market","0002",{"order_no":"R-1"}]
["SMS_100000003","main-key","Market","0001",{"title":"Camera"}]
["SMS_200000001","east-key","East","0002",{"title":"Tent","reason":"No photo"}]'

    sql "UPDATE rental_orders SET status = 'paid';
         UPDATE rental_listings SET status = 'rejected' WHERE id = 2"
    run -0 cron_job .
    assert_output ''
    assert_equal "$(copies)" 3
    sql "UPDATE rental_listings SET status = 'rejected', submissions = 2 WHERE id = 2"
    cron_job notify-send
    assert_equal "$(copies '.account == "east-key"')" 2

    sql "UPDATE sms_settings SET value = '{\"enabled\": false}';
         UPDATE rental_listings SET status = 'rejected' WHERE id = 3"
    cron_job notify-send
    assert_equal "$(intent listing:3 state reason)" 'skipped|disabled'
    run -0 notify-reconcile books
}
