/* Statements are queued, and sent together only when an answer is needed. */
#include "db/postgres/postgres.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>

/* A plan that was made for an empty queue must not be kept for a backlog. */
enum { PLAN_LIFE = SECOND };

#define SET(name, value) ", set_config('" name "', " value ", true)"

#define SETTINGS                                                                                   \
    "SELECT (date_part('epoch', clock_timestamp()) * 1e6)::bigint, pg_backend_pid()" SET(          \
        "statement_timeout", "$1") SET("lock_timeout", "$2")                                       \
        SET("idle_in_transaction_session_timeout", "'5s'")

/* A queue's statistics are always out of date, so the planner is held to the indexes. */
#define BY_INDEX                                                                                   \
    SET("enable_seqscan", "'off'") SET("enable_bitmapscan", "'off'") SET("jit", "'off'")
#define BY_LOOPS SET("enable_hashjoin", "'off'") SET("enable_mergejoin", "'off'")

static const char *const settings[] = {
    [PURPOSE_WRITE] = SETTINGS BY_INDEX BY_LOOPS SET("synchronous_commit", "'on'"),
    [PURPOSE_READ] = SETTINGS BY_INDEX BY_LOOPS,
    [PURPOSE_ASK] = SETTINGS SET("DateStyle", "'ISO'"),
};

/* Classes and codes of SQLSTATE after which another try may well succeed. */
static const char *const passing[] = {
    "08",    /* the connection */
    "23505", /* another inserted the same row first */
    "25P03", /* we were stopped for too long */
    "40",    /* a deadlock */
    "53300", /* too many connections */
    "55P03", /* a lock */
    "57",    /* a timeout or a shutdown */
};

void statement_free(void *data)
{
    Statement *statement = data;
    g_free(statement->sql);
    g_array_unref(statement->types);
    g_ptr_array_unref(statement->values);
    g_free(statement);
}

Statement *pipeline_add(Postgres *self, const char *sql)
{
    Statement *statement = g_new0(Statement, 1);
    statement->sql = g_strdup(sql);
    statement->types = g_array_new(false, false, sizeof(Oid));
    statement->values = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(self->queue, statement);
    return statement;
}

void statement_bind(Statement *statement, Oid type, char *value)
{
    g_array_append_val(statement->types, type);
    g_ptr_array_add(statement->values, value);
}

void statement_bind_each(Statement *statement, DbArgs args, Oid text_type)
{
    for (size_t i = 0; i < args.count; i++) {
        const DbValue *value = &args.values[i];
        if (value->type == DB_TEXT)
            statement_bind(statement, text_type, g_strdup(value->text));
        else if (value->type == DB_INTEGER)
            statement_bind(statement, OID_INT8, g_strdup_printf("%" PRId64, value->integer));
        else
            statement_bind(statement, OID_INT8, NULL);
    }
}

void pipeline_begin(Postgres *self, Purpose purpose, Millis longest)
{
    self->patience = MAX(longest, db_patience(&self->db));
    Millis lock_wait = purpose == PURPOSE_ASK ? 0 : CLAMP(self->db.timeout, 1, LONGEST_LOCK_WAIT);
    self->clock.fresh = false;
    pipeline_add(self, purpose == PURPOSE_WRITE ? "BEGIN ISOLATION LEVEL READ COMMITTED"
                                                : "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY");
    if (self->direct && clock_steady() >= self->prepared_until) {
        pipeline_add(self, "DEALLOCATE ALL");
        g_hash_table_remove_all(self->prepared);
        self->prepared_until = clock_steady() + PLAN_LIFE;
    }
    Statement *statement = pipeline_add(self, settings[purpose]);
    statement->reads_session = statement->recurs = true;
    statement_bind(statement, OID_TEXT, g_strdup_printf("%" PRId64, longest));
    statement_bind(statement, OID_TEXT, g_strdup_printf("%" PRId64, lock_wait));
}

static bool lose_connection(Postgres *self, const char *why)
{
    db_fail(&self->db, EX_TEMPFAIL, "%.*s", (int)strcspn(why, "\n"), why);
    postgres_disconnect(self);
    return false;
}

static void report(Postgres *self, const PGresult *result, int fault)
{
    const char *state = pq.resultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = pq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message) {
        lose_connection(self, pq.resultErrorMessage(result));
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(passing); i++)
        if (g_str_has_prefix(state, passing[i]))
            fault = EX_TEMPFAIL;
    /* A server that has turned read-only is being replaced, and a new connection may find that. */
    bool demoted = self->db.writing && strcmp(state, "25006") == 0;
    bool in_the_sql = pq.resultErrorField(result, PG_DIAG_STATEMENT_POSITION);
    bool cancelled = strcmp(state, "57014") == 0; /* wherever in the SQL it had got to */
    g_strlcpy(self->sqlstate, in_the_sql && !cancelled ? "" : state, sizeof self->sqlstate);
    self->met_locks |= strcmp(state, "55P03") == 0;

    bool quotes_data = g_str_has_prefix(self->sqlstate, "22");
    g_autofree char *decoded = encoding_read(self, message);
    message = decoded ? decoded : message;
    int length = (int)strcspn(message, quotes_data ? ":\"\n" : "\n");
    db_fail(&self->db, demoted ? EX_TEMPFAIL : fault, "%.*s (SQLSTATE %s)", length, message, state);
    if (demoted)
        postgres_disconnect(self);
}

