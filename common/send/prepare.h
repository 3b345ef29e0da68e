/*
 * What becomes of one claimed intent: the queries, the choice of a route, and the message. It may
 * block, and knows nothing of the sender that calls it.
 */
#pragma once

#include "app/context.h"
#include "config/endpoint.h"
#include "ledger/exchange.h"
#include "message/compose.h"
#include "policy/plan.h"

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

/*
 * Plans those that have no plan, all of one event, and composes. It leaves some without a plan
 * rather than take long. Fails only if the ledger cannot be read.
 */
bool prepare(Context *context, Templates *templates, Preparation *const *works, size_t count,
             GError **error);

/*
 * Rehearses a known event for the contact that the caller has filled in, by the first step that
 * suits its address. It needs no database and no key, runs no query and heeds no switch.
 */
void prepare_for_contact(Config *config, Templates *templates, Preparation *work);
