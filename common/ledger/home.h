/*
 * Telling a restored or copied ledger from the original, which may have sent what the copy still
 * shows as waiting.
 */
#pragma once

#include "ledger/ledger.h"

/* Refuses, with EX_CONFIG and what to do, a ledger that must not send. It writes nothing. */
bool ledger_verify_home(Ledger *ledger, GError **error);

typedef enum {
    HOME_FIRST,   /* only if it has none yet; then as ledger_verify_home */
    HOME_MOVED,   /* nothing was lost */
    HOME_ADOPTED, /* after ledger_adopt; what the original did until now is not known */
} HomeChange;

/* Records that the ledger belongs where it is now, and so lets it send. */
bool ledger_make_home(Ledger *ledger, HomeChange change, GError **error);

/* When it was last adopted, or 0. */
Millis ledger_adopted_at(Ledger *ledger);
