/* Reads many intents quickly, for a report: only what is counted, which a prune leaves alone. */
#pragma once

#include "ledger/search.h"
#include "policy/sends.h"

typedef struct {
    const char *tenant, *event;
    State state;
    Delivery delivery;
    Millis created_at, due_at;
    int64_t copies_min, copies_max;
    const GArray *sends; /* of Send, in order */
} Summary;

/* Lends `take` each intent that passes the filter. */
typedef void TakeSummary(const Summary *summary, void *data);
bool ledger_summarize(Ledger *ledger, const Filter *filter, TakeSummary *take, void *data,
                      GError **error);
