/* Private to config/: the reader of each part. Whatever one returns, the caller owns. */
#pragma once

#include "config/node.h"

/* config.c. NULL if there is none. */
const RouteType *provider_named(const Config *config, const char *name);

/* setting.c. Reads and checks the provider's own keys, and adds their secrets to `hidden`. */
void route_settings_read(const Node *node, Route *route, GStrvBuilder *hidden);
/* Keeps the first reason why the route cannot be used. */
void route_unusable(const Node *node, Route *route, const char *cause);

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
/* Adds the sound entries to `table`. `site` is NULL for the event's own. */
void template_choices_read(const Node *node, const Event *event, const Site *site,
                           GHashTable *table);
GHashTable *template_table_new(void);
void scans_read(const Node *scans);
GHashTable *scan_table_new(void);
Millis scan_read_after(const Node *scan, Millis fallback);

/* site.c. Each site replaces any of the same name. Adds its routes' names to the set `routes`. */
void sites_read(const Node *sites, GHashTable *routes);
GHashTable *site_table_new(void);
/* Adds the names under "routes", sound or not, so that one defect is not reported twice. */
void route_names_add(const Node *owner, GHashTable *names);
void settings_apply(Reading *reading, const json_t *rows, GHashTable *routes);

/* only_to.c */
char **only_to_read(const Node *list);

/* As file_read, and notes the result for config_files_changed. */
GString *source_read(Config *config, const char *path, size_t limit, GError **error);
