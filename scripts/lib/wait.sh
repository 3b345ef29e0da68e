# shellcheck shell=bash
# Waiting on conditions, processes, and ports on loopback.

# wait_until COMMAND...: repeats it until it succeeds, for at most $WAIT_SECONDS (30).
# Its arguments are expanded once, so what must be read afresh belongs in a function.
wait_until() {
    local deadline=$((SECONDS + ${WAIT_SECONDS:-30})) pause=0.005
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "gave up waiting for: $*" >&2
            return 1
        fi
        sleep "$pause"
        pause=0.03
    done
}

# ended PID: whether the process is gone, or only waits to be reaped.
ended() {
    local stat
    ! { read -r stat <"/proc/$1/stat"; } 2>/dev/null || [[ ${stat##*) } == Z* ]]
}

# state_of PID: sets STATE as ps would. Fails unless it is a living child of this script.
state_of() {
    local stat parent
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
    stat=${stat##*) } STATE=${stat%% *} parent=${stat#* }
    [[ ${parent%% *} == "$$" && $STATE != Z ]]
}

# listening PORT [PID]: whether something listens there, in that process's network or ours.
listening() {
    grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") 0+:0000 0A" "/proc/${2:-self}"/net/tcp{,6}
}

# free_port: prints an unused port, below those that the kernel gives to clients.
free_port() {
    local port
    while port=$((10000 + SRANDOM % 20000)) && listening "$port"; do :; done
    echo "$port"
}
