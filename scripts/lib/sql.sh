# shellcheck shell=bash

# sql [STATEMENTS]: runs them, or stdin, in $DB, which is a SQLite file or a server's URL.
# On all, rows print as a|b and NULL as nothing. Booleans differ, so select none.
sql() {
    if (($#)); then sql_from_stdin <<<"$1"; else sql_from_stdin; fi
}

sql_from_stdin() {
    if [[ $DB == postgresql://* ]]; then
        PGOPTIONS='-c client_min_messages=warning' psql -XqAt -v ON_ERROR_STOP=1 "$DB"
    elif [[ $DB == mysql://* ]]; then
        sql_on_mysql
    else
        sqlite3 -batch -bail -init /dev/null -cmd '.timeout 30000' "$DB"
    fi
}

# mysql_program PROGRAM [OPTION...]: logged in to $DB, which is mysql://USER:PASSWORD@HOST:PORT/NAME.
mysql_program() {
    [[ $DB =~ //([^:]*):(.*)@([^:]*):([0-9]*)/([^?]*) ]] || return
    local part=("${BASH_REMATCH[@]}")
    MYSQL_PWD=${part[2]} "$1" --no-defaults --default-character-set=utf8mb4 \
        --user "${part[1]}" --host "${part[3]}" --port "${part[4]}" "${@:2}" "${part[5]}"
}

mysql_client() { mysql_program mariadb --skip-ssl "$@"; }

# The session reads strings and || as the other databases do.
sql_on_mysql() {
    mysql_client --batch --skip-column-names --unbuffered --binary-mode \
        --init-command "SET sql_mode = 'STRICT_ALL_TABLES,ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES'" |
        sed -uE ':null; s/(^|\t)NULL(\t|$)/\1\2/; t null
                 s/\t/|/g; s/\\\\/\x01/g; s/\\t/\t/g; s/\\n/\n/g; s/\x01/\\/g'
    return "${PIPESTATUS[0]}"
}
