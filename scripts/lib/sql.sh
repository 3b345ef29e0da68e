# shellcheck shell=bash

# sql [STATEMENTS]: runs them, or stdin, in $DB, which is a SQLite file or a postgresql:// URL.
# On both, rows print as a|b and NULL as nothing. Booleans differ, so select none.
sql() {
    if (($#)); then sql_from_stdin <<<"$1"; else sql_from_stdin; fi
}

sql_from_stdin() {
    if [[ $DB == postgresql://* ]]; then
        PGOPTIONS='-c client_min_messages=warning' psql -XqAt -v ON_ERROR_STOP=1 "$DB"
    else
        sqlite3 -batch -bail -init /dev/null -cmd '.timeout 30000' "$DB"
    fi
}
