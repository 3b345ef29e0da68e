/* Private to config/: the reader of each part. Whatever one returns, the caller owns. */
#pragma once

#include "config/node.h"

/* url.c. Returns NULL after a defect. `schemes` are the ones allowed. */
GUri *url_read(const Node *node, const char *const *schemes, bool login_allowed);
bool url_is_loopback(GUri *url);

/* secret.c. NULL if it is absent, a defect, not to be opened yet, or the route's secret_problem. */
char *secret_read(const Node *node, Route *route);
/* As secret_read, for a value such as a user name, which a settings row may give in clear. */
char *account_read(const Node *node, Route *route);
/* Keeps the first reason why the route cannot be used. */
void secret_problem(const Node *node, Route *route, const char *cause);

/* providers.c */
typedef struct {
    const char *const *schemes; /* the one without TLS first */
    const char *default_url;    /* NULL if the route must give one */
    const char *example_url;
} Endpoint;
const Endpoint *provider_endpoint(ProviderKind provider);
bool provider_read(const Node *route_node, Route *route);
void provider_add_keys(ProviderKind provider, GPtrArray *known);
void provider_read_keys(const Node *route_node, Route *route, GStrvBuilder *hidden);
void provider_add_accounts(Route *route, GPtrArray *values);
void provider_clear_keys(Route *route);

/* route.c. `site` is NULL for a main route. */
Route *route_read(const Node *node, const char *site);
void route_free(Route *route);
GHashTable *route_table_new(void);

/* event.c */
void events_read(const Node *events);
GHashTable *event_table_new(void);
/* The event that is named so; if there is none, that is a defect of the node. */
Event *event_named(const Node *node, const char *name);
/* Complains of each step that is not in `routes`, a set of names. */
void steps_check(const Node *events, GHashTable *routes);

/* template.c. Adds the sound entries to `table`. `site` is NULL for the event's own. */
void template_choices_read(const Node *node, const Event *event, const Site *site,
                           GHashTable *table);
GHashTable *template_table_new(void);

/* scan.c */
void scans_read(const Node *scans);
GHashTable *scan_table_new(void);
Millis scan_read_after(const Node *scan, Millis fallback);

/* site.c. Each site replaces any of the same name. Adds its routes' names to the set `routes`. */
void sites_read(const Node *sites, GHashTable *routes);
GHashTable *site_table_new(void);
/* Adds the names under "routes", sound or not, so that one defect is not reported twice. */
void route_names_add(const Node *owner, GHashTable *names);

/* only_to.c */
char **only_to_read(const Node *list);

/* settings.c */
void settings_apply(Reading *reading, const json_t *rows, GHashTable *routes);

/* source.c. Adds to `defects` what is wrong with the JSON; NULL if nothing can be made of it. */
json_t *source_parse(const char *origin, const char *text, GPtrArray *defects);
char *path_absolute(const char *path);
