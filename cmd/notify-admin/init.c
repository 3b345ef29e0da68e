#include "commands.h"
#include "starter.h"

#include "base/progress.h"
#include "ledger/install.h"
#include "ledger/prune.h"
#include "provider/provider.h"

#include <inttypes.h>
#include <unistd.h>

static gboolean sql_option, adopt_option;
static char *from_option;

static const GOptionEntry options[] = {
    FLAG_OPTION("sql", &sql_option, "Print the schema, and change nothing"),
    TEXT_OPTION("from", &from_option, "VERSION", "With --sql: what a ledger of this version lacks"),
    FLAG_OPTION("adopt", &adopt_option, "Take over a restored or copied ledger"),
    G_OPTION_ENTRY_NULL,
};

/* Without a configuration or --db, the dialect is SQLite's. */
static bool print_schema(const Invocation *invocation, GError **error)
{
    g_autofree char *path = config_find(invocation->config);
    g_autoptr(Config) config = NULL;
    if ((path || invocation->db) && !(config = config_load(PROVIDERS, path, invocation->db, error)))
        return false;
    const char *location = config ? config->db : "";
    guint64 from = 0;
    if (from_option &&
        !g_ascii_string_to_unsigned(from_option, 10, 1, ledger_format(location), &from, NULL))
        return fail(error, EX_USAGE, "--from must be a ledger's version, from 1 to %d",
                    ledger_format(location));
    g_autofree char *sql = ledger_script(location, (int)from);
    fputs(sql, stdout);
    return true;
}

/* --db lasts for one command, and the next would look for the ledger where the file says. */
static void mention_other_db(const Config *config)
{
    g_autoptr(Config) file = config_inspect(PROVIDERS, config->path, NULL, NULL);
    if (file && file->db && !g_str_equal(file->db, config->db))
        printf("%s names another database: change its \"db\", or give every command --db.\n",
               config->path);
}

static bool install(Ledger *ledger, const Config *config, GError **error)
{
    static const char *const done[] = {[SCHEMA_CREATED] = "Created",
                                       [SCHEMA_UPGRADED] = "Upgraded",
                                       [SCHEMA_REPAIRED] = "Repaired"};
    SchemaChange change;
    if (!ledger_install(ledger, &change, error))
        return false;
    if (change != SCHEMA_UNCHANGED)
        printf("%s the ledger in %s.\n", done[change], ledger_name(ledger));
    if (change == SCHEMA_CREATED)
        mention_other_db(config);

    bool created = false;
    if (!ledger_establish_key(ledger, &created, error))
        return false;
    if (created)
        printf("Created the key, %s. Keep a copy: the ledger cannot be used without it.\n",
               config->key_file);
    return true;
}

static bool set_up(const char *path, const char *location, GError **error)
{
    g_autoptr(Config) config = config_load(PROVIDERS, path, location, error);
    g_autoptr(Ledger) ledger = config ? ledger_create(config, error) : NULL;
    return ledger && install(ledger, config, error);
}

static bool start_afresh(const Invocation *invocation, GError **error)
{
    g_autofree char *path =
        invocation->config ? g_strdup(invocation->config) : config_default_path();
    if (!starter_write(path, invocation->db, error))
        return false;
    if (!set_up(path, NULL, error)) {
        unlink(path); /* it may name the very database that was mistyped */
        return false;
    }
    starter_explain(path, invocation->db);
    return true;
}

static bool adopt(const Invocation *invocation, GError **error)
{
    g_autoptr(Config) config = config_load(PROVIDERS, invocation->config, invocation->db, error);
    g_autoptr(Ledger) ledger = config ? ledger_connect(config, error) : NULL;
    if (!ledger)
        return false;
    if (ledger_absent(ledger))
        return fail(error, EX_NOINPUT, "%s holds no ledger to adopt", ledger_name(ledger));
    if (!install(ledger, config, error))
        return false;

    g_autofree char *who = operator_name();
    int64_t adopted = 0;
    bool finished = ledger_adopt(ledger, who, &adopted, error);
    progress_clear();
    if (adopted)
        printf("Moved %" PRId64 " unfinished intent%s to review, since the original may have gone "
               "on sending.\nSee: notify-reconcile list --state review --reason adopted\n",
               adopted, adopted == 1 ? "" : "s");
    return finished;
}

static bool run(const Invocation *invocation, GError **error)
{
    if (sql_option && adopt_option)
        return fail(error, EX_USAGE, "--sql changes nothing, so it cannot go with --adopt");
    if (from_option && !sql_option)
        return fail(error, EX_USAGE,
                    "--from goes with --sql; init itself reads the ledger's version");
    if (sql_option)
        return print_schema(invocation, error);
    if (adopt_option)
        return adopt(invocation, error);
    g_autofree char *path = config_find(invocation->config);
    return path ? set_up(path, invocation->db, error) : start_afresh(invocation, error);
}

const Command init_command = {
    .name = "init",
    .summary = "Create, repair or migrate the ledger; write a first configuration.",
    .example = "notify-admin init --db /srv/shop/app.db",
    .options = {options},
    .run = run,
};
