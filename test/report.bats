#!/usr/bin/env bats
# notify-reconcile report, and the filters and time zone that it shares with list.
# shellcheck disable=SC2016

load helpers
load reconcile

setup() { setup_outbox; }

# figures JQ_FILTER [OPTION...]: something of each record, on one line.
figures() { notify-reconcile report "${@:2}" | jq -rc "$1" | paste -sd ' '; }

# The event shipped goes by SMS: main pays 0.05 a part, and the site east 0.035.
with_texts() {
    configure '.routes.sms = aliyun + {price: 0.05}
        | .events.shipped = {fields: ["order_no"], send: ["sms"], templates: {sms: "SMS_1"}, unknown_resends: 0}
        | .sites.east = {enabled: true, routes: {sms: (aliyun + {price: 0.035, sign_name: "East"})},
                         templates: {shipped: {sms: "SMS_2"}}}'
}

prune_all() { notify-admin prune --older-than 0 >/dev/null; }

# made TIME...: one pending intent that was enqueued at each, in a ledger that had none.
made() {
    local time id=0
    for time; do
        enqueue "order:$((++id))"
        sql "UPDATE notify_work SET created_at = $(date -d "$time" +%s000)
             WHERE id = $(intent "order:$id" id)"
    done
}

@test "report counts each state and each kind of news, and takes list's filters" {
    assert_equal "$(figures '[.intents, .unknown_share, .median_ms, .cost]')" '[0,null,null,null]'
    one_of_each
    assert_equal "$(figures '[.intents, .accepted, .failed, .review, .skipped, .pending, .expired, .merged]')" \
        '[6,1,1,1,1,1,1,0]'
    assert_equal "$(figures '[.unknown, .unknown_share, .copies_min, .copies_max, .cost]')" '[1,1,1,2,null]'
    assert_equal "$(figures '[.route, .intents]' --by route)" '[null,3] ["mail",3]'
    assert_equal "$(figures .intents --state failed,expired)" 2

    taken 'select(.recipient == "u3@example.com") | {kind: "bounced", message_id}' | notify-feedback json
    assert_equal "$(figures '[.accepted, .bounced, .delivered, .unknown_share, .copies_min, .parts]')" '[2,1,0,0.5,2,2]'
    assert_equal "$(copies)" 2

    run -0 notify-reconcile report --by tenant --by route --format table
    assert_line --regexp '^default +mail +3 .* 50%'
    assert_line --regexp '^\(total\) +6 '
    run -0 notify-reconcile report --by site --format table
    assert_line --regexp '^\(main\) +3 '
    assert_line --regexp '^\(not tried\) +3 '
    run -64 notify-reconcile report --by hour
    assert_output --partial 'event, route, site, tenant, day, week, month'
    run -64 notify-reconcile report --by day,day
    run -64 notify-reconcile list --format html
}

@test "cost goes to the account that paid, by billed parts, and survives prune and a new price" {
    with_texts
    configure '.sites.west = {enabled: true}'
    add_contacts 5
    enqueue a event=shipped site=east
    enqueue b event=shipped site=east recipient=u2
    enqueue c event=shipped site=west recipient=u3
    enqueue d event=shipped recipient=u4
    enqueue e event=shipped recipient=u5
    enqueue f
    fault lose to=+8613800000005
    pipeline -q 2>/dev/null
    taken 'select(.recipient | endswith("13800000002")) | [{out_id: .message_id, success: true, sms_size: "3"}]' |
        notify-feedback aliyun

    local bill='[.site, .route, .intents, .copies_min, .parts, .unpriced, .cost, .cost_max]'
    assert_equal "$(figures "$bill" --by site,route)" \
        '[null,"mail",1,1,1,1,null,null] [null,"sms",3,2,2,0,0.1,0.15] ["east","sms",2,2,4,0,0.14,0.14]'
    assert_equal "$(copies '.sender == "East"') $(copies '.sender == "Main"')" '2 3'

    everything() {
        notify-reconcile report --by site,route,event,tenant,day
        notify-reconcile report --route east/sms --delivery delivered
        notify-reconcile report --site west --by site
        notify-reconcile report --to 13800000002
        listed --route sms
    }
    local before
    before=$(everything)
    prune_all
    assert_equal "$(sql 'SELECT count(*) FROM notify_attempts')" 1
    configure '.routes.sms.price = 9 | del(.sites.east)'
    assert_equal "$(everything)" "$before"

    # What was sent without a price costs the present one.
    configure '.routes.mail.price = 0.000001'
    run -0 notify-reconcile report --route mail --format csv
    assert_line --regexp ',0\.000001,0\.000001$'
}

