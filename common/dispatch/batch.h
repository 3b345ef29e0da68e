/* The transactions of notify-claim, each over one batch of intents. Errors stick in the database.
 */
#pragma once

#include "dispatch/survey.h"

enum { LARGEST_BATCH = 256 };

/* Leases about `size` intents, but no more than `limit`, from the survey's sources, and returns
 * them, the most urgent first.
 */
GPtrArray *batch_claim(Survey *survey, int64_t size, int64_t limit, Millis lease);

/* Gives up those of the claims that have begun no attempt. */
void batch_hand_back(Ledger *ledger, const GPtrArray *claimed);

/* Ends some leases that have lapsed. Says how many, and adds to the count of those now in review.
 */
int64_t batch_recover(const Survey *survey, int64_t *to_review);
