#!/usr/bin/env bats
# scripts/demo tells a true story.

load helpers

@test "the demo shows each outcome, settles the lost reply, survives an incident and leaves nothing behind" {
    sqlite_only
    mkdir tmp
    TMPDIR=$PWD/tmp NOTIFY_BUILD=$(realpath --relative-base "$ROOT" "$BUILD") background demo "$ROOT/scripts/demo"
    finish "$PID"
    assert_success
    assert_line --regexp 'placed order:1001 .* accepted .* 1 to ann@'
    assert_line --regexp 'placed order:1002 .* failed .* nothing'
    assert_line --regexp 'placed order:1003 .* review .* 0 or 1 .* 1 to cat@'
    refute_output --partial order:1004
    assert_line '{"account":"east-account","sender":"Shop East","template":"SMS_200"}'
    assert_line '{"account":"main-account","sender":"Shop","template":"SMS_100"}'
    assert_line --regexp ' added +accepted$'
    assert_output --regexp 'An incident.*paused.*\(main\) +51 +51 .* 2\.55.*they agree'
    # An orphan that has ended counts as gone, however late init reaps it.
    running() { ps -eo pgid=,stat=,args= | awk -v group="$PID" '$1 == group && $2 !~ /^Z/'; }
    wait_until prints '' running
    assert_equal "$(ls tmp)" ''
}
