/* What `status` has to say, each thing with the command to run next. */
#pragma once

#include "app/context.h"
#include "ledger/counts.h"

typedef struct {
    const char *kind;
    bool problem; /* it fails --check */
    char *message, *next;
    const char *route, *state; /* which it concerns, if any */
    Backlog backlog;
} Finding;

/* An array of Finding, with the problems. It borrows from the counts. */
GArray *findings_new(const Invocation *invocation, const Counts *counts);

/* Adds what is worth knowing and fails no check. It does without a key that cannot be read. */
void findings_add_remarks(GArray *findings, Context *context, const Counts *counts);

/* Appends "3 rejected" to a list of such, unless the tally has neither a reason nor a delivery. */
void findings_add_cause(GString *causes, const Tally *tally);
