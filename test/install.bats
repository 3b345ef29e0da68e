#!/usr/bin/env bats
# make install, the package, and the crontab, units and completion that come with them.

load helpers

setup() {
    sqlite_only 'no database is concerned'
    isolate
}

make_here() { make -s -C "$ROOT" -o all BUILD="$BUILD" "$@"; }
files_in() { (cd "$1" && find . ! -type d | sort); }

# desktop_in FOLDER: a stand-in for libnotify's program.
desktop_in() {
    mkdir -p "$1"
    printf '#!/bin/sh\necho desktop; exit 1\n' >"$1/notify-send"
    chmod +x "$1/notify-send"
}

# start_unit FILE: starts its command as systemd would, in a group of its own.
start_unit() {
    local command
    eval "command=($(sed -n 's/^ExecStart=//p' "$1"))"
    background unit env "$(sed -n 's/^Environment=//p' "$1")" "${command[@]}"
}

@test "install can be repeated, and uninstall leaves no file" {
    make_here install DESTDIR="$PWD/a root" PREFIX=/usr
    make_here install DESTDIR="$PWD/a root" PREFIX=/usr
    local program
    for program in "$BUILD"/bin/*; do
        "a root/usr/bin/${program##*/}" --help >/dev/null
        assert [ -f "a root/usr/share/man/man1/${program##*/}.1" ]
    done
    run readelf -d "a root/usr/bin/notify-send"
    assert_output --regexp 'FLAGS_1.*NOW PIE'
    make_here uninstall DESTDIR="$PWD/a root" PREFIX=/usr
    assert_equal "$(files_in 'a root')" ''
}

@test "the packager's flags come last, and fortifying yields to them" {
    run -0 make -n -B -C "$ROOT" BUILD=unused CFLAGS='-O3 -DTHEIRS' unused/obj/common/base/error.o
    assert_output --regexp 'stack-protector-strong.*_FORTIFY_SOURCE=2 -O3 -DTHEIRS'
    run -0 make -n -B -C "$ROOT" BUILD=unused CFLAGS=-O2 CPPFLAGS=-D_FORTIFY_SOURCE=3 \
        unused/obj/common/base/error.o
    refute_output --partial _FORTIFY_SOURCE=2
}

@test "install neither overwrites nor shadows the desktop's notify-send, nor its page" {
    desktop_in root/usr/bin
    mkdir -p root/usr/share/man/man1
    echo theirs | gzip >root/usr/share/man/man1/notify-send.1.gz
    cp -R root before
    local prefix
    for prefix in /usr /usr/local; do
        run ! make_here install DESTDIR="$PWD/root" PREFIX=$prefix
        assert_output --partial 'make install BESIDE_LIBNOTIFY=yes'
        diff -r before root

        make_here install DESTDIR="$PWD/root" PREFIX=$prefix BESIDE_LIBNOTIFY=yes
        assert_equal "$(files_in root | grep /notify-send | grep -v lib/notify-outbox)" "$(files_in before)"
        run -0 "root$prefix/bin/notify-outbox-send" --version
        make_here uninstall DESTDIR="$PWD/root" PREFIX=$prefix
        assert_equal "$(files_in root)" "$(files_in before)"
        cmp {before,root}/usr/bin/notify-send
        rm -r root && cp -R before root
    done

    desktop_in desktop
    PATH=$PWD/home/bin:$PWD/desktop:$PATH run ! make_here install PREFIX="$PWD/home"
    refute [ -e home ]
    PATH=$PWD/desktop:$PATH make_here install PREFIX="$PWD/home"
}

@test "the installed crontab and units find our notify-send, fail with it, and stop cleanly" {
    desktop_in opt/bin
    make_here install PREFIX="$PWD/opt" BESIDE_LIBNOTIFY=yes
    local examples=opt/share/doc/notify-outbox/examples
    setup_outbox
    enqueue cron:1
    run -0 env "$(grep ^PATH= $examples/cron/crontab)" \
        sh -ec "$(sed -nE 's/^[0-9*]([^ ]* +){5}//p' $examples/cron/crontab)"
    assert_output ''
    assert_equal "$(copies)" 1

    local unit
    enqueue timer:1
    for unit in scan drain; do
        start_unit $examples/systemd/notify-outbox-$unit.service
        finish "$PID"
        assert_equal "$status" 0
    done
    assert_equal "$(copies)" 2

    fault hold
    start_unit $examples/systemd/notify-outbox.service
    enqueue service:1
    wait_until prints 1 held
    kill -TERM "$PID" # as KillMode=mixed does
    release
    finish "$PID"
    assert_equal "$status $(intent service:1 state)" '0 accepted'

    rm notify.key
    start_unit $examples/systemd/notify-outbox.service
    finish "$PID"
    assert_equal "$status" 78
}

@test "systemd finds nothing wrong with the units" {
    command -v systemd-analyze >/dev/null || skip 'needs systemd'
    run -0 systemd-analyze verify --man=no "$ROOT"/scripts/systemd/*
    refute_output --partial notify-outbox
}

@test "the package holds everything, claims no file of libnotify's, and works unpacked" {
    needs dpkg-shlibdeps
    MAKEFLAGS='' NOTIFY_BUILD=$BUILD run -0 "$ROOT/scripts/package" "$PWD"
    run -0 dpkg-deb --field notify-outbox_*.deb Depends
    assert_output --regexp 'libcurl.*libpq.*tzdata'
    dpkg-deb --extract notify-outbox_*.deb root
    run files_in root
    refute_line --regexp '^./usr/(bin|share)/(.*/)?notify-send'
    assert_line ./usr/share/man/man1/notify-outbox-send.1.gz
    assert_line ./usr/share/man/man5/notify.json.5.gz
    assert_line ./usr/share/bash-completion/completions/notify-admin
    assert_line ./usr/share/doc/notify-outbox/examples/systemd/notify-outbox-drain.timer
    assert_line ./usr/share/doc/notify-outbox/examples/marketplace/notify.json
    grep -q '^PATH=/usr/lib/notify-outbox/bin:' root/usr/share/doc/notify-outbox/examples/cron/crontab

    setup_outbox
    enqueue order:1
    root/usr/bin/notify-claim | root/usr/lib/notify-outbox/bin/notify-send -q
    assert_equal "$(copies)" 1
}

@test "completion offers commands, options and formats, and leaves the desktop's program alone" {
    offers() (
        # shellcheck source=scripts/completions/notify-outbox.bash
        source "$ROOT/scripts/completions/notify-outbox.bash"
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _notify_outbox "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[*]}"
    )
    assert_equal "$(offers notify-admin pr)" 'preview prune'
    assert_equal "$(offers notify-admin --config x prune --d)" '--dry-run --db'
    assert_equal "$(offers notify-admin --config '')" ''
    assert_equal "$(offers notify-scan-stale --format '')" 'json table csv'
    assert_equal "$(offers notify-send --j)" --jobs
    assert_equal "$(offers notify-reconcile report --format '')" 'json table csv html'
    assert_equal "$(offers notify-reconcile status --format p)" prometheus
    assert_equal "$(offers notify-reconcile report --by site,r)" site,route
    assert_equal "$(offers notify-reconcile list --state c)" 'claimed cancelled'
    desktop_in desktop
    assert_equal "$(PATH=$PWD/desktop:$PATH offers notify-send --)" ''
}
