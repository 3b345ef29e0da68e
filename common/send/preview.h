/* What notify-send would do with an intent now, without doing it. */
#pragma once

#include "app/context.h"
#include "provider/provider.h"

typedef struct {
    Reason reason;      /* why nothing would be sent now, or REASON_NONE */
    char *note;         /* more about that, or why the intent's site does not serve; may be NULL */
    const Route *route; /* NULL if the intent would be closed; else it lives in context->config */
    Message *message;   /* likewise; one that would only be held still has its message */
} Preview;

/* The context needs NEED_SETTINGS. The intent may be a made-up one from intent_new. */
bool preview_intent(Context *context, const Intent *intent, Preview *preview, GError **error);

/* Likewise for a mail address or a phone number, with no database: see prepare_for_contact. */
bool preview_to(Config *config, const Intent *intent, const char *address, const char *locale,
                Preview *preview, GError **error);

void preview_clear(Preview *preview);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Preview, preview_clear)
