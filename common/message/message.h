/* A message that is ready to leave, and the channels that compose one. */
#pragma once

#include "config/route.h"

struct Message {
    char *address;
    char *message_id; /* as the receiver sees it, without angle brackets */
    char *attempt_token;
    char *template; /* the one that served: "order_created.v2.zh-CN", or the SMS code */
    char *sender;   /* mail: the envelope's */
    GString *body;  /* the whole mail with CRLF, not dot-stuffed; SMS variables; a webhook's JSON */
    bool from_file; /* SMS, chat, webhook: the body is a template's text */
    size_t files_length; /* mail: the end of the body, which holds its files in base64 */
    char *reply_to;      /* mail: the address that its template gave, or NULL */
    char *subject;       /* mail */
    char *sign_name;     /* SMS: the name that the provider puts before the text, or NULL */
    json_t *data; /* what it was made from, to keep out of the history if a server echoes it */
};

void message_free(Message *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Message, message_free)

/*
 * Mail takes "from", "reply_to" and "return_path" from its route, and an SMS "sign_name". The body
 * of an SMS is a JSON object with a string for each field, unless it is from a file. An unsigned
 * webhook's receiver is some other service, which knows nothing of our ids and so acts on each
 * copy.
 */
extern const Channel mail_channel, sms_channel, chat_channel, webhook_channel,
    unsigned_webhook_channel;

/* The extension of the route's template of that name; NULL if the name is no file's, or is NULL. */
const char *template_extension(const Route *route, const char *name);

/* Fails with EX_CONFIG if no mail can be written with the route's addresses. */
bool mail_check(Route *route, GError **error);
