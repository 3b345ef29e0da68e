/*
 * The parts of the driver for MySQL and MariaDB. Values are written into the SQL as literals, so
 * that a transaction's statements can travel together.
 */
#pragma once

#include "db/driver.h"

#include <mysql.h>

// clang-format off
#define CONNECTOR_FUNCTIONS(X) \
    X(close) X(errno) X(error) X(fetch_fields) X(fetch_lengths) X(fetch_row) X(free_result) \
    X(get_server_version) X(get_socket) X(get_ssl_cipher) X(init) X(more_results) X(next_result) \
    X(num_fields) X(options) X(read_query_result) X(real_connect) X(send_query) X(server_init) \
    X(sqlstate) X(stmt_close) X(stmt_init) X(stmt_prepare) X(stmt_result_metadata) \
    X(store_result) X(warning_count)
// clang-format on

/* MariaDB Connector/C, which is loaded when such a database is first opened. */
typedef struct {
#define MEMBER(name) __typeof__(mysql_##name) *mysql_##name;
    CONNECTOR_FUNCTIONS(MEMBER)
#undef MEMBER
    __typeof__(mariadb_field_attr) *field_attr;
} Connector;

extern Connector client;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(MYSQL_RES, client.mysql_free_result)

/* Errors that the connector's header lacks, or has by changing names. */
enum { MYSQL_QUERY_TIMEOUT = 3024, MYSQL_NEEDS_TLS = 3159, MYSQL_IDLE_TOO_LONG = 4031 };
enum { MARIADB_RESULT_INCOMPLETE = 1931 };

typedef enum { TLS_OFF, TLS_UNVERIFIED, TLS_VERIFIED } MysqlTls;

/* What a URL says. A string that it leaves out is NULL. */
typedef struct {
    char *user, *password, *host, *database, *socket, *ca, *certificate, *key;
    int port;
    MysqlTls tls;
} MysqlUrl;

/* One connection. */
typedef struct {
    Db *db;
    const MysqlUrl *url;
    bool asking;   /* for the application's queries: read-only, and in the server's own sql_mode */
    MYSQL *handle; /* NULL while there is none */
    bool was_connected, is_mariadb;
    bool joins_by_pipes; /* it is known to read || as standard SQL does */
    Millis patience;     /* how long the server may take to begin its answer */
    unsigned code;       /* of the last failure */
    char limits[96];     /* the statement that last set the session's limits */
} Link;

typedef struct {
    Db db;
    MysqlUrl url;
    Link ledger, asking; /* each is opened when it is first needed */

    GString *queue;     /* statements not yet sent */
    GPtrArray *batches; /* rows held back */
    bool scripted;      /* this transaction has changed the schema, under a lock of the session's */

    ServerClock clock;
} Mysql;

/* url.c */

/* Returns the URL without its password or options, or NULL on failure. */
char *mysql_url_parse(const char *text, MysqlUrl *url, GError **error);
void mysql_url_clear(MysqlUrl *url);

/* link.c */

bool connector_load(GError **error);
/* Connects, unless there is a live connection. */
bool link_open(Link *link);
void link_close(Link *link);

/*
 * One round trip. Returns the rows of the last statement that has any, or NULL; and in `first`,
 * which may be NULL, those of the first. A failure that will not pass has the status `fault`.
 */
MYSQL_RES *link_run(Link *link, const char *sql, int fault, MYSQL_RES **first);
/* Fails with the handle's last error. */
void link_report(Link *link, int fault);

/* statements.c */

typedef void WriteValue(GString *sql, const DbValue *value);
WriteValue mysql_write_literal;
/* Appends `text` with its arguments in place. The list, which may be NULL, is the last of them. */
void mysql_expand(GString *sql, const char *text, DbArgs args, const DbArgs *list,
                  WriteValue *write_value);

void mysql_batch_free(void *data);
/* Holds a row back. True when enough are held that they should be sent. */
bool mysql_hold_row(GPtrArray *batches, const DbTable *table, bool update, DbArgs row);
/* Appends one statement for each batch, and empties them. */
void mysql_release_rows(GPtrArray *batches, GString *sql);

/* ask.c */

void mysql_ask(Db *db, const Question *question, json_t *answer);
