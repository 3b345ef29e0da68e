/* Counts of intents, for reports. Errors stick in the database. */
#pragma once

#include "ledger/ledger.h"

typedef struct {
    char *event;
    State state;
    Reason reason;
    Delivery delivery;
    int64_t count;
} Tally;

/* Each returns Tallies by event, state and falling count. census_all reads the whole ledger. */
GPtrArray *census_all(Ledger *ledger);

/* What went wrong from `since` on and has not been seen to, for all events together. */
GPtrArray *census_troubled(Ledger *ledger, Millis since);

typedef struct {
    int64_t count;
    Millis oldest; /* the earliest due_at; 0 if there is none */
} Backlog;

/* The intents of one rank of a lane whose due_at is no later than `until`. */
Backlog census_lane(Ledger *ledger, const char *lane, int64_t rank, Millis until);

/* When the first of them was enqueued, retried or past its not_before, whatever held it since. */
Millis census_lane_start(Ledger *ledger, const char *lane, int64_t rank);

/* Evidence that matches nothing yet. */
int64_t census_strays(Ledger *ledger);

/* Adds the attempts of these intents to `counts`, by the outcome that each was recorded with. */
void census_outcomes(Ledger *ledger, const int64_t *ids, size_t count,
                     int64_t counts[OUTCOME_UNKNOWN + 1]);
