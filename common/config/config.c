/* Finds the file, reads its top level, and makes the snapshots. */
#include "config/node.h"

#include "base/file.h"
#include "base/limits.h"
#include "db/db.h"

#include <errno.h>
#include <unistd.h>

#define SYSTEM_PATH "/etc/notify/notify.json"
#define DEFAULT_DB_TIMEOUT (30 * SECOND)
#define DEFAULT_QUERY_TIMEOUT (5 * SECOND)

static const char *const TOP_KEYS[] = {
    "db",       "app_db",         "db_timeout", "query_timeout", "key",
    "key_file", "enabled",        "settings",   "only_to",       "country_code",
    "timezone", "directory",      "routes",     "events",        "sites",
    "scans",    "attachment_dir", NULL};

static Config *config_new(const RouteType *const *providers, const char *path)
{
    Config *config = g_atomic_rc_box_new0(Config);
    config->providers = providers;
    config->path = g_strdup(path);
    config->routes = TABLE_BY_NAME(route_free);
    config->events = TABLE_BY_NAME(event_free);
    config->sites = TABLE_BY_NAME(site_free);
    config->scans = TABLE_BY_NAME(scan_free);
    config->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    config->unread = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    config->errors = g_ptr_array_new_with_free_func(g_free);
    config->warnings = g_ptr_array_new_with_free_func(g_free);
    return config;
}

static void config_clear(gpointer data)
{
    Config *config = data;
    g_free(config->path);
    g_free(config->db);
    g_free(config->app_db);
    g_free(config->key_file);
    g_free(config->template_dir);
    g_free(config->attachment_dir);
    g_free(config->country_code);
    g_time_zone_unref(config->timezone);
    g_free(config->directory);
    g_free(config->settings);
    g_strfreev(config->only_to);
    g_hash_table_unref(config->routes);
    g_hash_table_unref(config->events);
    g_hash_table_unref(config->sites);
    g_hash_table_unref(config->scans);
    g_ptr_array_unref(config->errors);
    g_ptr_array_unref(config->warnings);
    json_decref(config->source);
    g_hash_table_unref(config->files);
    g_hash_table_unref(config->unread);
}

Config *config_ref(Config *config)
{
    return g_atomic_rc_box_acquire(config);
}

void config_unref(Config *config)
{
    if (config)
        g_atomic_rc_box_release_full(config, config_clear);
}

static char *read_database(const Node *root, const char *name)
{
    Node node = node_member(root, name);
    const char *location = node_line(&node);
    if (!location || !(dialect_for(location) || node_defect(&node, NOT_A_DATABASE)))
        return NULL;
    return dialect_for(location)->is_file ? member_path(root, name) : g_strdup(location);
}

static char *read_country_code(const Node *root)
{
    Node node = node_member(root, "country_code");
    if (!member_given(root, "country_code"))
        return NULL;
    g_autofree char *text = json_scalar_text(node.value);
    const char *digits = text && *text == '+' ? text + 1 : text;
    if (digits && *digits != '0' && g_ascii_string_to_unsigned(digits, 10, 1, 999, NULL, NULL))
        return g_strdup(digits);
    node_defect(&node, "must be a calling code of 1 to 3 digits, such as \"86\" or \"1\"");
    return NULL;
}

static void read_places(const Node *root, Config *config)
{
    g_autofree char *db = read_database(root, "db");
    if (!config->db && json_is_object(root->value) && node_require(root, "db", "\"app.db\""))
        config->db = g_steal_pointer(&db);
    config->app_db = read_database(root, "app_db");
    config->db_timeout = member_duration(root, "db_timeout", 1, DEFAULT_DB_TIMEOUT);
    config->query_timeout = member_duration(root, "query_timeout", 1, DEFAULT_QUERY_TIMEOUT);
    config->key_file = key_place_read(root);
    if (!config->key_file)
        config->key_file = path_within(root->reading->folder, "notify.key");
    config->attachment_dir = member_path(root, "attachment_dir");
    config->template_dir = path_within(root->reading->folder, "templates");
}

