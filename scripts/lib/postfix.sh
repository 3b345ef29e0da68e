# shellcheck shell=bash
# A private Postfix on loopback. It needs root and wait.sh, reads nothing from the machine's own
# instance, and can reach no other host.

PATH=$PATH:/usr/sbin

postfix_usable() {
    ((EUID == 0)) && command -v postconf >/dev/null
}

# postfix_start [--relay PORT] [--local USER]... [--log FILE] [PARAMETER=VALUE...]
#   --relay  hands mail for other domains to 127.0.0.1:PORT; without it such mail bounces
#   --local  delivers USER@local.test to the Maildir $POSTFIX_DIR/mail/USER/; other users there
#            are accepted, and then bounce
# Sets POSTFIX_DIR, POSTFIX_PORT, POSTFIX_LOG, and POSTFIX_CONF for `postqueue -c` and the like.
postfix_start() {
    POSTFIX_DIR=$(mktemp -d /tmp/notify-postfix.XXXXXX) || return
    POSTFIX_CONF=$POSTFIX_DIR/conf POSTFIX_LOG=$POSTFIX_DIR/log POSTFIX_PORT=$(free_port)
    local settings=() mailboxes=''
    while (($#)); do
        case $1 in
        --relay) settings+=("relayhost=[127.0.0.1]:$2" default_transport=smtp) && shift ;;
        --local) mailboxes+="$2@local.test=$2/," && shift ;;
        --log) POSTFIX_LOG=$(realpath "$2") && shift ;;
        *) settings+=("$1") ;;
        esac
        shift
    done
    [[ -z $mailboxes ]] || settings+=("virtual_mailbox_maps=inline:{$mailboxes}")

    postfix_make_folders || return
    postfix_main_cf >"$POSTFIX_CONF/main.cf"
    postfix_master_cf >"$POSTFIX_CONF/master.cf"
    ((${#settings[@]} == 0)) || postconf -c "$POSTFIX_CONF" -e "${settings[@]}" || return
    # Postfix waits for a main.cf that has only just been written to settle.
    touch -d '1 minute ago' "$POSTFIX_CONF"/*.cf

    # `postfix start` would insist on the machine's own main.cf.
    "$(postconf -d -h daemon_directory)/master" -c "$POSTFIX_CONF" </dev/null 3>&- &
    POSTFIX_PID=$!
    wait_until listening "$POSTFIX_PORT" || {
        tail -n 5 "$POSTFIX_LOG" >&2
        return 1
    }
}

# postfix_idle: whether no mail is on its way. Deferred and held mail does not count.
postfix_idle() {
    [[ -z $(find "$POSTFIX_DIR"/queue/{incoming,active,maildrop} -type f -print -quit) ]]
}

# postfix_stop: ends the instance, if there is one, and removes it. The master ends its children.
postfix_stop() {
    [[ ${POSTFIX_DIR:-} ]] || return 0
    if [[ ${POSTFIX_PID:-} ]] && kill "$POSTFIX_PID"; then
        wait "$POSTFIX_PID" 2>/dev/null || true
    fi
    rm -rf "$POSTFIX_DIR"
    POSTFIX_DIR='' POSTFIX_PID=''
}

postfix_make_folders() {
    local queue=$POSTFIX_DIR/queue
    install -d -m 755 "$POSTFIX_DIR" "$POSTFIX_CONF" "$queue" "$queue/pid" &&
        install -d -m 700 -o postfix "$POSTFIX_DIR/data" \
            "$queue"/{incoming,active,deferred,hold,corrupt,bounce,defer,trace,flush,saved,private} &&
        install -d -m 730 -o postfix -g postdrop "$queue/maildrop" &&
        install -d -m 710 -o postfix -g postdrop "$queue/public" &&
        install -d -m 755 -o nobody "$POSTFIX_DIR/mail" &&
        touch "$POSTFIX_LOG"
}

postfix_main_cf() {
    cat <<END
compatibility_level = 3.6
myhostname = relay.test
queue_directory = $POSTFIX_DIR/queue
data_directory = $POSTFIX_DIR/data
maillog_file = $POSTFIX_LOG
maillog_file_prefixes = /
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.0/8
smtpd_peername_lookup = no
smtp_dns_support_level = disabled
default_transport = error:5.4.4 this relay has no way out
in_flow_delay = 0
mydestination =
alias_maps =
alias_database =
virtual_mailbox_domains = local.test
virtual_mailbox_base = $POSTFIX_DIR/mail
virtual_uid_maps = static:$(id -u nobody)
virtual_gid_maps = static:$(id -g nobody)
smtpd_reject_unlisted_recipient = no
END
}

postfix_master_cf() {
    local service
    echo "127.0.0.1:$POSTFIX_PORT inet n - n - - smtpd"
    echo 'postlog unix-dgram n - n - 1 postlogd'
    echo 'pickup unix n - n 60 1 pickup'
    echo 'qmgr unix n - n 300 1 qmgr'
    echo 'smtp unix - - n - - smtp'
    echo 'cleanup unix n - n - 0 cleanup'
    echo 'flush unix n - n - 0 flush'
    echo 'showq unix n - n - - showq'
    echo 'virtual unix - n n - - virtual'
    for service in anvil scache; do
        echo "$service unix - - n - 1 $service"
    done
    for service in proxymap {error,retry}:error rewrite:trivial-rewrite {bounce,defer,trace}:bounce; do
        echo "${service%:*} unix - - n - 0 ${service#*:}"
    done
}
