/*
 * The configuration, as an immutable snapshot that threads share by reference. Every default is
 * filled in and every path is absolute, so readers decide nothing. notify.json(5) describes each
 * key.
 */
#pragma once

#include "base/text.h"
#include "config/route.h"

enum { MAX_STEPS = 8 };

/* An entry of "templates". */
typedef struct {
    char *name;    /* trimmed; "" means do not send */
    char **fields; /* NULL: the event's own */
    bool unnamed;  /* it only narrows the fields, and has the event's name */
} TemplateChoice;

/* Minutes after midnight. Equal ends mean none. */
typedef struct {
    int from, until;
} QuietHours;

typedef struct {
    char *name;
    bool enabled, essential, sensitive;
    bool bad_switch;       /* its "enabled" cannot be read, so nobody knows whether it is on */
    char **fields;         /* never NULL */
    char **send;           /* route names, from 1 to MAX_STEPS */
    GHashTable *templates; /* route name -> TemplateChoice */
    char *query, *expect, *unsubscribe_url, *confirm_url;
    Retry retry;
    char *directory; /* its own query, or NULL */
    int64_t priority;
    Millis digest; /* 0 for none */
    Millis expires, confirm_within;
    QuietHours quiet_hours;
    char *attachments; /* a query, or NULL */
    bool thread;
    char *incomplete; /* why a string of it cannot be read, so that it must wait; or NULL */
} Event;

typedef struct {
    char *name, *tenant;
    bool enabled;
    bool bad_switch;       /* as for an event; also that of a route */
    bool lost_route;       /* one of its routes was dropped for a defect */
    GHashTable *routes;    /* route name -> Route */
    GHashTable *templates; /* event name -> (route name -> TemplateChoice) */
} Site;

typedef struct {
    char *name, *event, *query;
    Millis after, window;
    int64_t batch;
    GTimeZone *timezone;
    char *incomplete; /* as for an event; `event` and `query` may then be NULL */
} Scan;

typedef struct {
    const RouteType *const *providers; /* up to a NULL */
    char *path; /* NULL when there is no file and --db alone names the ledger */
    char *db, *app_db, *key_file, *template_dir;
    char *attachment_dir; /* may be NULL */
    Millis db_timeout, query_timeout;
    bool enabled, bad_switch;
    char *country_code;
    GTimeZone *timezone; /* the machine's, unless it is given */
    bool timezone_given;
    char *directory, *settings;
    char **only_to; /* NULL: anyone. Normalised addresses, "@domain"s and webhook URLs */
    GHashTable *routes, *events, *sites, *scans; /* each by name */

    GPtrArray *errors;   /* of char *: defects that make the file unusable */
    GPtrArray *warnings; /* of char *: parts of sites and settings that were dropped */
    json_t *source;
    GHashTable *unread; /* a reference that is still in the source -> why it cannot be read */
    GHashTable *files;  /* path -> a checksum of what was read there, or why nothing was */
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
Config *config_load(const RouteType *const *providers, const char *path, const char *db,
                    GError **error);
Config *config_inspect(const RouteType *const *providers, const char *path, const char *db,
                       GError **error);

/* For making messages only: no variable or file that names a database or a server is read. */
Config *config_load_offline(const RouteType *const *providers, const char *path, GError **error);

/*
 * A new snapshot with the settings rows (an array of JSON texts, or NULL) and the secrets.
 * Each route is checked by its provider. Without a key, as for a check, sealed secrets do not open.
 */
Config *config_resolve(const Config *config, const Key *key, const json_t *settings);

/* Whether `path` now leads to another file, or any that was read, such as a secret's, differs. */
bool config_files_changed(const Config *config, const char *path);

Config *config_ref(Config *config);
void config_unref(Config *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Config, config_unref)

/* Each returns NULL if there is none. A route's id is "ROUTE" or "SITE/ROUTE". */
const Route *config_route(const Config *config, const char *id);
const Event *config_event(const Config *config, const char *name);
const Site *config_site(const Config *config, const char *name);

/* The directory query for this event, or NULL if the built-in contacts serve. */
const char *config_directory(const Config *config, const char *name);

/* The main routes and then each site's, by name. They stay the configuration's. */
GPtrArray *config_routes(const Config *config);

/* The channel of the provider that an attempt names, or NULL if there is no such provider. */
const Channel *config_channel(const Config *config, const char *provider);

/* Whether only_to lets the route reach this folded address, or with NULL, its own URL. */
bool config_allows(const Config *config, const Route *route, const char *address);
