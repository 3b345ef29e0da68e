#!/usr/bin/env bats
# An event's attachments, as Python's email package reads them.

load helpers

setup() {
    setup_outbox --maildir maildir
    local binary=LONGBLOB
    ! on_postgres || binary=bytea
    sql "CREATE TABLE files (object VARCHAR(40), name TEXT, type TEXT, content $binary, path TEXT)"
    mkdir files
    configure '.attachment_dir = "files" | .events.order_created.attachments =
               "SELECT name, type, content, path FROM files WHERE object = :object ORDER BY name"'
}

mail() { /usr/bin/python3 "$ROOT/test/peers/read_mail.py" maildir/new/* | jq -rc "$@"; }
sum() { sha256sum <"$1" | cut -d ' ' -f 1; }

# bytes FILE: as an SQL literal.
bytes() {
    local hex
    hex=$(od -An -v -tx1 "$1" | tr -d ' \n')
    if on_postgres; then echo "decode('$hex', 'hex')"; else echo "x'$hex'"; fi
}

by_path() {
    sql "INSERT INTO files (object, name, path) VALUES ('$1', 'a.bin', '$2')"
    enqueue "$1"
}

@test "every byte and any name arrive, from a column or a file" {
    local long
    long=$(printf '发票 №%s ' {1..20})é.pdf
    printf '%b' "$(printf '\\x%02x' {0..255})\r\n.\r\n" >all
    printf 'a,é\n' >files/list
    : >empty
    sql "INSERT INTO files VALUES ('order:1', '1 $long', NULL, $(bytes all), NULL),
         ('order:1', '2 \"b\"; c=d.CSV', '', NULL, 'list'), ('order:1', NULL, NULL, NULL, NULL),
         ('order:1', '3/../=?utf-8?q?x?=', 'text/calendar; method=REQUEST', $(bytes empty), NULL),
         ('order:1', '4', 'message/rfc822', NULL, '$PWD/files/list')"
    enqueue order:1
    run -0 notify-admin check
    run -0 pipeline

    assert_equal "$(mail '.files[] | "\(.name)|\(.type)|\(.parameters | del(.name))|\(.sha256)"')" \
        "1 $long|application/pdf|{}|$(sum all)
2 \"b\"; c=d.CSV|text/csv|{\"charset\":\"UTF-8\"}|$(sum files/list)
3_.._=?utf-8?q?x?=|text/calendar|{\"method\":\"REQUEST\"}|$(sum empty)
4|application/octet-stream|{}|$(sum files/list)"
    assert_equal "$(mail '[.text, .defects, .ascii, .longest_line <= 78]')" '["Your order PO-1 is in.\n",[],true,true]'
}

@test "an intent waits for its row and its file, holds up no other, and goes by itself" {
    enqueue row
    by_path file later
    sql "INSERT INTO files (object, name) VALUES ('none', NULL), ('content', 'a.pdf')"
    enqueue none
    enqueue content
    run -0 pipeline
    assert_equal "$(sql 'SELECT object, state, reason, attempts FROM notify_intents WHERE reason IS NOT NULL ORDER BY id')" \
        "$(printf '%s|pending|no_attachment|0\n' row file content)"
    assert_equal "$(mail .shape)" text/plain
    run -0 bash -c "$(notify-reconcile show 1 | jq -r '.next[0]')"
    assert_output --partial 'the attachments query returned no row'
    run -0 notify-reconcile status --check
    run -0 at_time '+3 hours' pipeline
    run -1 at_time '+3 hours' notify-reconcile status --check --format table
    assert_output --partial 'list --reason no_attachment'

    echo here >files/later
    sql "INSERT INTO files (object, name, path) VALUES ('row', 'a', 'later');
         UPDATE files SET content = $(bytes files/later) WHERE object = 'content'"
    run -0 at_time '+4 hours' pipeline
    assert_equal "$(states) $(mail '.files[].sha256' | uniq -c | tr -s ' ')" "accepted=4  3 $(sum files/later)"
}

@test "a file that has come goes in the next run, behind any number that have not" {
    enqueue_many 200
    run -0 pipeline
    echo here >files/a
    sql "INSERT INTO files (object, name, path) VALUES ('order:190', 'a', 'a')"
    run -0 pipeline
    assert_equal "$(states)" 'accepted=1 pending=199'
}

@test "no path leads out of attachment_dir" {
    mkdir files/sub files-beside
    echo outside | tee outside >files-beside/a
    echo inside >files/a
    ln -s ../outside files/link
    ln -s .. files/up
    ln -s ../a files/sub/link
    mkfifo files/pipe
    local n=0 path
    for path in ../outside "$PWD/outside" link up/outside sub/../../outside ../files-beside/a pipe sub .; do
        by_path "out:$((++n))" "$path"
    done
    by_path in:1 sub/link
    by_path in:2 sub/../a
    run -0 pipeline
    assert_equal "$(states) $(mail '.files[].sha256' | uniq)" "accepted=2 pending=9 $(sum files/a)"

    configure 'del(.attachment_dir)'
    by_path nowhere "$PWD/files/a"
    run -0 pipeline
    assert_equal "$(intent nowhere reason) $(copies)" 'no_attachment 2'
}

@test "25 MiB arrive whole, and one byte more is bad_data" {
    head -c $((25 * 1024 * 1024)) /dev/urandom >files/large
    truncate -s $((25 * 1024 * 1024 + 1)) files/larger
    echo >files/small
    by_path large large
    by_path larger larger
    by_path both large
    by_path both small
    run pipeline
    assert_equal "$(mail '.files[].sha256')" "$(sum files/large)"
    assert_equal "$(intent larger reason) $(intent both reason)" 'bad_data bad_data'
}

@test "a faulty query or row is named, and no mail leaves without its file" {
    sql "INSERT INTO files VALUES ('type', 'a', 'text/plain\"; x', $(bytes notify.json), NULL)"
    enqueue type
    run pipeline
    assert_equal "$(intent type reason)" bad_data

    local row
    for row in 'SELECT name FROM files|"content" or "path"' 'SELECT content FROM files|"name"' \
        'SELECT name, content AS contents FROM files|"contents"' 'SELECT name, content FROM nowhere|nowhere'; do
        configure ".events.order_created.attachments = \"${row%|*}\""
        run -78 notify-admin check
        assert_output --regexp "events.order_created.attachments: .*${row#*|}"
        enqueue "$row"
        run -78 pipeline
        assert_equal "$(intent "$row" state reason)" 'pending|query_failed'
    done
    assert_equal "$(copies)" 0
}

@test "a large object is read with lo_get, and its number is never mailed" {
    postgres_only
    sql "CREATE TABLE scans AS SELECT 'a.txt' AS name, lo_from_bytea(0, 'whole') AS content"
    configure '.events.order_created.attachments = "SELECT name, content FROM scans"'
    enqueue order:1
    run -78 pipeline
    assert_output --partial 'column 2 is an oid; read a large object with lo_get'
    configure '.events.order_created.attachments = "SELECT name, lo_get(content) AS content FROM scans"'
    run -0 pipeline
    assert_equal "$(copies) $(mail '.files[0].sha256')" "1 $(sum <(printf whole))"
}

@test "a query that does not bind :tenant gives another tenant no file" {
    add_contact u1 tenant=acme
    echo secret >files/a
    sql "INSERT INTO files (object, name, path) VALUES ('order:1', 'a', 'a')"
    enqueue order:1 tenant=acme
    run -78 pipeline
    assert_output --partial 'does not bind :tenant'
    assert_equal "$(intent order:1 state) $(copies)" 'pending 0'
}

@test "a missing fixed file holds the mail, and a text waits for no file" {
    configure '.routes.sms = aliyun | .events.text = .events.order_created + {send: ["sms"], templates: {sms: "SMS_1"}} |
               del(.events.order_created.attachments)'
    printf 'Subject: s\nAttach: terms.pdf\n\ntext\n' >templates/order_created.txt
    enqueue order:1
    enqueue order:2 event=text
    run pipeline
    assert_equal "$(intent order:1 state reason) $(intent order:2 state)" 'pending|no_attachment accepted'
    echo terms >templates/terms.pdf
    run -0 pipeline
    assert_equal "$(mail '.files[].name')" terms.pdf
}

@test "the history does not keep a file's name that the server echoes" {
    echo x >files/a
    sql "INSERT INTO files (object, name, path) VALUES ('order:1', 'Ann.exe', 'a')"
    fault refuse at=final 'reply=550 5.7.1 The file Ann.exe is banned'
    enqueue order:1
    run pipeline
    run -0 attempts order:1 reply
    assert_output --partial 'The file *** is banned'
}
