/* The driver for MySQL and MariaDB. Statements are queued until an answer is needed. */
#include "db/mysql/mysql.h"

#include <inttypes.h>
#include <mysqld_error.h>

enum { MOST_QUEUED = 1024 * 1024, POLL_INTERVAL = 50 };

#define READ_CLOCK "SELECT timestampdiff(microsecond, '1970-01-01', utc_timestamp(6))"

static void write_parameter(GString *sql, size_t number)
{
    g_string_append_printf(sql, " ?%zu ", number);
}

static void write_in(GString *sql, size_t number)
{
    g_string_append_printf(sql, " IN (?%zu)", number);
}

/*
 * The planner would rather scan a small table, and a scan waits for every row that another holds.
 * So rows that are locked by a list are taken from the first table, by its primary key.
 */
static void write_lock(GString *sql, DbLock lock, G_GNUC_UNUSED const char *of)
{
    const char *from = strstr(sql->str, " FROM ");
    const char *where = from ? strstr(from, " WHERE ") : NULL;
    if (where && strstr(where, " IN (?")) {
        const char *join = g_strstr_len(from, where - from, " JOIN ");
        g_string_insert(sql, (join ? join : where) - sql->str, " FORCE INDEX (PRIMARY)");
        if (join)
            g_string_insert(
                g_string_insert(sql, strstr(sql->str, " ON ") - sql->str, " FORCE INDEX (PRIMARY)"),
                strlen("SELECT"), " STRAIGHT_JOIN");
    }
    g_string_append(sql, lock == DB_SKIP_LOCKED ? " FOR UPDATE SKIP LOCKED" : " FOR UPDATE");
}

/* INSERT IGNORE would also ignore errors, and take a shared lock that invites a deadlock. */
static void write_upsert(GString *sql, const char *key, const char *set)
{
    g_string_append(sql, " ON DUPLICATE KEY UPDATE ");
    int length = (int)strcspn(key, ",");
    if (set)
        g_string_append(sql, set);
    else
        g_string_append_printf(sql, "%.*s = %.*s", length, key, length, key);
}

/* DELETE ... WHERE IN would visit, and wait for, rows that are not to go. */
static void write_delete(GString *sql, const char *table, const char *key, const char *select)
{
    g_string_append_printf(
        sql, "DELETE t FROM (%s) AS doomed STRAIGHT_JOIN %s t FORCE INDEX (PRIMARY) USING (%s)",
        select, table, key);
}

/* Sends the queue, which begins by reading the clock unless that is fresh. */
static MYSQL_RES *flush(Mysql *self)
{
    mysql_release_rows(self->batches, self->queue);
    g_autoptr(MYSQL_RES) clock = NULL;
    MYSQL_RES *result = NULL;
    int64_t sent_at = g_get_monotonic_time();
    if (self->queue->len && !self->db.error)
        result =
            link_run(&self->ledger, self->queue->str, EX_IOERR, self->clock.fresh ? NULL : &clock);
    MYSQL_ROW reading = clock ? client.mysql_fetch_row(clock) : NULL;
    if (reading)
        server_clock_set(&self->clock, reading[0], sent_at);
    g_string_truncate(self->queue, 0);
    return result;
}

static void flush_only(Mysql *self)
{
    g_autoptr(MYSQL_RES) unwanted = flush(self);
    (void)unwanted;
}

static bool start(Mysql *self, const char *sql)
{
    if (!link_open(&self->ledger))
        return false;
    self->ledger.patience = db_patience(&self->db);
    self->clock.fresh = false;
    g_string_printf(self->queue, "%s" READ_CLOCK ";", sql);
    return true;
}

static void copy_rows(MYSQL_RES *result, Rows *rows)
{
    unsigned count = result ? client.mysql_num_fields(result) : 0;
    rows_reset(rows, (int)count);
    for (MYSQL_ROW row; result && (row = client.mysql_fetch_row(result));) {
        const unsigned long *lengths = client.mysql_fetch_lengths(result);
        for (unsigned i = 0; i < count; i++)
            rows_add_text(rows, row[i], lengths[i]);
    }
}

static void run(Db *db, const char *sql, DbArgs args, const DbArgs *list, Rows *rows)
{
    Mysql *self = (Mysql *)db;
    if (!db->writing && !start(self, ""))
        return;
    mysql_release_rows(self->batches, self->queue);
    mysql_expand(self->queue, sql, args, list, mysql_write_literal);
    g_string_append(self->queue, "\n;");
    if (!rows && self->queue->len < MOST_QUEUED)
        return;
    g_autoptr(MYSQL_RES) result = flush(self);
    if (rows)
        copy_rows(result, rows);
}

static void write_row(Db *db, const DbTable *table, bool update, DbArgs row)
{
    if (mysql_hold_row(((Mysql *)db)->batches, table, update, row))
        flush_only((Mysql *)db);
}

/* Each change of the schema commits by itself, so a script that broke off is run again. */
static bool is_done_already(unsigned code)
{
    return code == ER_TABLE_EXISTS_ERROR || code == ER_DUP_FIELDNAME || code == ER_DUP_KEYNAME ||
           code == ER_TRG_ALREADY_EXISTS;
}

