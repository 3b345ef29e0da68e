/* Ties reports to intents and adds them to the history. What matches nothing yet is a stray. */
#pragma once

#include "ledger/ledger.h"
#include "policy/report.h"

#define STRAY_LIFETIME (7 * DAY)

typedef enum {
    FILED_ADDED,
    FILED_KEPT,  /* as a stray */
    FILED_KNOWN, /* nothing new */
} FilingResult;

typedef struct {
    FilingResult result;
    int64_t intent_id; /* 0 if the report matches none */
    State state;       /* of that intent, afterwards */
    Delivery delivery;
} Filing;

/*
 * Files reports[i] and says how in filings[i], in one short transaction, or in none if nothing is
 * new. ledger_try_reports says the same and writes nothing.
 */
bool ledger_file_reports(Ledger *ledger, const Key *key, const Report *reports, Filing *filings,
                         size_t count, GError **error);
bool ledger_try_reports(Ledger *ledger, const Key *key, const Report *reports, Filing *filings,
                        size_t count, GError **error);

/* Files the strays that match by now and drops the old ones. With none, it is one read. */
bool ledger_match_strays(Ledger *ledger, const Key *key, GError **error);
