# shellcheck shell=bash
# Make-believe machines, each with its own network and process ids, cabled to the caller's network
# namespace. That should be a private one, as from `unshare --net`. Needs root and wait.sh.

MACHINE_KEEPERS=() MACHINE_INITS=()

# machine_start N: the caller is 10.0.N.1 to it. It lasts until machines_stop, or the caller's end.
machine_start() {
    setpriv --pdeathsig KILL unshare --net --pid --mount-proc --kill-child sleep infinity &
    disown $!
    MACHINE_KEEPERS+=($!)
    wait_until machine_booted $!
    MACHINE_INITS[$1]=$CHILD
    ip link add "cable$1" type veth peer name eth0 netns "$CHILD"
    ip address add "10.0.$1.1/24" dev "cable$1"
    ip link set "cable$1" up
    printf '%s\n' "address add 10.0.$1.2/24 dev eth0" 'link set eth0 up' 'link set lo up' |
        nsenter --target "$CHILD" --net ip -batch -
}

machine_booted() {
    find_child "$1" && [[ $(<"/proc/$CHILD/comm") == sleep ]]
}

# find_child PID: sets CHILD to the process's first child, if it has one.
find_child() {
    CHILD=
    { read -r CHILD _ <"/proc/$1/task/$1/children"; } 2>/dev/null || true
    [[ $CHILD ]]
}

# machine_exec N COMMAND...: replaces the shell. The command is then its child, and shares its fate.
machine_exec() {
    exec nsenter --target "${MACHINE_INITS[$1]}" --net --pid --mount --wdns="$PWD" "${@:2}"
}

# machine_forward N PORT: the machine's loopback port leads to the caller's, and not by the cable.
machine_forward() {
    local socket=machine$1-$2.socket
    setpriv --pdeathsig KILL socat "UNIX-LISTEN:$socket,fork,backlog=128" \
        "TCP:127.0.0.1:$2,nodelay" 2>/dev/null &
    disown $!
    machine_exec "$1" socat "TCP-LISTEN:$2,bind=127.0.0.1,fork,nodelay,backlog=128" \
        "UNIX-CONNECT:$socket" 2>/dev/null &
    disown $!
    wait_until test -S "$socket"
    wait_until listening "$2" "${MACHINE_INITS[$1]}"
}

# machine_cable N up|down: while it is down packets vanish, and neither end is told.
machine_cable() {
    if [[ $2 == down ]]; then
        ip address del "10.0.$1.1/24" dev "cable$1"
    else
        ip address add "10.0.$1.1/24" dev "cable$1"
    fi
}

# Every process of a machine ends with its first one, and that with its keeper.
machines_stop() {
    ((${#MACHINE_KEEPERS[@]} == 0)) || kill -KILL "${MACHINE_KEEPERS[@]}"
    MACHINE_KEEPERS=() MACHINE_INITS=()
}
