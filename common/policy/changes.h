/* The steps that the state machine's transitions are made of. Private to policy/. */
#pragma once

#include "policy/intent.h"

/* Appends a copy, strings included. */
void change_add_fact(Intent *intent, const Fact *fact, Millis now);

void change_state(Intent *intent, State state, Reason reason, Millis now);
void change_to_pending(Intent *intent, Reason reason, Millis next_at, Millis now);

/* Ends the open attempt as unknown, in its worker's absence. */
void change_abandon(Intent *intent, Attempt *attempt, const char *why, Millis now);

/* Derives the copies' bounds and the delivery from the history, and lets them overrule the state.
 */
void change_recount(Intent *intent, Millis now);

/* The late result of an attempt, or NULL. */
const Fact *intent_late_result(const Intent *intent, const Attempt *attempt);

/* Whether any copy can exist, if operators' settlements are left aside. */
bool intent_copy_conceivable(const Intent *intent);
