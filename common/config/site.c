/*
 * Reads the sites, and lays the rows of the settings query over the file, in order. Many people
 * edit both, so a defect drops only the smallest part that it affects.
 */
#include "config/node.h"

#include "base/text.h"

static const char *const SITE_KEYS[] = {"enabled", "tenant", "routes", "templates", NULL};

void site_free(Site *site)
{
    g_free(site->name);
    g_free(site->tenant);
    g_hash_table_unref(site->routes);
    g_hash_table_unref(site->templates);
    g_free(site);
}

/* Reads "enabled", and notes in *bad whether it is there and is no switch, or is misspelt. */
static bool read_switch(const Node *object, bool fallback, bool *bad)
{
    guint mark = node_mark(object);
    bool enabled = member_flag(object, "enabled", fallback);
    if (node_member(object, "enabled").value)
        *bad = node_mark(object) > mark;
    for (Node node = {0}; node_next(object, &node);)
        *bad |= !g_str_equal(node.name, "enabled") &&
                (word_nearest(WORDS("enabled"), node.name) || strcasestr(node.name, "abled"));
    return enabled;
}

/* The names that a site's route may have: those of the main routes and of the events' steps. */
static GHashTable *useful_route_names(const Config *config)
{
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter each;
    gpointer value = NULL;
    for (g_hash_table_iter_init(&each, config->routes);
         g_hash_table_iter_next(&each, &value, NULL);)
        g_hash_table_add(names, value);
    for (g_hash_table_iter_init(&each, config->events);
         g_hash_table_iter_next(&each, NULL, &value);)
        for (char **step = ((Event *)value)->send; *step; step++)
            g_hash_table_add(names, *step);
    return names;
}

static void read_routes(const Node *routes, Site *site, GHashTable *useful)
{
    node_object(routes, NULL);
    for (Node node = {0}; node_next(routes, &node);) {
        if (!node.value)
            continue;
        guint mark = node_mark(routes);
        if (!g_hash_table_contains(useful, node.name)) {
            g_autofree const char **names = table_names(useful);
            node_unknown(routes, "route", node.name, names);
        }
        Route *route = route_read(&node, site->name);
        const json_t *enabled = json_object_get(node.value, "enabled");
        bool dropped = node_dropped(routes, mark, "this route is ignored");
        site->lost_route |= dropped;
        site->bad_switch |= dropped && json_is_string(enabled);
        if (dropped)
            route_free(route);
        else
            g_hash_table_replace(site->routes, route->name, route);
    }
}

static void read_templates(const Node *templates, Site *site)
{
    node_object(templates, NULL);
    for (Node node = {0}; node_next(templates, &node);) {
        guint mark = node_mark(templates);
        const Event *event = event_named(templates, node.name);
        if (node_dropped(templates, mark, "its templates are ignored"))
            continue;
        GHashTable *choices = template_table_new();
        template_choices_read(&node, event, site, choices);
        g_hash_table_replace(site->templates, g_strdup(event->name), choices);
    }
}

/* NULL when in doubt: a site must never fall to the default tenant through a typo. */
static char *read_tenant(const Node *site)
{
    for (Node member = {0}; node_next(site, &member);)
        if (!g_strv_contains(SITE_KEYS, member.name) &&
            (g_str_has_prefix(member.name, "tenant") || word_nearest(WORDS("tenant"), member.name)))
            return NULL;
    Node node = node_member(site, "tenant");
    if (json_is_integer(node.value))
        return json_scalar_text(node.value);
    guint mark = node_mark(site);
    const char *tenant = node_line(&node);
    return node_mark(site) > mark ? NULL : g_strdup(tenant ? tenant : "default");
}

static Site *read_site(const Node *node, GHashTable *useful)
{
    guint mark = node_mark(node);
    char *tenant =
        node_name_valid(node, false) && node_object(node, SITE_KEYS) ? read_tenant(node) : NULL;
    if (!tenant) {
        node_dropped(node, mark, "this site is ignored");
        return NULL;
    }
    Site *site = g_new0(Site, 1);
    site->name = g_strdup(node->name);
    site->tenant = tenant;
    site->enabled = read_switch(node, false, &site->bad_switch);
    site->routes = TABLE_BY_NAME(route_free);
    site->templates =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    Node routes = node_member(node, "routes");
    read_routes(&routes, site, useful);
    Node templates = node_member(node, "templates");
    read_templates(&templates, site);
    return site;
}

void route_names_add(const Node *owner, GHashTable *names)
{
    Node routes = node_member(owner, "routes");
    for (Node route = {0}; node_next(&routes, &route);)
        g_hash_table_add(names, g_strdup(route.name));
}

void sites_read(const Node *sites, GHashTable *routes)
{
    if (!node_object(sites, NULL))
        return;
    Config *config = sites->reading->config;
    g_autoptr(GHashTable) useful = useful_route_names(config);
    for (Node node = {0}; node_next(sites, &node);) {
        route_names_add(&node, routes);
        Site *site = read_site(&node, useful);
        if (site)
            g_hash_table_replace(config->sites, site->name, site);
        else
            g_hash_table_remove(config->sites, node.name);
    }
}

static void apply_events(const Node *events)
{
    node_object(events, NULL);
    for (Node node = {0}; node_next(events, &node);) {
        Event *event = event_named(events, node.name);
        if (!event || !node_object(&node, WORDS("enabled", "templates")))
            continue;
        event->enabled = read_switch(&node, event->enabled, &event->bad_switch);
        Node templates = node_member(&node, "templates");
        template_choices_read(&templates, event, NULL, event->templates);
    }
}

static void apply_scans(const Node *scans)
{
    GHashTable *table = scans->reading->config->scans;
    node_object(scans, NULL);
    for (Node node = {0}; node_next(scans, &node);) {
        Scan *scan = g_hash_table_lookup(table, node.name);
        if (!scan) {
            g_autofree const char **names = table_names(table);
            node_unknown(scans, "scan", node.name, names);
        } else if (node_object(&node, WORDS("after"))) {
            scan->after = scan_read_after(&node, scan->after);
        }
    }
}

static void apply_row(const Node *row, GHashTable *routes)
{
    if (!node_object(row, WORDS("enabled", "events", "scans", "sites")))
        return;
    Config *config = row->reading->config;
    config->enabled = read_switch(row, config->enabled, &config->bad_switch);
    Node events = node_member(row, "events");
    apply_events(&events);
    Node scans = node_member(row, "scans");
    apply_scans(&scans);
    Node sites = node_member(row, "sites");
    sites_read(&sites, routes);
}

void settings_apply(Reading *reading, const json_t *rows, GHashTable *routes)
{
    Reading settings = *reading;
    settings.in_settings = true;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *text = json_string_value(json_array_get(rows, i));
        if (!text || text_is_blank(text))
            continue;
        g_autofree char *origin = g_strdup_printf("settings row %zu", i + 1);
        settings.origin = origin;
        g_string_append(settings.digests, KEY_DIGEST(settings.key, "settings", text).text);
        g_autoptr(json_t) row = source_parse(origin, text, settings.defects);
        /* A row that is not even JSON may have been meant to stop everything. */
        reading->config->bad_switch |= !row && strstr(text, "enabled") && !strstr(text, "sites");
        apply_row(&(Node){.reading = &settings, .value = row}, routes);
        if (settings.exposed)
            g_ptr_array_add(reading->config->warnings,
                            g_strdup_printf("%s: the key that was replaced still opens a secret "
                                            "here; see notify-admin rekey --reseal",
                                            origin));
        settings.exposed = false;
    }
}
