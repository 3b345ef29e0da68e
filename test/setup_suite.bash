# shellcheck shell=bash
# With NOTIFY_TEST_DB=postgres and no cluster named in NOTIFY_TEST_PG, the run gets its own.

setup_suite() {
    [[ ${NOTIFY_TEST_DB:-} == postgres && -z ${NOTIFY_TEST_PG:-} ]] || return 0
    # shellcheck source=scripts/lib/wait.sh
    source "${BASH_SOURCE[0]%/*}/../scripts/lib/wait.sh"
    # shellcheck source=scripts/lib/postgres.sh
    source "${BASH_SOURCE[0]%/*}/../scripts/lib/postgres.sh"
    postgres_create --no-fsync
    export NOTIFY_TEST_PG=$POSTGRES_URL POSTGRES_TEMPLATE=$BATS_RUN_TMPDIR/postgres
    cp -aT "$POSTGRES_DIR" "$POSTGRES_TEMPLATE"
    postgres_up
}

teardown_suite() {
    [[ -z ${POSTGRES_DIR:-} ]] || postgres_stop
}
