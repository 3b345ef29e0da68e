/* The statuses of routes, which all processes share. */
#pragma once

#include "ledger/ledger.h"
#include "policy/route.h"

/* A scope's name in the ledger, as policy/route.h spells it. Parts that it lacks may be NULL. */
char *scope_key(Scope scope, const char *route, const char *event);

/* The statuses that a batch of intents depends on: name them all, then read them in one query. */
typedef struct Statuses Statuses;

Statuses *statuses_new(const Config *config);
void statuses_free(Statuses *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Statuses, statuses_free)

/* The same scopes for the same route and event; healthy until they are read. */
RouteScopes *statuses_scopes(Statuses *table, const Route *route, const char *event);
void ledger_read_statuses(Ledger *ledger, Statuses *table);

/* Every scope that is not open: key -> RouteStatus. */
GHashTable *ledger_read_pauses(Ledger *ledger);

/* In such a table, the value for the widest scope that covers the route and event, or NULL. */
void *pauses_find(GHashTable *pauses, const char *route_id, const char *event);

/* An operator's pause of one scope, and the lifting of every pause within it. */
bool ledger_pause(Ledger *ledger, const char *key, const char *why, GError **error);
bool ledger_resume(Ledger *ledger, const char *key, GError **error);

/* Lifts the automatic pauses of routes whose settings have changed since, or that are gone. */
void ledger_lift_outdated_pauses(Ledger *ledger);
