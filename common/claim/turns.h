/*
 * Which intents to claim next. The most urgent go first; at equal priority the streams take turns,
 * and so do the tenants within each. A stream is passed over while its sender has enough of it.
 */
#pragma once

#include "ledger/claims.h"

typedef struct {
    char **events, **tenants; /* NULL: any */
} ClaimFilter;

typedef struct Turns Turns;

/* A service is there by design, so it stays however many other pipelines feed a stream. */
Turns *turns_new(Ledger *ledger, const ClaimFilter *filter, bool service);
void turns_free(Turns *turns);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turns, turns_free)

/* The name that its claims carry. Those with the same filter differ at the end, the oldest first.
 */
const char *turns_claimer(const Turns *turns);

/* Finds the queues that have something due. turns_choose draws on these until the next survey. */
void turns_survey(Turns *turns, Millis now);

/* Has each HOLD_POLLED tried again. */
void turns_poll_holds(Turns *turns, Millis now);

/* Of Candidate: about `size` of them, most urgent first and then oldest first. */
GArray *turns_choose(Turns *turns, int64_t size, Millis now);

/* Whether, at the last choice, this claimer's own sender was working off a backlog. */
bool turns_feeding(const Turns *turns);
