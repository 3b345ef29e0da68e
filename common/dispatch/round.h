/* One commit of a sender: who takes part, and what came of each. */
#pragma once

#include "dispatch/sending.h"

typedef enum {
    RESULT_STALE,     /* the claim no longer stands */
    RESULT_RECORDED,  /* the job is done */
    RESULT_CONTINUED, /* recorded, and claimed again for another route */
    RESULT_STARTED,   /* its attempt is open */
    RESULT_REPLAN,    /* the ledger differs from what it was planned on */
    RESULT_REQUEUE,   /* its route cannot take it just now */
    RESULT_SLEEP,     /* its recipient cannot, for a moment */
    RESULT_KEPT,      /* it was only here for its lease */
} Result;

typedef struct {
    Job *job;
    Slot *slot; /* if it is to start */
    bool settling;
    int64_t revision; /* of the intent that the job was planned on */
    Result result;    /* of the latest try */
    State state;
    Reason reason;
    int64_t attempt;
    Millis until;
} Entry;

typedef struct {
    Sender *sender;
    Ledger *ledger;
    GArray *entries;
    Millis now;
} Round;

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `entry`
#define FOR_EACH_ENTRY(round, entry)                                                               \
    for (Entry *entry = (Entry *)(round)->entries->data;                                           \
         entry && entry < (Entry *)(round)->entries->data + (round)->entries->len; entry++)
// NOLINTEND(bugprone-macro-parentheses)

/* One try, within a transaction. It changes the entries and the intents, and moves no job. */
void round_record(Round *round);
