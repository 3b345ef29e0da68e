/* Adds evidence to the history of its intent. What matches none yet waits in notify_strays. */
#pragma once

#include "base/json.h"
#include "ledger/ledger.h"
#include "policy/evidence.h"

/* How long unmatched evidence and a relay's queue ids are kept. */
#define EVIDENCE_LIFETIME (7 * DAY)

typedef enum {
    MATCH_KNOWN, /* nothing new */
    MATCH_ADDED,
    MATCH_KEPT, /* as unmatched evidence */
} MatchResult;

typedef struct {
    MatchResult result;
    int64_t intent_id; /* 0 if there is none */
    State state;       /* of that intent, afterwards */
    Delivery delivery;
} Match;

/* Says in matches[i] what came of evidence[i]. One transaction, or none if nothing is new. */
bool ledger_add_evidence(Ledger *ledger, const Key *key, const Evidence *evidence, Match *matches,
                         size_t count, bool dry_run, GError **error);

/* Adds the unmatched evidence that matches by now, and drops the old. With none, it is one read. */
bool ledger_match_evidence(Ledger *ledger, const Key *key, GError **error);

typedef struct {
    int64_t intent_id, attempt;
} RemoteOwner;

/* Maps each of these ids that a server gave to its RemoteOwner: intent 0, if it gave it twice. */
GHashTable *ledger_remote_owners(Ledger *ledger, const char *const *remote_ids, size_t count);

/* The result of an attempt that its own worker printed but could not record. */
typedef struct {
    int64_t intent_id, attempt;
    const char *message_id;
    Verdict verdict;
} LostResult;

/* Fails with EX_DATAERR if this ledger has no such attempt. */
bool ledger_add_result(Ledger *ledger, const LostResult *result, Match *match, bool dry_run,
                       GError **error);

char *evidence_to_json(const Evidence *evidence);
bool evidence_from_json(const char *text, Evidence *evidence);

/* Which SMS attempts to ask their provider about, and when. */

typedef struct {
    int64_t intent_id, attempt;
    char remote_id[96];
    Millis poll_at; /* 0: never again */
} Poll;

/* An array of Poll: those due by `until`, the longest due first. */
GArray *ledger_polls_due(Ledger *ledger, Millis until, GError **error);

/* Saves each one's poll_at, in one transaction. */
bool ledger_save_polls(Ledger *ledger, const Poll *polls, size_t count, GError **error);

/* What the reader of a relay's log remembers between runs: a map from queue id to a JSON value. */

/* The stored part of the map for the keys of `wanted`, or NULL. */
json_t *ledger_read_queue_ids(Ledger *ledger, json_t *wanted, GError **error);

/* Replaces these entries; a null deletes one. One unchanged for a week is dropped. */
bool ledger_save_queue_ids(Ledger *ledger, json_t *changes, GError **error);
