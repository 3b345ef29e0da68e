/*
 * The inside of a sender: one thread, one poll loop.
 *
 *   intake.c   claim lines become jobs
 *   outlet.c   jobs queue by route, or turn aside from one that is paused or throttled
 *   slots.c    jobs are paired with links, and come back with verdicts
 *   round.c    one commit records the verdicts in hand and opens the next attempts
 *   record.c   what that commit holds
 *   sender.c   the loop
 *
 * A job is in exactly one place: unplanned, sleeping, in an outlet's queue, in a slot, or settling.
 */
#pragma once

#include "base/lines.h"
#include "dispatch/results.h"
#include "dispatch/sender.h"
#include "provider/connection.h"

typedef enum { SLOT_CONNECTING, SLOT_IDLE, SLOT_RESERVED, SLOT_SENDING } SlotState;

typedef struct {
    Connection *link;
    Outlet *outlet;
    Digest settings; /* of the route, when the link was opened */
    SlotState state;
    Millis ready_at, idle_since, busy_since;
    Job *job; /* while reserved or sending */
} Slot;

/* One route, as this sender uses it. Its times are the database's. */
struct Outlet {
    Config *config;
    const Route *route;
    GQueue queue;     /* of Job, the most urgent first */
    GPtrArray *slots; /* of Slot */

    Health health;
    Millis health_at;
    bool probing; /* this sender holds the right to probe */
    Millis probing_since;
    bool faulted;  /* a fault of the route waits to be recorded */
    bool proven;   /* a link has logged in since the last fault, so more may try */
    guint ceiling; /* the server refused a link beyond this many */
    Millis ceiling_until;

    Millis throttled_until; /* when its rate allows the next send */
    Millis pace_us;
    Millis started_at; /* of its last attempt, or its first wait for one */
    int64_t permits;   /* this sender's share of its "connections" */
    bool sharing;      /* the ledger has this sender down for some, or as waiting */

    bool in_round;
    Millis recorded_at;
    GList *cursor; /* while pairing: the next job to place */
    guint spare;   /* while pairing: connecting links that no job has counted on yet */
};

typedef struct {
    int64_t id, claim;
} Claim;

typedef struct {
    Context *context;
    guint most_busy; /* --jobs */
    Network *network;
    Results *results;
    Templates *templates;
    Digest configured; /* the configuration that the queued jobs were planned under */

    Lines *input;     /* NULL once it has ended */
    GArray *arrivals; /* of Claim: read, but not yet jobs */
    int64_t arrived;
    Millis read_at;   /* on clock_steady */
    GHashTable *jobs; /* id -> Job; owns them */
    GPtrArray *unplanned, *sleeping, *settling;
    GPtrArray *outlets; /* of Outlet, by route id, which is the order to lock them in */

    Millis paired_at;       /* when jobs were last paired with links */
    Millis renew_at;        /* the earliest time at which a lease needs renewing */
    int64_t settling_since; /* microseconds on the steady clock, */
    int64_t round_cost;     /* and how many a round has lately taken */
    Millis strays_at;       /* when to look for evidence that came early, or NEVER */

    GHashTable *lines; /* address digest -> how many were last held for its per_recipient rate */

    bool unsettled;  /* something has moved: go round again before waiting */
    bool stopping;   /* start nothing more */
    GError *failure; /* the ledger's: record nothing more */
} Sender;

/* intake.c */
bool intake_hungry(const Sender *sender, Millis now);
/* Whether a notify-claim is still running at the other end of stdin. */
bool intake_followed(const Sender *sender);
void intake_read(Sender *sender, Millis now);
void intake_stop(Sender *sender);
bool intake_load(Sender *sender);
void intake_plan(Sender *sender, Millis now);

/* outlet.c */
void outlet_free(Outlet *outlet);
/* Puts a job that is nowhere into its route's queue, or among the settling if it has a ruling. */
void outlets_place(Sender *sender, Job *job);
void outlet_take(Job *job);
bool outlet_open(const Outlet *outlet);
void outlet_report_pause(Sender *sender, const Outlet *outlet);
bool outlet_wants_probe(const Outlet *outlet, Millis now);
/* Whether its queue can only wait, for a rate or a probe. */
bool outlet_waiting(const Outlet *outlet, Millis now);
int64_t outlet_links_wanted(const Sender *sender, const Outlet *outlet);
guint outlet_count(const Outlet *outlet, SlotState state);
/* Sends the end of a long or waiting queue back to the ledger. Says whether there was any to spare.
 */
bool outlet_shed(Sender *sender, Outlet *outlet, Millis now);
/* Moves on the jobs that cannot be sent here. Says whether those that stay may be sent now. */
bool outlet_clear(Sender *sender, Outlet *outlet, Millis now);

/* slots.c */
void slot_free(Slot *slot);
/* Closes links that are of no use, connects as needed, and reserves idle links for jobs. */
void slots_pair(Sender *sender, Millis now);
/* Sends the reserved job's message. Its attempt must be durable. */
void slot_send(Slot *slot);
void slot_advance(Sender *sender, const ConnectionEvent *event);

/* round.c */
Millis lease_renewal_due(const Job *job);
/* False if there was nothing to record. */
bool round_run(Sender *sender, Millis now);
