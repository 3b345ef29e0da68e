/* What a provider says of one attempt, and what others say of it later. */
#pragma once

#include "base/clock.h"

typedef enum {
    OUTCOME_OPEN,
    OUTCOME_ACCEPTED,
    OUTCOME_REJECTED,
    OUTCOME_DEFERRED,
    OUTCOME_UNKNOWN,
    OUTCOME_COUNT,
} Outcome;

typedef enum {
    STAGE_NONE,
    STAGE_CONNECT,
    STAGE_TLS,
    STAGE_AUTH,
    STAGE_MAIL,
    STAGE_RCPT,
    STAGE_DATA,
    STAGE_BODY,
    STAGE_FINAL,
    STAGE_REQUEST,
    STAGE_RESPONSE,
} Stage;

/* What a refusal is about. */
typedef enum {
    BLAME_NONE,
    BLAME_MESSAGE,      /* this message, or nothing in particular: ten in a row pause its event */
    BLAME_ADDRESS,      /* this recipient, for now, as with a full mailbox */
    BLAME_DEAD_ADDRESS, /* this address, for good: it is suppressed */
    BLAME_THROTTLE, /* this recipient, and surely not the route: greylisting, a limit for a number
                     */
    BLAME_ROUTE,    /* every message: always deferred, spends no attempt, pauses the route */
} Blame;

typedef struct {
    Outcome outcome;
    Stage stage;
    Blame blame;
    Millis retry_after; /* as the server asked, or 0 */
    char code[64];      /* "250", "isv.AMOUNT_NOT_ENOUGH"; "" if no reply came */
    char reply[200];    /* already redacted */
    char remote_id[96];
    int64_t parts; /* that the provider bills; 0 if it did not say */
} Verdict;

/* Whether it is a refusal that counts toward a run: of any words, but for those that are
 * understood. */
static inline bool verdict_in_run(const Verdict *verdict)
{
    return (verdict->outcome == OUTCOME_REJECTED || verdict->outcome == OUTCOME_DEFERRED) &&
           verdict->blame != BLAME_ROUTE && verdict->blame != BLAME_THROTTLE;
}

/* Every kind but EVIDENCE_NONE proves that a server accepted a copy. */
typedef enum {
    EVIDENCE_NONE,
    EVIDENCE_ACCEPTED,
    EVIDENCE_DELAYED,
    EVIDENCE_DELIVERED,
    EVIDENCE_BOUNCED,
    EVIDENCE_COMPLAINED,
    EVIDENCE_CONFIRMED,
} EvidenceKind;
