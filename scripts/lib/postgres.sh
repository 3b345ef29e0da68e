# shellcheck shell=bash
# A throw-away PostgreSQL cluster on loopback, for root or any other user. Needs wait.sh.

# Debian keeps the server out of PATH, and its psql there is a slow wrapper.
for postgres_bin in /usr/lib/postgresql/??/bin; do
    [[ ! -d $postgres_bin ]] || PATH=$postgres_bin:$PATH
done

POSTGRES_ENVIRONMENT=() # NAME=VALUE, for the server

# postgres_start [--no-fsync] [SETTING=VALUE...]: sets POSTGRES_DIR, POSTGRES_PORT and POSTGRES_URL.
# The superuser's password is in the URL. The server's log is $POSTGRES_DIR/log.
postgres_start() {
    postgres_create "$@" && postgres_up
}

# postgres_create: the same, without starting it. It is quicker if POSTGRES_TEMPLATE names a copy of
# what it once made.
postgres_create() {
    [[ ${1:-} != --no-fsync ]] ||
        set -- fsync=off full_page_writes=off autovacuum=off jit=off shared_buffers=32MB "${@:2}"
    POSTGRES_DIR=$(mktemp -d /tmp/notify-postgres.XXXXXX) || return
    if [[ ${POSTGRES_TEMPLATE:-} ]]; then
        cp -aT "$POSTGRES_TEMPLATE" "$POSTGRES_DIR" || return
    else
        echo "pw$SRANDOM$SRANDOM" >"$POSTGRES_DIR/password"
        ((EUID != 0)) || chown -R postgres "$POSTGRES_DIR"
        as_postgres initdb --no-sync --no-locale --encoding UTF8 --username notify --auth md5 \
            --pwfile password data >/dev/null || return
    fi
    POSTGRES_PORT=$(free_port)
    # shellcheck disable=SC2034
    POSTGRES_URL=postgresql://notify:$(<"$POSTGRES_DIR/password")@127.0.0.1:$POSTGRES_PORT/postgres
    printf '%s\n' "listen_addresses='127.0.0.1'" "port=$POSTGRES_PORT" "timezone='UTC'" \
        "unix_socket_directories=''" max_connections=200 "$@" >>"$POSTGRES_DIR/data/postgresql.conf"
}

# postgres_down [MODE] and postgres_up: an outage. The default mode, immediate, is a crash.
postgres_down() {
    as_postgres pg_ctl stop --silent --pgdata data --mode "${1:-immediate}"
}

postgres_up() {
    as_postgres env "${POSTGRES_ENVIRONMENT[@]}" pg_ctl start --silent --pgdata data --log log \
        </dev/null 3>&- || {
        tail -n 5 "$POSTGRES_DIR/log" >&2
        return 1
    }
}

# postgres_stop: ends the cluster, if there is one, and removes it.
postgres_stop() {
    [[ ${POSTGRES_DIR:-} ]] || return 0
    [[ ! -e $POSTGRES_DIR/data/postmaster.pid ]] || postgres_down immediate
    rm -rf "$POSTGRES_DIR"
    POSTGRES_DIR=
}

# The server refuses to run as root.
as_postgres() (
    cd "$POSTGRES_DIR" || exit
    ((EUID != 0)) || set -- setpriv --reuid postgres --regid postgres --init-groups "$@"
    exec "$@"
)
