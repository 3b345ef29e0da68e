/* Counts of intents, for reports. Errors stick in the database. */
#pragma once

#include "ledger/routes.h"

typedef struct {
    char *event;
    State state;
    Reason reason;
    Delivery delivery;
    int64_t count;
} Tally;

/* Tallies by event, state and falling count. It reads the whole ledger. */
GPtrArray *counts_tallies(Ledger *ledger);

typedef struct {
    int64_t count;
    Millis oldest; /* the earliest due_at; 0 if there is none */
} Backlog;

typedef struct {
    char *id; /* a scope_key */
    RouteStatus status;
    Backlog waiting;
} PausedRoute;

/* What may need an operator, from the queues and routes alone: finished intents cost it nothing. */
typedef struct {
    Millis now, since, max_age;
    Backlog due;       /* pending, and its time has come */
    Backlog late;      /* the part of that older than max_age, but for what a pause explains */
    Backlog abandoned; /* claims whose lease ran out more than max_age ago */
    Backlog review, overdue;
    GPtrArray *troubled; /* of Tally, for all events together, from `since` on */
    GArray *paused;      /* of PausedRoute, by id */
    int64_t unmatched;   /* evidence that matches nothing yet */
} Counts;

Counts counts_take(Ledger *ledger, Millis now, Millis since, Millis max_age);
void counts_clear(Counts *counts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Counts, counts_clear)
