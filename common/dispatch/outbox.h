/* Opens what a program needs: the configuration, the ledger, the directory, perhaps the key. */
#pragma once

#include "base/program.h"
#include "directory/directory.h"
#include "ledger/ledger.h"

typedef enum {
    NEED_LEDGER,   /* no key, no secret, no settings query */
    NEED_KEY,      /* and the key */
    NEED_SETTINGS, /* and a resolved configuration, whose warnings are reported */
} OutboxNeeds;

typedef struct {
    const Invocation *invocation;
    OutboxNeeds needs;
    bool quiet; /* leaves the configuration's warnings to another program in the pipeline */
    Config *config;
    Key *key;
    Ledger *ledger;
    Directory *directory;
    Millis loaded_at;
    char *last_complaint;
} Outbox;

Outbox *outbox_open(const Invocation *invocation, OutboxNeeds needs, GError **error);
void outbox_close(Outbox *outbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outbox, outbox_close)

/* Raises an open outbox to a greater need. */
bool outbox_require(Outbox *outbox, OutboxNeeds needs, GError **error);

/*
 * Reloads the configuration, settings and secrets if they are over a second old, and says whether
 * it did. A bad reload is reported once and keeps the last good snapshot.
 */
bool outbox_refresh(Outbox *outbox);
