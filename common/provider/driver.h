/* Connections to a route. */
#pragma once

#include "config/config.h"
#include "net/http_client.h"
#include "provider/provider.h"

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

typedef struct {
    Link *(*open)(const Route *route);
    void (*send)(Link *link, const Message *message);
    LinkStatus (*advance)(Link *link, Verdict *verdict);
    LinkWait (*wait)(const Link *link);
    bool (*usable)(const Link *link);
    void (*close)(Link *link);
} LinkType;

/* The first member of each type's own link. link_open fills it. */
struct Link {
    const LinkType *type;
    Config *config;
};

extern const LinkType smtp_link, http_link;
