#include "app/queries.h"

#include "config/endpoint.h"

static void query_clear(void *query)
{
    g_free(((Query *)query)->place);
}

G_GNUC_PRINTF(5, 6)
static void add(GArray *queries, QueryKind kind, const char *sql, bool on, const char *place, ...)
{
    if (!sql)
        return;
    va_list arguments;
    va_start(arguments, place);
    Query query = {kind, sql, g_strdup_vprintf(place, arguments), !on};
    va_end(arguments);
    g_array_append_val(queries, query);
}

GArray *queries_list(const Config *config)
{
    GArray *queries = g_array_new(false, false, sizeof(Query));
    g_array_set_clear_func(queries, query_clear);
    add(queries, QUERY_DIRECTORY, config->directory, true, "directory");
    g_autofree const char **events = table_names(config->events);
    for (const char **name = events; *name; name++) {
        const Event *event = config_event(config, *name);
        bool on = event->enabled;
        add(queries, QUERY_DIRECTORY, event->directory, on, "events.%s.directory", *name);
        add(queries, QUERY_EVENT, event->query, on, "events.%s.query", *name);
        add(queries, QUERY_EXPECT, event->expect, on, "events.%s.expect", *name);
        add(queries, QUERY_ATTACHMENTS, event->attachments, on, "events.%s.attachments", *name);
    }
    g_autoptr(GPtrArray) routes = config_routes(config);
    for (guint i = 0; i < routes->len; i++) {
        const Route *route = routes->pdata[i];
        add(queries, QUERY_ENDPOINT, endpoint_query(route), route->enabled, "route %s: endpoint",
            route->id);
    }
    g_autofree const char **scans = table_names(config->scans);
    for (const char **name = scans; *name; name++) {
        const Scan *scan = g_hash_table_lookup(config->scans, *name);
        add(queries, QUERY_SCAN, scan->query, true, "scans.%s.query", *name);
    }
    return queries;
}

bool query_serves_sender(const Query *query)
{
    return query->kind != QUERY_EXPECT && query->kind != QUERY_SCAN;
}
