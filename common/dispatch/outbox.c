#include "dispatch/outbox.h"

#include "ledger/key_check.h"

#define RELOAD_EVERY SECOND

void outbox_close(Outbox *outbox)
{
    g_clear_pointer(&outbox->directory, directory_free);
    g_clear_pointer(&outbox->ledger, ledger_close);
    g_clear_pointer(&outbox->key, key_free);
    g_clear_pointer(&outbox->config, config_unref);
    g_free(outbox->last_complaint);
    g_free(outbox);
}

/* A running program meets the same trouble at every reload, and says so once. */
static void complain_anew(Outbox *outbox, const char *text)
{
    if (g_strcmp0(text, outbox->last_complaint) == 0)
        return;
    g_free(outbox->last_complaint);
    outbox->last_complaint = g_strdup(text);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            complain("%s", *line);
}

/* Makes `plain` the configuration, resolved if that is the need. */
static bool adopt(Outbox *outbox, Config *plain, OutboxNeeds needs, GError **error)
{
    g_autoptr(Config) config = NULL;
    if (needs == NEED_SETTINGS) {
        g_autoptr(json_t) settings = directory_settings(outbox->directory, plain, error);
        if (!settings)
            return false;
        config = config_resolve(plain, outbox->key, settings);
    } else {
        config = config_ref(plain);
    }
    g_autoptr(GString) warnings = g_string_new(NULL);
    for (guint i = 0; needs == NEED_SETTINGS && !outbox->quiet && i < config->warnings->len; i++)
        g_string_append_printf(warnings, "warning: %s\n", (char *)config->warnings->pdata[i]);
    complain_anew(outbox, warnings->str);

    config_unref(outbox->ledger->config);
    outbox->ledger->config = config_ref(config);
    config_unref(outbox->config);
    outbox->config = config_ref(config);
    outbox->loaded_at = clock_steady();
    return true;
}

bool outbox_require(Outbox *outbox, OutboxNeeds needs, GError **error)
{
    if (needs <= outbox->needs)
        return true;
    if (!outbox->key) {
        g_autoptr(Key) key = key_load(outbox->config->key_file, error);
        if (!key || !key_check_verify(outbox->ledger->db, key, outbox->config->key_file, error))
            return false;
        outbox->key = g_steal_pointer(&key);
    }
    if (!adopt(outbox, outbox->config, needs, error))
        return false;
    outbox->needs = needs;
    return true;
}

Outbox *outbox_open(const Invocation *invocation, OutboxNeeds needs, GError **error)
{
    g_autoptr(Outbox) outbox = g_new0(Outbox, 1);
    outbox->invocation = invocation;
    outbox->loaded_at = clock_steady();
    outbox->config = config_load(invocation->config, invocation->db, error);
    outbox->ledger = outbox->config ? ledger_open(outbox->config, error) : NULL;
    if (!outbox->ledger)
        return NULL;
    outbox->directory = directory_new(outbox->ledger->db);
    return outbox_require(outbox, needs, error) ? g_steal_pointer(&outbox) : NULL;
}

static bool reload(Outbox *outbox, GError **error)
{
    g_autoptr(Config) plain =
        config_load(outbox->invocation->config, outbox->invocation->db, error);
    if (!plain)
        return false;
    if (!g_str_equal(plain->db, outbox->config->db) ||
        g_strcmp0(plain->key_file, outbox->config->key_file) != 0)
        return fail(error, EX_CONFIG, "a change of \"db\" or \"key_file\" needs a restart");
    return adopt(outbox, plain, outbox->needs, error);
}

bool outbox_refresh(Outbox *outbox)
{
    if (clock_steady() - outbox->loaded_at < RELOAD_EVERY)
        return false;
    g_autoptr(GError) error = NULL;
    if (reload(outbox, &error))
        return true;
    g_autofree char *text =
        g_strconcat(error->message, "\nthe last good configuration stays in force", NULL);
    complain_anew(outbox, text);
    outbox->loaded_at = clock_steady();
    return false;
}
