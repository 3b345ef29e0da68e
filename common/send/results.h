/* What a sender tells: a line for each result on stdout, trouble on stderr, and its exit status. */
#pragma once

#include "base/output.h"
#include "ledger/exchange.h"

typedef struct Results Results;

Results *results_new(Format format, bool quiet);
void results_free(Results *results);

/* Tells what the ledger answered, if that ended a claim or an attempt, and of any pause. */
void results_add(Results *results, const Change *change);

/* A verdict that the ledger did not take. It is printed even when quiet. */
void results_unrecorded(Results *results, const Change *change);

/*
 * Says so, unless it has said the very same lately, and keeps the status for the end. With the name
 * of a route or an event as its `key`, it is forgotten once a message of that one is accepted.
 */
void results_trouble(Results *results, const char *key, int status, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* Writes what is held. False once stdout has failed. */
bool results_flush(Results *results);

/* When results_flush will next have something to say by itself, on clock_steady; or NEVER. */
Millis results_due(const Results *results);

/* The last word. Fails, quietly, with the gravest trouble's status. */
bool results_finish(Results *results, GError **error);
