#!/usr/bin/env bats
# The name in EHLO, and the choice among the ways to log in.

load helpers
setup() { setup_outbox; }

# tried OFFERED=REPLY...: what a probe tries at a server that gives those replies, and its status.
tried() {
    local status=0
    printf '%s\n' "$@" >mechanisms
    : >logins
    notify-admin check --probe &>/dev/null || status=$?
    echo "$(grep -v ^EHLO logins | xargs) $status"
}

start_login_server() {
    background login /usr/bin/python3 "$ROOT/test/peers/login_server.py"
    wait_until test -s login.out
    configure ".routes.mail += {url: \"smtp://127.0.0.1:$(<login.out)\", username: \"shop\", password: \"horse\"}"
}

@test "the login uses what works, and a wrong password is tried once" {
    start_login_server
    assert_equal "$(tried CRAM-MD5=535 PLAIN=235 LOGIN=235)" 'PLAIN 0'
    assert_equal "$(tried CRAM-MD5=535 LOGIN=235)" 'LOGIN 0'
    assert_equal "$(tried CRAM-MD5=235)" 'CRAM-MD5 0'
    assert_equal "$(tried CRAM-MD5=235 PLAIN=504 LOGIN=538)" 'PLAIN LOGIN CRAM-MD5 0'
    assert_equal "$(tried CRAM-MD5=535 PLAIN=535 LOGIN=535)" 'PLAIN 69'
    assert_equal "$(tried CRAM-MD5=535)" 'CRAM-MD5 69'
    assert_equal "$(tried GSSAPI=235)" ' 69'

    configure '.routes.mail |= (del(.password) | .oauth2_token = "horse")'
    assert_equal "$(tried PLAIN=235 OAUTHBEARER=504 XOAUTH2=235)" 'OAUTHBEARER XOAUTH2 0'
}

# hello HOST_NAME: the EHLO of a probe on a machine with that name, and with ./hosts.
hello() {
    : >logins
    # shellcheck disable=SC2016
    unshare -rum sh -c 'hostname "$1" && mount --bind hosts /etc/hosts && notify-admin check --probe' - "$1" >/dev/null
    grep ^EHLO logins
}

@test "EHLO gives the machine's whole name" {
    unshare -rum true || skip 'needs namespaces'
    start_login_server
    echo PLAIN=235 >mechanisms
    printf '127.0.0.1 localhost.localdomain localhost lone\n127.0.1.1 app.shop.example app\n' >hosts
    assert_equal "$(hello app), $(hello web.shop.example), $(hello lone)" \
        'EHLO app.shop.example, EHLO web.shop.example, EHLO lone'
    configure '.routes.mail.url += "/chosen.example"'
    assert_equal "$(hello app)" 'EHLO chosen.example'
}
