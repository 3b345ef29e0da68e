/* Counts of intents, for reports. Errors stick in the database. */
#pragma once

#include "ledger/routes.h"

typedef struct {
    char *event;
    State state;
    Reason reason;
    Delivery delivery;
    int64_t count;
    int64_t barred; /* of those, how many a retry by filter would refuse */
} Tally;

/* Tallies by event, state and falling count. It reads the whole ledger. */
GPtrArray *counts_tallies(Ledger *ledger, Millis now);

typedef struct {
    int64_t count;
    Millis oldest; /* the earliest due_at; 0 if there is none */
} Backlog;

typedef struct {
    char *id; /* a scope_key */
    RouteStatus status;
    Backlog waiting;
} PausedRoute;

/* Intents with one cause. The members that a list leaves unmentioned are empty. */
typedef struct {
    Reason reason;
    char *name, *why;
    Backlog backlog;
    int64_t among;
} Cause;

/* What may need an operator, from the queues and routes alone: finished intents cost it nothing. */
typedef struct {
    Millis now, since, troubled_since, max_age;
    Backlog due;       /* pending, and its time has come */
    Backlog late;      /* the part of that older than max_age, but for what a pause explains */
    Backlog abandoned; /* claims whose lease ran out more than max_age ago */
    Backlog put_off;   /* waits for a further attempt, and the first is older than max_age */
    Backlog review, overdue;
    Backlog customers_review; /* left in doubt by a customer's endpoint; no part of `review` */
    GArray *held;        /* of Cause: until `why` is mended; by reason, and event as the name */
    GArray *bounces;     /* of Cause: by route; `among` its last accepted, up to the last bounce */
    GArray *fallbacks;   /* of Cause: by site; the attempts that main made for it, and why */
    GPtrArray *troubled; /* of Tally, for all events together, from troubled_since on */
    GArray *paused;      /* of PausedRoute, by id */
    bool limited;        /* some wait for a limit */
    int64_t unmatched;   /* evidence that matches nothing yet */
} Counts;

Counts counts_take(Ledger *ledger, Millis now, Millis since, Millis troubled_since, Millis max_age);

/* Its pauses, as ledger_read_pauses gives them. The table borrows from it. */
GHashTable *counts_pauses(const Counts *counts);
void counts_clear(Counts *counts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Counts, counts_clear)

/* Of Cause, by limit and route: those that will expire before their turn, `among` all that wait. */
GArray *counts_doomed(Ledger *ledger, const Config *config, Millis now);
