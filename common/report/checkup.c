#include "report/checkup.h"

#include "app/queries.h"
#include "ledger/home.h"
#include "ledger/install.h"
#include "message/templates.h"
#include "policy/plan.h"

#include <sys/stat.h>

G_GNUC_PRINTF(3, 4)
static void add_defect(Checkup *checkup, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(checkup->defects, line, g_str_equal, NULL))
        g_ptr_array_add(checkup->defects, g_steal_pointer(&line));
    if (!checkup->status || status == EX_CONFIG)
        checkup->status = status;
}

static void add_defects(Checkup *checkup, const char *prefix, const GPtrArray *lines)
{
    for (guint i = 0; i < lines->len; i++)
        add_defect(checkup, EX_CONFIG, "%s%s", prefix, (const char *)lines->pdata[i]);
}

static void add_error(Checkup *checkup, const GError *error)
{
    if (error)
        add_defect(checkup, error->code, "%s", error->message);
}

/* Takes the line, which may be NULL. */
static void advise(Checkup *checkup, char *line)
{
    if (line)
        g_ptr_array_add(checkup->advice, line);
}

static Key *check_key(Checkup *checkup)
{
    const char *path = checkup->config->key_file;
    g_autoptr(GError) error = NULL;
    Key *key = key_load(path, &error);
    add_error(checkup, error);
    struct stat status;
    if (key && stat(path, &status) == 0 && status.st_mode & S_IRWXO)
        advise(checkup, g_strdup_printf("every user has access to %s; chmod o= it", path));
    return key;
}

/* False if its database is busy or away. */
static bool check_ledger(Checkup *checkup, Key *key)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Ledger) ledger = ledger_open(checkup->config, &error);
    if (ledger) {
        advise(checkup, ledger_advice(ledger));
        if (ledger_check(ledger, &error) && key)
            ledger_unlock_key(ledger, key, &error);
    }
    if (ledger && (!error || error->code == EX_CONFIG)) {
        g_autoptr(GError) altered = NULL, copied = NULL;
        ledger_verify_definitions(ledger, &altered);
        ledger_verify_home(ledger, &copied);
        add_error(checkup, altered);
        add_error(checkup, copied);
    }
    add_error(checkup, error);
    return !error || error->code != EX_TEMPFAIL;
}

typedef struct {
    Checkup *checkup;
    App *app;
    bool unreachable; /* the database is away, and waiting for it once is enough */
} Queries;

static bool check_query(Queries *queries, QueryKind kind, const char *sql, const char *place)
{
    if (!sql || queries->unreachable)
        return false;
    g_autoptr(GError) error = NULL;
    if (app_check_query(queries->app, queries->checkup->config, kind, sql, &error))
        return true;
    queries->unreachable = error->code != EX_CONFIG;
    if (queries->unreachable)
        add_error(queries->checkup, error);
    else
        add_defect(queries->checkup, EX_CONFIG, "%s: %s", place, error->message);
    return false;
}

static bool serves_tenants(const Config *config)
{
    g_autofree const char **sites = table_names(config->sites);
    for (const char **name = sites; *name; name++)
        if (!g_str_equal(config_site(config, *name)->tenant, "default"))
            return true;
    return config->directory && db_sql_binds(config->directory, "tenant");
}

/* A query that does not bind :tenant is never run for any tenant but "default". */
static void check_tenants(Checkup *checkup, const char *sql, const char *place)
{
    if (!db_sql_binds(sql, "tenant") && serves_tenants(checkup->config))
        add_defect(checkup, EX_CONFIG,
                   "%s: the query does not bind :tenant, so the intents of every tenant but "
                   "\"default\" would be skipped; compare :tenant with a column, or if its objects "
                   "belong to all tenants, add AND :tenant <> ''",
                   place);
}

