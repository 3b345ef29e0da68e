/* The SQLite driver. */
#include "db/driver.h"
#include "db/turns.h"

#include <errno.h>
#include <math.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_STATEMENTS = 128,
    CHECKPOINT_PAGES = 1000,
    CHECKPOINT_PATIENCE = 10,
    POLL_INTERVAL = 20,
};

typedef struct {
    Db db;
    sqlite3 *handle;
    GHashTable *statements;        /* SQL -> sqlite3_stmt */
    GHashTable *inserts, *updates; /* DbTable -> sqlite3_stmt */
    Turns turns;
    bool beginning;
    Millis patience;
    int checkpointed_at; /* the log's length, in pages, at our last checkpoint */
    int64_t data_version;
    Millis polled_at;
} Sqlite;

static void report(Sqlite *self, int status)
{
    int code = sqlite3_errcode(self->handle);
    const char *message = sqlite3_errmsg(self->handle);
    if (code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_PROTOCOL)
        db_fail(&self->db, EX_TEMPFAIL, "%s; another program held it for over %s (db_timeout)",
                message, duration_text(self->db.timeout).text);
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
        report(self, status);
    return statement;
}

static sqlite3_stmt *remember(Sqlite *self, const char *sql, sqlite3_stmt *statement)
{
    if (g_hash_table_size(self->statements) == MOST_STATEMENTS)
        g_hash_table_remove_all(self->statements);
    if (statement)
        g_hash_table_insert(self->statements, g_strdup(sql), statement);
    return statement;
}

/* Shared SQL, put into this dialect and prepared once. */
static sqlite3_stmt *statement_for(Sqlite *self, const char *sql)
{
    sqlite3_stmt *statement = g_hash_table_lookup(self->statements, sql);
    if (statement)
        return statement;
    g_autoptr(GString) own = g_string_new(sql);
    g_string_replace(own, "= ANY(?)", "IN (SELECT value FROM json_each(?))", 0);
    const char *locking = g_strrstr(own->str, "FOR UPDATE");
    if (locking)
        g_string_truncate(own, locking - own->str);
    return remember(self, sql, prepare(self, own->str, EX_IOERR));
}

static bool bind(Sqlite *self, sqlite3_stmt *statement, DbArgs args)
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
        report(self, EX_IOERR);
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
    if (!statement || !bind(self, statement, args))
        return;
    g_assert((size_t)sqlite3_bind_parameter_count(statement) == args.count);
    if (rows)
        rows_reset(rows, sqlite3_column_count(statement));
    int result;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        if (rows)
            copy_row(statement, rows);
    if (result != SQLITE_DONE)
        report(self, EX_IOERR);
    sqlite3_reset(statement);
}

static void sqlite_run(Db *db, const char *sql, DbArgs args, Rows *rows)
{
    Sqlite *self = (Sqlite *)db;
    execute(self, statement_for(self, sql), args, rows);
}

static void sqlite_run_any(Db *db, const char *sql, DbArgs keys, Rows *rows)
{
    g_autoptr(json_t) list = json_array();
    for (const DbValue *key = keys.values; key < keys.values + keys.count; key++)
        json_array_append_new(list, key->type == DB_INTEGER ? json_integer(key->integer)
                                                            : json_text_or_null(key->text));
    g_autofree char *text = json_text(list);
    sqlite_run(db, sql, DB_ARGS(DB_STR(text)), rows);
}

static void sqlite_script(Db *db, const char *sql)
{
    Sqlite *self = (Sqlite *)db;
    if (sqlite3_exec(self->handle, sql, NULL, NULL, NULL) != SQLITE_OK)
        report(self, EX_IOERR);
}

static void write_insert(GString *sql, const DbTable *table)
{
    g_string_append_printf(sql, "INSERT INTO %s (", table->name);
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append_printf(sql, "%s%s", i ? ", " : "", table->columns[i].name);
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append(sql, i ? ", ?" : ") VALUES (?");
    g_string_append_c(sql, ')');
}

static void write_update(GString *sql, const DbTable *table)
{
    g_string_append_printf(sql, "UPDATE %s", table->name);
    for (size_t i = table->key_count; i < table->column_count; i++)
        g_string_append_printf(sql, "%s %s = ?%zu", i == table->key_count ? " SET" : ",",
                               table->columns[i].name, i + 1);
    for (size_t i = 0; i < table->key_count; i++)
        g_string_append_printf(sql, " %s %s = ?%zu", i ? "AND" : "WHERE", table->columns[i].name,
                               i + 1);
}

