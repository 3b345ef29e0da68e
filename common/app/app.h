/*
 * The queries that the configuration gives for the application's own tables. They run on a
 * read-only connection to app_db, or else to the ledger's database. An App serves one thread.
 */
#pragma once

#include "db/db.h"
#include "policy/contact.h"
#include "policy/intent.h"

typedef struct App App;

/* It connects when first needed, and again when a configuration names another database. */
App *app_new(void);
void app_free(App *app);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(App, app_free)

/*
 * Lends each row of a large result to `take`, which must neither wait nor use this App. After a
 * passing failure the rows start again from the first.
 */
bool app_each_row(App *app, const Config *config, const char *sql, DbTakeRow *take, void *data,
                  GError **error);

/*
 * As app_each_row, for a scan's query, which may bind :from and :to. It gives at least the rows
 * between those times, perhaps twice; the caller makes the exact cut.
 */
bool app_each_row_between(App *app, const Config *config, const char *sql, Millis from, Millis to,
                          DbTakeRow *take, void *data, GError **error);

/* The texts that the settings query returns, for config_resolve; empty if there is no query. */
json_t *app_settings(App *app, const Config *config, GError **error);

/* The query's answer for each key, from one round trip; NULL if they must be asked one by one. */
json_t *app_ask_ahead(App *app, const Config *config, const char *sql, const IntentKey *const *keys,
                      size_t count);

/*
 * Runs a query that may bind the parts of an intent's key, unless its `answer` came ahead. With
 * LOOKUP_FOUND, *row holds its columns. app_event_row does so for an event's query.
 */
Lookup app_row(App *app, const Config *config, const char *sql, const IntentKey *key,
               json_t *answer, json_t **row, GError **error);
Lookup app_event_row(App *app, const Config *config, const Event *event, const IntentKey *key,
                     json_t *answer, json_t **row, GError **error);

/* The rows of an event's "attachments" query, as db_ask_bytes gives them. */
json_t *app_attachments(App *app, const Config *config, const Event *event, const IntentKey *key,
                        GError **error);

/* Runs the route's "endpoint" query. Each text is for g_free, and stays NULL if there is none. */
Lookup app_endpoint(App *app, const Config *config, const Route *route, const IntentKey *key,
                    char **url, char **secret, GError **error);

typedef enum {
    QUERY_ENDPOINT,
    QUERY_ATTACHMENTS,
    QUERY_DIRECTORY,
    QUERY_SETTINGS,
    QUERY_EVENT,
    QUERY_EXPECT,
    QUERY_SCAN
} QueryKind;

/*
 * Checks a query's syntax, parameters and columns without running it. The error gives the cause,
 * and leaves it to the caller to say which query this is.
 */
bool app_check_query(App *app, const Config *config, QueryKind kind, const char *sql,
                     GError **error);