/* With a binary log a trigger takes SUPER, which managed services withhold. We depend on none. */
static bool is_withheld_guard(unsigned code, const char *statement)
{
    return (code == ER_BINLOG_CREATE_ROUTINE_NEED_SUPER || code == ER_TABLEACCESS_DENIED_ERROR) &&
           (strstr(statement, "CREATE TRIGGER") || strstr(statement, " REFERENCES "));
}

/* The lock lets one change of the schema go at a time, and lasts until the transaction's end. */
static void script(Db *db, const char *sql)
{
    Mysql *self = (Mysql *)db;
    self->scripted = true;
    if (!db_query_integer(db, "SELECT get_lock(sha2(concat('notify ', database()), 224), 2)",
                          DB_NO_ARGS))
        db_fail(db, EX_TEMPFAIL, "another program is changing the schema");
    self->ledger.patience = DAY;
    g_auto(GStrv) statements = g_strsplit(sql, ";\n", -1);
    for (char **each = statements; *each && !db->error; each++) {
        if (!*g_strstrip(*each))
            continue;
        g_string_assign(self->queue, *each);
        flush_only(self);
        if (is_done_already(self->ledger.code) || is_withheld_guard(self->ledger.code, *each))
            g_clear_error(&db->error);
    }
}

/* While a transaction is open, the server ends a session that idles, and so frees its locks. */
static void begin(Db *db)
{
    start((Mysql *)db, "SET wait_timeout = 5; START TRANSACTION;");
}

static void end(Db *db)
{
    Mysql *self = (Mysql *)db;
    const char *after = self->scripted ? "SET wait_timeout = DEFAULT; DO release_all_locks()"
                                       : "SET wait_timeout = DEFAULT";
    self->scripted = false;
    mysql_release_rows(self->batches, self->queue);
    g_string_append_printf(self->queue, "COMMIT; %s", after);
    flush_only(self);
    if (db->error && self->ledger.handle) {
        g_autofree char *sql = g_strconcat("ROLLBACK; ", after, NULL);
        link_run(&self->ledger, sql, EX_IOERR, NULL);
        if (self->ledger.code)
            link_close(&self->ledger);
    }
}

static void read_clock(Db *db)
{
    if (start((Mysql *)db, ""))
        flush_only((Mysql *)db);
}

static Millis now(Db *db)
{
    Mysql *self = (Mysql *)db;
    if (db->writing && !self->clock.fresh) {
        flush_only(self);
    } else if (!db->writing && !db->error && self->ledger.handle &&
               server_clock_is_old(&self->clock)) {
        read_clock(db);
        g_clear_error(&db->error); /* the next read meets the same trouble, if it lasts */
    }
    return server_clock_now(&self->clock);
}

/* The server tells nobody of a commit. */
static bool wait_a_while(G_GNUC_UNUSED Db *db, int wake_fd, Millis timeout)
{
    return !db_sleep(wake_fd, MIN(timeout, POLL_INTERVAL));
}

static char *advice(Db *db)
{
    g_autoptr(Rows) rows =
        db_query(db,
                 "SELECT concat_ws(', ',"
                 " if(@@innodb_flush_log_at_trx_commit IN (0, 2), 'innodb_flush_log_at_trx_commit "
                 "= 1', NULL),"
                 " if(@@log_bin AND @@sync_binlog <> 1, 'sync_binlog = 1', NULL))",
                 DB_NO_ARGS);
    if (!rows_next(rows) || !*rows_text(rows, 0))
        return NULL;
    return g_strdup_printf("%s can lose commits in a crash, and with them intents or the record "
                           "of a message that has left; set on the server: %s",
                           db->name, rows_text(rows, 0));
}

static void connect_first(Db *db)
{
    if (db->access == DB_READ_ONLY)
        link_open(&((Mysql *)db)->asking);
    else
        read_clock(db);
}

static void close_all(Db *db)
{
    Mysql *self = (Mysql *)db;
    link_close(&self->ledger);
    link_close(&self->asking);
    mysql_url_clear(&self->url);
    g_string_free(self->queue, true);
    g_ptr_array_unref(self->batches);
}

static Db *create(const char *location, GError **error)
{
    MysqlUrl url = {0};
    char *name = connector_load(error) ? mysql_url_parse(location, &url, error) : NULL;
    if (!name) {
        mysql_url_clear(&url);
        return NULL;
    }
    Mysql *self = g_new(Mysql, 1);
    *self = (Mysql){.db.name = name,
                    .url = url,
                    .ledger = {.db = &self->db, .url = &self->url},
                    .asking = {.db = &self->db, .url = &self->url, .asking = true},
                    .queue = g_string_new(NULL),
                    .batches = g_ptr_array_new_with_free_func(mysql_batch_free)};
    return &self->db;
}

static const Driver mysql_driver = {
    .write_parameter = write_parameter,
    .write_in = write_in,
    .write_lock = write_lock,
    .write_upsert = write_upsert,
    .write_delete = write_delete,
    .create = create,
    .connect = connect_first,
    .close = close_all,
    .now = now,
    .begin = begin,
    .end = end,
    .run = run,
    .script = script,
    .write_row = write_row,
    .ask = mysql_ask,
    .wait = wait_a_while,
    .advice = advice,
};

const Dialect mysql_dialect = {.name = "mysql",
                               .schemes = {"mysql://", "mariadb://"},
                               .longest_id = 255,
                               .driver = &mysql_driver};
