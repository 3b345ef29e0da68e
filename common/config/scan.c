#include "config/parts.h"

#define DEFAULT_AFTER (3 * DAY)
#define DEFAULT_WINDOW (24 * HOUR)

enum { DEFAULT_BATCH = 200 };

/* Zero or less, with or without a unit, is how an admin's form says "the default". */
static bool means_default(const json_t *value)
{
    g_autofree char *text = value ? json_scalar_text(value) : NULL;
    if (!text)
        return false;
    Millis duration = 0;
    if (duration_parse(text, &duration))
        return duration <= 0;
    return g_ascii_string_to_signed(text, 10, G_MININT64, 0, NULL, NULL);
}

Millis scan_read_after(const Node *scan, Millis fallback)
{
    if (means_default(node_member(scan, "after").value))
        return DEFAULT_AFTER;
    return member_duration(scan, "after", 1, fallback);
}

static Scan *read_scan(const Node *node)
{
    Scan *scan = g_new0(Scan, 1);
    scan->name = g_strdup(node->name);
    node_name_valid(node, true);
    node_object(node, WORDS("event", "query", "after", "window", "batch", "timezone"));
    node_require(node, "event", "\"listing_stale\", one of \"events\"");
    scan->event = member_line(node, "event");
    Node event = node_member(node, "event");
    if (scan->event)
        event_named(&event, scan->event);
    if (node_require(node, "query", "a SELECT of object, recipient and since"))
        scan->query = member_query(node, "query");
    scan->after = scan_read_after(node, DEFAULT_AFTER);
    scan->window = member_duration(node, "window", 1, DEFAULT_WINDOW);
    scan->batch = member_integer(node, "batch", 1, DEFAULT_BATCH);
    scan->timezone = member_timezone(node, "timezone");
    return scan;
}

static void scan_free(Scan *scan)
{
    g_free(scan->name);
    g_free(scan->event);
    g_free(scan->query);
    g_time_zone_unref(scan->timezone);
    g_free(scan);
}

void scans_read(const Node *scans)
{
    node_object(scans, NULL);
    for (Node node = {0}; node_next(scans, &node);) {
        Scan *scan = read_scan(&node);
        if (scan->event && scan->query)
            g_hash_table_replace(node.reading->config->scans, scan->name, scan);
        else
            scan_free(scan);
    }
}

GHashTable *scan_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)scan_free);
}
