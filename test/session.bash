# shellcheck shell=bash
# A connection to $DB that stays open, as an application's does in the middle of a transaction.

open_session() {
    mkfifo session.in
    exec {SESSION}<>session.in
    background session sql <session.in
}

# in_session STATEMENTS: returns once they have run.
in_session() {
    local mark=done-$SRANDOM
    echo "$1; SELECT '$mark';" >&"$SESSION"
    wait_until grep -q "$mark" session.out
}
