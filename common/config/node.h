/*
 * Private to config/: a JSON value that knows its place, so that a defect can be named by its path.
 * Reading goes on past a defect. A member that is null counts as absent.
 */
#pragma once

#include "config/config.h"

/* What the nodes of one pass over the file and the settings rows share. */
typedef struct {
    Config *config;     /* being filled in */
    const char *folder; /* that relative paths start from */
    const char *origin; /* the file's path, or "settings row 2" */
    bool in_settings;   /* rows come from the application's database, and are trusted less */
    bool offline;       /* for config_load_offline */
    GPtrArray *defects; /* the configuration's errors or its warnings */
    Route *route;       /* being read */

    bool resolving; /* whether secrets are opened and digests made */
    const Key *key;
    bool exposed;            /* it has met a secret that a former key sealed */
    GHashTable *main_sealed; /* the sealed texts of the main routes */
    GString *digests;        /* of everything read so far */
} Reading;

typedef struct Node {
    Reading *reading;
    const struct Node *parent;
    const char *name; /* NULL for the root and in a list */
    size_t index;
    json_t *value; /* NULL if absent */
} Node;

/* A table whose keys are the names that its values own. */
#define TABLE_BY_NAME(free)                                                                        \
    g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)(free))

#define HTTP_SCHEMES WORDS("http", "https")
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Adds to `defects` what is wrong with the JSON, quoting no value. NULL if it cannot be read. */
json_t *source_parse(const char *origin, const char *text, GPtrArray *defects);

Node node_member(const Node *object, const char *name);

/* Steps *child, which starts as {0}, through an object's members. */
bool node_next(const Node *parent, Node *child);

/* A lone value serves as a list of one. */
size_t node_item_count(const Node *list);
Node node_item(const Node *list, size_t index);

/* "routes.mail.rate[0]" */
char *node_path(const Node *node);

/*
 * Records a defect. Returns false. Of a reference that could not be read it records the cause
 * instead, and within a route that only makes the route unusable.
 */
bool node_defect(const Node *node, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Warns that the part waits for what reference_unread found. Does nothing with NULL. */
void warn_incomplete(const Node *part, const char *unread);

/* Records that `name` is not a known `what`, with its likely spelling among `known`. */
void node_unknown(const Node *node, const char *what, const char *name, const char *const *known);

/* For a part that a defect drops: whether any came since node_mark. Adds `outcome` to each. */
guint node_mark(const Node *node);
bool node_dropped(const Node *node, guint mark, const char *outcome);

/* Whether it is an object; anything else that is present is a defect, as is a key not `known`. */
bool node_object(const Node *node, const char *const *known /* NULL: any */);

/* Whether the member has something other than blanks in it. For node_require, it must. */
bool member_given(const Node *object, const char *name);
bool node_require(const Node *object, const char *name, const char *example);

/* Whether a route, event, site or scan may have the node's name. */
bool node_name_valid(const Node *node, bool slash_allowed);

/* The borrowed text of one line, and of any text. NULL if it is absent, blank or a defect. */
const char *node_line(const Node *node);
const char *node_text(const Node *node);

/* Each reads a member of `object`, and gives NULL or `fallback` if it is absent or a defect. */
char *member_line(const Node *object, const char *name);
char *member_path(const Node *object, const char *name);
char *member_query(const Node *object, const char *name);
char **member_names(const Node *object, const char *name);
bool member_flag(const Node *object, const char *name, bool fallback);
int64_t member_integer(const Node *object, const char *name, int64_t least, int64_t fallback);
Millis member_duration(const Node *object, const char *name, Millis least, Millis fallback);
GTimeZone *member_timezone(const Node *object, const char *name); /* falls back to UTC */

/* Returns NULL after a defect. `schemes` are the ones allowed. */
GUri *url_read(const Node *node, const char *const *schemes, bool login_allowed);
/* Likewise for a URL that is not in the file, and has no login. Fails with EX_CONFIG. */
GUri *url_parse(const char *text, const char *const *schemes, GError **error);
/* Adds each piece of its path and query that is long enough to be a token. */
void url_hide(GUri *url, GStrvBuilder *hidden);

char *path_within(const char *folder, const char *path);
bool text_is_blank(const char *text);

/* The reader of each part. Whatever one returns, the caller owns. */

/* config.c. NULL if there is none. */
const RouteType *provider_named(const Config *config, const char *name);

/* setting.c. Reads and checks the provider's own keys, and adds their secrets to `hidden`. */
void route_settings_read(const Node *node, Route *route, GStrvBuilder *hidden);
/* The route's "url", of its type's kind. NULL if it is absent, a defect, or not open. */
GUri *route_url_read(const Node *node, Route *route, GStrvBuilder *hidden);
/* Keeps the first reason why the route cannot be used. */
void route_unusable(const Node *node, Route *route, const char *cause);

/* route.c. `site` is NULL for a main route. */
Route *route_read(const Node *node, const char *site);
void route_free(Route *route);

/* event.c */
void events_read(const Node *events);
void event_free(Event *event);
/* The event that is named so; if there is none, that is a defect of the node. */
Event *event_named(const Node *node, const char *name);
/* Complains of each step that is not in `routes`, a set of names. */
void steps_check(const Node *events, GHashTable *routes);
/* Adds the sound entries to `table`. `site` is NULL for the event's own. */
void template_choices_read(const Node *node, const Event *event, const Site *site,
                           GHashTable *table);
GHashTable *template_table_new(void);
void scans_read(const Node *scans);
void scan_free(Scan *scan);
Millis scan_read_after(const Node *scan, Millis fallback);

/* site.c. Each site replaces any of the same name. Adds its routes' names to the set `routes`. */
void sites_read(const Node *sites, GHashTable *routes);
void site_free(Site *site);
/* Adds the names under "routes", sound or not, so that one defect is not reported twice. */
void route_names_add(const Node *owner, GHashTable *names);
void settings_apply(Reading *reading, const json_t *rows, GHashTable *routes);

/* reference.c. The first two give the text that {"env": name} and {"file": name} stand for. */
char *reference_env(const Reading *reading, const char *name, GError **error);
char *reference_file(const Reading *reading, const char *name, GError **error);
void references_replace(const Node *root);
/* "PATH: CAUSE" for the first reference in or under the node that could not be read, or NULL. */
char *reference_unread(const Node *node);
/* What key_load takes, from "key" or "key_file"; NULL for the default. */
char *key_place_read(const Node *root);

/* only_to.c */
char **only_to_read(const Node *list);

/* As file_read, and notes the result for config_files_changed. */
GString *source_read(Config *config, const char *path, size_t limit, GError **error);
