/*
 * The parts of the PostgreSQL driver. A pooler may give each transaction another session, so no
 * setting outlasts a transaction, and statements stay prepared only on a direct connection.
 */
#pragma once

#include "db/driver.h"

#include <libpq-fe.h>

// clang-format off
#define LIBPQ_FUNCTIONS(X) \
    X(clear) X(connectdbParams) X(conninfoFree) X(conninfoParse) X(consumeInput) \
    X(enterPipelineMode) X(errorMessage) X(finish) X(flush) X(fname) X(ftype) \
    X(getResult) X(getisnull) X(getlength) X(getvalue) X(isBusy) X(nfields) X(parameterStatus) \
    X(ntuples) X(pipelineSync) X(resultErrorField) X(resultErrorMessage) X(resultStatus) \
    X(setNoticeProcessor) X(setnonblocking) X(socket) X(status) \
    X(setClientEncoding) X(transactionStatus) X(unescapeBytea) X(freemem) X(backendPID) \
    X(sendPrepare) X(sendQueryPrepared)
// clang-format on

/*
 * pq.finish is PQfinish, and so on. libpq is loaded when a PostgreSQL database is first opened:
 * linked, it would double the time and the memory of every short run on SQLite.
 */
typedef struct {
#define MEMBER(name) __typeof__(PQ##name) *(name);
    LIBPQ_FUNCTIONS(MEMBER)
#undef MEMBER
} Libpq;

extern Libpq pq;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, pq.clear)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PQconninfoOption, pq.conninfoFree)

/* The server's numbers for its built-in types. */
enum {
    OID_UNTYPED = 0,
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_TEXT = 25,
    OID_OID = 26,
    OID_JSON = 114,
    OID_JSONB = 3802,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_BPCHAR = 1042,
    OID_TEXT_ARRAY = 1009,
    OID_INT8_ARRAY = 1016,
    OID_TIMESTAMP = 1114,
    OID_TIMESTAMPTZ = 1184,
    OID_NUMERIC = 1700,
};

#define APPLICATION_NAME "notify-outbox"

typedef struct {
    Db db;
    char *url;
    PGconn *connection; /* NULL while there is none */
    bool was_connected;
    bool direct;             /* the session's process is the one that answered the login */
    bool any_bytes;          /* the server takes text unchecked: SQL_ASCII */
    GIConv decoder, encoder; /* NULL unless it has an encoding that we convert */

    GPtrArray *queue;   /* of Statement, not yet sent */
    GPtrArray *batches; /* rows held back, a table at a time */
    Millis patience;    /* how long the server may be silent in this transaction */
    char sqlstate[6];   /* of the last failure that the server pinned on no place in the SQL */

    GHashTable *prepared;  /* a statement's types and SQL -> its name in the session */
    Millis prepared_until; /* then they are all dropped */

    ServerClock clock;

    bool met_locks; /* waited in vain for a lock, or may have skipped one */
    Millis next_eviction;

    char *snapshot; /* as postgres_wait last saw it */
} Postgres;

/* connection.c */

/* Loads libpq. Returns the URL without its password or options, or NULL on failure. */
char *postgres_name(const char *url, GError **error);
/* Connects, unless there is a live connection. */
bool postgres_connect(Postgres *self);
void postgres_disconnect(Postgres *self);
/* Takes in what the server sent unasked, such as the end of the connection. */
void postgres_read_unasked(Postgres *self);
bool postgres_wait(Db *db, int wake_fd, Millis timeout);

/* encoding.c */

/* Sets a new connection's encoding. False if the server is lost meanwhile. */
bool encoding_choose(Postgres *self);
void encoding_clear(Postgres *self);
/* Each returns the text converted, to free; or NULL if it serves as it is. */
char *encoding_read(const Postgres *self, const char *text);
char *encoding_write(const Postgres *self, const char *text, bool in_array);

/* pipeline.c */

typedef struct {
    char *sql;
    GArray *types;      /* of Oid */
    GPtrArray *values;  /* of char *, which may be NULL */
    bool reads_session; /* its columns are the server's clock and process */
    bool recurs;        /* so it is worth keeping prepared */
    bool wanted;        /* its result is the one that the round trip returns */
    GPtrArray *results; /* if set, its result is added here */
} Statement;

typedef enum { PURPOSE_WRITE, PURPOSE_READ, PURPOSE_ASK } Purpose;

void statement_free(void *data);
/* Queues a statement whose placeholders are $1, $2... It lives until the round trip. */
Statement *pipeline_add(Postgres *self, const char *sql);
/* `longest` bounds each statement. */
void pipeline_begin(Postgres *self, Purpose purpose, Millis longest);
/* Takes `value`. */
void statement_bind(Statement *statement, Oid type, char *value);
void statement_bind_each(Statement *statement, DbArgs args, Oid text_type);

/*
 * Sends the queue and reads every answer, in one round trip. Returns the wanted result, or NULL.
 * A failure that will not pass has the status `fault`.
 */
PGresult *pipeline_run(Postgres *self, int fault);
/* As pipeline_run, and ends the transaction: with COMMIT, or after any failure with ROLLBACK. */
PGresult *pipeline_finish(Postgres *self, int fault);

/* batch.c */

void batch_free(void *data);
void batches_hold(Db *db, const DbTable *table, bool update, DbArgs row);
/* Queues one statement for each table. */
void batches_release(Postgres *self);
void statement_bind_array(Statement *statement, DbArgs elements);

/* ask.c */

void postgres_ask(Db *db, const Question *question, json_t *answer);
void postgres_ask_many(Db *db, const Question *question, size_t sets, json_t *answers);
