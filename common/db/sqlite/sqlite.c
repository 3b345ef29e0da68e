/* The SQLite driver: statements and transactions. */
#include "db/sqlite/sqlite.h"

#include "base/redact.h"

#define MOVED "the file was removed or replaced while in use; start again"

enum { MOST_STATEMENTS = 128 };

void sqlite_report(Sqlite *self, int status)
{
    int code = sqlite3_errcode(self->handle);
    bool hurried = self->db.query_timeout && self->patience < self->db.timeout;
    char message[512]; /* an error in a query may quote a row */
    redact(message, sizeof message, sqlite3_errmsg(self->handle), NULL);
    if (code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_PROTOCOL)
        db_fail(&self->db, EX_TEMPFAIL, "%s; another program held it for over %s (%s)", message,
                duration_text(hurried ? self->db.query_timeout : self->db.timeout).text,
                hurried ? "query_timeout" : "db_timeout");
    else if (code == SQLITE_READONLY || code == SQLITE_CANTOPEN)
        db_fail(&self->db, EX_IOERR, "%s; check this user's rights to the file and its folder",
                message);
    else if (code == SQLITE_NOTADB)
        db_fail(&self->db, EX_NOINPUT, "%s", message);
    else
        db_fail(&self->db, code == SQLITE_ERROR ? status : EX_IOERR, "%s", message);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static sqlite3_stmt *prepare(Sqlite *self, const char *sql, int status)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(self->handle, sql, -1, &statement, NULL) != SQLITE_OK)
        sqlite_report(self, status);
    return statement;
}

sqlite3_stmt *sqlite_prepare(Sqlite *self, const char *sql, int status)
{
    sqlite3_stmt *statement = g_hash_table_lookup(self->statements, sql);
    if (statement)
        return statement;
    if (g_hash_table_size(self->statements) == MOST_STATEMENTS)
        g_hash_table_remove_all(self->statements);
    if ((statement = prepare(self, sql, status)))
        g_hash_table_insert(self->statements, g_strdup(sql), statement);
    return statement;
}

bool sqlite_bind(Sqlite *self, sqlite3_stmt *statement, DbArgs args)
{
    int result = SQLITE_OK;
    for (int i = 0; i < (int)args.count && result == SQLITE_OK; i++) {
        const DbValue *value = &args.values[i];
        if (value->type == DB_INTEGER)
            result = sqlite3_bind_int64(statement, i + 1, value->integer);
        else if (value->type == DB_TEXT)
            result = sqlite3_bind_text(statement, i + 1, value->text, -1, SQLITE_STATIC);
        else
            result = sqlite3_bind_null(statement, i + 1);
    }
    if (result != SQLITE_OK)
        sqlite_report(self, EX_IOERR);
    return result == SQLITE_OK;
}

static void copy_row(sqlite3_stmt *statement, Rows *rows)
{
    for (int i = 0, count = sqlite3_column_count(statement); i < count; i++) {
        sqlite3_value *value = sqlite3_column_value(statement, i);
        int type = sqlite3_value_type(value);
        if (type == SQLITE_INTEGER) {
            rows_add_integer(rows, sqlite3_value_int64(value));
        } else if (type == SQLITE_NULL) {
            rows_add_text(rows, NULL, 0);
        } else {
            const char *text = (const char *)sqlite3_value_text(value);
            rows_add_text(rows, text, sqlite3_value_bytes(value));
        }
    }
}

static void execute(Sqlite *self, sqlite3_stmt *statement, DbArgs args, Rows *rows)
{
    if (!statement || !sqlite_bind(self, statement, args))
        return;
    if (rows)
        rows_reset(rows, sqlite3_column_count(statement));
    int result;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        if (rows)
            copy_row(statement, rows);
    if (result != SQLITE_DONE)
        sqlite_report(self, EX_IOERR);
    sqlite3_reset(statement);
}

static void write_parameter(GString *sql, size_t number)
{
    g_string_append_printf(sql, " ?%zu", number);
}

static void write_in(GString *sql, size_t number)
{
    g_string_append_printf(sql, " IN (SELECT value FROM json_each(?%zu))", number);
}

static char *list_text(const DbArgs *list)
{
    g_autoptr(json_t) array = json_array();
    for (const DbValue *key = list->values; key < list->values + list->count; key++)
        json_array_append_new(array, key->type == DB_INTEGER ? json_integer(key->integer)
                                                             : json_text_or_null(key->text));
    return json_text(array);
}

