#!/usr/bin/env bats
# Addresses and names that need quoting or encoding, in the envelope and in the header.

load helpers
setup() { setup_outbox --maildir maildir; }

@test "a local part is quoted where it must be, however it was given" {
    add_contact bare email=a..b@carrier.example
    add_contact quoted 'email=\"c.d.\"@carrier.example'
    add_contact spaced 'email=\"e f\"@carrier.example'
    add_contact needless 'email=\"g.h\"@carrier.example'
    configure '.routes.mail.from = "Shop <no..reply@example.com>"'
    for who in bare quoted spaced needless; do enqueue "order:$who" "recipient=$who"; done
    run -0 pipeline
    local wanted='"a..b"@carrier.example
"c.d."@carrier.example
"e f"@carrier.example
g.h@carrier.example'
    assert_equal "$(taken .recipient | sort)" "$wanted"
    assert_equal "$(sed -n 's/^To: //p' maildir/new/* | sort)" "$wanted"
    assert_equal "$(taken .sender | uniq)" '"no..reply"@example.com'
    assert_equal "$(grep -h ^From: maildir/new/* | uniq)" 'From: Shop <"no..reply"@example.com>'
}

@test "a long name is cut into short encoded words" {
    local name=深圳市某某跨境电子商务与供应链管理有限责任公司客户服务中心订单通知
    configure ".routes.mail += {from: \"$name <shop@example.com>\", reply_to: \"$name <help@example.com>\"}"
    enqueue order:1
    run -0 pipeline
    assert_equal "$(grep -h '=?' maildir/new/* | awk 'length > 76')" ''
    assert_equal "$(grep -oh '?B?[^?]*' maildir/new/* | cut -c 4- | base64 -d)" "$name$name"
}

@test "a reply_to that is not ASCII is sent only with SMTPUTF8" {
    configure '.routes.mail.reply_to = "客服@例子.中国"'
    enqueue order:1
    run -0 pipeline
    assert_equal "$(grep -h ^Reply-To: maildir/new/*)" 'Reply-To: 客服@xn--fsqu00a.xn--fiqs8s'

    stop_sink
    start_sink --without SMTPUTF8
    enqueue order:2
    run -69 pipeline
    assert_output --partial reply_to
    assert_equal "$(intent order:2 state) $(copies)" 'pending 1'
}
