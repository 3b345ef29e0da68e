#include "routes.h"

static void add_routes(GPtrArray *routes, GHashTable *table)
{
    g_autofree const char **names = table_names(table);
    for (const char **name = names; *name; name++)
        g_ptr_array_add(routes, g_hash_table_lookup(table, *name));
}

GPtrArray *all_routes(const Config *config)
{
    GPtrArray *routes = g_ptr_array_new();
    add_routes(routes, config->routes);
    g_autofree const char **sites = table_names(config->sites);
    for (const char **site = sites; *site; site++)
        add_routes(routes, config_site(config, *site)->routes);
    return routes;
}
