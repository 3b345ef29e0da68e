/* What a provider has pushed, into evidence, one entry at a time so that memory stays bounded. */
#pragma once

#include "feedback/intake.h"
#include "provider/callback.h"

typedef struct {
    Intake *intake;
    const Callback *callback;
    const char *name;     /* for complaints */
    _Atomic Millis *beat; /* if not NULL, set to clock_steady as each entry is done */
    const char *site;     /* whose route was called, if not a main one */

    size_t line, taken, rejected;
} Push;

/*
 * Takes an array of entries or one, laid out in any way, or a log with such a push on each line. An
 * entry that cannot be read is complained of and counted; only the ledger can make this fail. The
 * caller flushes the intake.
 */
bool push_take_json(Push *push, const char *text, size_t length, GError **error);

/* Takes one report that the callback has read. */
bool push_take(Push *push, Report *report, GError **error);
