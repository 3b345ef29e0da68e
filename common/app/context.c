#include "app/context.h"

#include "base/file.h"
#include "base/limits.h"
#include "provider/provider.h"

#include <sys/stat.h>

#define RELOAD_EVERY SECOND

void context_close(Context *context)
{
    g_clear_pointer(&context->app, app_free);
    g_clear_pointer(&context->ledger, ledger_close);
    if (!context->cloned)
        g_clear_pointer(&context->key, key_free);
    g_clear_pointer(&context->config, config_unref);
    json_decref(context->settings);
    g_free(context->last_complaint);
    g_free(context);
}

/* A running program meets the same trouble at every reload, and says so once. */
static void complain_once(Context *context, const char *text)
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
    if (!g_str_equal(config->digest.text, context->config->digest.text)) {
        g_clear_pointer(&context->settings, json_decref);
        context->caught_up_at = context->file_stamp = 0;
    }
    ledger_set_config(context->ledger, config); /* its reference keeps an unchanged one alive */
    config_unref(context->config);
    context->config = config_ref(config);
}

/* Puts `plain` in force, resolved if that is the need. */
static bool install(Context *context, Config *plain, ContextNeeds needs, GError **error)
{
    if (needs < NEED_SETTINGS) {
        context_set_config(context, plain);
        return true;
    }
    json_t *settings = app_settings(context->app, plain, error);
    if (!settings)
        return false;
    g_autoptr(Config) config = config_resolve(plain, context->key, settings);
    context_set_config(context, config);
    json_decref(context->settings);
    context->settings = settings;
    return true;
}

static void report_warnings(Context *context)
{
    const GPtrArray *warnings = context->config->warnings;
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; context->needs == NEED_SETTINGS && !context->quiet && i < warnings->len; i++)
        g_string_append_printf(text, "warning: %s\n", (char *)warnings->pdata[i]);
    complain_once(context, text->str);
}

bool context_require(Context *context, ContextNeeds needs, GError **error)
{
    if (needs <= context->needs)
        return true;
    if (!context->key) {
        g_autoptr(Key) key = key_load(context->config->key_file, error);
        if (!key || !ledger_unlock_key(context->ledger, key, error))
            return false;
        context->key = g_steal_pointer(&key);
    }
    if (!install(context, context->config, needs, error))
        return false;
    context->needs = needs;
    report_warnings(context);
    return true;
}

/* Takes the configuration, which is NULL if there is an error. */
static Context *open_with(const Invocation *invocation, Config *config, ContextNeeds needs,
                          GError **error)
{
    g_autoptr(Context) context = g_new0(Context, 1);
    context->invocation = invocation;
    context->checked_at = clock_steady();
    context->config = config;
    context->ledger = context->config ? ledger_open(context->config, error) : NULL;
    if (!context->ledger)
        return NULL;
    context->app = app_new();
    /* Never the machine's own: a date must mean the same wherever the command is run. */
    if (config->timezone_given)
        local_zone_set(config->timezone);
    return context_require(context, needs, error) ? g_steal_pointer(&context) : NULL;
}

Context *context_open(const Invocation *invocation, ContextNeeds needs, GError **error)
{
    return open_with(invocation, config_load(PROVIDERS, invocation->config, invocation->db, error),
                     needs, error);
}

/* The "db" of a file that is not JSON, if the text has just one such member; else NULL. */
static char *salvage_db(const char *path)
{
    g_autoptr(GString) text = file_read(path, LIMIT_CONFIG, NULL);
    g_auto(GStrv) parts = g_regex_split_simple("\"db\"\\s*:\\s*(\"(?:[^\"\\\\]|\\\\.)+\")",
                                               text ? text->str : "", G_REGEX_RAW, 0);
    g_autoptr(json_t) value =
        g_strv_length(parts) == 3 ? json_loads(parts[1], JSON_DECODE_ANY, NULL) : NULL;
    const Dialect *dialect = value ? dialect_for(json_string_value(value)) : NULL;
    g_autofree char *folder = g_path_get_dirname(path);
    if (dialect && dialect->is_file)
        return g_canonicalize_filename(json_string_value(value), folder);
    return dialect ? g_strdup(json_string_value(value)) : NULL;
}

