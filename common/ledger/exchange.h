/*
 * A sender's one kind of commit: it records the results in hand and opens the next attempts.
 * Nothing may be sent or printed until it has succeeded.
 */
#pragma once

#include "ledger/ledger.h"
#include "ledger/queues.h"

/* A sender stays through a wait for a route's rate that is no longer than this. */
#define LONGEST_WAIT (MINUTE + SECOND)

typedef enum {
    CHANGE_RETURN,  /* hand the claim back */
    CHANGE_CLOSE,   /* skip, expire or fail it, for hold.reason */
    CHANGE_DELAY,   /* let it wait alone, for hold.reason, until hold.until */
    CHANGE_HOLD,    /* let it wait in the hold */
    CHANGE_OPEN,    /* open its attempt, if pauses and limits allow */
    CHANGE_FINISH,  /* end that attempt with the verdict */
    CHANGE_REFUSED, /* no connection could be made for it, as the verdict says */
} ChangeKind;

typedef enum {
    ANSWER_STALE,     /* the claim no longer stands */
    ANSWER_RECORDED,  /* the claim has ended */
    ANSWER_CONTINUED, /* recorded, and claimed again for its next route */
    ANSWER_OPENED,    /* send it */
    ANSWER_REPLAN,    /* the ledger differs from what it was planned on */
    ANSWER_THROTTLED, /* its route's rate allows nothing for `wait` */
    ANSWER_DELAYED,   /* nor does its recipient's */
    ANSWER_CROWDED,   /* handed back: the server refused us while it serves another sender */
} AnswerKind;

static inline bool answer_ends_claim(AnswerKind kind)
{
    return kind == ANSWER_RECORDED || kind == ANSWER_CONTINUED || kind == ANSWER_CROWDED;
}

typedef struct {
    AnswerKind kind;
    State state; /* where that left the intent */
    Reason reason;
    int64_t attempt; /* the one that was opened or ended, or 0 */
    Millis wait;
    int64_t revived; /* other intents that had failed, and that this verdict has excused */
    bool closed;     /* the route now takes no more of this event */
    char *pause;     /* a line about the automatic pause behind that, or NULL */
} Answer;

/* What a sender asks for one claim. It owns all that it points to, but for the route. */
typedef struct {
    ChangeKind kind;
    int64_t claim;
    Intent *intent;   /* the exchange keeps it up to date */
    int64_t revision; /* of the intent that it was planned on */
    Millis deadline;  /* when the intent expires; 0 if that is not known */
    Hold hold;        /* a routed change gives the basis, in case it comes to be held */
    bool defect;
    char *note;
    Digest suppressed; /* the fingerprint that a skip as suppressed rests on */

    const Route *route;
    char *recipient_scope; /* of its per_recipient limits, or NULL */
    bool has_backup;
    bool main_by_defect; /* main serves, and pays, because its site cannot */
    Attempt *attempt;    /* the record to open, or NULL if there is no message */
    bool probe;
    bool may_delay;  /* the sender can keep it for a moment, */
    bool behind_own; /* and has a send to that recipient under way */
    bool may_yield;  /* no notify-claim feeds this sender any more */
    Millis fastest;  /* the least time that a send on the route has lately taken */
    Verdict verdict;
    Millis sent_at, answered_at; /* on clock_steady */

    Answer answer;
} Change;

/* Frees what it owns, but for the intent, and makes it a CHANGE_RETURN. */
void change_reset(Change *change);

/* A sender's use of one route, so that others can count its connections. */
typedef struct {
    const char *route_id;
    bool present;
    int64_t most; /* the route's "connections", or 0 */
    int64_t open, wanted;
    int64_t granted; /* the answer, if there is a most */
} Presence;

typedef struct {
    int64_t id, claim;
} Claim;

typedef struct {
    GPtrArray *changes;   /* of Change, each for another intent; starts come most urgent first */
    GPtrArray *presences; /* of Presence */
    GArray *feeds;        /* of Feed */
    GArray *renewals;     /* of Claim */
    bool stopping;        /* open nothing, and continue nothing */
} Exchange;

/* After a failure it may be called again with the same exchange, whatever became of the commit. */
bool ledger_exchange(Ledger *ledger, Exchange *exchange, GError **error);
