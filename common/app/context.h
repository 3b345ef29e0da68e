/* Opens what a program needs: the configuration, the ledger, the application, perhaps the key. */
#pragma once

#include "app/app.h"
#include "base/program.h"
#include "ledger/ledger.h"

typedef enum {
    NEED_LEDGER,   /* no key, no secret, no settings query */
    NEED_KEY,      /* and the key */
    NEED_SETTINGS, /* and a resolved configuration, whose warnings are reported */
} ContextNeeds;

typedef struct {
    const Invocation *invocation;
    ContextNeeds needs;
    bool quiet;  /* leaves the configuration's warnings to another program in the pipeline */
    bool cloned; /* and so borrows the key */
    Config *config;
    Key *key;
    Ledger *ledger;
    App *app;
    json_t *settings; /* the rows that `config` was made with */
    Millis checked_at, caught_up_at;
    int64_t file_stamp; /* as context_catch_up last saw it */
    char *last_complaint;
} Context;

Context *context_open(const Invocation *invocation, ContextNeeds needs, GError **error);

/* With NEED_LEDGER, however broken the configuration is, as long as it names the ledger. */
Context *context_open_anyway(const Invocation *invocation, GError **error);
void context_close(Context *context);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Context, context_close)

/*
 * A context for another thread, with connections of its own. It shares the Config and the Key, so
 * close it before the original. Only the original refreshes; a clone is handed each new Config.
 */
Context *context_clone(const Context *context, GError **error);
void context_set_config(Context *context, Config *config);

/* Raises an open context to a greater need. */
bool context_require(Context *context, ContextNeeds needs, GError **error);

/*
 * At most once a second, looks at the file, the settings and the secrets again, and says whether it
 * did. `config` stays the same pointer unless one of them changed. A bad change is reported once,
 * and the last good configuration stays.
 */
bool context_refresh(Context *context);

/*
 * Takes in a site that is new in the file, and any change of the settings query's rows unless they
 * were read within the last `age`. So a site that came with an intent is known when that is
 * planned. A clone may call it.
 */
void context_catch_up(Context *context, Millis age);

/*
 * Fills contacts[i] for keys[i], all of one event, in few round trips. A failed directory query,
 * or an incomplete event, is reported in the contact, and after a slow query the rest are
 * `unasked`; false means that the ledger itself could not be read.
 */
bool context_lookup(const Context *context, const IntentKey *const *keys, Contact *contacts,
                    size_t count, GError **error);