Context *context_open_anyway(const Invocation *invocation, GError **error)
{
    Config *config = config_inspect(PROVIDERS, invocation->config, invocation->db, error);
    if (config && !config->db && !config->source)
        config->db = salvage_db(config->path);
    if (config && !config->db) {
        fail(error, EX_CONFIG, "%s\nto go on without it, name the ledger with --db",
             (char *)config->errors->pdata[0]);
        g_clear_pointer(&config, config_unref);
    }
    if (config && config->errors->len)
        complain("warning: the configuration is broken; see notify-admin check");
    return open_with(invocation, config, NEED_LEDGER, error);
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
    return install(context, plain, context->needs, error);
}

static bool reload_if_settings_changed(Context *context, GError **error)
{
    g_autoptr(json_t) settings = app_settings(context->app, context->config, error);
    return settings && (json_equal(settings, context->settings) || reload(context, error));
}

/* When the file was last written or replaced, in nanoseconds; 0 if that cannot be told. */
static int64_t file_stamp(const char *path)
{
    struct stat file;
    return path && stat(path, &file) == 0 ? file.st_ctim.tv_sec * 1000000000 + file.st_ctim.tv_nsec
                                          : 0;
}

/* Other changes wait for context_refresh, which alone can follow a new key that they may need. */
static bool file_has_new_site(const Context *context)
{
    const Config *config = context->config;
    if (!config_files_changed(config, context->invocation->config))
        return false;
    g_autoptr(Config) plain =
        config_load(PROVIDERS, context->invocation->config, context->invocation->db, NULL);
    g_autofree const char **names = plain ? table_names(plain->sites) : NULL;
    for (const char **name = names; name && *name; name++)
        if (!config_site(config, *name))
            return true;
    return false;
}

void context_catch_up(Context *context, Millis age)
{
    enum { CLOCK_ERROR = 50 };
    int64_t stamp = file_stamp(context->config->path);
    if (stamp != context->file_stamp && file_has_new_site(context))
        reload(context, NULL);
    context->file_stamp = stamp;
    Millis now = clock_steady();
    if (!context->config->settings || now - context->caught_up_at + CLOCK_ERROR < age)
        return;
    /* Trouble is left for context_refresh to report. */
    if (reload_if_settings_changed(context, NULL) && !context->cloned)
        report_warnings(context);
    context->caught_up_at = now;
}

/* Takes up a new key once it is in the file and the ledger has it too. Says whether it did. */
static bool follow_key(Context *context)
{
    g_autoptr(Key) key = context->key ? key_load(context->config->key_file, NULL) : NULL;
    if (!key || g_str_equal(key_check(key).text, key_check(context->key).text) ||
        !ledger_unlock_key(context->ledger, key, NULL))
        return false;
    key_become(context->key, g_steal_pointer(&key));
    return true;
}

/* Building a Config is costly with many sites, so first see whether what it is made of changed. */
static bool reload_if_changed(Context *context, GError **error)
{
    if (follow_key(context) || config_files_changed(context->config, context->invocation->config))
        return reload(context, error);
    return context->needs < NEED_SETTINGS || reload_if_settings_changed(context, error);
}

bool context_refresh(Context *context)
{
    if (clock_steady() - context->checked_at < RELOAD_EVERY)
        return false;
    g_autoptr(GError) error = NULL;
    if (reload_if_changed(context, &error)) {
        report_warnings(context);
    } else {
        g_autofree char *text =
            g_strconcat(error->message, "\nthe last good configuration stays in force", NULL);
        complain_once(context, text);
    }
    context->checked_at = clock_steady();
    return !error;
}
