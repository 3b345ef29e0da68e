/* Opens what a program needs: the configuration, the ledger, the directory, perhaps the key. */
#pragma once

#include "app/directory.h"
#include "base/program.h"
#include "ledger/internal.h"

typedef enum {
    NEED_LEDGER,   /* no key, no secret, no settings query */
    NEED_KEY,      /* and the key */
    NEED_SETTINGS, /* and a resolved configuration, whose warnings are reported */
} ContextNeeds;

typedef struct {
    const Invocation *invocation;
    ContextNeeds needs;
    bool quiet; /* leaves the configuration's warnings to another program in the pipeline */
    Config *config;
    Key *key;
    Ledger *ledger;
    Directory *directory;
    Millis loaded_at;
    char *last_complaint;
} Context;

Context *context_open(const Invocation *invocation, ContextNeeds needs, GError **error);
void context_close(Context *context);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Context, context_close)

/* Raises an open context to a greater need. */
bool context_require(Context *context, ContextNeeds needs, GError **error);

/*
 * Reloads the configuration, settings and secrets if they are over a second old, and says whether
 * it did. A bad reload is reported once and keeps the last good snapshot.
 */
bool context_refresh(Context *context);
