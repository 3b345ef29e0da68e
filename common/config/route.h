/* A route, and what the configuration is told of the channels and providers that it may name. */
#pragma once

#include "base/json.h"
#include "base/key.h"

enum { MAX_RATES = 4 };

typedef struct {
    int64_t count;
    Millis window;
} Rate;

typedef struct {
    Rate each[MAX_RATES];
    int count;
} Rates;

/* A member that is negative was not given: the channel's default applies. */
typedef struct {
    int64_t attempts;
    Millis delay;
    double factor;
    Millis max_delay;
    int64_t unknown_resends;
} Retry;

/* In millionths of whatever currency the operator counts in. */
typedef int64_t Money;
enum { MONEY_UNIT = 1000000, NO_PRICE = -1 };

typedef struct Route Route;
typedef struct Draft Draft;     /* message/compose.h */
typedef struct Message Message; /* message/message.h */

/* Which of a contact's addresses a channel needs. With none, the route itself is the address. */
typedef enum { CONTACT_NONE, CONTACT_EMAIL, CONTACT_PHONE } ContactField;

/* What an entry of "templates" names: nothing, a code that the provider knows, or our own file. */
typedef enum { TEMPLATE_NONE, TEMPLATE_CODE, TEMPLATE_FILE } TemplateKind;

/* A kind of message. Each is a row in message/. */
typedef struct {
    ContactField contact;
    TemplateKind template;
    Retry retry; /* the defaults */
    Rates budget, per_recipient;
    bool receipts; /* its providers report on a message later, under an id of their own */
    bool mime;     /* the body is a whole mail */
    /* Fills in the body, and whatever else differs from the draft. */
    bool (*compose)(const Draft *draft, Message *message, GError **error);
} Channel;

typedef enum {
    SETTING_LINE,
    SETTING_URL,
    SETTING_FLAG, /* "true", or no value. Only the file may give this kind and the next */
    SETTING_QUERY,
    SETTING_ACCOUNT, /* no secret, but may be kept like one */
    SETTING_SECRET,
    SETTING_SECRETS, /* one, or a list */
    SETTING_OBJECT,  /* its members are the settings named "NAME.MEMBER", which follow it */
} SettingKind;

/* A key that a provider adds to its routes. */
typedef struct {
    const char *name;
    SettingKind kind;
    bool inbound;             /* it serves only to believe callbacks, so sending goes on without */
    const char *example;      /* if the key is required */
    const char *variables[2]; /* of the environment, where a main route looks for it instead */
} Setting;

#define EXAMPLE_SECRET "{\"sealed\": ...} from \"notify-admin seal\""

/* The templates/NAME.EXTENSION that a provider's text comes from. */
typedef struct {
    const char *extension;                              /* NULL if it takes none */
    void (*escape)(GString *output, const char *value); /* keeps data inert; may be NULL */
    bool (*is_code)(const char *name); /* whether a name is the provider's instead; may be NULL */
} TemplateFile;

/* The part of a provider's row that says how its routes are read. */
typedef struct {
    const char *name;
    const Channel *channel;
    const char *const *schemes; /* of "url"; NULL for http and https */
    const char *default_url;    /* NULL if the route must give one, */
    const char *example_url;    /* such as this */
    const Setting *settings;    /* up to a NULL name */
    SettingKind url_kind;       /* a line, unless it may be a secret or is one */
    Rates rate;                 /* the default */
    TemplateFile file;

    /* Each may be NULL. What is wrong with the choice of keys, which is an error in the file. */
    const char *(*check_keys)(const Route *route);
    /* Completes and judges the values once secrets are open. Any may be missing. No I/O. */
    bool (*check)(Route *route, GError **error);
    /* Appends lines of its own to the header of a mail. */
    void (*headers)(const Draft *draft, GString *mail);
} RouteType;

typedef struct {
    bool given;   /* the route has the key, whether or not its value could be read */
    char **texts; /* NULL if there is none */
} SettingValue;

struct Route {
    char *name; /* "sms" */
    char *site; /* NULL for a main route */
    char *id;   /* "sms" or "east/sms" */
    const RouteType *type;
    const char *provider;   /* the type's name, */
    const Channel *channel; /* and its channel */
    bool enabled;
    bool incomplete; /* a string other than a secret could not be read from its variable or file */
    const Route *base; /* for a customer's endpoint, as in endpoint.h; else NULL */

    char *url;         /* NULL if a query gives it, or it is a secret that is not open */
    bool tls_required; /* false only to loopback or with "tls":"none" */
    char *ca_file, *proxy;
    Millis timeout, final_timeout;
    int64_t connections; /* 0: no limit */
    Rates rate, per_recipient, budget;
    Money price; /* of one billed part, or NO_PRICE */

    SettingValue *values; /* one for each of the type's settings */

    /* Set by config_resolve. */
    char *unusable_because; /* a secret or ca_file that cannot be read, else the fault, else NULL */
    char *deaf_because;     /* an inbound secret that cannot be read, or NULL */
    char *fault;            /* what the provider's check found, or NULL */
    char **hidden;          /* every secret, for redact() */
    Digest digest;          /* changes with any setting or secret, and with ca_file's content */
};

/* A setting of the route's provider, as one text or as a list. NULL if the route has none. */
const char *route_setting(const Route *route, const char *name);
const char *const *route_settings(const Route *route, const char *name);
bool route_gives(const Route *route, const char *name);

bool url_is_loopback(GUri *url);

/* For a provider's check alone. Replaces the value of one of its settings with a copy of `text`. */
void route_set(Route *route, const char *name, const char *text);
