/* The intents that a command is to work on: by name, from standard input, or by filters alone. */
#pragma once

#include "app/context.h"
#include "ledger/search.h"

enum { SELECTION_BATCH = 100 }; /* few enough for one transaction */

typedef struct Selection Selection;

/* Opens the context too. With neither a name nor a filter it fails: nothing means "everything". */
Selection *selection_open(const Invocation *invocation, GError **error);
void selection_close(Selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_close)

Ledger *selection_ledger(const Selection *selection);

/* Moves to the next batch. False at the end. */
bool selection_next(Selection *selection);

/* The batch's intents, whole, that pass the filters as they stand now. */
GPtrArray *selection_read(Selection *selection);
GPtrArray *selection_lock(Selection *selection);

/* Fails if the ledger or the input did, or quietly with EX_DATAERR if a name matched nothing. */
bool selection_finish(Selection *selection, GError **error);
