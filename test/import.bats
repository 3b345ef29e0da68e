#!/usr/bin/env bats
# notify-contact import, with files as people's programs save them.

load helpers

setup() {
    isolate
    new_database app
    echo "{\"db\": \"$DB\", \"country_code\": \"86\"}" >notify.json
    notify-admin init >/dev/null
}

stored() {
    sql 'SELECT recipient, tenant, email, phone, disabled FROM notify_contacts ORDER BY recipient'
}

# imports FORMAT [OPTION...]: what printf makes of the format must give the two usual contacts.
imports() {
    sql 'DELETE FROM notify_contacts'
    # shellcheck disable=SC2059
    printf "$1" | iconv -f utf-8 -t "${ENCODING:-utf-8}" >file
    run -0 notify-contact import file "${@:2}"
    assert_equal "$(stored)" $'007|default|a@example.com|+8613800000001|0\n张三|default|b@example.com||1'
}

@test "every usual way to save a list gives the same contacts" {
    imports 'recipient,email,phone,disabled\n007,a@example.com,13800000001,0\n张三,b@example.com,,1'
    imports '\xef\xbb\xbfStaff, by id\r\n;;;\r\n\r\n"Recipient ID"; E-mail ;PHONE;Disabled;\r\n007;a@example.com;138 0000 0001;FALSE;\r\n;;;;\r\n张三 ;"b@example.com";;TRUE;\r\n'
    imports 'phone\trecipient\temail\tdisabled\r+86 138-0000-0001\t="007"\ta@example.com\r\t张三\tb@example.com\tyes\r'
    imports 'recipient,"Notes\nif any",email,phone,disabled\n007,"a, ""b""\n\nc",a@example.com,13800000001,\n张三,5" disk,b@example.com,,y\n'
    assert_output --partial 'ignoring the column "Notes if any"'
    imports '\xef\xbb\xbf{"recipient":"007","email":"a@example.com","phone":13800000001}\r\n\r\n{"recipient":"张三","E-mail":"b@example.com","phone":null,"disabled":true}'
    for ENCODING in gbk utf-16; do
        imports 'recipient\temail\tphone\tdisabled\r\n007\ta@example.com\t13800000001\t否\r\n张三\tb@example.com\t\t是\r\n' \
            --encoding $ENCODING
        run -65 notify-contact import file
        assert_output --regexp 'line [12]: not UTF-8 text.*--encoding'
    done
    run -65 notify-contact import - <<<$'Caf\xe9 staff\nrecipient,email\nu1,a@example.com'
    assert_output --regexp 'line 1: not UTF-8 text.*"created":1'
}

@test "a bad row is named by its line and cause, and the others take effect" {
    {
        printf '%s\n' recipient,email,phone,disabled a,a@example.com,, b,,1.38E+10, 1.2E+11,,, \
            c,private.example.com,, d,,,maybe e,,,,extra ,f@example.com,,
        head -c 1100000 /dev/zero | tr '\0' x
        printf '\n%s' g,g@example.com,, 'h,"open' i,i@example.com,,
    } >file.csv
    run -65 notify-contact import file.csv
    assert_line --regexp 'file.csv: line 3: .*phone number into scientific notation'
    assert_line --regexp 'line 4: .*recipient into scientific notation'
    assert_line --partial 'line 5: the mail address has no @'
    assert_line --partial 'line 6: disabled must be true or false'
    assert_line --partial 'line 7: more cells than the header'
    assert_line --partial 'line 8: the recipient is blank'
    assert_line --partial 'line 9: longer than the limit'
    assert_line --partial 'line 11 to line 12: a double quote is never closed'
    assert_line '{"created":2,"updated":0,"unchanged":0,"rejected":8}'
    refute_output --partial private

    run -65 notify-contact import - <<'END'
oops
{"recipient": 42.0, "email": "n@example.com"}
{"recipient": "x", "emial": "x@example.com"}
{"recipient": "y", "email": ["y@example.com"]}
{"email": "z@example.com"}
END
    assert_line --partial 'stdin: line 1: not a JSON object'
    assert_line --partial 'line 3: unknown column "emial"; did you mean "email"?'
    assert_line --partial 'line 4: "email" must be a string'
    assert_line --partial 'line 5: no "recipient"'
    assert_equal "$(stored | cut -d '|' -f 1 | paste -sd ' ')" '42 a g'
}

@test "a header that would be misread stops the import" {
    for header in id,email recipient,tennant recipient,email,E-mail '[{"recipient":"u1"}]'; do
        run -65 notify-contact import - <<<"$header"$'\nu1,a@example.com'
        assert_output --partial 'line 1: '
    done
    assert_equal "$(stored)" ''
    run -65 notify-contact import - <<<$'PK\3\4\xff'
    assert_output --partial 'save its sheet as CSV'
    run -66 notify-contact import missing.csv
    run -64 notify-contact import --encoding nonesuch /dev/null
    run -0 notify-contact import /dev/null
    assert_output ''
}

@test "importing again changes only what differs, across batches" {
    { echo recipient,email,phone && seq 1200 | sed 's/.*/u&,u&@example.com,13800000001/'; } >file.csv
    run -0 notify-contact import --tenant acme file.csv
    assert_output '{"created":1200,"updated":0,"unchanged":0,"rejected":0}'
    notify-contact disable --tenant acme --recipient u1
    printf '%s\n' u1200,first@example.com, u1200,last@example.com, >>file.csv
    run -0 notify-contact import --tenant acme file.csv
    assert_output '{"created":0,"updated":2,"unchanged":1200,"rejected":0}'
    assert_equal "$(stored | grep -E '^u(1|1200)\|')" \
        $'u1|acme|u1@example.com|+8613800000001|1\nu1200|acme|last@example.com||0'
}

@test "what has come down a pipe is committed while the pipe stays open" {
    mkfifo rows
    background import notify-contact import - <>rows
    printf 'recipient,email\r\nu1,a@example.com\r\n' >rows
    wait_until prints 'u1|default|a@example.com||0' stored
}
