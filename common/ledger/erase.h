/* Forgetting a person. */
#pragma once

#include "ledger/ledger.h"

typedef struct {
    int64_t erased;    /* intents that lost their data */
    int64_t cancelled; /* intents that were waiting to be sent */
} Erasure;

/* Erases the data of their intents and cancels what waits, in small transactions. */
bool ledger_erase(Ledger *ledger, const char *tenant, const char *recipient, const char *who,
                  Erasure *erasure, GError **error);
