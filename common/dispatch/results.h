/* What a sender tells: a line for each result on stdout, trouble on stderr, and its exit status. */
#pragma once

#include "dispatch/job.h"

typedef struct Results Results;

Results *results_new(Format format, bool quiet);
void results_free(Results *results);

/* What was recorded for the job, and where that left its intent. */
void results_add(Results *results, const Job *job, State state, Reason reason);

/* A claim that no longer stood. */
void results_stale(Results *results, const Job *job);

/* A verdict that the ledger did not take. It is printed even when quiet. */
void results_unrecorded(Results *results, const Job *job);
bool results_lost(const Results *results);

typedef enum { TROUBLE_INPUT, TROUBLE_ROUTE, TROUBLE_QUERY, TROUBLE_KINDS } Trouble;

/* Says so, unless it has said the very same lately, and remembers the status for the end. */
void results_trouble(Results *results, Trouble kind, int status, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Whether such trouble will show in the exit status, and that it should not, having passed. */
bool results_troubled(const Results *results, Trouble kind);
void results_mended(Results *results, Trouble kind);

/* Writes what is held. False once stdout has failed. */
bool results_flush(Results *results);

/* When results_flush will next have something to say by itself, on clock_steady; or NEVER. */
Millis results_due(const Results *results);

/* The last word. Fails, quietly, with the gravest trouble's status. */
bool results_finish(Results *results, GError **error);
