/* Adds evidence to the history of its intent. What matches none yet waits in notify_strays. */
#pragma once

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