static void write_row(Sqlite *self, GHashTable *known, void (*write)(GString *, const DbTable *),
                      const DbTable *table, DbArgs row)
{
    sqlite3_stmt *statement = g_hash_table_lookup(known, table);
    if (!statement) {
        g_autoptr(GString) sql = g_string_new(NULL);
        write(sql, table);
        statement = prepare(self, sql->str, EX_IOERR);
        g_hash_table_insert(known, (void *)table, statement);
    }
    execute(self, statement, row, NULL);
}

static void sqlite_insert(Db *db, const DbTable *table, DbArgs row)
{
    Sqlite *self = (Sqlite *)db;
    write_row(self, self->inserts, write_insert, table, row);
}

static void sqlite_update(Db *db, const DbTable *table, DbArgs row)
{
    Sqlite *self = (Sqlite *)db;
    write_row(self, self->updates, write_update, table, row);
}

static void sqlite_begin(Db *db)
{
    Sqlite *self = (Sqlite *)db;
    /* In WAL mode SQLite would go on writing to a file that nobody can open again. */
    int moved = 0;
    if (sqlite3_file_control(self->handle, "main", SQLITE_FCNTL_HAS_MOVED, &moved) == SQLITE_OK &&
        moved) {
        db_fail(db, EX_IOERR, "the file was removed or replaced while in use; start again");
        return;
    }
    turns_enter(&self->turns);
    self->beginning = true;
    sqlite_run(db, "BEGIN IMMEDIATE", DB_NO_ARGS, NULL);
    self->beginning = false;
}

static void sqlite_end(Db *db)
{
    Sqlite *self = (Sqlite *)db;
    if (sqlite3_get_autocommit(self->handle))
        return;
    if (!db->error)
        sqlite_run(db, "COMMIT", DB_NO_ARGS, NULL);
    if (!sqlite3_get_autocommit(self->handle))
        sqlite_run(db, "ROLLBACK", DB_NO_ARGS, NULL);
    turns_leave(&self->turns);
}

static json_t *column_json(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT && isfinite(sqlite3_column_double(statement, column)))
        return json_real(sqlite3_column_double(statement, column));
    return json_text_or_null((const char *)sqlite3_column_text(statement, column));
}

static json_t *row_json(sqlite3_stmt *statement)
{
    json_t *row = json_object();
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        json_object_set_new(row, sqlite3_column_name(statement, i), column_json(statement, i));
    return row;
}

static void answer_rows(Sqlite *self, sqlite3_stmt *statement, size_t limit, json_t *answer)
{
    int result;
    while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
        json_array_append_new(answer, row_json(statement));
        if (json_array_size(answer) == limit)
            break;
    }
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        report(self, EX_CONFIG);
    sqlite3_reset(statement);
}

static void sqlite_ask(Db *db, const Question *question, json_t *answer)
{
    Sqlite *self = (Sqlite *)db;
    sqlite3_stmt *statement = g_hash_table_lookup(self->statements, question->sql);
    if (!statement)
        statement = remember(self, question->sql, prepare(self, question->sql, EX_CONFIG));
    if (!statement)
        return;
    if (!sqlite3_stmt_readonly(statement))
        db_fail(db, EX_CONFIG, "a query is read-only: it must be a SELECT");
    if ((size_t)sqlite3_bind_parameter_count(statement) != question->args.count)
        db_fail(db, EX_CONFIG, "a query's parameters are written as :name");
    if (question->describe) {
        for (int i = 0; i < sqlite3_column_count(statement); i++)
            json_array_append_new(answer, json_text_or_null(sqlite3_column_name(statement, i)));
    } else if (!db->error && bind(self, statement, question->args)) {
        answer_rows(self, statement, question->limit, answer);
    }
}

static bool has_changed(Sqlite *self)
{
    g_autoptr(Rows) rows = rows_new();
    self->patience = 0;
    sqlite_run(&self->db, "PRAGMA data_version", DB_NO_ARGS, rows);
    self->patience = self->db.timeout;
    int64_t before = self->data_version;
    if (rows_next(rows))
        self->data_version = rows_integer(rows, 0);
    return self->data_version != before;
}

