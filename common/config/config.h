/*
 * The configuration, as an immutable snapshot shared by reference. Every default is filled in and
 * every path is absolute, so readers decide nothing. notify.json(5) describes each key.
 */
#pragma once

#include "base/json.h"
#include "base/key.h"

enum { MAX_STEPS = 8, MAX_RATES = 4 };

typedef enum { CHANNEL_MAIL, CHANNEL_SMS, CHANNEL_WEBHOOK } Channel;
typedef enum { PROVIDER_SMTP, PROVIDER_ALIYUN, PROVIDER_TWILIO, PROVIDER_WEBHOOK } ProviderKind;

const char *provider_name(ProviderKind provider);
bool provider_parse(const char *name, ProviderKind *provider);
Channel provider_channel(ProviderKind provider);

typedef struct {
    int64_t count;
    Millis window;
} Rate;

typedef struct {
    Rate each[MAX_RATES];
    int count;
} Rates;

typedef struct {
    char *name; /* "sms" */
    char *site; /* NULL for a main route */
    char *id;   /* "sms" or "east/sms" */
    ProviderKind provider;
    Channel channel;
    bool enabled;

    char *url;
    bool tls_required; /* false only to loopback or with "tls":"none" */
    char *ca_file, *proxy;
    Millis timeout, final_timeout;
    int64_t connections; /* 0: no limit */
    Rates rate, per_recipient;

    struct {
        char *from, *reply_to, *return_path, *username, *password, *oauth2_token;
    } smtp;
    struct {
        char *access_key_id, *access_key_secret, *security_token, *sign_name;
    } aliyun;
    struct {
        char *account_sid, *auth_token, *from, *messaging_service_sid, *status_callback;
    } twilio;
    struct {
        char **secrets;
    } webhook;

    /* Set by config_resolve. */
    char *secret_problem; /* why a secret cannot be read, or NULL */
    char **hidden;        /* every secret, for redact() */
    Digest digest;        /* changes with any setting or secret, and with ca_file's content */
} Route;

/* An entry of "templates". */
typedef struct {
    char *name;    /* trimmed; "" means do not send */
    char **fields; /* NULL: the event's own */
} TemplateChoice;

/* A member that is negative was not given: the channel's default applies. */
typedef struct {
    int64_t attempts;
    Millis delay;
    double factor;
    Millis max_delay;
    int64_t unknown_resends;
} Retry;

/* Minutes after midnight. Equal ends mean none. */
typedef struct {
    int from, until;
} QuietHours;

typedef struct {
    char *name;
    bool enabled, essential, sensitive;
    char **fields;         /* never NULL */
    char **send;           /* route names, from 1 to MAX_STEPS */
    GHashTable *templates; /* route name -> TemplateChoice */
    char *query, *expect, *unsubscribe_url;
    Retry retry;
    Millis expires, confirm_within;
    QuietHours quiet_hours;
} Event;

typedef struct {
    char *name, *tenant;
    bool enabled;
    GHashTable *routes;    /* route name -> Route */
    GHashTable *templates; /* event name -> (route name -> TemplateChoice) */
} Site;

typedef struct {
    char *name, *event, *query;
    Millis after, window;
    int64_t batch;
    GTimeZone *timezone;
} Scan;

typedef struct {
    char *path; /* NULL when there is no file and --db alone names the ledger */
    char *db, *app_db, *key_file, *template_dir;
    Millis db_timeout;
    bool enabled;
    char *country_code;
    GTimeZone *timezone;
    char *directory, *settings;
    char **only_to; /* NULL: anyone. Normalised addresses, "@domain"s and webhook URLs */
    GHashTable *routes, *events, *sites, *scans; /* each by name */

    GPtrArray *errors;   /* of char *: defects that make the file unusable */
    GPtrArray *warnings; /* of char *: parts of sites and settings that were dropped */
    json_t *source;
    Digest digest; /* set by config_resolve; changes with the file, the settings or any secret */
} Config;

/* The file that `path`, or else the usual places, would lead to; NULL if no such file exists. */
char *config_find(const char *path);

/* The first of the usual places, where a new file belongs. */
char *config_default_path(void);

/*
 * Reads the file alone: no key, no secret, no database. `path` NULL means the usual places, and
 * `db` overrides the file's. With `db` and no file anywhere, the result is all defaults.
 * config_load fails with EX_CONFIG, listing every error; config_inspect returns them in `errors`,
 * beside the parts that were sound. Both fail with EX_NOINPUT if there is no file.
 */
Config *config_load(const char *path, const char *db, GError **error);
Config *config_inspect(const char *path, const char *db, GError **error);

/*
 * A new snapshot with the settings rows (an array of JSON texts, or NULL) and the secrets.
 * Without a key, as for a check, sealed secrets do not open.
 */
Config *config_resolve(const Config *config, const Key *key, const json_t *settings);

Config *config_ref(Config *config);
void config_unref(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)

/* Each returns NULL if there is none. A route's id is "ROUTE" or "SITE/ROUTE". */
const Route *config_route(const Config *config, const char *id);
const Event *config_event(const Config *config, const char *name);
const Site *config_site(const Config *config, const char *name);

/* Whether only_to lets the route reach this folded address, which is NULL for a webhook. */
bool config_allows(const Config *config, const Route *route, const char *address);

/* The zone with this name or offset, or NULL. Safe for a name from outside. */
GTimeZone *timezone_find(const char *name);

/* The names in one of the tables above, sorted. g_free the array alone. */
const char **table_names(GHashTable *table);