@test "an intent counts once, where it was accepted, and every copy is paid for" {
    configure '.routes.mail.price = 1 | .routes.sms = twilio + {price: 0.0079}
        | .events.order_created += {send: ["mail", "sms"], templates: {mail: "order_created", sms: "HX1"}}'
    enqueue_many 2
    fault refuse at=rcpt to=u1@example.com
    fault lose to=u2@example.com times=1
    pipeline -q 2>/dev/null
    notify-reconcile retry --object order:2 --allow-duplicate --note again
    pipeline -q
    notify-feedback json <<<'{"kind": "accepted", "id": 2, "attempt": 1}'
    assert_equal "$(figures '[.route, .intents, .copies_min, .cost]' --by route)" '["mail",1,2,2] ["sms",1,1,0.0079]'
    assert_equal "$(copies)" 3
}

@test "a long text costs the parts that Twilio or Tencent bills, and a settings row can give the price" {
    sql "CREATE TABLE settings (value text)"
    configure --arg url "$HTTP_URL" '.routes.us = twilio + {price: 0.0079}
        | .routes.cn = {provider: "tencent", url: $url, secret_id: "id", secret_key: "key",
                        app_id: "1400000000", sign_name: "Shop", price: 0.04}
        | .events.us = {fields: ["order_no"], send: ["us"], templates: {us: "HX1"}}
        | .events.cn = {fields: ["order_no"], send: ["cn"], templates: {cn: "100001"}}
        | .settings = "SELECT value FROM settings"'
    local site
    site=$(jq -c --argjson key "$(notify-admin seal <<<key)" '{sites: {east: {enabled: true, routes: {cn: (.routes.cn | del(.price) | .secret_key = $key)},
                                  templates: {cn: {cn: "2"}}}}}' notify.json)
    sql "INSERT INTO settings VALUES ('$site')"
    printf -v data '{"order_no":"%0100d"}' 1
    enqueue a event=us data="$data"
    enqueue b event=cn data="$data"
    enqueue c event=cn site=east
    pipeline -q
    sql "UPDATE settings SET value = '$(jq -c '.sites.east.routes.cn.price = 0.03' <<<"$site")'"
    assert_equal "$(figures '[.site, .route, .parts, .cost]' --by site,route)" \
        '[null,"cn",2,0.08] [null,"us",2,0.0158] ["east","cn",1,0.03]'
}

@test "a price is an exact amount, or is refused" {
    local price
    for price in '"0.05"' -1 0.0000001 1e9 true; do
        configure ".routes.mail.price = $price"
        run -78 notify-reconcile report
        assert_output --partial 'routes.mail.price'
    done
}

@test "the wait runs from due to accepted" {
    enqueue_many 100
    pipeline -q
    # Intent N was due N minutes before it was accepted, though enqueued long before.
    sql "UPDATE notify_work SET created_at = 1000000000000, not_before =
             (SELECT ended_at FROM notify_attempt_log a WHERE a.intent_id = notify_work.id) - id * 60000"
    assert_equal "$(figures '[.median_ms, .p95_ms]')" '[3000000,5700000]'
    prune_all
    assert_equal "$(figures '[.median_ms, .p95_ms]')" '[3000000,5700000]'
}

