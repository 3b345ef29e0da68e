#include "report/pauses.h"

#include "report/prose.h"

PauseScope pause_scope(const char *key)
{
    bool sites = g_str_has_prefix(key, "*/");
    const char *route = sites ? key + 2 : key;
    size_t length = strcspn(route, SCOPE_JOINT);
    bool every = length == 1 && *route == '*';
    return (PauseScope){every ? NULL : g_strndup(route, length),
                        g_strdup(route[length] ? route + length + 1 : NULL), sites};
}

void pause_scope_clear(PauseScope *scope)
{
    g_free(scope->route);
    g_free(scope->event);
}

char *pause_subject(const PauseScope *scope)
{
    if (scope->event)
        return g_strconcat("event ", scope->event, scope->route ? " on route " : "", scope->route,
                           NULL);
    return scope->route ? g_strconcat("route ", scope->route, NULL) : g_strdup("everything");
}

static bool paused_for_sites(GHashTable *pauses, const char *name)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, pauses);
    for (void *key; g_hash_table_iter_next(&each, &key, NULL);) {
        g_autofree char *id = g_strndup(key, strcspn(key, SCOPE_JOINT));
        if (strchr(id, '/') && g_str_equal(strchr(id, '/') + 1, name))
            return true;
    }
    return false;
}

char *pause_remedy(GHashTable *pauses, const char *key)
{
    g_auto(PauseScope) scope = pause_scope(key);
    g_autofree char *route = scope.route ? prose_word(scope.route) : NULL;
    g_autofree char *event = scope.event ? prose_word(scope.event) : NULL;
    const RouteStatus *status = g_hash_table_lookup(pauses, key);
    /* The event is named only where a plain resume would lift more than was paused with it. */
    bool narrow = event && (!route || status->state == ROUTE_STOPPED ||
                            g_hash_table_contains(pauses, scope.route));
    bool main_only =
        route && !scope.sites && !strchr(route, '/') && paused_for_sites(pauses, scope.route);
    return g_strconcat("notify-admin resume", route ? " " : "", route ? route : "",
                       main_only ? " --main-only" : "", route || event ? "" : " --all",
                       narrow ? " --event " : "", narrow ? event : "", NULL);
}