static void read_main(const Node *root, Config *config)
{
    node_object(root, TOP_KEYS);
    read_places(root, config);
    config->enabled = member_flag(root, "enabled", false);
    config->country_code = read_country_code(root);
    config->timezone_given = member_given(root, "timezone");
    config->timezone =
        config->timezone_given ? member_timezone(root, "timezone") : g_time_zone_new_local();
    config->directory = member_query(root, "directory");
    config->settings = member_query(root, "settings");
    Node only_to = node_member(root, "only_to");
    config->only_to = only_to_read(&only_to);

    Node routes = node_member(root, "routes");
    node_object(&routes, NULL);
    for (Node node = {0}; node_next(&routes, &node);) {
        Node provider = node_member(&node, "provider");
        g_autofree char *unread = reference_unread(&provider);
        warn_incomplete(&node, unread);
        Route *route = unread ? NULL : route_read(&node, NULL);
        if (route)
            g_hash_table_replace(config->routes, route->name, route);
    }
    Node events = node_member(root, "events");
    events_read(&events);
    Node scans = node_member(root, "scans");
    scans_read(&scans);
}

/* Fills in reading->config from its source and the settings rows. */
static void read_all(Reading *reading, const json_t *settings)
{
    Config *config = reading->config;
    g_autofree char *path = config->path ? g_strdup(config->path) : config_default_path();
    g_autofree char *folder = g_path_get_dirname(path);
    reading->origin = config->path;
    reading->folder = folder;
    reading->defects = config->errors;
    Node root = {.reading = reading, .value = config->source};
    if (!reading->resolving)
        references_replace(&root);
    read_main(&root, config);

    g_autoptr(GHashTable) routes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    route_names_add(&root, routes);
    reading->defects = config->warnings;
    Node sites = node_member(&root, "sites");
    sites_read(&sites, routes);
    settings_apply(reading, settings, routes);

    /* A step may name a route that only sites have, and settings rows may bring those sites. */
    reading->defects = config->settings ? config->warnings : config->errors;
    Node events = node_member(&root, "events");
    if (!config->settings || reading->resolving)
        steps_check(&events, routes);
    reading->folder = NULL;
}

char *config_default_path(void)
{
    return g_build_filename(g_get_user_config_dir(), "notify", "notify.json", NULL);
}

static char *path_absolute(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    return path_within(here, g_str_has_prefix(path, "./") ? path + 2 : path);
}

/* One that we may not read still counts, so that the error names it. */
static bool exists(const char *path)
{
    return access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

char *config_find(const char *path)
{
    if (path)
        return exists(path) ? path_absolute(path) : NULL;
    g_autofree char *own = config_default_path();
    /* A service's user often cannot look into the home that it inherited. */
    if (access(own, F_OK) == 0)
        return path_absolute(own);
    return exists(SYSTEM_PATH) ? g_strdup(SYSTEM_PATH) : NULL;
}

static bool fail_no_file(const char *path, GError **error)
{
    if (path)
        return fail(error, EX_NOINPUT,
                    "%s: no such configuration file; \"notify-admin init\" writes a first one",
                    path);
    g_autofree char *usual = config_default_path();
    return fail(error, EX_NOINPUT,
                "no configuration in %s or /etc/notify/notify.json; name one with --config or "
                "NOTIFY_CONFIG, or run \"notify-admin init\"",
                usual);
}

static GString *read_and_sum(const char *path, size_t limit, char **sum, GError **error)
{
    g_autoptr(GError) cause = NULL;
    GString *content = file_read(path, limit, &cause);
    *sum = content ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, content->str,
                                                   (gssize)content->len)
                   : g_strdup(cause->message);
    if (!content)
        fail(error, cause->code, "%s", cause->message);
    return content;
}

GString *source_read(Config *config, const char *path, size_t limit, GError **error)
{
    char *sum = NULL;
    GString *content = read_and_sum(path, limit, &sum, error);
    const char *earlier = g_hash_table_lookup(config->files, path);
    if (earlier && !g_str_equal(earlier, sum))
        *sum = '\0'; /* two routes saw it differently, so one is out of date whatever it holds */
    g_hash_table_insert(config->files, g_strdup(path), sum);
    return content;
}

bool config_files_changed(const Config *config, const char *path)
{
    g_autofree char *found = config_find(path);
    bool changed = g_strcmp0(found, config->path) != 0;
    GHashTableIter each;
    gpointer file = NULL;
    gpointer noted = NULL;
    g_hash_table_iter_init(&each, config->files);
    while (!changed && g_hash_table_iter_next(&each, &file, &noted)) {
        g_autofree char *sum = NULL;
        G_GNUC_UNUSED g_autoptr(GString) content = read_and_sum(file, LIMIT_CONFIG, &sum, NULL);
        changed = !g_str_equal(sum, noted);
    }
    return changed;
}

