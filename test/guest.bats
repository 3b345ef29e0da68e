#!/usr/bin/env bats
# shellcheck disable=SC2016
# Living in a database that is somebody else's: its tools, encodings, users and accidents.

load helpers

setup() { setup_outbox; }

@test "the printed schema holds nothing that a driver takes for a placeholder" {
    local db
    for db in app.db postgresql://; do
        notify-admin init --sql --db "$db" >schema.sql
        run -1 grep '[?%]' schema.sql
    done
}

@test "check notices a view, trigger or function that differs, and init mends it" {
    local edit edits=('s/> 262144/> 9/' 's/w.state, w.reason/w.reason AS state, w.reason/'
        's/history cannot be changed/no/')
    ! on_postgres || edits+=('s/plpgsql SECURITY DEFINER/plpgsql/' 's/{1,9}/{2,9}/')
    for edit in "${edits[@]}"; do
        notify-admin init --sql --from 2 | sed "$edit" | sql
        run -78 notify-admin check
        assert_output --regexp 'notify_[a-z_]* is not as notify-outbox defines it'
        run -0 notify-admin init
        assert_output --partial Repaired
        notify-admin check
    done
    # A tool that only strips comments and indentation changes nothing.
    notify-admin init --sql --from 2 | sed 's/^ *--.*//; s/^ *//' | sql
    notify-admin check
}
