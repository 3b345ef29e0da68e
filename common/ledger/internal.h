/*
 * What the files of ledger/ share; no other folder includes it.
 *
 * A change is one transaction: lock and load, ask policy/, save, commit. Intents are locked before
 * routes, so that two workers cannot deadlock. Errors stick in the Db.
 */
#pragma once

#include "db/db.h"
#include "ledger/contacts.h"
#include "ledger/exchange.h"
#include "ledger/home.h"
#include "ledger/routes.h"

struct Ledger {
    Db *db;
    Config *config;
    Millis no_requests_at; /* on clock_steady: when ledger_relock last saw notify_requests empty */
    int64_t openings;      /* for the mark, once this transaction commits */
    bool mark_failed;
    Millis no_lapse_at; /* when a look at all the leases last found none near its end */
};

/* As ledger_read, and locks them. */
GPtrArray *ledger_lock(Ledger *ledger, const int64_t *ids, size_t count, DbLock lock);

/*
 * Locks intents that were loaded earlier, and loads again only those that have changed since, or
 * whose revision the caller has set to STALE_REVISION. Returns those.
 */
#define STALE_REVISION (-1)
GPtrArray *ledger_relock(Ledger *ledger, Intent *const *intents, size_t count);

/*
 * Writes what the policy changed, once for each intent and transaction. With it go the erasing of
 * sensitive data, the watch for confirm_within, and the suppression of an address that a new
 * verdict or new evidence shows to be dead or complaining.
 */
void ledger_save(Ledger *ledger, Intent *intent);

/*
 * routes.c. Locking a route's status also guards its limits and connections. statuses_save writes
 * the statuses that have changed, and opens the holds that wait for them.
 */
void statuses_add(Statuses *table, const char *route_id);
bool statuses_unsettled(const Statuses *table);
void statuses_lock(Ledger *ledger, Statuses *table);
void statuses_save(Ledger *ledger, Statuses *table, Millis now);

/* limits.c. The logs are named with limits_log, and then loaded in one query. */
GHashTable *limits_new(void);
GArray *limits_log(GHashTable *logs, const char *scope);
void limits_load(Ledger *ledger, GHashTable *logs, Millis now);
void limits_save(Ledger *ledger, GHashTable *logs, Millis now);

typedef struct {
    int64_t connections;
    bool came_first; /* one of them was using the route before this process */
} OtherSenders;

OtherSenders connections_of_others(Ledger *ledger, const char *route_id, Millis now);
void connections_save(Ledger *ledger, Presence *presence, Millis now);
bool presence_current(Millis lease_until, Millis now);

/* A column of integers between spaces. numbers_next moves *text on, to "" at the end. */
int64_t numbers_next(const char **text);
void numbers_append(GString *text, const int64_t *numbers, size_t count);

/*
 * refusals.c. Excuses the run of this event, or with NULL of all, on this route, and saves the
 * intents, taking them from `changes` where they are there. Says how many others had failed and
 * now have not.
 */
int64_t refusals_excuse(Ledger *ledger, const RouteStatus *run, const char *route_id,
                        const char *event, const GPtrArray *changes, Millis now);
void suppression_withdraw(Db *db, const Intent *intent, const Attempt *attempt);
bool suppression_stands(Db *db, const Digest *fingerprint);

/* claims.c. holds_wake opens, by `at`, the holds whose wakes_on is `cause`. */
void holds_save(Ledger *ledger, const char *name, const Hold *hold, const char *why, int64_t count,
                Millis now);
void holds_wake(Ledger *ledger, const char *cause, Millis at);
void feeds_save(Ledger *ledger, const Feed *feed, Millis now);

/* claims.c: replaces the name, at first QUEUE_DUE, with that of the next due queue, in one seek. */
bool due_queue_next(Db *db, char **name);

/*
 * requests.c. requests_accept records the choices, and removes the contacts, that applications have
 * asked for; whoever writes either does that first. requests_heed ends those of an exchange's
 * claims that a request rules out, and answers them.
 */
void requests_accept(Ledger *ledger);
void requests_heed(Ledger *ledger, const GPtrArray *changes, Millis now);

/* contacts.c: as ledger_check_person, for one id. */
bool contacts_check_id(const Db *db, const char *what, const char *id, GError **error);

/* contacts.c: the subscriptions' part of ledger_read_consent and of ledger_subscribe. */
void subscriptions_apply(Db *db, const IntentKey *const *keys, Contact *contacts, size_t count);
void subscriptions_write(Db *db, const Person *person, const char *event, bool subscribed,
                         Millis at);

/* digests.c: the digests that these intents are in, and the reverse. A digest is locked first. */
GPtrArray *digests_of(Ledger *ledger, const int64_t *ids, size_t count, DbLock lock);
GPtrArray *digest_members(Ledger *ledger, int64_t digest, DbLock lock);
void digest_erase_members(Db *db, const Intent *digest);

/* summaries.c. Writes what reports and filters need of an intent that is being pruned. */
void sends_keep(Db *db, const Intent *intent);

/* As ledger_enqueue, within the caller's transaction. */
void enqueue_write(Ledger *ledger, const GPtrArray *requests);

/* Where there is an inbox: keeps anyone else from adding keys until this transaction ends. */
void keys_lock(Db *db);

/*
 * Outside a transaction: moves into the ledger what the application has committed to its inbox, if
 * this database has one. Says whether there was anything.
 */
bool inbox_drain(Ledger *ledger);

/* Suppresses the address that the attempt, which may be NULL, went to. */
void suppress_address(Db *db, const Intent *intent, const Attempt *attempt, const char *cause);

/*
 * home.c. home_check fails a ledger that must not send, and says whether it has a home yet.
 * home_count_opening belongs to each transaction that opens an attempt.
 */
bool home_check(Db *db);
void home_count_opening(Ledger *ledger);

/* The homes of a move's two ends. home_set is ledger_make_home, even for an unfinished copy. */
#define HOME_RETIRED "retired"
#define HOME_UNFINISHED "unfinished"
bool home_is(Db *db, const char *word);
bool home_set(Ledger *ledger, HomeChange change, GError **error);

/* The first view, trigger or function that is not as the SQL in `objects` makes it, or NULL. */
char *definitions_differing(Db *db, const char *objects);

/* The text of schema/DIALECT/queries/NAME.sql, or NULL if this database has none. */
const char *schema_query(const Dialect *dialect, const char *name);

/* EX_NOINPUT if there is no ledger; EX_CONFIG if it is of another format or has lost a part. */
bool schema_verify(Db *db, GError **error);
