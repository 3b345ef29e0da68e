#include "config/parts.h"

#include "base/text.h"

static void choice_free(TemplateChoice *choice)
{
    g_free(choice->name);
    g_strfreev(choice->fields);
    g_free(choice);
}

GHashTable *template_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)choice_free);
}

/* It may lead into a folder, but never out of templates/. */
static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (g_ascii_iscntrl(*at) || *at == '\\')
            return false;
    return *name != '.' && *name != '/' && !strstr(name, "/.");
}

static char *read_name(const Node *node)
{
    const char *text = node_text(node);
    char *name = text_trimmed(text ? text : "");
    if (!is_plain_name(name))
        node_defect(node, "must be a code, or a name within the folder \"templates\"");
    return name;
}

static char **read_fields(const Node *entry, const Event *event)
{
    char **fields = member_names(entry, "fields");
    Node list = node_member(entry, "fields");
    const char *const *allowed = (const char *const *)event->fields;
    for (char **field = fields; field && *field; field++)
        if (!g_strv_contains(allowed, *field))
            node_unknown(&list, "field of the event", *field, allowed);
    return fields;
}

static bool is_webhook(const Node *entry, const Site *site)
{
    const Route *route = site ? g_hash_table_lookup(site->routes, entry->name) : NULL;
    if (!route)
        route = g_hash_table_lookup(entry->reading->config->routes, entry->name);
    return route && route->channel == CHANNEL_WEBHOOK;
}

static TemplateChoice *read_choice(const Node *entry, const Event *event, const Site *site)
{
    TemplateChoice *choice = g_new0(TemplateChoice, 1);
    if (!json_is_object(entry->value)) {
        choice->name = read_name(entry);
        return choice;
    }
    node_object(entry, WORDS("name", "fields"));
    Node name = node_member(entry, "name");
    if (json_object_get(entry->value, "name"))
        choice->name = read_name(&name);
    else if (is_webhook(entry, site))
        choice->name = g_strdup(event->name);
    else
        node_require(entry, "name", "\"order_created\" or \"SMS_100000001\"");
    choice->fields = read_fields(entry, event);
    return choice;
}

void template_choices_read(const Node *node, const Event *event, const Site *site,
                           GHashTable *table)
{
    if (!node_object(node, NULL))
        return;
    for (Node entry = {0}; node_next(node, &entry);) {
        guint mark = node_mark(node);
        const char *const *steps = (const char *const *)event->send;
        if (*steps && !g_strv_contains(steps, entry.name))
            node_unknown(node, "step of \"send\"", entry.name, steps);
        TemplateChoice *choice = read_choice(&entry, event, site);
        if (node_spoiled(node, mark, "this template is ignored")) {
            choice_free(choice);
            continue;
        }
        /* A new code from an admin's form must not widen what the file lets the route see. */
        TemplateChoice *earlier = g_hash_table_lookup(table, entry.name);
        if (earlier && !choice->fields)
            choice->fields = g_steal_pointer(&earlier->fields);
        g_hash_table_replace(table, g_strdup(entry.name), choice);
    }
}
