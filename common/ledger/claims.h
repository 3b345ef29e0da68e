/* What notify-claim reads and writes. It looks without locks, and then leases what is unchanged. */
#pragma once

#include "ledger/ledger.h"
#include "ledger/queues.h"

enum { LARGEST_BATCH = 256 };

/* The intents of one priority in a stream's due queue, or in a hold that has opened. */
typedef struct {
    char *queue, *stream;
    int64_t stored_key; /* as the rows have it */
    int64_t sort_key;   /* minus their priority */
    Reason held_for;    /* REASON_NONE in the due queue */
    bool polled;        /* a HOLD_POLLED */
} DueQueue;

/* Of DueQueue, leaving out all but the first few priorities of each. Removes holds that are empty.
 */
GArray *ledger_due_queues(Ledger *ledger, Millis now);

/* How many times an intent has been put in the hold, as of now. */
int64_t ledger_hold_returns(Ledger *ledger, const DueQueue *hold);

typedef struct {
    Millis lapse_at; /* of the first lease, if that is within a second */
    Millis wake_at;  /* of the first intent that waits for a time */
    Millis open_at;  /* of the first hold that is still closed */
    bool any_closed;
} NextTimes;

/* Each is NEVER if there is none. */
NextTimes ledger_next_times(Ledger *ledger, Millis now);

typedef struct {
    int64_t id, revision, sort_key;
    Millis due_at;
    char *turn;
} Candidate;

GArray *candidates_new(void);

typedef struct {
    const char *after; /* the oldest of the tenants that follow this one, a tenant at a time; */
    const char *only;  /* or those of this tenant, */
    int64_t offset;    /* from this one on */
    int64_t limit;
    Millis skip_from, skip_to; /* leaves out what has been due since between these */
} Peek;

/* Appends Candidates, and says how many. */
int64_t ledger_peek(Ledger *ledger, const DueQueue *queue, const Peek *peek, GArray *candidates);

/* Leases those of the candidates that nobody has touched since. Returns their intents, by id. */
GPtrArray *ledger_claim(Ledger *ledger, const GArray *candidates, const char *claimer,
                        Millis lease);

/* Gives up those of the claims that have begun no attempt. */
void ledger_hand_back(Ledger *ledger, const GPtrArray *claimed);

/* Ends some of the leases that lapsed by `until`. Says how many, and counts those now in review. */
int64_t ledger_recover(Ledger *ledger, Millis until, int64_t *to_review);

/* Moves some of the intents whose wake_at has come to their due queues. Says how many. */
int64_t ledger_wake(Ledger *ledger);

/* Of Feed: those of the senders that are running. */
GArray *ledger_read_feeds(Ledger *ledger, Millis now);

/* Opens the holds that were closed under other settings than these, or before the clock went back.
 */
void ledger_open_outdated_holds(Ledger *ledger, const Config *config);
