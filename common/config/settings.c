/* Lays the rows of the settings query over the file, in order. */
#include "config/parts.h"

static void apply_events(const Node *events)
{
    node_object(events, NULL);
    for (Node node = {0}; node_next(events, &node);) {
        Event *event = event_named(events, node.name);
        if (!event || !node_object(&node, WORDS("enabled", "templates")))
            continue;
        event->enabled = member_flag(&node, "enabled", event->enabled);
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
    config->enabled = member_flag(row, "enabled", config->enabled);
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
        apply_row(&(Node){.reading = &settings, .value = row}, routes);
    }
}
