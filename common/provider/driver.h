/* What each provider supplies. provider.c has the table of them. */
#pragma once

#include "net/http_client.h"
#include "provider/provider.h"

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

typedef struct {
    /* Fills in the body, and whatever else differs from the draft. */
    bool (*compose)(const Draft *draft, Message *message, GError **error);
    void (*check)(const Route *route, GPtrArray *defects); /* may be NULL */
    bool (*probe)(const Route *route, GError **error);
    const LinkType *link;

    /* For http_link. `judge` is called only with a status, and finds the verdict "unknown". */
    void (*request)(const Route *route, const Message *message, HttpRequest *request);
    void (*judge)(const Route *route, const Message *message, const HttpReply *reply,
                  Verdict *verdict);
} Driver;

extern const Driver smtp_driver, aliyun_driver, twilio_driver, webhook_driver;
extern const LinkType smtp_link, http_link;

const Driver *driver_of(const Route *route);

/* Composes an SMS: a JSON object with a string for each field. */
bool sms_compose(const Draft *draft, Message *message, GError **error);

/* A provider's error codes, as patterns for fnmatch between spaces, and what they mean. */
typedef struct {
    Outcome outcome;
    Blame blame;
    const char *codes;
} CodeRule;

/* Applies the first rule that has the verdict's code. The list ends with NULL codes. */
bool sms_sort(const CodeRule *rules, Verdict *verdict);
