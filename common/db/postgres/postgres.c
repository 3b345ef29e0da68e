/* The PostgreSQL driver. */
#include "db/postgres/postgres.h"

#include <inttypes.h>
#include <string.h>

enum { EVICTION_INTERVAL = 5 * SECOND };

static void write_parameter(GString *sql, size_t number)
{
    g_string_append_printf(sql, " $%zu", number);
}

static void write_in(GString *sql, size_t number)
{
    g_string_append_printf(sql, " = ANY(?%zu)", number);
}

static void write_lock(GString *sql, DbLock lock, const char *of)
{
    g_string_append_printf(sql, " FOR UPDATE%s%s%s", of ? " OF " : "", of ? of : "",
                           lock == DB_SKIP_LOCKED ? " SKIP LOCKED" : "");
}

/* Queues shared SQL, after the rows held back. */
static Statement *queue(Postgres *self, const char *sql)
{
    batches_release(self);
    g_autoptr(GString) numbered = g_string_sized_new(512);
    long highest = 0;
    for (const char *token = sql, *end; *token; token = end) {
        end = sql_token_end(token);
        if (*token != '?') {
            g_string_append_len(numbered, token, end - token);
        } else if (g_ascii_isdigit(*end)) {
            highest = MAX(highest, strtol(end, NULL, 10));
            g_string_append_c(numbered, '$');
        } else {
            g_string_append_printf(numbered, "$%ld", ++highest);
        }
    }
    self->met_locks |= strstr(sql, "SKIP LOCKED") != NULL;
    return pipeline_add(self, numbered->str);
}

static void copy_rows(const Postgres *self, const PGresult *result, Rows *rows)
{
    rows_reset(rows, pq.nfields(result));
    for (int row = 0; row < pq.ntuples(result); row++) {
        for (int column = 0; column < pq.nfields(result); column++) {
            const char *text = pq.getvalue(result, row, column);
            g_autofree char *decoded = encoding_read(self, text);
            if (pq.getisnull(result, row, column))
                rows_add_text(rows, NULL, 0);
            else if (pq.ftype(result, column) == OID_BOOL)
                rows_add_integer(rows, *text == 't');
            else if (decoded)
                rows_add_text(rows, decoded, strlen(decoded));
            else
                rows_add_text(rows, text, pq.getlength(result, row, column));
        }
    }
}

static bool begin(Postgres *self, Purpose purpose)
{
    if (!postgres_connect(self))
        return false;
    pipeline_begin(self, purpose, db_patience(&self->db));
    return true;
}

static void postgres_run(Db *db, const char *sql, DbArgs args, const DbArgs *list, Rows *rows)
{
    Postgres *self = (Postgres *)db;
    if (!self->db.writing && !begin(self, PURPOSE_READ))
        return;
    Statement *statement = queue(self, sql);
    statement->recurs = true;
    statement_bind_each(statement, args, OID_TEXT);
    if (list)
        statement_bind_array(statement, *list);
    if (!rows)
        return;
    statement->wanted = true;
    g_autoptr(PGresult) result =
        self->db.writing ? pipeline_run(self, EX_IOERR) : pipeline_finish(self, EX_IOERR);
    copy_rows(self, result, rows);
}

static void postgres_script(Db *db, const char *sql)
{
    Postgres *self = (Postgres *)db;
    self->patience = DAY;
    queue(self, "SET LOCAL statement_timeout = 0");
    g_autofree char *block =
        g_strconcat("DO $block$ BEGIN EXECUTE $script$", sql, "$script$; END $block$", NULL);
    queue(self, block);
}

static void postgres_begin(Db *db)
{
    begin((Postgres *)db, PURPOSE_WRITE);
}