static char *encoded(const Postgres *self, char *text, bool in_array)
{
    char *converted = text ? encoding_write(self, text, in_array) : NULL;
    if (converted)
        g_free(text);
    return converted ? converted : text;
}

static char *signature(const Statement *statement)
{
    g_autofree char *types = g_base64_encode((const guchar *)statement->types->data,
                                             statement->types->len * sizeof(Oid));
    return g_strconcat(types, " ", statement->sql, NULL);
}

/*
 * Adds the statement to `awaited` for each answer that it will get. `unnamed` is the signature of
 * the server's unnamed statement, which serves again within a round trip.
 */
static bool send_statement(Postgres *self, Statement *statement, char **unnamed, GPtrArray *awaited)
{
    int count = (int)statement->values->len;
    g_autofree char *key = signature(statement);
    bool named = statement->recurs && self->direct;
    const char *name = named ? g_hash_table_lookup(self->prepared, key) : "";
    if (named ? !name : g_strcmp0(key, *unnamed) != 0) {
        if (named) {
            name = g_strdup_printf("notify_%u", g_hash_table_size(self->prepared));
            g_hash_table_insert(self->prepared, g_steal_pointer(&key), (char *)name);
        } else {
            g_free(*unnamed);
            *unnamed = g_steal_pointer(&key);
        }
        if (!pq.sendPrepare(self->connection, name, statement->sql, count,
                            (const void *)statement->types->data))
            return false;
        g_ptr_array_add(awaited, statement);
    }
    g_ptr_array_add(awaited, statement);
    return pq.sendQueryPrepared(self->connection, name, count,
                                (const char *const *)statement->values->pdata, NULL, NULL, 0);
}

static bool send_queue(Postgres *self, GPtrArray *awaited)
{
    g_autofree char *unnamed = NULL;
    for (guint i = 0; i < self->queue->len; i++) {
        Statement *statement = self->queue->pdata[i];
        statement->sql = encoded(self, statement->sql, false);
        for (guint k = 0; k < statement->values->len; k++)
            statement->values->pdata[k] =
                encoded(self, statement->values->pdata[k],
                        g_array_index(statement->types, Oid, k) == OID_TEXT_ARRAY);
        if (!send_statement(self, statement, &unnamed, awaited))
            return lose_connection(self, pq.errorMessage(self->connection));
    }
    return pq.pipelineSync(self->connection) ||
           lose_connection(self, pq.errorMessage(self->connection));
}

/* Sends what is left and reads, until PQgetResult would not block. */
static bool await_result(Postgres *self)
{
    while (pq.isBusy(self->connection)) {
        int unsent = pq.flush(self->connection);
        if (unsent < 0)
            return lose_connection(self, pq.errorMessage(self->connection));
        if (!pq.isBusy(self->connection))
            break; /* flushing also reads */
        struct pollfd server = {.fd = pq.socket(self->connection),
                                .events = unsent ? POLLIN | POLLOUT : POLLIN};
        if (poll(&server, 1, (int)(self->patience + SECOND)) == 0)
            return lose_connection(self, "the server does not answer");
        if (!pq.consumeInput(self->connection))
            return lose_connection(self, pq.errorMessage(self->connection));
    }
    return true;
}

static void read_session(Postgres *self, const PGresult *result, int64_t sent_at)
{
    server_clock_set(&self->clock, pq.getvalue(result, 0, 0), sent_at);
    self->direct =
        g_ascii_strtoll(pq.getvalue(result, 0, 1), NULL, 10) == pq.backendPID(self->connection);
}

static PGresult *read_results(Postgres *self, const GPtrArray *awaited, int64_t sent_at, int fault)
{
    g_autoptr(PGresult) wanted = NULL;
    for (guint i = 0; self->connection && await_result(self);) {
        g_autoptr(PGresult) result = pq.getResult(self->connection);
        ExecStatusType status = pq.resultStatus(result);
        if (!result && ++i > awaited->len) {
            lose_connection(self, "the server's answer broke off");
        } else if (status == PGRES_PIPELINE_SYNC) {
            break;
        } else if (status == PGRES_TUPLES_OK) {
            const Statement *statement = awaited->pdata[i];
            if (statement->reads_session)
                read_session(self, result, sent_at);
            if (statement->wanted)
                wanted = g_steal_pointer(&result);
            else if (statement->results)
                g_ptr_array_add(statement->results, g_steal_pointer(&result));
        } else if (result && status == PGRES_FATAL_ERROR) {
            report(self, result, fault);
        }
    }
    return self->db.error ? NULL : g_steal_pointer(&wanted);
}

PGresult *pipeline_run(Postgres *self, int fault)
{
    int64_t sent_at = g_get_monotonic_time();
    g_autoptr(GPtrArray) awaited = g_ptr_array_new();
    PGresult *result =
        send_queue(self, awaited) ? read_results(self, awaited, sent_at, fault) : NULL;
    g_ptr_array_set_size(self->queue, 0);
    return result;
}

PGresult *pipeline_finish(Postgres *self, int fault)
{
    PGresult *result = NULL;
    if (!self->db.error) {
        pipeline_add(self, "COMMIT");
        result = pipeline_run(self, fault);
    }
    if (self->db.error)
        self->prepared_until = 0; /* it is not known which of them the server has */
    g_ptr_array_set_size(self->queue, 0);
    if (self->connection && pq.transactionStatus(self->connection) != PQTRANS_IDLE) {
        pipeline_add(self, "ROLLBACK");
        pq.clear(pipeline_run(self, fault));
    }
    return result;
}
