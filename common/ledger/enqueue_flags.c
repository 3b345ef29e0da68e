#include "ledger/enqueue_flags.h"

#include "base/program.h"

static struct {
    char *tenant, *event, *object, *version, *recipient, *site, *data;
    char *priority, *not_before, *expires_at, *template_version;
} given;

const GOptionEntry enqueue_flags[] = {
    TEXT_OPTION("event", &given.event, "NAME", "An event from the configuration"),
    TEXT_OPTION("object", &given.object, "ID", "The business object that it is about"),
    TEXT_OPTION("recipient", &given.recipient, "ID", "Who is told: an identity, not an address"),
    TEXT_OPTION("data", &given.data, "JSON", "An object with the message's values"),
    TEXT_OPTION("tenant", &given.tenant, "NAME", "Where the recipient is looked up (default)"),
    TEXT_OPTION("version", &given.version, "V", "Which decision about the object this is (1)"),
    TEXT_OPTION("site", &given.site, "NAME", "Whose credentials and templates to prefer"),
    TEXT_OPTION("priority", &given.priority, "N", "Higher goes first (0)"),
    TEXT_OPTION("not-before", &given.not_before, "TIME", "Hold it until then"),
    TEXT_OPTION("expires-at", &given.expires_at, "TIME", "Do not send it after then"),
    TEXT_OPTION("template-version", &given.template_version, "N", "Use the template NAME.vN"),
    G_OPTION_ENTRY_NULL,
};

json_t *enqueue_flags_object(GError **error)
{
    g_autoptr(json_t) object = json_object();
    for (const GOptionEntry *entry = enqueue_flags; entry->long_name; entry++) {
        const char *value = *(char **)entry->arg_data;
        g_autofree char *name = g_strdelimit(g_strdup(entry->long_name), "-", '_');
        if (value)
            json_object_set_new(object, name, json_string(value));
    }
    if (given.data) {
        json_t *data = json_parse(given.data, strlen(given.data), error);
        if (!data) {
            g_prefix_error(error, "--data: ");
            return NULL;
        }
        json_object_set_new(object, "data", data);
    }
    return g_steal_pointer(&object);
}