/* A transaction of its own, whose failure harms nothing and is not reported. */
static void try_aside(Postgres *self, const char *sql)
{
    GError *waiting = g_steal_pointer(&self->db.error);
    postgres_read_unasked(self);
    if (self->connection) {
        pipeline_begin(self, PURPOSE_ASK, db_patience(&self->db));
        pipeline_add(self, sql);
        pq.clear(pipeline_finish(self, EX_IOERR));
    }
    g_clear_error(&self->db.error);
    self->db.error = waiting;
}

/*
 * The server ends a transaction that idles, but no timeout covers a worker that was stopped or cut
 * off halfway through sending or receiving. The workers that its locks hold up end its session.
 */
static void evict_stalled_workers(Postgres *self)
{
    try_aside(self, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                    " WHERE application_name = '" APPLICATION_NAME "' AND usename = current_user"
                    " AND datname = current_database() AND backend_xid IS NOT NULL"
                    " AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')"
                    " AND state_change < clock_timestamp() - interval '5s'");
    self->met_locks = false;
    self->next_eviction = clock_steady() + EVICTION_INTERVAL;
}

static void postgres_end(Db *db)
{
    Postgres *self = (Postgres *)db;
    batches_release(self);
    pq.clear(pipeline_finish(self, EX_IOERR));
    if (self->met_locks && clock_steady() >= self->next_eviction)
        evict_stalled_workers(self);
}

static Millis postgres_now(Db *db)
{
    Postgres *self = (Postgres *)db;
    if (db->writing && !self->clock.fresh && !db->error)
        pq.clear(pipeline_run(self, EX_IOERR));
    else if (!db->writing && server_clock_is_old(&self->clock))
        try_aside(self, "SELECT");
    return server_clock_now(&self->clock);
}

static char *postgres_advice(Db *db)
{
    g_autoptr(Rows) rows = db_query(
        db,
        "SELECT pid, age(backend_xmin) FROM pg_stat_activity WHERE age(backend_xmin) > 10000"
        " AND (datname = current_database() OR datname IS NULL) ORDER BY 2 DESC LIMIT 1",
        DB_NO_ARGS);
    if (!rows_next(rows))
        return NULL;
    return g_strdup_printf("%s: session %s has kept a snapshot for %s transactions, and the queue "
                           "grows slower until it ends",
                           db->name, rows_text(rows, 0), rows_text(rows, 1));
}

static Db *postgres_create(const char *url, GError **error)
{
    char *name = postgres_name(url, error);
    if (!name)
        return NULL;
    Postgres *self = g_new0(Postgres, 1);
    self->db.name = name;
    self->url = g_strdup(url);
    self->queue = g_ptr_array_new_with_free_func(statement_free);
    self->batches = g_ptr_array_new_with_free_func(batch_free);
    self->prepared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return &self->db;
}

/* The first transaction sets the clock, and shows whether a pooler has a server behind it. */
static void postgres_open(Db *db)
{
    Postgres *self = (Postgres *)db;
    if (begin(self, PURPOSE_READ))
        pq.clear(pipeline_finish(self, EX_IOERR));
}

static void postgres_close(Db *db)
{
    Postgres *self = (Postgres *)db;
    postgres_disconnect(self);
    g_ptr_array_unref(self->queue);
    g_ptr_array_unref(self->batches);
    g_hash_table_unref(self->prepared);
    encoding_clear(self);
    g_free(self->snapshot);
    g_free(self->url);
}

static const Driver postgres_driver = {
    .write_parameter = write_parameter,
    .write_in = write_in,
    .write_lock = write_lock,
    .write_upsert = sql_on_conflict,
    .create = postgres_create,
    .connect = postgres_open,
    .close = postgres_close,
    .now = postgres_now,
    .begin = postgres_begin,
    .end = postgres_end,
    .run = postgres_run,
    .script = postgres_script,
    .write_row = batches_hold,
    .ask = postgres_ask,
    .ask_many = postgres_ask_many,
    .wait = postgres_wait,
    .advice = postgres_advice,
};

const Dialect postgres_dialect = {
    .name = "postgres", .schemes = {"postgresql://", "postgres://"}, .driver = &postgres_driver};
