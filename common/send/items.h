/* What a digest has to say: its members' data, as it stands at the moment of sending. */
#pragma once

#include "app/context.h"

/* Says whether a member's data can be shown, and if not, why. */
typedef struct {
    bool (*suits)(const void *data, json_t *item, GError **error);
    const void *data;
} ItemTest;

/*
 * An array of the data of each member that is still to be told, oldest first. With `record`, the
 * others are ended in the ledger. `test` may be NULL. NULL if the event's query or the ledger
 * failed.
 */
json_t *items_read(const Context *context, const Event *event, const Intent *digest, bool record,
                   const ItemTest *test, GError **error);