@test "periods, dates and tables are in the configured time zone" {
    # Summer time ends on 1 November, which has 25 hours.
    made 2020-11-01T03:59:59Z 2020-11-01T04:00:00Z 2020-11-02T04:59:59Z 2020-11-02T05:00:00Z 2021-01-03T12:00:00Z
    assert_equal "$(TZ=America/New_York listed --since 2020-11-01 --until 2020-11-02)" '1 2'
    configure '.timezone = "America/New_York"'
    assert_equal "$(figures '"\(.day)=\(.intents)"' --by day)" '2020-10-31=1 2020-11-01=2 2020-11-02=1 2021-01-03=1'
    assert_equal "$(figures '"\(.week)=\(.intents)"' --by week)" '2020-W44=3 2020-W45=1 2020-W53=1'
    assert_equal "$(figures '"\(.month)=\(.intents)"' --by month)" '2020-10=1 2020-11=3 2021-01=1'
    assert_equal "$(listed --since 2020-11-01 --until 2020-11-02)" '2 3'
    assert_equal "$(listed --until 2020-11-01T04:00:00Z)" 1

    run -0 notify-reconcile show 1 --format table
    assert_line '2020-10-31 UTC-04:00'
    assert_line --regexp '^  23:59:59 '
    assert_equal "$(notify-reconcile show 1 | jq -r .created_at)" 2020-11-01T03:59:59.000Z
    notify-contact suppress - <<<'{"recipient": "u1"}'
    run -0 notify-contact list --suppressed --format table
    assert_line --regexp 'T[0-9:]{8}-0[45]:00'
}

@test "--to finds an address or a number in any spelling and any tenant, also after it has changed" {
    with_texts
    add_contact ann email=Ann@Bücher.example phone=+8613900000001
    add_contact other tenant=acme email=ann@xn--bcher-kva.example
    enqueue a recipient=ann
    enqueue b
    enqueue c recipient=ann event=shipped
    enqueue d recipient=other tenant=acme
    pipeline -q
    add_contact ann email=new@example.com
    local to
    for to in ann@bücher.example ' ANN@XN--BCHER-KVA.EXAMPLE ' 'Ann <ann@bücher.example>' mailto:ann@bücher.example; do
        assert_equal "$(listed --to "$to")" '1 4'
    done
    for to in +8613900000001 '139 0000 0001' '0086-139-0000-0001' '+86 (139) 0000 0001'; do
        assert_equal "$(listed --to "$to")" 3
    done
    assert_equal "$(listed --to ann@bücher.example --tenant acme)" 4
    assert_equal "$(listed --to new@example.com)" ''
    assert_equal "$(notify-reconcile show 1 2 --to u1@example.com | jq .id)" 2
    run -64 notify-reconcile list --to ann
    assert_output --partial -- '--recipient'
}

@test "--to also finds what waits or was never tried, by the directory, and cancels by it" {
    with_texts
    add_contacts 2
    notify-contact suppress --recipient u2
    enqueue a event=shipped recipient=u2
    pipeline -q
    enqueue_many 150 shipped
    enqueue b recipient=u2
    objects() { notify-reconcile list --to "$1" | jq -r .object | paste -sd ' '; }
    assert_equal "$(objects 13800000002) / $(objects U2@example.com)" 'a order:2 / b'
    assert_equal "$(notify-reconcile cancel --to 13800000140 --note loop | jq -r .recipient)" u140

    sql "CREATE TABLE users (id TEXT, phone TEXT); INSERT INTO users VALUES ('u7', '139 0000 0007')"
    configure '.events.shipped.directory = "SELECT phone FROM users WHERE id = :recipient"'
    assert_equal "$(objects +8613900000007)$(objects 13800000007)" order:7
    sql 'DROP TABLE users'
    run -0 notify-reconcile list --to +8613900000007
    assert_output --regexp '^[^{]*may miss what was never tried.*users[^{]*$'
}

