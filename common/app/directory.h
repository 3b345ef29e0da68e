/* Whom a recipient is, and what the application's own tables say at this moment. */
#pragma once

#include "db/db.h"
#include "policy/contact.h"
#include "policy/intent.h"

typedef struct Directory Directory;

/* Borrows the ledger's database. The one for queries is opened, read-only, when first needed. */
Directory *directory_new(Db *ledger);
void directory_free(Directory *directory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Directory, directory_free)

/* db_ask_each on app_db, or else on the ledger's database. Never call it within a transaction. */
bool directory_ask_each(Directory *directory, const Config *config, const char *sql,
                        DbTakeRow *take, void *data, GError **error);

/* The texts that the settings query returns, for config_resolve; empty if there is no query. */
json_t *directory_settings(Directory *directory, const Config *config, GError **error);

/*
 * Fills contacts[i] for keys[i], with few round trips for the lot. A failed directory query is
 * reported in the contact; false means that the ledger itself could not be read.
 */
bool directory_lookup(Directory *directory, const Config *config, const Key *key,
                      const IntentKey *const *keys, Contact *contacts, size_t count,
                      GError **error);

/* The query's answer for each key, from one round trip; NULL if they must be asked one by one. */
json_t *directory_ask_ahead(Directory *directory, const Config *config, const char *sql,
                            const IntentKey *const *keys, size_t count);

/*
 * Runs an event's query for one intent, unless its `answer` came ahead. With LOOKUP_FOUND, *row
 * holds its columns.
 */
Lookup directory_event_row(Directory *directory, const Config *config, const Event *event,
                           const IntentKey *key, json_t *answer, json_t **row, GError **error);

/* As directory_event_row, for any query that may bind the parts of an intent's key. */
Lookup directory_row(Directory *directory, const Config *config, const char *sql,
                     const IntentKey *key, json_t *answer, json_t **row, GError **error);

typedef enum { QUERY_DIRECTORY, QUERY_SETTINGS, QUERY_EVENT, QUERY_EXPECT, QUERY_SCAN } QueryKind;

/*
 * Checks a query's syntax, parameters and columns without running it. The error gives the cause,
 * and leaves it to the caller to say which query this is.
 */
bool directory_check_query(Directory *directory, const Config *config, QueryKind kind,
                           const char *sql, GError **error);

Db *directory_ledger(const Directory *directory);
