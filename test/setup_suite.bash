# shellcheck shell=bash
# Unless NOTIFY_TEST_PG or NOTIFY_TEST_MYSQL names a server for NOTIFY_TEST_DB, the run gets its own.

setup_suite() {
    local lib=${BASH_SOURCE[0]%/*}/../scripts/lib
    # shellcheck source=scripts/lib/wait.sh
    source "$lib/wait.sh"
    # shellcheck source=scripts/lib/postgres.sh
    source "$lib/postgres.sh"
    # shellcheck source=scripts/lib/mysql.sh
    source "$lib/mysql.sh"
    # The suites' queries join texts with ||.
    export MYSQL_SUITE_MODE=--sql-mode=STRICT_TRANS_TABLES,PIPES_AS_CONCAT
    [[ ${NOTIFY_TEST_DB:-} != mysql ]] ||
        cc -shared -fPIC -o "$BATS_RUN_TMPDIR/shifted_clock.so" "${BASH_SOURCE[0]%/*}/peers/shifted_clock.c"
    case ${NOTIFY_TEST_DB:-} in
    postgres) [[ ${NOTIFY_TEST_PG:-} ]] || start_postgres ;;
    mariadb | mysql) [[ ${NOTIFY_TEST_MYSQL:-} ]] || start_mysql ;;
    esac
}

start_postgres() {
    postgres_create --no-fsync
    export NOTIFY_TEST_PG=$POSTGRES_URL POSTGRES_TEMPLATE=$BATS_RUN_TMPDIR/postgres
    cp -aT "$POSTGRES_DIR" "$POSTGRES_TEMPLATE"
    postgres_up
}

start_mysql() {
    mysql_create "$NOTIFY_TEST_DB" --no-fsync "$MYSQL_SUITE_MODE"
    export NOTIFY_TEST_MYSQL=$MYSQL_URL MYSQL_TEMPLATE=$BATS_RUN_TMPDIR/mysql
    cp -aT "$MYSQL_DIR" "$MYSQL_TEMPLATE"
    mysql_up
}

teardown_suite() {
    postgres_stop
    mysql_stop
}
