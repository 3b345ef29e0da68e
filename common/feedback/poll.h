/* Asks the providers about SMS attempts, each with the account that sent it. */
#pragma once

#include "app/context.h"
#include "ledger/evidence.h"
#include "policy/evidence.h"

typedef struct Poller Poller;

/* The context needs NEED_SETTINGS. */
Poller *poller_new(Context *context);
void poller_free(Poller *poller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Poller, poller_free)

/*
 * Asks about one attempt and sets its next poll_at, writing nothing. The evidence's kind is
 * EVIDENCE_NONE if nothing was learnt. Fails only for the ledger: a route's or an event's trouble
 * is reported on stderr, and holds up no other.
 */
bool poller_ask(Poller *poller, Poll *poll, Evidence *evidence, GError **error);

/* Fails quietly if any trouble was reported. */
bool poller_finish(const Poller *poller, GError **error);
