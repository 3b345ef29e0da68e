# shellcheck shell=bash
# What the suites of notify-listen share.

# start_listener [COMMAND...]: under that command, if any. Sets LISTENER and LISTEN_URL, and takes
# $LISTEN_PORT if that is set.
start_listener() {
    rm -f listen.err
    background listen "$@" notify-listen --listen "127.0.0.1:${LISTEN_PORT:-0}" </dev/null
    LISTENER=$PID
    wait_until grep -qs 'listening on' listen.err
    LISTEN_URL=$(sed -n 's/.*listening on //p' listen.err)
}

# It must end cleanly, which is also when a sanitizer looks for leaks.
stop_listener() {
    kill "$LISTENER"
    finish "$LISTENER"
    assert_success
}

# ask PATH [CURL OPTION...]: prints the status, and leaves the files `answer` and `headers`.
ask() { curl -s -o answer -D headers -w '%{http_code}' "${@:2}" "$LISTEN_URL$1"; }

# post PATH [CURL OPTION...]: the body is on stdin.
post() { ask "$@" --data-binary @-; }

fate() { intent "$1" state copies_min delivery; }
message_token() { attempts "$1" message_id | sed 's/@.*//' | tail -n 1; }
facts() { sql "SELECT count(*) FROM notify_facts WHERE kind = 'evidence'"; }
