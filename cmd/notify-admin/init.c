#include "base/program.h"
#include "base/progress.h"
#include "ledger/home.h"
#include "ledger/install.h"
#include "ledger/prune.h"
#include "provider/provider.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static gboolean sql_option, adopt_option, moved_option;
static char *from_option;

static const GOptionEntry options[] = {
    FLAG_OPTION("sql", &sql_option, "Print the schema, and change nothing"),
    TEXT_OPTION("from", &from_option, "VERSION", "With --sql: what a ledger of this version lacks"),
    FLAG_OPTION("adopt", &adopt_option, "Take over a restored or copied ledger"),
    FLAG_OPTION("moved", &moved_option, "Let a ledger send that was moved with nothing lost"),
    G_OPTION_ENTRY_NULL,
};

/* Without a configuration or --db, the dialect is SQLite's. */
static bool print_schema(const Invocation *invocation, GError **error)
{
    g_autofree char *path = config_find(invocation->config);
    g_autoptr(Config) config = NULL;
    if ((path || invocation->db) &&
        !(config = config_inspect(PROVIDERS, path, invocation->db, error)))
        return false;
    if (config && !config->db) /* the only defect that matters here */
        return fail(error, EX_CONFIG, "%s", (const char *)config->errors->pdata[0]);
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
    return ledger && install(ledger, config, error) && ledger_make_home(ledger, HOME_FIRST, error);
}

/* The route leads to notify-sink, so that nothing can reach a person until it is changed. */
#define STARTER_CONFIG                                                                             \
    "{\n"                                                                                          \
    "  \"db\": %s,\n"                                                                              \
    "  \"enabled\": true,\n"                                                                       \
    "  \"routes\": {\n"                                                                            \
    "    \"mail\": {\n"                                                                            \
    "      \"provider\": \"smtp\",\n"                                                              \
    "      \"url\": \"smtp://127.0.0.1:2525\",\n"                                                  \
    "      \"from\": \"Orders <noreply@example.com>\"\n"                                           \
    "    }\n"                                                                                      \
    "  },\n"                                                                                       \
    "  \"events\": {\n"                                                                            \
    "    \"order_created\": {\n"                                                                   \
    "      \"fields\": [\"order_no\"],\n"                                                          \
    "      \"send\": [\"mail\"],\n"                                                                \
    "      \"templates\": {\"mail\": \"order_created\"}\n"                                         \
    "    }\n"                                                                                      \
    "  }\n"                                                                                        \
    "}\n"

static const char TEMPLATE[] = "Subject: Order {{order_no}} was created\n"
                               "\n"
                               "We have received your order {{order_no}}.\n";

static bool write_new(const char *path, const char *text, mode_t mode, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return errno == EEXIST || fail_errno(error, path);
    bool written = (dprintf(fd, "%s", text) > 0 && fsync(fd) == 0) || fail_errno(error, path);
    close(fd);
    if (!written)
        unlink(path);
    return written;
}

/* Writes a first configuration and its template. `db` may be NULL. Never overwrites a file. */
static bool starter_write(const char *path, const char *db, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *templates = g_build_filename(folder, "templates", NULL);
    g_autofree char *template = g_build_filename(templates, "order_created.txt", NULL);
    if (g_mkdir_with_parents(templates, 0777) != 0)
        return fail_errno(error, templates);

    bool url = db && strstr(db, "://"); /* which may hold a password */
    g_autofree char *location = db && !url ? g_canonicalize_filename(db, NULL) : g_strdup(db);
    g_autoptr(json_t) value = json_text_or_null(location ? location : "notify.db");
    g_autofree char *quoted = json_text(value);
    g_autofree char *text = g_strdup_printf(STARTER_CONFIG, quoted);
    return write_new(template, TEMPLATE, 0666, error) &&
           write_new(path, text, url ? 0600 : 0666, error);
}

/* From the package or the build folder, the shell finds no notify-send, or the desktop's. */
static void explain_path(void)
{
    g_autofree char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return;
    g_autofree char *folder = g_path_get_dirname(self);
    g_autofree char *ours = g_build_filename(folder, "notify-send", NULL);
    g_autofree char *found = g_find_program_in_path("notify-send");
    g_autofree char *real = found ? realpath(found, NULL) : NULL;
    g_autofree char *quoted = g_shell_quote(folder);
    if (g_strcmp0(real, ours) != 0)
        printf("  export PATH=%s:\"$PATH\"\n", quoted);
}

static void starter_explain(const char *path, const char *db)
{
    g_autofree char *usual = config_find(g_getenv("NOTIFY_CONFIG"));
    g_autofree char *written = config_find(path);
    printf("Wrote a starter configuration, %s, and a template beside it.\n\n"
           "To send a first mail, to a server on this machine that only keeps it:\n\n",
           path);
    explain_path();
    if (written && g_strcmp0(usual, written) != 0) {
        g_autofree char *quoted = g_shell_quote(written);
        printf("  export NOTIFY_CONFIG=%s\n", quoted);
    }
    printf("  notify-sink --smtp 2525 &\n"
           "  notify-contact set --recipient u1 --email you@example.com\n"
           "  notify-enqueue --event order_created --object order:1 --recipient u1 \\\n"
           "      --data '{\"order_no\":\"PO-1\"}'\n"
           "  notify-claim | notify-send\n\n"
           "Next, point the route at your relay, as notify.json(5) describes, and run\n"
           "notify-admin check --probe.\n");
    if (!db)
        printf("To enqueue within your application's transactions, set \"db\" to its database\n"
               "and run notify-admin init again.\n");
}

static bool set_up_starter(const Invocation *invocation, GError **error)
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

static bool take_over(const Invocation *invocation, GError **error)
{
    g_autoptr(Config) config = config_load(PROVIDERS, invocation->config, invocation->db, error);
    g_autoptr(Ledger) ledger = config ? ledger_connect(config, error) : NULL;
    if (!ledger)
        return false;
    if (ledger_absent(ledger))
        return fail(error, EX_NOINPUT, "%s holds no ledger to take over", ledger_name(ledger));
    if (!install(ledger, config, error))
        return false;
    if (moved_option)
        return ledger_make_home(ledger, HOME_MOVED, error);

    /* It may send only once all that waited is in review, so an interrupted run leaves it safe. */
    g_autofree char *who = operator_name();
    int64_t adopted = 0;
    bool finished =
        ledger_adopt(ledger, who, &adopted, error) && ledger_make_home(ledger, HOME_ADOPTED, error);
    progress_clear();
    if (adopted)
        printf("Moved %" PRId64 " unfinished intent%s to review, since the original may have gone "
               "on sending.\nSee: notify-reconcile list --state review --reason adopted\n",
               adopted, adopted == 1 ? "" : "s");
    return finished;
}

static bool run(const Invocation *invocation, GError **error)
{
    if (sql_option + adopt_option + moved_option > 1)
        return fail(error, EX_USAGE, "give only one of --sql, --adopt and --moved");
    if (from_option && !sql_option)
        return fail(error, EX_USAGE,
                    "--from goes with --sql; init itself reads the ledger's version");
    if (sql_option)
        return print_schema(invocation, error);
    if (adopt_option || moved_option)
        return take_over(invocation, error);
    g_autofree char *path = config_find(invocation->config);
    return path ? set_up(path, invocation->db, error) : set_up_starter(invocation, error);
}

const Command init_command = {
    .name = "init",
    .summary = "Create, repair or migrate the ledger; write a first configuration.",
    .example = "notify-admin init --db /srv/shop/app.db",
    .options = {options},
    .unused = UNUSED_FORMAT,
    .run = run,
};
