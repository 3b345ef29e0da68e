# shellcheck shell=bash

# each_fault ROUTE COLUMN...: tries each line of stdin on one new message. A line is the sink's
# fault, " => ", those columns of the attempt, the intent's state, the copies and the exit status.
each_fault() {
    local line rows n=0 before status found
    mapfile -t rows
    add_contacts "${#rows[@]}"
    for line in "${rows[@]}"; do
        n=$((n + 1)) before=$(copies)
        clear_faults
        xargs notify-sink fault --control sink.control <<<"${line% => *}"
        enqueue "order:$n" "recipient=u$n"
        run pipeline
        found="$(attempts "order:$n" "${@:2}")|$(intent "order:$n" state) $(($(copies) - before)) $status"
        assert_equal "${line% => *} => $found" "$line"
        [[ $found != *'|pending '* ]] || notify-reconcile cancel --object "order:$n" --note next >/dev/null
        ((status == 0)) || notify-admin resume "$1" >/dev/null
    done
}
