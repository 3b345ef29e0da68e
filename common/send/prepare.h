/*
 * What becomes of one claimed intent: the queries, the choice of a route, and the message. It may
 * block, and knows nothing of the sender that calls it.
 */
#pragma once

#include "send/preparation.h"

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
