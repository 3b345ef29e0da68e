#include "findings.h"
#include "routes.h"

#include "directory/directory.h"
#include "dispatch/template_check.h"
#include "ledger/key_check.h"
#include "ledger/ledger.h"
#include "policy/sendable.h"
#include "provider/provider.h"

#include <sys/stat.h>

G_GNUC_PRINTF(3, 4)
static void defect(Findings *findings, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!g_ptr_array_find_with_equal_func(findings->defects, line, g_str_equal, NULL))
        g_ptr_array_add(findings->defects, g_steal_pointer(&line));
    if (!findings->status || status == EX_CONFIG)
        findings->status = status;
}

static void defects(Findings *findings, const char *prefix, const GPtrArray *lines)
{
    for (guint i = 0; i < lines->len; i++)
        defect(findings, EX_CONFIG, "%s%s", prefix, (const char *)lines->pdata[i]);
}

static void failed(Findings *findings, const GError *error)
{
    if (error)
        defect(findings, error->code, "%s", error->message);
}

static void advise(Findings *findings, char *line)
{
    g_ptr_array_add(findings->advice, line);
}

static Key *check_key(Findings *findings)
{
    const char *path = findings->config->key_file;
    g_autoptr(GError) error = NULL;
    Key *key = key_load(path, &error);
    failed(findings, error);
    struct stat status;
    if (key && stat(path, &status) == 0 && status.st_mode & S_IRWXO)
        advise(findings, g_strdup_printf("every user has access to %s; chmod o= it", path));
    return key;
}

static void check_journal(Findings *findings, Db *db)
{
    if (db_kind(db) != DB_SQLITE)
        return;
    g_autoptr(Rows) mode = db_query(db, "PRAGMA journal_mode", DB_NO_ARGS);
    if (rows_next(mode) && !g_str_equal(rows_text(mode, 0), "wal"))
        advise(findings, g_strdup_printf("%s is not in WAL mode, so readers and writers wait for "
                                         "each other; we recommend: PRAGMA journal_mode = WAL",
                                         db_name(db)));
}

/* False if its database is busy or away. */
static bool check_ledger(Findings *findings, const Key *key)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Ledger) ledger = ledger_open(findings->config, &error);
    if (ledger) {
        check_journal(findings, ledger->db);
        if (db_check(ledger->db, &error) && key)
            key_check_verify(ledger->db, key, ledger->config->key_file, &error);
    }
    failed(findings, error);
    return !error || error->code != EX_TEMPFAIL;
}

typedef struct {
    Findings *findings;
    Directory *directory;
    bool unreachable; /* the database is away, and waiting for it once is enough */
} Queries;

static bool check_query(Queries *queries, QueryKind kind, const char *sql, const char *place)
{
    if (!sql || queries->unreachable)
        return false;
    g_autoptr(GError) error = NULL;
    if (directory_check_query(queries->directory, queries->findings->config, kind, sql, &error))
        return true;
    queries->unreachable = error->code != EX_CONFIG;
    if (queries->unreachable)
        failed(queries->findings, error);
    else
        defect(queries->findings, EX_CONFIG, "%s: %s", place, error->message);
    return false;
}

static void check_queries(Queries *queries)
{
    const Config *config = queries->findings->config;
    if (check_query(queries, QUERY_DIRECTORY, config->directory, "directory") &&
        !db_sql_binds(config->directory, "recipient") && !db_sql_binds(config->directory, "object"))
        advise(queries->findings, g_strdup("directory: the query does not bind :recipient, so "
                                           "everybody's messages would go to the same person"));
    g_autofree const char **events = table_names(config->events);
    for (const char **name = events; *name; name++) {
        g_autofree char *query = g_strdup_printf("events.%s.query", *name);
        g_autofree char *expect = g_strdup_printf("events.%s.expect", *name);
        check_query(queries, QUERY_EVENT, config_event(config, *name)->query, query);
        check_query(queries, QUERY_EXPECT, config_event(config, *name)->expect, expect);
    }
    g_autofree const char **scans = table_names(config->scans);
    for (const char **name = scans; *name; name++) {
        const Scan *scan = g_hash_table_lookup(config->scans, *name);
        g_autofree char *place = g_strdup_printf("scans.%s.query", *name);
        check_query(queries, QUERY_SCAN, scan->query, place);
    }
}

