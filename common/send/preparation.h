/* What has been learnt and decided about one claimed intent. */
#pragma once

#include "app/context.h"
#include "config/endpoint.h"
#include "ledger/exchange.h"
#include "message/compose.h"
#include "policy/plan.h"
#include "send/items.h"

typedef struct {
    /* The caller gives the claim and the intent. CHANGE_OPEN comes back if it may be sent. */
    Change change;
    Millis lease_ends_at; /* on clock_steady, as of when the intent was read */
    bool compose;         /* whether to make its message now, memory allowing */
    bool rehearsal;       /* for a preview: what would only hold it does not cut the work short */
    char *avoid;          /* the id of a route to give up for a backup, or NULL */

    Millis planned_at; /* on clock_steady; 0 if there is no plan. A plan is kept, to compose by */
    Millis begun_at;   /* likewise: no query of the plan is older */
    Config *config;    /* the plan points into this, and into the contact */
    const Event *event;
    Contact contact;
    json_t *data;
    Plan plan;
    const Route *endpoint; /* the route of the plan's last step, if that is a customer's own */
    int step;
    Message *message;

    GError *trouble;   /* for stderr and the exit status, */
    char *trouble_key; /* until this route, or an intent of this event, gets through */
} Preparation;

/* Frees all but the intent, so that it is planned anew. */
void preparation_reset(Preparation *work);

const Step *preparation_step(const Preparation *work);

/* Whether nothing has stopped it yet. */
bool preparation_going(const Preparation *work);

/* Replaces the decision, and copies the strings. */
void preparation_decide(Preparation *work, ChangeKind kind, Hold hold, const char *note);
void preparation_close(Preparation *work, Obstacle obstacle);
void preparation_refuse_data(Preparation *work, const char *note);

/* For a fault that is no message's own. With HOLD_POLLED it is tried again; else the configuration
 * must change. */
void preparation_hold_until_mended(Preparation *work, Reason reason, Millis until, int status,
                                   const char *why);
void preparation_hold_for_query(Preparation *work, const GError *error);

/* Keeps only the first. */
void preparation_note_trouble(Preparation *work, const char *key, int status, const char *text);

/* Makes a digest's data: an array of that of its members. `test` may be NULL. */
void preparation_read_members(Preparation *work, Context *context, const ItemTest *test);