@test "--site and --recipient find every intent, over many steps" {
    sql "INSERT INTO notify_enqueue (event, object, recipient, site)
         WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 69)
         SELECT 'order_created', a.i || ':' || b.i, 'u' || (a.i % 2), CASE WHEN b.i % 2 = 0 THEN 'east' END
         FROM n a, n b"
    enqueue last site=west recipient=zoe
    assert_equal "$(figures .intents --site east) $(figures .intents --recipient u1)" '2450 2450'
    assert_equal "$(figures .intents --site east --recipient u1)" 1225
    assert_equal "$(notify-reconcile list --site east | wc -l)" 2450
    assert_equal "$(notify-reconcile list --site west | jq -r .object)" last
    assert_equal "$(listed --recipient nobody)$(listed --site nowhere)" ''
}

@test "more groups than fit in memory at once all come out, whole and in order" {
    sqlite_only
    sql "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50200)
         INSERT INTO notify_keys SELECT i, printf('t%05d', 50100 - i % 50100), 'e', i, 1, '' FROM n;
         INSERT INTO notify_work (id, state, created_at) SELECT id, 'cancelled', 1 FROM notify_keys"
    notify-reconcile report --by tenant --format csv | tail -n +2 | cut -d, -f1,2 | tr -d '"' >got
    sql "SELECT tenant || ',' || count(*) FROM notify_keys GROUP BY tenant ORDER BY tenant" | cmp - got
}

@test "the page stands alone, leads with what needs attention, and keeps users' text as text" {
    run -0 notify-reconcile report --format html
    assert_output --partial 'Nothing was enqueued'
    configure '.routes.mail.price = 1.5'
    one_of_each
    enqueue x tenant='<script>alert(1)</script>' event='"><img src=x>&amp;'
    pipeline -q 2>/dev/null || true
    notify-reconcile report --format html --by tenant,event >page.html
    run -0 python3 - <<'END'
from html.parser import HTMLParser
class Page(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "img", "link", "a", "iframe"), tag
        assert not {"src", "href"} & dict(attributes).keys()
    def handle_data(self, text):
        print(text.strip(), end="|" if text.strip() else "")
Page().feed(open("page.html").read())
END
    refute_output --regexp 'url\(|@import|nan%|inf%|u1@example'
    assert_output --regexp 'What needs attention.*in review.*Volume by outcome.*Delivery.*Latency.*Cost by site'
    assert_output --partial '<script>alert(1)</script>|·|"><img src=x>&amp;'
    assert_output --partial 'Main account|1|1|1.50|'
    assert_output --partial 'Delivered|–|no news of 100%|'
    assert_equal "$(grep -c '<svg' page.html)" 3

    # One tenant's page says nothing of another's trouble.
    run -0 notify-reconcile report --format html --tenant default
    assert_output --partial 'only tenant default'
    refute_output --partial 'img src'
}

@test "the page names the day that stands out, and steps by weeks through a long period" {
    sqlite_only
    sql "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
         INSERT INTO notify_keys SELECT i, 'default', 'e', i, 1, '' FROM n;
         INSERT INTO notify_work (id, state, created_at)
         SELECT id, CASE id % 10 WHEN 2 THEN 'failed' ELSE 'cancelled' END,
                $(date -d 2020-03-01 +%s000) + id % 10 * 86400000 FROM notify_keys"
    run -0 notify-reconcile report --format html --until 2020-03-11
    assert_output --partial '20 of 200 (10%) failed or expired. On 3 Mar it was 100%.'
    assert_output --partial '3 Mar · Failed or expired: 20'
    run -0 notify-reconcile report --format html --until 2020-09-01
    assert_output --partial '2 Mar · Failed or expired: 20'
    assert_output --partial 'by week'
}

@test "prune refuses an age in m" {
    enqueue order:1
    pipeline -q
    run -64 notify-admin prune --older-than 0m
    assert_output --partial 'minutes, not months'
    assert_equal "$(attempts order:1 outcome)" accepted
}