/* Checks every query, and returns the rows of the settings query, or NULL. */
static json_t *check_application(Findings *findings, bool ledger_reached)
{
    g_autoptr(Directory) directory = directory_new(NULL);
    Queries queries = {findings, directory, !ledger_reached && !findings->config->app_db};
    check_queries(&queries);
    if (!check_query(&queries, QUERY_SETTINGS, findings->config->settings, "settings"))
        return NULL;
    g_autoptr(GError) error = NULL;
    json_t *rows = directory_settings(directory, findings->config, &error);
    failed(findings, error);
    return rows;
}

static void check_routes(Findings *findings)
{
    g_autoptr(GPtrArray) routes = all_routes(findings->config);
    for (guint i = 0; i < routes->len; i++) {
        const Route *route = routes->pdata[i];
        g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
        if (route->enabled && route->secret_problem)
            defect(findings, EX_CONFIG, "%s", route->secret_problem);
        /* A faulty route lacks members. A sender can be judged whatever else is missing. */
        if (route->smtp.from || (findings->config->errors->len == 0 && !route->secret_problem))
            provider_check(route, found);
        g_autofree char *prefix = g_strdup_printf("route %s: ", route->id);
        defects(findings, prefix, found);
    }
}

static void check_event(Findings *findings, Templates *templates, const Event *event)
{
    const Config *config = findings->config;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    g_autofree const char **sites = table_names(config->sites);
    for (char **step = event->send; *step; step++) {
        template_check_step(templates, event, config_route(config, *step), event->templates, found);
        for (const char **name = sites; *name; name++) {
            const Site *site = config_site(config, *name);
            template_check_step(templates, event, g_hash_table_lookup(site->routes, *step),
                                g_hash_table_lookup(site->templates, event->name), found);
        }
    }
    g_autofree char *prefix = g_strdup_printf("events.%s: ", event->name);
    defects(findings, prefix, found);
    if (config->errors->len == 0 && event->enabled && !event_has_any_route(config, event))
        advise(findings, g_strdup_printf("%sno step has both a route that is on and a template, so "
                                         "its intents will be skipped",
                                         prefix));
}

static void check_events(Findings *findings)
{
    const Config *config = findings->config;
    g_autoptr(Templates) templates = templates_new(config->template_dir);
    g_autofree const char **names = table_names(config->events);
    for (const char **name = names; *name; name++)
        check_event(findings, templates, config_event(config, *name));
}

Findings findings_gather(Config *config)
{
    Findings findings = {.config = config,
                         .defects = g_ptr_array_new_with_free_func(g_free),
                         .advice = g_ptr_array_new_with_free_func(g_free)};
    defects(&findings, "", config->errors);
    if (config->path && !config->source)
        return findings; /* not even JSON */

    g_autoptr(Key) key = check_key(&findings);
    g_autoptr(json_t) settings = NULL;
    if (config->db) {
        bool reached = check_ledger(&findings, key);
        settings = check_application(&findings, reached);
    }
    findings.config = config_resolve(config, key, settings);
    config_unref(config);

    defects(&findings, "", findings.config->warnings);
    check_routes(&findings);
    check_events(&findings);
    if (!findings.config->enabled && findings.defects->len == 0)
        advise(&findings, g_strdup("the master switch is off, so every intent will be skipped; "
                                   "set \"enabled\" to true"));
    return findings;
}

void findings_clear(Findings *findings)
{
    config_unref(findings->config);
    g_ptr_array_unref(findings->defects);
    g_ptr_array_unref(findings->advice);
}
