#!/usr/bin/env bats
# What arrives, as Python's email package reads it.

load helpers
setup() { setup_outbox --maildir maildir; }

# mail JQ_FILTER: of each mail that the sink took.
mail() { /usr/bin/python3 "$ROOT/test/peers/read_mail.py" maildir/new/* | jq -rc "$@"; }

@test "names, subject, text and HTML arrive in any script, with the headers of automatic mail" {
    configure '.routes.mail += {from: "\"采购部, Müller\" <shop@example.com>",
                                reply_to: "Help <help@example.com>", return_path: "bounces@example.org"} |
               .events.order_created.unsubscribe_url = "https://example.com/stop?t={{token}}"'
    printf '\xef\xbb\xbfsubject: 订单 {{order_no}}\r\n\r\n你好 {{order_no}} \r\n' >templates/order_created.txt
    echo '<p>{{{order_no}}} <a href="{{unsubscribe_url}}">stop</a>' >templates/order_created.html
    enqueue order:1 'data={"order_no":"<b>№1 🎉"}'
    run -0 pipeline

    assert_equal "$(mail '[.from, ."reply-to", .to, .subject, .text, ."auto-submitted", .ascii, .defects]')" \
        '["\"采购部, Müller\" <shop@example.com>","Help <help@example.com>","u1@example.com","订单 <b>№1 🎉","你好 <b>№1 🎉 \n","auto-generated",true,[]]'
    assert_equal "$(mail .html)" "<p>&lt;b&gt;№1 🎉 <a href=\"$(mail '."list-unsubscribe"[1:-1]')\">stop</a>"
    assert_equal "$(mail '."list-unsubscribe-post"')" List-Unsubscribe=One-Click
    assert_equal "$(mail '."message-id"')" "<$(attempts order:1 message_id)>"
    assert_equal "$(taken .sender)" bounces@example.org
    date -d "$(mail .date)"
}

@test "a name and address is read in each form that people write" {
    local list='Shop, Inc. <a@example.com>; b@example.com (Bo), "C \"D\"" < c@bücher.example >,
        深圳市某某科技有限公司<d@example.com>, =?UTF-8?Q?Caf=C3=A9?= <e@example.com>'
    LIST=${list/$'\n'/} configure '.routes.mail.reply_to = env.LIST'
    enqueue order:1
    run -0 pipeline
    assert_equal "$(mail '."reply-to"')" '"Shop, Inc." <a@example.com>, Bo <b@example.com>, "C \"D\"" <c@xn--bcher-kva.example>, 深圳市某某科技有限公司 <d@example.com>, Café <e@example.com>'

    for from in 'Shop <>' 'Shop a@example.com' 'Shop <a@example.com> x' 'a@example.com, b@example.com'; do
        configure ".routes.mail.from = \"$from\""
        run -78 notify-admin check
        assert_output --partial '"from" must be an address'
    done
}

@test "any data arrives as text, and adds no header, recipient, part or command" {
    printf 'Subject: [{{order_no}}]\n\n{{order_no}}\nend\n' >templates/order_created.txt
    echo '<p>{{order_no}}' >templates/order_created.html
    jq -cn '"x\r\nBcc: eve@example.com\r\n\r\nbody", "\r\n.\r\nMAIL FROM:<eve@example.com>\r\n",
            ".\n.\n..\r.\r", "=?utf-8?q?decoded?=", "\n--=_alternative\nContent-Type: text/html\n\n<b>",
            "a" * 5000, "字" * 5000, "word  " * 400, "é \t\n \n\t", "é" + "." * 300, "{{order_no}}", "=41=\n",
            (range(66; 80) | "é" + "a" * . + " \n" + "b" * . + "=é  ")' >values
    jq -c '{event: "order_created", object: input_line_number, recipient: "u1", data: {order_no: .}}' \
        values | notify-enqueue >/dev/null
    run -0 pipeline

    assert_equal "$(copies) $(copies '.recipient == "u1@example.com"')" "$(wc -l <values) $(wc -l <values)"
    assert_equal "$(mail '[.headers, .defects, .ascii]' | sort -u | wc -l) $(mail '.defects[]')" '1 '
    assert_equal "$(mail '[.subject, .text]' | sort)" "$(jq -c '[
        ("[\(.)]" | gsub("[\r\n\t]"; " ") | .[:200] | sub(" +$"; "")),
        ("\(.)\nend\n" | gsub("\r\n?"; "\n"))]' values | sort)"
}

@test "the contact's locale and the intent's version choose the file" {
    local name n=0 row locale version expected
    for name in zh zh-CN v2 v2.zh; do
        printf 'Subject: %s\n\n' "$name" >"templates/order_created.$name.txt"
    done
    printf 'Subject: outside\n\n' >outside.txt
    echo '<p>English' >templates/order_created.html
    for row in zh_CN:1:zh-CN zh-cn:1:zh-CN zh-Hans-CN:1:zh-CN zh-TW:1:zh 'fr:1:Order PO-1' \
        '/../../outside:1:Order PO-1' 'v2:1:Order PO-1' zh-CN:2:v2.zh en:2:v2; do
        IFS=: read -r locale version name <<<"$row"
        n=$((n + 1)) expected+="u$n@example.com $name"$'\n'
        echo "INSERT INTO people VALUES ('u$n', 'u$n@example.com', '$locale');" >>people.sql
        enqueue "order:$n" "recipient=u$n" "template_version=$version"
    done
    sql "CREATE TABLE people (id TEXT, email TEXT, locale TEXT); $(cat people.sql)"
    configure '.directory = "SELECT email, locale FROM people WHERE id = :recipient"'
    enqueue order:none template_version=3
    run -0 pipeline

    assert_equal "$(mail '"\(.to) \(.subject)"' | sort)" "${expected%$'\n'}"
    assert_equal "$(mail 'select(.html).subject' | sort -u)" 'Order PO-1'
    assert_equal "$(attempts order:8 template)" order_created.v2.zh
    assert_equal "$(intent order:none state reason)" 'pending|no_template'
}

@test "check names every fault of every template, and of the sender" {
    printf 'Subject: {{order_no}}\n\n\n{{secret}}\n' >templates/order_created.txt
    printf 'Subject: x\n\n{{#order_no}}\n' >templates/order_created.zh.txt
    printf 'Hello\n' >templates/order_created.v2.de.txt
    printf '\n<p onclick="{{order_no}}">' >templates/order_created.html
    configure '.routes.mail.from = "Shop"'
    run ! notify-admin check
    assert_output --partial 'order_created.txt:4:'
    assert_output --partial 'order_created.zh.txt:3:'
    assert_output --partial 'order_created.v2.de.txt:1:'
    assert_output --partial 'order_created.v2.txt: no such template'
    assert_output --partial 'order_created.html:2:'
    assert_output --partial '"from" must be an address'
}