static Config *read_file(const RouteType *const *providers, const char *path, const char *db,
                         bool offline, GError **error)
{
    g_autofree char *found = config_find(path);
    if (!found && (path || !db || offline)) {
        fail_no_file(path, error);
        return NULL;
    }
    if (db && (!*db || !dialect_for(db))) {
        fail(error, EX_USAGE, "--db " NOT_A_DATABASE);
        return NULL;
    }
    Config *config = config_new(providers, found);
    if (db)
        config->db = dialect_for(db)->is_file ? path_absolute(db) : g_strdup(db);
    if (found) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(GString) content = source_read(config, found, LIMIT_CONFIG, &cause);
        g_autofree char *text = content ? file_text(content, found, &cause) : NULL;
        if (text)
            config->source = source_parse(found, text, config->errors);
        else
            g_ptr_array_add(config->errors, g_strdup(cause->message));
    }
    read_all(&(Reading){.config = config, .offline = offline}, NULL);
    return config;
}

static Config *if_sound(Config *taken, GError **error)
{
    g_autoptr(Config) config = taken;
    if (!config || config->errors->len == 0)
        return g_steal_pointer(&config);
    g_ptr_array_add(config->errors, NULL);
    g_autofree char *all = g_strjoinv("\n", (char **)config->errors->pdata);
    fail(error, EX_CONFIG, "%s", all);
    return NULL;
}

Config *config_inspect(const RouteType *const *providers, const char *path, const char *db,
                       GError **error)
{
    return read_file(providers, path, db, false, error);
}

Config *config_load(const RouteType *const *providers, const char *path, const char *db,
                    GError **error)
{
    return if_sound(config_inspect(providers, path, db, error), error);
}

Config *config_load_offline(const RouteType *const *providers, const char *path, GError **error)
{
    return if_sound(read_file(providers, path, "unused", true, error), error);
}

Config *config_resolve(const Config *config, const Key *key, const json_t *settings)
{
    Config *resolved = config_new(config->providers, config->path);
    resolved->db = g_strdup(config->db);
    resolved->source = json_incref(config->source);
    g_hash_table_unref(resolved->unread);
    resolved->unread = g_hash_table_ref(config->unread);
    GHashTableIter each;
    g_hash_table_iter_init(&each, config->files);
    for (void *file, *sum; g_hash_table_iter_next(&each, &file, &sum);)
        g_hash_table_insert(resolved->files, g_strdup(file), g_strdup(sum));
    g_autoptr(GHashTable) main_sealed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) digests = g_string_new(NULL);
    Reading reading = {.config = resolved,
                       .resolving = true,
                       .key = key,
                       .main_sealed = main_sealed,
                       .digests = digests};
    read_all(&reading, settings);

    /* The errors are the same, but for those in the file's text, which is not read again. */
    g_ptr_array_unref(resolved->errors);
    resolved->errors = g_ptr_array_ref(config->errors);
    g_autofree char *source = config->source ? json_text(config->source) : NULL;
    resolved->digest =
        KEY_DIGEST(key, "configuration", digests->str, key ? key_check(key).text : "", source);
    return resolved;
}

static void add_routes(GPtrArray *routes, GHashTable *table)
{
    g_autofree const char **names = table_names(table);
    for (const char **name = names; *name; name++)
        g_ptr_array_add(routes, g_hash_table_lookup(table, *name));
}

GPtrArray *config_routes(const Config *config)
{
    GPtrArray *routes = g_ptr_array_new();
    add_routes(routes, config->routes);
    g_autofree const char **sites = table_names(config->sites);
    for (const char **site = sites; *site; site++)
        add_routes(routes, config_site(config, *site)->routes);
    return routes;
}

const Route *config_route(const Config *config, const char *id)
{
    const char *slash = strchr(id, '/');
    if (!slash)
        return g_hash_table_lookup(config->routes, id);
    g_autofree char *name = g_strndup(id, slash - id);
    const Site *site = config_site(config, name);
    return site ? g_hash_table_lookup(site->routes, slash + 1) : NULL;
}

const Event *config_event(const Config *config, const char *name)
{
    return g_hash_table_lookup(config->events, name);
}

const Site *config_site(const Config *config, const char *name)
{
    return name ? g_hash_table_lookup(config->sites, name) : NULL;
}

const RouteType *provider_named(const Config *config, const char *name)
{
    const RouteType *const *type = config->providers;
    while (*type && g_strcmp0((*type)->name, name) != 0)
        type++;
    return *type;
}

const Channel *config_channel(const Config *config, const char *provider)
{
    const RouteType *type = provider_named(config, provider);
    return type ? type->channel : NULL;
}
