/*
 * Where unfinished intents are found without a scan: notify_work's index on (queue, sort_key, turn,
 * due_at). notify-internals(7) lists the queues.
 *
 * A stream is the intents of one event and site, which as a rule leave by the same route. Each has
 * one queue for those that are due, and one for each hold that some of them wait in.
 */
#pragma once

#include "policy/intent.h"

#define QUEUE_DUE "due:"     /* and the stream */
#define QUEUE_DUE_END "due;" /* sorts just after them all */
#define QUEUE_HOLD "hold:"   /* and the stream, a tab, the reason and the cause */
#define QUEUE_BOUNCED "bounced"
#define QUEUE_LATER "later"
#define QUEUE_LEASED "leased"
#define QUEUE_REVIEW "review"
#define QUEUE_TROUBLED "troubled"
#define QUEUE_WATCHED "watched"

/* A sort key is minus the priority, but 0 stands for the event's own, and this for a given 0. */
#define SORT_KEY_ZERO 2000000000

/* The first 100 characters of an event, a site or a tenant, as the enqueue triggers cut them. */
char *queue_word(const char *name);

/* "EVENT", a tab, and "SITE". */
char *stream_name(const Intent *intent);

typedef struct {
    char *queue; /* NULL for none */
    int64_t sort_key;
    char *turn; /* the tenant, in a stream's queues; else "" */
    Millis due_at;
    Millis wake_at; /* when it joins the due queue, unless freed before; or loses its data */
} QueuePosition;

QueuePosition queue_position(const Intent *intent);
void queue_position_clear(QueuePosition *position);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(QueuePosition, queue_position_clear)

/* A hold's `until` when no time is known: each run, and a service now and then, tries a few. */
#define HOLD_POLLED INT64_C(-1)

/* A hold's `wakes_on` when any of several routes would do. */
#define ANY_ROUTE "*"

/*
 * Why intents of a stream wait together. Holding one more changes the hold for them all, and none
 * of them is read or written until it opens.
 */
typedef struct {
    Reason reason;
    char *cause;    /* a route's id, a limit's scope or a time; may be NULL */
    char *wakes_on; /* the route or the scope whose change may open it early, or NULL */
    Millis until;   /* when it opens */
    int64_t basis;  /* plan_basis: a change of these settings opens it */
} Hold;

typedef enum {
    FEED_UNLIMITED,
    FEED_LIMITED,  /* its route can take no more, so another pipeline would add nothing */
    FEED_HOLDING,  /* and the sender moves what is due to the rate's hold, so pass that on */
    FEED_DECLINED, /* other senders have all the connections: claim no more, and do not wait */
} FeedLimit;

/* What a sender tells notify-claim about a stream that it has, or has had, too much of. */
typedef struct {
    char *stream;
    char *claimer;    /* whose claims these are; NULL withdraws the feed */
    int64_t room;     /* how many to claim at a time; 0 while it has enough */
    int64_t priority; /* of the most urgent in hand: a higher one is always welcome */
    FeedLimit limit;
} Feed;

void feed_clear(Feed *feed);

/* A sender renews its feeds and its connections well within this time. */
#define PRESENCE_LEASE (30 * SECOND)
