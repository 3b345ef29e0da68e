/* Makes a message. Any thread may, with Templates of its own. */
#pragma once

#include "message/attachment.h"
#include "message/message.h"
#include "message/templates.h"
#include "policy/intent.h"

/* What a message is made from. Everything is borrowed. */
struct Draft {
    const Route *route;
    const IntentKey *key;
    const char *site;
    const char *address;  /* normalised; NULL if the channel needs none */
    const char *template; /* a file's name or a code; NULL likewise */
    const char *locale;
    int64_t template_version;
    Templates *templates;
    const char *const *fields;    /* what the message may use, */
    const json_t *data;           /* and an object that holds nothing else */
    const char *token;            /* the same on every attempt */
    const char *attempt_token;    /* names this attempt: the ENVID, the OutId */
    const char *message_id;       /* of an earlier attempt on this channel, to use again; or NULL */
    const char *unsubscribe_url;  /* complete, or NULL */
    const char *thread;           /* the same in all mails of one conversation, or NULL */
    const GPtrArray *attachments; /* of Attachment, from the event's query; or NULL */
    Millis created_at, now;
};

/*
 * Fails with EX_DATAERR if the data does not suit, and EX_NO_ATTACHMENT if a file is missing. Any
 * other status means a faulty template.
 */
Message *message_compose(const Draft *draft, GError **error);
