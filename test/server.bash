# shellcheck shell=bash
# The port of the server that holds $DB.

server_port() { sed -E 's|.*:([0-9]+)/.*|\1|' <<<"$DB"; }

# through PORT: points the configuration, but not `sql`, at a proxy.
through() { configure ".db = \"${DB/:$(server_port)\//:$1/}\""; }
