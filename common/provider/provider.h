/* The ways out: a message in, a verdict out. A provider never sees the ledger. */
#pragma once

#include "config/config.h"
#include "message/templates.h"
#include "policy/intent.h"

/* What a message is made from. Everything is borrowed. */
typedef struct {
    const Route *route;
    const IntentKey *key;
    const char *site;
    const char *address;  /* normalised; NULL for a webhook */
    const char *template; /* a mail template's name or an SMS code; NULL for a webhook */
    const char *locale;
    int64_t template_version;
    Templates *templates;
    const char *const *fields;   /* what the message may use, */
    const json_t *data;          /* and an object that holds nothing else */
    const char *token;           /* the same on every attempt */
    const char *attempt_token;   /* names this attempt: the ENVID, the OutId */
    const char *message_id;      /* of an earlier attempt on this channel, to use again; or NULL */
    const char *unsubscribe_url; /* complete, or NULL */
    Millis created_at, now;
} Draft;

typedef struct {
    char *address;
    char *message_id; /* as the receiver sees it, without angle brackets */
    char *attempt_token;
    char *template; /* the one that served: "order_created.v2.zh-CN", or the SMS code */
    char *sender;   /* mail: the envelope's */
    GString *body;  /* the whole mail with CRLF, not dot-stuffed; SMS variables; a webhook's JSON */
    char *subject;  /* mail */
    json_t *data;   /* what it was made from, to keep out of the history if a server echoes it */
} Message;

/* Fails with EX_DATAERR if the data does not suit; any other status means a faulty template. */
Message *message_compose(const Draft *draft, GError **error);
void message_free(Message *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Message, message_free)

/* Adds a line to `defects` for each fault of the route that only its provider can see. No I/O. */
void provider_check(const Route *route, GPtrArray *defects);

/*
 * One connection to a route, carrying one message at a time. No call blocks: after each, poll as
 * link_wait says and call link_advance, until it returns something other than LINK_BUSY.
 */
typedef struct Link Link;

typedef enum {
    LINK_BUSY,
    LINK_READY,   /* connected and logged in; nothing has been sent */
    LINK_VERDICT, /* the message has its verdict, or connecting failed with this one */
} LinkStatus;

typedef struct {
    int fd;
    short events;
    Millis deadline; /* on clock_steady */
} LinkWait;

/* Starts to connect. The link keeps a reference to the configuration that holds the route. */
Link *link_open(Config *config, const Route *route);

/* Starts to send, on a link that is idle and usable. The message must outlive the verdict. */
void link_send(Link *link, const Message *message);

/* Does what I/O it can first, and only then minds the deadline: the caller may have been held up.
 */
LinkStatus link_advance(Link *link, Verdict *verdict);
LinkWait link_wait(const Link *link);

/* Whether an idle link can carry another message. One in any doubt cannot. */
bool link_usable(const Link *link);

/* For a link that is idle or still connecting. Returns at once. */
void link_close(Link *link);

/* Connects and logs in, sends nothing, and waits for the result. */
bool provider_probe(Config *config, const Route *route, GError **error);