static void check_queries(Queries *queries)
{
    g_autoptr(GArray) all = queries_list(queries->checkup->config);
    for (guint i = 0; i < all->len; i++) {
        const Query *query = &g_array_index(all, Query, i);
        if (check_query(queries, query->kind, query->sql, query->place) &&
            query->kind == QUERY_DIRECTORY && !db_sql_binds(query->sql, "recipient") &&
            !db_sql_binds(query->sql, "object"))
            advise(queries->checkup,
                   g_strdup_printf("%s: the query does not bind :recipient, so everybody's "
                                   "messages would go to the same person",
                                   query->place));
        if (query_serves_sender(query))
            check_tenants(queries->checkup, query->sql, query->place);
    }
}

/* Checks every query, and returns the rows of the settings query, or NULL. */
static json_t *check_application(Checkup *checkup, bool ledger_reached)
{
    g_autoptr(App) app = app_new();
    Queries queries = {checkup, app, !ledger_reached && !checkup->config->app_db};
    check_queries(&queries);
    if (!check_query(&queries, QUERY_SETTINGS, checkup->config->settings, "settings"))
        return NULL;
    g_autoptr(GError) error = NULL;
    json_t *rows = app_settings(app, checkup->config, &error);
    add_error(checkup, error);
    return rows;
}

static void check_routes(Checkup *checkup)
{
    g_autoptr(GPtrArray) routes = config_routes(checkup->config);
    for (guint i = 0; i < routes->len; i++) {
        const Route *route = routes->pdata[i];
        if (route->enabled && g_strcmp0(route->unusable_because, route->fault) != 0)
            add_defect(checkup, EX_CONFIG, "%s", route->unusable_because);
        if (route->enabled && route->deaf_because)
            add_defect(checkup, EX_CONFIG, "%s", route->deaf_because);
        if (route->fault)
            add_defect(checkup, EX_CONFIG, "route %s: %s", route->id, route->fault);
    }
}

static void check_event(Checkup *checkup, Templates *templates, const Event *event)
{
    const Config *config = checkup->config;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autofree const char **sites = table_names(config->sites);
    for (char **step = event->send; *step; step++) {
        templates_check(templates, event, config_route(config, *step), event->templates, found);
        for (const char **name = sites; *name; name++) {
            const Site *site = config_site(config, *name);
            templates_check(templates, event, g_hash_table_lookup(site->routes, *step),
                            g_hash_table_lookup(site->templates, event->name), found);
        }
    }
    g_autofree char *prefix = g_strdup_printf("events.%s: ", event->name);
    add_defects(checkup, prefix, found);
    if (config->errors->len == 0 && event->enabled && !event_has_any_route(config, event))
        advise(checkup, g_strdup_printf("%sno step has both a route that is on and a template, so "
                                        "its intents will be skipped",
                                        prefix));
}

Checkup checkup_run(Config *config)
{
    Checkup checkup = {.config = config,
                       .defects = g_ptr_array_new_with_free_func(g_free),
                       .advice = g_ptr_array_new_with_free_func(g_free)};
    add_defects(&checkup, "", config->errors);
    if (config->path && !config->source)
        return checkup; /* not even JSON */

    g_autoptr(Key) key = check_key(&checkup);
    g_autoptr(json_t) settings = NULL;
    if (config->db) {
        bool reached = check_ledger(&checkup, key);
        settings = check_application(&checkup, reached);
    }
    checkup.config = config_resolve(config, key, settings);
    config_unref(config);

    add_defects(&checkup, "", checkup.config->warnings);
    check_routes(&checkup);
    const char *files = checkup.config->attachment_dir;
    if (files && !g_file_test(files, G_FILE_TEST_IS_DIR))
        add_defect(&checkup, EX_CONFIG, "attachment_dir: %s is not a folder", files);
    g_autoptr(Templates) templates = templates_new(checkup.config->template_dir);
    g_autofree const char **events = table_names(checkup.config->events);
    for (const char **name = events; *name; name++)
        check_event(&checkup, templates, config_event(checkup.config, *name));
    if (!checkup.config->enabled && checkup.defects->len == 0)
        advise(&checkup, g_strdup("the master switch is off, so every intent will be skipped; "
                                  "set \"enabled\" to true"));
    return checkup;
}

void checkup_clear(Checkup *checkup)
{
    config_unref(checkup->config);
    g_ptr_array_unref(checkup->defects);
    g_ptr_array_unref(checkup->advice);
}
