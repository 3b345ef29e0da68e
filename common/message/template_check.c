#include "message/template_check.h"

void template_check_step(Templates *templates, const Event *event, const Route *route,
                         GHashTable *choices, GPtrArray *defects)
{
    if (!route || route->channel->template != TEMPLATE_FILE || !choices)
        return;
    const TemplateChoice *choice = g_hash_table_lookup(choices, route->name);
    if (!choice || !choice->name || !*choice->name)
        return;
    char **fields = choice->fields ? choice->fields : event->fields;
    templates_check(templates, choice->name, (const char *const *)fields, defects);
}