static void run(Db *db, const char *sql, DbArgs args, const DbArgs *list, Rows *rows)
{
    Sqlite *self = (Sqlite *)db;
    if (self->moved && !db->writing) {
        db_fail(db, EX_IOERR, MOVED);
        return;
    }
    sqlite3_stmt *statement = sqlite_prepare(self, sql, EX_IOERR);
    if (!statement)
        return;
    int count = (int)args.count + (list != NULL);
    g_assert(sqlite3_bind_parameter_count(statement) == count);
    if (list && sqlite3_bind_text(statement, count, list_text(list), -1, g_free) != SQLITE_OK)
        sqlite_report(self, EX_IOERR);
    else
        execute(self, statement, args, rows);
}

void sqlite_run(Db *db, const char *sql, Rows *rows)
{
    run(db, sql, DB_NO_ARGS, NULL, rows);
}

void sqlite_script(Db *db, const char *sql)
{
    Sqlite *self = (Sqlite *)db;
    if (sqlite3_exec(self->handle, sql, NULL, NULL, NULL) != SQLITE_OK)
        sqlite_report(self, EX_IOERR);
}

/* Any failure rolls the transaction back, so OR FAIL spares a journal for each statement. */
static void write_insert(GString *sql, const DbTable *table)
{
    g_string_append_printf(sql, "INSERT OR FAIL INTO %s (", table->name);
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append_printf(sql, "%s%s", i ? ", " : "", table->columns[i].name);
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append(sql, i ? ", ?" : ") VALUES (?");
    g_string_append_c(sql, ')');
}

static void write_update(GString *sql, const DbTable *table)
{
    g_string_append_printf(sql, "UPDATE OR FAIL %s", table->name);
    for (size_t i = table->key_count; i < table->column_count; i++)
        g_string_append_printf(sql, "%s %s = ?%zu", i == table->key_count ? " SET" : ",",
                               table->columns[i].name, i + 1);
    for (size_t i = 0; i < table->key_count; i++)
        g_string_append_printf(sql, " %s %s = ?%zu", i ? "AND" : "WHERE", table->columns[i].name,
                               i + 1);
}

static void write_row(Db *db, const DbTable *table, bool update, DbArgs row)
{
    Sqlite *self = (Sqlite *)db;
    GHashTable *known = update ? self->updates : self->inserts;
    sqlite3_stmt *statement = g_hash_table_lookup(known, table);
    if (!statement) {
        g_autoptr(GString) sql = g_string_new(NULL);
        (update ? write_update : write_insert)(sql, table);
        statement = prepare(self, sql->str, EX_IOERR);
        g_hash_table_insert(known, (void *)table, statement);
    }
    execute(self, statement, row, NULL);
}

static void sqlite_begin(Db *db)
{
    Sqlite *self = (Sqlite *)db;
    if (sqlite_has_moved(self)) {
        db_fail(db, EX_IOERR, MOVED);
        return;
    }
    write_gaps_enter(&self->gaps);
    self->beginning = true;
    sqlite_run(db, "BEGIN IMMEDIATE", NULL);
    self->beginning = false;
    write_gaps_locked(&self->gaps);
}

static void sqlite_end(Db *db)
{
    Sqlite *self = (Sqlite *)db;
    if (sqlite3_get_autocommit(self->handle))
        return;
    if (!db->error)
        sqlite_run(db, "COMMIT", NULL);
    if (!sqlite3_get_autocommit(self->handle))
        sqlite_run(db, "ROLLBACK", NULL);
    write_gaps_leave(&self->gaps);
    sqlite_tend_log(self);
}

static Db *sqlite_create(const char *path, G_GNUC_UNUSED GError **error)
{
    Sqlite *self = g_new0(Sqlite, 1);
    self->db.name = g_strdup(path);
    self->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    self->inserts = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    self->updates = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    return &self->db;
}

static void sqlite_close(Db *db)
{
    Sqlite *self = (Sqlite *)db;
    g_hash_table_unref(self->statements);
    g_hash_table_unref(self->inserts);
    g_hash_table_unref(self->updates);
    sqlite3_close(self->handle);
}

static Millis sqlite_now(G_GNUC_UNUSED Db *db)
{
    return clock_wall();
}

static const Driver sqlite_driver = {
    .write_parameter = write_parameter,
    .write_in = write_in,
    .write_upsert = sql_on_conflict,
    .create = sqlite_create,
    .connect = sqlite_connect,
    .close = sqlite_close,
    .now = sqlite_now,
    .begin = sqlite_begin,
    .end = sqlite_end,
    .run = run,
    .script = sqlite_script,
    .write_row = write_row,
    .ask = sqlite_ask,
    .wait = sqlite_wait,
    .scrub = sqlite_scrub,
    .advice = sqlite_advice,
};

const Dialect sqlite_dialect = {
    .name = "sqlite", .is_file = true, .loose_types = true, .driver = &sqlite_driver};
