#include "app/context.h"
#include "provider/provider.h"

#define RELOAD_EVERY SECOND

void context_close(Context *context)
{
    g_clear_pointer(&context->app, app_free);
    g_clear_pointer(&context->ledger, ledger_close);
    if (!context->cloned)
        g_clear_pointer(&context->key, key_free);
    g_clear_pointer(&context->config, config_unref);
    g_free(context->last_complaint);
    g_free(context);
}

/* A running program meets the same trouble at every reload, and says so once. */
static void complain_anew(Context *context, const char *text)
{
    if (g_strcmp0(text, context->last_complaint) == 0)
        return;
    g_free(context->last_complaint);
    context->last_complaint = g_strdup(text);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            complain("%s", *line);
}

void context_set_config(Context *context, Config *config)
{
    ledger_set_config(context->ledger, config);
    config_unref(context->config);
    context->config = config_ref(config);
}

/* Makes `plain` the configuration, resolved if that is the need. */
static bool adopt(Context *context, Config *plain, ContextNeeds needs, GError **error)
{
    g_autoptr(Config) config = NULL;
    if (needs == NEED_SETTINGS) {
        g_autoptr(json_t) settings = app_settings(context->app, plain, error);
        if (!settings)
            return false;
        config = config_resolve(plain, context->key, settings);
    } else {
        config = config_ref(plain);
    }
    g_autoptr(GString) warnings = g_string_new(NULL);
    for (guint i = 0; needs == NEED_SETTINGS && !context->quiet && i < config->warnings->len; i++)
        g_string_append_printf(warnings, "warning: %s\n", (char *)config->warnings->pdata[i]);
    complain_anew(context, warnings->str);

    context_set_config(context, config);
    context->loaded_at = clock_steady();
    return true;
}

bool context_require(Context *context, ContextNeeds needs, GError **error)
{
    if (needs <= context->needs)
        return true;
    if (!context->key) {
        g_autoptr(Key) key = key_load(context->config->key_file, error);
        if (!key || !ledger_verify_key(context->ledger, key, error))
            return false;
        context->key = g_steal_pointer(&key);
    }
    if (!adopt(context, context->config, needs, error))
        return false;
    context->needs = needs;
    return true;
}

Context *context_open(const Invocation *invocation, ContextNeeds needs, GError **error)
{
    g_autoptr(Context) context = g_new0(Context, 1);
    context->invocation = invocation;
    context->loaded_at = clock_steady();
    context->config = config_load(PROVIDERS, invocation->config, invocation->db, error);
    context->ledger = context->config ? ledger_open(context->config, error) : NULL;
    if (!context->ledger)
        return NULL;
    context->app = app_new();
    return context_require(context, needs, error) ? g_steal_pointer(&context) : NULL;
}

Context *context_clone(const Context *context, GError **error)
{
    Ledger *ledger = ledger_connect(context->config, error);
    if (!ledger)
        return NULL;
    Context *clone = g_new(Context, 1);
    *clone = (Context){.invocation = context->invocation,
                       .needs = context->needs,
                       .cloned = true,
                       .config = config_ref(context->config),
                       .key = context->key,
                       .ledger = ledger,
                       .app = app_new()};
    return clone;
}

static bool reload(Context *context, GError **error)
{
    g_autoptr(Config) plain =
        config_load(PROVIDERS, context->invocation->config, context->invocation->db, error);
    if (!plain)
        return false;
    if (!g_str_equal(plain->db, context->config->db) ||
        g_strcmp0(plain->key_file, context->config->key_file) != 0)
        return fail(error, EX_CONFIG, "a change of \"db\" or \"key_file\" needs a restart");
    return adopt(context, plain, context->needs, error);
}

bool context_refresh(Context *context)
{
    if (clock_steady() - context->loaded_at < RELOAD_EVERY)
        return false;
    g_autoptr(GError) error = NULL;
    if (reload(context, &error))
        return true;
    g_autofree char *text =
        g_strconcat(error->message, "\nthe last good configuration stays in force", NULL);
    complain_anew(context, text);
    context->loaded_at = clock_steady();
    return false;
}
