#!/usr/bin/env bats
# shellcheck disable=SC2016
# Layouts, images, header lines and threads, as Python's email package reads them.

load helpers
setup() { setup_outbox --maildir maildir; }

mail() { /usr/bin/python3 "$ROOT/test/peers/read_mail.py" maildir/new/* | jq -rc "$@"; }
template() { printf '%b' "$2" >"templates/$1"; }
sum() { sha256sum <"$1" | cut -d ' ' -f 1; }

@test "a partial is found by extension, version, locale and folder, and escaped where it lands" {
    mkdir templates/east
    for name in order_created order_created.v2 east/order; do
        template "$name.txt" 'Subject: s\n\n{{< layout}}{{$body}}{{order_no}}{{/body}}{{/layout}}'
        template "$name.html" '{{< layout}}{{$body}}{{order_no}}{{/body}}{{/layout}}'
    done
    template layout.txt '[{{$body}}{{/body}}] {{> foot}}'
    template layout.html '<a href="/?q={{$body}}{{/body}}">{{$body}}{{/body}}</a>{{> foot}}'
    for name in foot foot.zh foot.zh-Hant foot.v2 east/foot; do
        template "$name.txt" "$name.txt"
        template "$name.html" "$name.html"
    done
    configure '.events.east = .events.order_created | .events.east.templates.mail = "east/order"'
    add_contact u2 locale=zh-TW
    add_contact u3
    add_contact u4
    local data='data={"order_no":"<&"}'
    enqueue order:1 "$data"
    enqueue order:2 "$data" recipient=u2
    enqueue order:3 "$data" recipient=u3 template_version=2
    enqueue order:4 "$data" recipient=u4 event=east
    run -0 notify-admin check
    run -0 pipeline

    assert_equal "$(mail '.to[:2] + .text + .html | gsub("\n"; " ")' | sort)" "$(
        n=0
        for name in foot foot.zh-Hant foot.v2 east/foot; do
            echo "u$((++n))[<&] $name.txt <a href=\"/?q=%3C%26\">&lt;&amp;</a>$name.html "
        done
    )"
}

@test "check follows partials into every locale, and no mail leaves without its layout" {
    template order_created.txt 'Subject: s\n\n{{> foot}}'
    template order_created.html '\n{{< layuot}}{{/layuot}}'
    template foot.txt 'fine'
    template foot.de.txt '\n\n{{secret}}'
    run -78 notify-admin check
    assert_output --regexp 'order_created.html:2: [^ ]*layuot.html: no such partial'
    assert_output --partial 'foot.de.txt:3: "secret"'
    enqueue order:1
    run pipeline
    assert_equal "$(intent order:1 reason) $(copies)" 'no_template 0'
}

@test "any line ends give the same mail" {
    local end n=0
    for end in '\n' '\r' '\r\n' '\r\r\n'; do
        template order_created.txt "Subject: s${end}X-A: b$end${end}one$end  {{> foot}}${end}end$end"
        template foot.txt "a${end}b$end"
        enqueue "order:$((++n))"
        run -0 pipeline
    done
    assert_equal "$(mail '[.subject, ."x-a", .text]' | uniq) $(copies)" '["s","b","one\n  a\n  b\nend\n"] 4'
}

@test "an image is embedded once if it is shown, and data names no file" {
    head -c 3000 /dev/urandom >templates/logo.png
    head -c 10 /dev/urandom >'templates/标 志.jpg'
    echo unseen | tee templates/unseen.png >templates/secret.png
    echo '%PDF' >templates/terms.pdf
    template order_created.txt 'Attach: terms.pdf\nSubject: s\n\ntext'
    template head.html '<img src="cid:logo.png"><td style="background: url(cid:logo.png)">'
    template order_created.html '{{> head}}<img src="cid:标 志.jpg">{{^order_no}}<img src="cid:unseen.png">{{/order_no}}<img src="{{order_no}}"> a lucid:word (cid:prose) <a href="/?a=cid:query">'
    enqueue order:1 'data={"order_no":"cid:secret.png"}'
    run -0 pipeline

    assert_equal "$(mail '.shape, .defects, .ascii')" \
        $'mixed(alternative(text/plain related(text/html image/png image/jpeg)) application/pdf)\n[]\ntrue'
    assert_equal "$(mail '.files[] | "\(.disposition) \(.name) \(.sha256)"')" "inline logo.png $(sum templates/logo.png)
inline 标 志.jpg $(sum 'templates/标 志.jpg')
attachment terms.pdf $(sum templates/terms.pdf)"
    assert_equal "$(mail '[.html | scan("(?:\"|url\\()cid:([^\")]*)") | "<\(.[0])>"] | unique')" \
        "$(mail '[.files[].id | values] | sort')"

    rm templates/unseen.png
    run -78 notify-admin check
    assert_output --partial 'unseen.png: No such file'
    template order_created.html '<td style="background: url(&quot;cid:un seen.png&quot;)">'
    run -78 notify-admin check
    assert_output --partial '/un seen.png: No such file'
    template order_created.html '<img src="cid:{{order_no}}">'
    run -78 notify-admin check
    assert_output --partial "order_created.html:1: cid: must be followed by a file's name"
}

@test "header lines carry any text, and add no header" {
    configure '.routes.mail.reply_to = "help@example.com"'
    template order_created.txt 'from-name: {{order_no}}\nX-Order: {{order_no}}\nSubject: s\nList-Id: 新闻 <news.example.com>\nX-None: {{^order_no}}x{{/order_no}}\n\ntext'
    jq -cn '"Ann", "Müller, \"A\" <eve@example.com>", "a, b <eve@example.com>", "=?utf-8?q?x?=",
            "x\r\nBcc: eve@example.com"' >values
    jq -c '{event: "order_created", object: input_line_number, recipient: "u1", data: {order_no: .}}' \
        values | notify-enqueue >/dev/null
    enqueue long "data={\"order_no\":\"$(printf 'a%.0s' {1..2000})\"}"
    run -0 pipeline

    assert_equal "$(mail '[.defects, .ascii, .longest_line < 999, ."list-id", ."reply-to", (.from | test(" <shop@example.com>$")),
        (.headers - ["Auto-Submitted", "Content-Transfer-Encoding", "Content-Type", "Date", "MIME-Version", "Message-ID"])]' | sort -u)" \
        '[[],true,true,"新闻 <news.example.com>","help@example.com",true,["From","List-Id","Reply-To","Subject","To","X-Order"]]'
    assert_equal "$(mail '."x-order" | select(length < 99) | @json' | sort)" "$(jq -c 'gsub("[\r\n]"; " ")' values | sort)"
    assert_equal "$(mail '."x-order" | length | select(. > 99)')" 2000
    assert_equal "$(mail '.from | select(test("^Ann|^\"a,"))' | sort)" \
        $'"a, b <eve@example.com>" <shop@example.com>\nAnn <shop@example.com>'

    for line in 'Bcc: eve@example.com' 'To: {{order_no}}' 'From: a@example.com' 'Subject: again' 'Attach: {{order_no}}' 'Attach: ../notify.key'; do
        template order_created.txt "Subject: s\n$line\n\ntext"
        run -78 notify-admin check
        assert_output --regexp 'order_created.txt:2:|would lie outside'
    done
}

@test "Reply-To is exactly one address, or the intent is bad_data" {
    configure '.routes.mail.reply_to = "help@example.com"'
    template order_created.txt 'Subject: s\nReply-To: {{order_no}}\n\ntext'
    jq -cn '"a@example.com", "Shop, Inc. <b@example.com>", "李 <c@bücher.example>", "\"=?a, eve@example.com\" <d@example.com>",
            "", "nobody", "a@example.com, b@example.com", "a@example.com; b@example.com", "a@example.com b@example.com",
            "a@example.com <b@example.com>", "<a@example.com> (<b@example.com>", "a@example.com\r\nBcc: b@example.com"' |
        jq -c '{event: "order_created", object: input_line_number, recipient: "u1", data: {order_no: .}}' |
        notify-enqueue >/dev/null
    run pipeline

    assert_equal "$(sql "SELECT count(*) FROM notify_intents WHERE reason = 'bad_data'") $(copies)" '8 4'
    assert_equal "$(mail '."reply-to"' | sort)" '"=?a, eve@example.com" <d@example.com>
"Shop, Inc." <b@example.com>
a@example.com
李 <c@xn--bcher-kva.example>'
}

@test "the name in a Reply-To or a List-Id is text, with or without quotes around it" {
    jq -cn '"Ann (Acme) Ltd.", "Ann \"Annie\" Lee", "5\" disk", "Sad :(", "Bob <3", "a\\b", "a\nb"' >values
    for quote in '' '"'; do
        local name="$quote{{order_no}}$quote"
        template order_created.txt "Subject: s\nReply-To: $name <a@example.com>\nList-Id: $name <l.example.com>\n\ntext"
        jq -c --arg version "1$quote" '{event: "order_created", object: input_line_number, $version,
            recipient: "u1", data: {order_no: .}}' values | notify-enqueue >/dev/null
        run -0 pipeline
        for header in reply-to list-id; do
            assert_equal "$(mail ".\"$header\"" | sed 's/ <[^<]*$//' | sort)" \
                "$(jq -r 'if . == "a\nb" then "a b" else @json end' values | sort)"
        done
        rm maildir/new/*
    done
}

@test "a Reply-To that the relay cannot carry costs only its own mail" {
    stop_sink
    start_sink --maildir maildir --without SMTPUTF8
    template order_created.txt 'Subject: s\nReply-To: {{order_no}}\n\ntext'
    enqueue order:1 'data={"order_no":"李@example.com"}' priority=1
    enqueue order:2 'data={"order_no":"li@example.com"}'
    run pipeline
    assert_equal "$(intent order:1 state) $(intent order:2 state)" 'failed accepted'
}

@test "the mails about one object are one conversation, across events" {
    configure '.events.plain = .events.order_created | .events.order_created.thread = true |
               .events.shipped = .events.order_created'
    add_contact u2
    enqueue order:1 'data={"order_no":"same"}'
    enqueue order:1 'data={"order_no":"same"}' version=2
    enqueue order:1 'data={"order_no":"same"}' event=shipped
    enqueue order:1 'data={"order_no":"person"}' recipient=u2
    enqueue order:2 'data={"order_no":"object"}'
    enqueue order:1 'data={"order_no":"none"}' event=plain
    run -0 pipeline

    assert_equal "$(mail -s 'group_by(.references) | map(map(.subject[6:]) | join(" ")) | sort')" \
        '["none","object","person","same same same"]'
    assert_equal "$(mail -s 'map(select(.references | not).subject), all(.references == ."in-reply-to"),
                             (map(."message-id") | unique | length), [.[].defects[]]')" $'["Order none"]\ntrue\n6\n[]'
}

@test "preview --to needs no database, key or secret, and fails if there is no mail" {
    configure '.db = "missing/app.db" | .key_file = "missing.key" | .enabled = false | .only_to = ["@example.org"] |
               .routes.mail += {username: "u", password: {env: "NOT_SET"}} | .routes.sms = aliyun |
               .directory = "SELECT email FROM nowhere WHERE id = :recipient" |
               .events.order_created += {send: ["sms", "mail"], query: "SELECT 1 FROM nowhere",
                   attachments: "SELECT name, content FROM nowhere", unsubscribe_url: "https://example.com/{{token}}"} |
               .events.order_created.templates.sms = "SMS_1"'
    echo terms >templates/terms.txt
    template order_created.zh.txt 'Subject: 订单 {{order_no}}\nReply-To: a@example.com\nX-A: b\nAttach: terms.txt\n\n正文'
    local preview=(notify-admin preview --event order_created --data '{"order_no":"PO-1"}')

    run -0 "${preview[@]}" --to ann@example.com --locale zh-CN
    assert_equal "$(jq -c '[.to, .subject, .text, .reply_to, .headers."X-A", .attachments]' <<<"$output")" \
        '["ann@example.com","订单 PO-1","正文\n","a@example.com","b",[{"name":"terms.txt","type":"text/plain","size":6}]]'
    "${preview[@]}" --to ann@example.com --raw >maildir/new/previewed
    assert_equal "$(mail '[.to, .subject, .defects]')" '["ann@example.com","Order PO-1",[]]'
    run -0 "${preview[@]}" --to +8613800000001
    assert_equal "$(jq -c '[.route, .to]' <<<"$output")" '["sms","+8613800000001"]'

    run -1 notify-admin preview --event order_created --to ann@example.com
    assert_output --partial '{{order_no}} has no value'
    run -64 "${preview[@]}" --to 'ann@'
    run -64 "${preview[@]}" --locale zh
    run -64 notify-admin preview 1 --to ann@example.com
    configure 'del(.db)'
    run -0 "${preview[@]}" --to ann@example.com
    assert_equal "$(copies)" 0
}

@test "a path keeps its query after a host and after a folder, but not within a query" {
    printf '<a href="https://shop.example%s{{order_no}}">' '' /app '/?next=' >templates/order_created.html
    run -0 notify-admin preview --to ann@example.com --event order_created --data '{"order_no":"/r?t=a&id=7"}'
    assert_equal "$(jq -r .html <<<"$output")" \
        "$(printf '<a href="https://shop.example%s">' '/r?t=a&amp;id=7' '/app/r?t=a&amp;id=7' '/?next=%2Fr%3Ft%3Da%26id%3D7')"
}

@test "a browser's first choice of English takes the plain file, unless English has its own" {
    template order_created.txt 'Subject: plain\n\n'
    template order_created.zh.txt 'Subject: zh\n\n'
    served() {
        notify-admin preview --event order_created --to a@example.com --locale "$1" --format json | jq -r .template
    }
    assert_equal "$(served 'en-US,en;q=0.9,zh-CN;q=0.8') $(served 'fr,zh;q=0.9,en;q=0.8')" 'order_created order_created.zh'
    template order_created.en-GB.txt 'Subject: en\n\n'
    assert_equal "$(served 'en-US,en;q=0.9,zh-CN;q=0.8') $(served fr)" 'order_created.en-GB order_created'
}

@test "a fixed file may have dots in its name, and may not lie outside the templates" {
    template order_created.txt 'Subject: s\nAttach: terms...pdf\n\n'
    template terms...pdf terms
    run -0 notify-admin check
    template order_created.txt 'Subject: s\nAttach: ../notify.json\n\n'
    run -78 notify-admin check
    assert_output --partial 'would lie outside'
}
