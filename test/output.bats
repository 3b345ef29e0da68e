#!/usr/bin/env bats
# What every program's output shares, seen through notify-reconcile.

load helpers
load reconcile

setup() { setup_outbox; }

# column_of WORD: for each line of $output that has it, the terminal column where it begins.
column_of() {
    local line
    grep -- "$1" <<<"$output" | while IFS= read -r line; do wc -L <<<"${line%%"$1"*}|"; done
}

@test "tables line up with Chinese text and fit the terminal" {
    enqueue 订单:采购一千零一号 recipient=张三
    enqueue $'cafe\xcc\x81:2' recipient=u1
    enqueue "order:$(printf '很长%.0s' {1..40}):end" recipient=u1
    for width in 120 80 61; do
        NO_COLOR=1 run -0 on_terminal "$width" notify-reconcile list
        assert [ "$(wc -L <<<"$output")" -le "$width" ]
        assert_equal "$(column_of pending | uniq -c | xargs)" "3 $(column_of STATE)"
        assert_output --regexp 'order:很[很长]*…[很长]*:end'
    done
    NO_COLOR=1 run -0 on_terminal 20 notify-reconcile list
    assert [ "$(wc -L <<<"$output")" -le 20 ]
    run -0 notify-reconcile list --format table
    refute_output --partial …
}

@test "the desk's pages fit 80 columns, and have colour only on a terminal that wants it" {
    one_of_each
    for command in status 'show --since 1h' list books; do
        # shellcheck disable=SC2086
        set -- notify-reconcile $command
        run -0 on_terminal 80 "$@"
        assert_output --partial $'\e['
        NO_COLOR=1 run -0 on_terminal 80 "$@"
        refute_output --partial $'\e'
        assert [ "$(wc -L <<<"$output")" -le 80 ]
        run -0 "$@" --format table
        refute_output --partial $'\e'
    done
}

@test "control characters never reach a terminal or a spreadsheet" {
    local nasty=$'a\e[2J\n\r\a\xc2\x9b\xe2\x80\xaeb'
    enqueue "$nasty" event="$nasty" recipient="$nasty" tenant="$nasty" site="$nasty"
    run pipeline -q
    notify-reconcile retry 1 --note "$nasty"
    for command in status 'show 1' list books 'cancel 1 --note x --dry-run'; do
        for format in table csv; do
            # shellcheck disable=SC2086
            run -0 notify-reconcile $command --format "$format"
            refute_output --regexp $'[\e\r\a\xc2\x9b\xe2\x80\xae]'
        done
    done
    assert_equal "$(notify-reconcile list | jq -r .object)" "$nasty"
}

@test "CSV reads back, and has no cell that a spreadsheet would run" {
    for object in '=1+1' '+1' '-1' '@SUM(A1)' $'\t=1' '＝1' 'a,"b"' 订单; do
        enqueue "$object" priority=-3
    done
    notify-reconcile list --format csv >list.csv
    run -0 python3 -c 'import csv
for row in csv.DictReader(open("list.csv")): print(row["object"], row["priority"], row["site"], end="|")'
    assert_output "'=1+1 -3 |'+1 -3 |'-1 -3 |'@SUM(A1) -3 |' =1 -3 |'＝1 -3 |a,\"b\" -3 |订单 -3 |"
}

@test "a full disk is an error in every format" {
    enqueue order:1
    for command in list 'show 1' status; do
        for format in json table csv; do
            run -74 bash -c "notify-reconcile $command --format $format >/dev/full"
            assert_output --regexp 'standard output|stdout'
        done
    done
}
