# shellcheck shell=bash
# Runs notify-sink with its files in the current folder. Needs wait.sh.

# sink_start NAME [OPTION...]: its files are NAME.log, NAME.trace, NAME.control and NAME.err.
# Sets SINK_PID, SMTP_PORT, SMTP_URL, HTTP_PORT and HTTP_URL. A NAME that ran here before gets its
# ports again, and adds to its files.
sink_start() {
    local name=$1
    SMTP_PORT=0 HTTP_PORT=0
    [[ ! -e $name.ports ]] || { sink_read_ports "$name" && rm "$name.ports"; }
    notify-sink --smtp "$SMTP_PORT" --http "$HTTP_PORT" --ports "$name.ports" --log "$name.log" \
        --trace "$name.trace" --control "$name.control" "${@:2}" </dev/null &>>"$name.err" 3>&- &
    SINK_PID=$!
    echo "$SINK_PID" >"$name.pid"
    wait_until sink_settled "$name"
    [[ -e $name.ports ]] || {
        cat "$name.err" >&2
        return 1
    }
    sink_read_ports "$name"
}

# sink_stop NAME: ends it, if it runs. Fails unless it exits cleanly.
sink_stop() {
    [[ -e $1.pid ]] || return 0
    local pid
    read -r pid <"$1.pid"
    rm "$1.pid"
    kill "$pid" && wait "$pid"
}

sink_settled() {
    [[ -e $1.ports ]] || ended "$SINK_PID"
}

sink_read_ports() {
    local ports
    read -r ports <"$1.ports"
    [[ $ports =~ \"smtp\":([0-9]+).*\"http\":([0-9]+) ]] || return
    SMTP_PORT=${BASH_REMATCH[1]} HTTP_PORT=${BASH_REMATCH[2]}
    # shellcheck disable=SC2034
    SMTP_URL=smtp://127.0.0.1:$SMTP_PORT HTTP_URL=http://127.0.0.1:$HTTP_PORT
}
