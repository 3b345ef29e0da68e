/*
 * The ledger, as the rest of the code sees it. All of its SQL and every transaction are in this
 * folder; a function that writes commits before it returns.
 *
 * A function without a GError keeps its failure in the handle and returns an empty result. Act on
 * nothing that was read until ledger_check has passed.
 *
 * A Ledger serves one thread at a time, and two share nothing but their Config.
 */
#pragma once

#include "policy/intent.h"

typedef struct Ledger Ledger;

/* Refuses a ledger that is missing, of another version, or has lost a view or a trigger. */
Ledger *ledger_open(Config *config, GError **error);

/* As ledger_open without the checks, as for a further connection to the same ledger. */
Ledger *ledger_connect(Config *config, GError **error);

void ledger_close(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_close)

/* The configuration that it works by. A newer one must name the same database. */
Config *ledger_config(const Ledger *ledger);
void ledger_set_config(Ledger *ledger, Config *config);

/* Refuses, with EX_CONFIG, any key but the one that the ledger was made with. */
bool ledger_verify_key(Ledger *ledger, const Key *key, GError **error);

/* The same for a key that has just been loaded, which then inherits from any that it replaced. */
bool ledger_unlock_key(Ledger *ledger, Key *key, GError **error);

/* Its location, without any password. */
const char *ledger_name(const Ledger *ledger);

/* The database's clock, which all workers share. */
Millis ledger_now(Ledger *ledger);

/* ledger_check reports and clears the kept failure; ledger_failed only says if there is one. */
bool ledger_check(Ledger *ledger, GError **error);
bool ledger_failed(const Ledger *ledger);

/*
 * Sleeps until a commit may have brought work that is due within `timeout` (true), or that passed
 * or `wake_fd` turned readable (false). A commit since the previous call counts.
 */
bool ledger_wait(Ledger *ledger, int wake_fd, Millis timeout);

/* The intents that exist among `ids`, whole, in order of id. The array owns them. */
GPtrArray *ledger_read(Ledger *ledger, const int64_t *ids, size_t count);

/* Finds one in such an array; NULL if it is not there. */
Intent *intents_find(const GPtrArray *intents, int64_t id);