static bool sqlite_wait(Db *db, int wake_fd, Millis timeout)
{
    Sqlite *self = (Sqlite *)db;
    Millis deadline = clock_steady() + timeout;
    do {
        Millis next = MIN(self->polled_at + POLL_INTERVAL, deadline);
        if (db_sleep(wake_fd, next - clock_steady()))
            return false;
        self->polled_at = clock_steady();
        if (has_changed(self))
            return true;
    } while (self->polled_at < deadline);
    return false;
}

static int on_busy(void *data, int tries)
{
    Sqlite *self = data;
    return turns_wait(&self->turns, tries, self->beginning, self->patience);
}

/*
 * Copies the log into the file. Any mode but PASSIVE keeps writers out, so the bulk is done first
 * and the wait for readers is short. What cannot be done now is left to the next checkpoint.
 */
static int checkpoint(Sqlite *self, int mode)
{
    int result =
        sqlite3_wal_checkpoint_v2(self->handle, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    if (mode == SQLITE_CHECKPOINT_PASSIVE)
        return result;
    self->patience = CHECKPOINT_PATIENCE;
    result = sqlite3_wal_checkpoint_v2(self->handle, NULL, mode, NULL, NULL);
    self->patience = self->db.timeout;
    return result;
}

/* Under writers that overlap, SQLite's own passive checkpoints let the log grow without end. */
static int on_commit(void *data, G_GNUC_UNUSED sqlite3 *handle, G_GNUC_UNUSED const char *name,
                     int pages)
{
    Sqlite *self = data;
    if (pages < self->checkpointed_at)
        self->checkpointed_at = 0;
    if (pages >= self->checkpointed_at + CHECKPOINT_PAGES) {
        checkpoint(self, pages < 2 * CHECKPOINT_PAGES ? SQLITE_CHECKPOINT_PASSIVE
                                                      : SQLITE_CHECKPOINT_RESTART);
        self->checkpointed_at = pages;
    }
    return SQLITE_OK;
}

static void sqlite_scrub(Db *db)
{
    Sqlite *self = (Sqlite *)db;
    if (checkpoint(self, SQLITE_CHECKPOINT_TRUNCATE) != SQLITE_OK)
        report(self, EX_IOERR);
}

static void open_file(Sqlite *self)
{
    Db *db = &self->db;
    int flags = SQLITE_OPEN_NOMUTEX | (db->access == DB_CREATE ? SQLITE_OPEN_CREATE : 0) |
                (db->access == DB_READ_ONLY ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* spares a lock; refused after the first open */
    if (sqlite3_open_v2(db->name, &self->handle, flags, NULL) != SQLITE_OK) {
        int cause = sqlite3_system_errno(self->handle);
        db_fail(db, cause == ENOENT ? EX_NOINPUT : EX_IOERR, "%s",
                cause ? g_strerror(cause) : sqlite3_errmsg(self->handle));
        return;
    }
    self->patience = db->timeout;
    self->turns.guest = db->access != DB_OWNER;
    sqlite3_busy_handler(self->handle, on_busy, self);
    sqlite3_wal_hook(self->handle, on_commit, self);
}

static void sqlite_connect(Db *db)
{
    Sqlite *self = (Sqlite *)db;
    if (!self->handle)
        open_file(self);
    struct stat file;
    if (!db->error && db->access == DB_CREATE && stat(db->name, &file) == 0 && file.st_size == 0)
        sqlite_script(db, "PRAGMA journal_mode = WAL");
    /* EXTRA is FULL, and without WAL also syncs the journal's removal, which is the commit. */
    if (!db->error)
        sqlite_script(db, "PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON;"
                          "PRAGMA journal_size_limit = 16777216");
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
    .kind = DB_SQLITE,
    /* The cast gives it an affinity, so that '42' also equals an expression whose value is 42. */
    .placeholder_prefix = " CAST(?",
    .placeholder_suffix = " AS TEXT)",
    .connect = sqlite_connect,
    .close = sqlite_close,
    .now = sqlite_now,
    .begin = sqlite_begin,
    .end = sqlite_end,
    .run = sqlite_run,
    .run_any = sqlite_run_any,
    .script = sqlite_script,
    .insert = sqlite_insert,
    .update = sqlite_update,
    .ask = sqlite_ask,
    .wait = sqlite_wait,
    .scrub = sqlite_scrub,
};

Db *sqlite_new(const char *path)
{
    Sqlite *self = g_new0(Sqlite, 1);
    self->db = (Db){.driver = &sqlite_driver, .name = g_strdup(path)};
    self->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize);
    self->inserts = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    self->updates = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    return &self->db;
}
