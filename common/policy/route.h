/*
 * When a route pauses, is probed and reopens. No I/O.
 *
 * A status belongs to a scope. Verdicts change those of a route and of one event on a route; only
 * an operator changes the wider ones. A message may go if all of its scopes let it.
 */
#pragma once

#include "base/key.h"
#include "policy/verdict.h"

/* Comes before the event in a scope's name. A route's id may hold a space, but never this. */
#define SCOPE_JOINT "\t"

typedef enum {
    SCOPE_ALL,         /* "*" */
    SCOPE_EVENT,       /* that, and the event */
    SCOPE_NAME,        /* "*" "/ROUTE": main's route of that name, and every site's */
    SCOPE_NAME_EVENT,  /* that, and the event */
    SCOPE_ROUTE,       /* "ROUTE" or "SITE/ROUTE" */
    SCOPE_ROUTE_EVENT, /* that, and the event */
    SCOPE_COUNT,
} Scope;

typedef enum {
    ROUTE_OPEN,
    ROUTE_PAUSED,  /* by its verdicts, until a probe succeeds; one may start at probe_at */
    ROUTE_PROBING, /* a probe is under way; at probe_at it is given up for lost */
    ROUTE_STOPPED, /* by an operator, until resumed */
    ROUTE_SPENT,   /* it has reached its budget, until an operator grants as much again */
} RouteState;

enum { REFUSALS_TO_PAUSE = 10 };

typedef struct {
    int64_t intent, attempt;
    int64_t recipient; /* a hash of the address, or 0 if there is none */
} Refusal;

/* What all processes share about one scope. All zeros is a healthy one. */
typedef struct {
    RouteState state;
    char why[320];
    Digest settings; /* under which it was paused or throttled: others make that void */
    Millis paused_at, probe_at;
    Millis accepted_at;     /* the first acceptance since it last paused */
    Millis throttled_until; /* if its rate allows nothing for longer than a sender waits */
    Millis saved_at;        /* shows a clock that has been set back */
    int64_t failures;       /* of probes in a row, plus one */
    int64_t lost;           /* replies in a row, */
    int64_t last_lost;      /* and the intent of the last */
    int64_t
        suspect;  /* the one intent whose verdicts have paused it, if they may be its own fault */
    bool granted; /* its spent budget has just been resumed, and is to be counted from nothing */
    int64_t refusal_count; /* in a row, each of another intent and recipient */
    Refusal refusals[REFUSALS_TO_PAUSE];
} RouteStatus;

/* The statuses that one event on one route depends on, and the settings of the last two. */
typedef struct {
    RouteStatus *of[SCOPE_COUNT];
    Digest settings[SCOPE_COUNT];
} RouteScopes;

typedef struct {
    enum { ADMIT, ADMIT_AS_PROBE, WAIT_FOR_PAUSE, WAIT_FOR_RATE } kind;
    Scope scope;  /* the one that stands in the way */
    Millis until; /* of a wait; NEVER for an operator's pause */
} Admission;

Admission route_admit(const RouteScopes *scopes, int64_t intent, Millis now);

/* Whether an operator has stopped the message itself, so that no backup may take it instead. */
bool route_stops_message(const RouteScopes *scopes);

/* A line for the operator if a pause that is not theirs stands in the way, else NULL. */
char *pause_line(const RouteScopes *scopes, const Admission *admission, const char *route_id,
                 const char *event);

/* Tells other senders that the route's rate allows nothing for a long while. */
void route_throttle(RouteScopes *scopes, Millis until, Millis now);

/* After ADMIT_AS_PROBE: keeps other senders from probing too. */
void route_begin_probe(RouteScopes *scopes, Millis now);

void route_spend(RouteScopes *scopes, Millis now);

/* Whether a route fault that this message drew before is its own, since others have gone since. */
bool route_blames_message(const RouteScopes *scopes, const Verdict *before, Millis before_at,
                          const Verdict *verdict);

typedef struct {
    Refusal attempt;
    const Verdict *verdict;
    bool probe;          /* it was admitted as one */
    bool excused_before; /* a refusal of this intent by this route was */
} Observation;

typedef enum {
    VERDICT_STANDS, /* for now */
    EXCUSE_REFUSAL, /* it came while its event was paused */
    EXCUSE_RUN,     /* it completes the run in the event's status, which has paused */
} Judgement;

Judgement route_observe(RouteScopes *scopes, const Observation *seen, Millis now);

/*
 * Then, unless the event was paused: the same for the run of all events, in the route's status. It
 * lasts until an acceptance and pauses nothing, since the next event's message may well be taken.
 */
Judgement route_observe_across_events(RouteScopes *scopes, const Observation *seen);

/* Whether even an acceptance would change it. If not, a sender need not lock it. */
bool route_unsettled(const RouteStatus *status);

/* Ends a pause or a wait that other settings caused, or that a clock set back would prolong. */
void route_review(RouteStatus *status, const Digest *settings, Millis now);

void route_stop(RouteStatus *status, const char *why, Millis now);
void route_resume(RouteStatus *status);
