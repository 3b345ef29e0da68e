# shellcheck shell=bash
# A throw-away MariaDB or MySQL server on loopback, for root or any other user. Needs wait.sh.

MYSQL_ENVIRONMENT=() # NAME=VALUE, for the server

# scripts/dependencies puts MySQL's server here. Debian's mysqld is MariaDB's.
: "${MYSQLD:=${BASH_SOURCE[0]%/*}/../../build/tools/mysql/bin/mysqld}"
[[ $MYSQLD == /* ]] || MYSQLD=$PWD/$MYSQLD

# mysql_start mariadb|mysql [--no-fsync] [SERVER OPTION...]: sets MYSQL_DIR, MYSQL_PORT and
# MYSQL_URL, whose user may do anything. The server's log is $MYSQL_DIR/log.
mysql_start() {
    mysql_create "$@" && mysql_up
}

# mysql_create: the same, without starting it. It is quicker if MYSQL_TEMPLATE names a copy of what
# it once made.
mysql_create() {
    MYSQL_DIR=$(mktemp -d /tmp/notify-mysql.XXXXXX) || return
    MYSQL_PORT=$(free_port)
    local kind=$1 quick=false
    shift
    [[ ${1:-} != --no-fsync ]] || { quick=true && shift; }
    local files=(--no-defaults "--user=$(id -un)" "--datadir=$MYSQL_DIR/data" "--tmpdir=$MYSQL_DIR")
    local options=(--character-set-server=utf8mb4 --innodb-flush-log-at-trx-commit=1 --sync-binlog=1)
    if [[ $kind == mysql ]]; then
        ! $quick || files+=(--innodb-redo-log-capacity=8M)
        ! $quick || options+=(--skip-log-bin --skip-innodb-doublewrite)
        MYSQL_COMMAND=("$MYSQLD" "${files[@]}" --mysqlx=OFF --cte-max-recursion-depth=10000000)
    else
        ! $quick || files+=(--innodb-log-file-size=8M)
        ! $quick || options+=(--debug-no-sync --skip-innodb-doublewrite)
        MYSQL_COMMAND=("$(PATH=$PATH:/usr/sbin command -v mariadbd)" "${files[@]}"
            --max-recursive-iterations=10000000)
    fi
    # A file for each table is most of what a new database costs.
    ! $quick || options+=(--innodb-flush-method=nosync --innodb-file-per-table=OFF
        --innodb-use-native-aio=OFF --innodb-buffer-pool-size=64M --innodb-stats-persistent=OFF)

    if [[ ${MYSQL_TEMPLATE:-} ]]; then
        cp -aT "$MYSQL_TEMPLATE" "$MYSQL_DIR" || return
    else
        echo "pw$SRANDOM$SRANDOM" >"$MYSQL_DIR/password"
        if [[ $kind == mysql ]]; then
            "$MYSQLD" "${files[@]}" --innodb-flush-method=nosync --initialize-insecure
        else
            mariadb-install-db "${files[@]}" --innodb-flush-method=nosync --debug-no-sync --skip-test-db
        fi &>"$MYSQL_DIR/log" || {
            tail -n 5 "$MYSQL_DIR/log" >&2
            return 1
        }
    fi
    local password
    password=$(<"$MYSQL_DIR/password")
    # The server runs these before it answers anybody.
    printf '%s;\n' 'CREATE DATABASE IF NOT EXISTS app' \
        "CREATE USER IF NOT EXISTS notify@'127.0.0.1' IDENTIFIED BY '$password'" \
        "GRANT ALL ON *.* TO notify@'127.0.0.1' WITH GRANT OPTION" >"$MYSQL_DIR/init.sql"
    # shellcheck disable=SC2034
    MYSQL_URL=mysql://notify:$password@127.0.0.1:$MYSQL_PORT/app
    MYSQL_COMMAND+=("${options[@]}" --bind-address=127.0.0.1 "--port=$MYSQL_PORT" --skip-name-resolve
        "--socket=$MYSQL_DIR/socket" "--init-file=$MYSQL_DIR/init.sql" --max-connections=300
        --performance-schema=OFF --default-time-zone=+00:00 "$@")
}

# mysql_down SIGNAL and mysql_up: an outage. KILL makes it a crash.
mysql_down() {
    local pid
    pid=$(<"$MYSQL_DIR/pid") && rm "$MYSQL_DIR/pid" || return
    ended "$pid" || kill "-$1" "$pid"
    wait_until mysql_gone "$pid"
}

mysql_gone() { ended "$1" && ! listening "$MYSQL_PORT"; }

mysql_up() {
    : >"$MYSQL_DIR/log"
    rm -f "$MYSQL_DIR/socket.lock" # MySQL takes a killed server that is not yet reaped for a live one
    (
        setsid env "${MYSQL_ENVIRONMENT[@]}" "${MYSQL_COMMAND[@]}" </dev/null &>>"$MYSQL_DIR/log" 3>&- &
        echo $! >"$MYSQL_DIR/pid"
    )
    WAIT_SECONDS=120 wait_until mysql_settled && ! ended "$(<"$MYSQL_DIR/pid")" && return
    tail -n 5 "$MYSQL_DIR/log" >&2
    return 1
}

mysql_settled() { grep -q 'ready for connections' "$MYSQL_DIR/log" || ended "$(<"$MYSQL_DIR/pid")"; }

# mysql_stop: ends the server, if there is one, and removes it.
mysql_stop() {
    [[ ${MYSQL_DIR:-} ]] || return 0
    [[ ! -e $MYSQL_DIR/pid ]] || mysql_down KILL
    rm -rf "$MYSQL_DIR"
    MYSQL_DIR=
}
