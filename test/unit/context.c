/* When a running program's configuration is made again, and what its threads share. */
#include "app/context.h"

#include <sqlite3.h>

static Invocation invocation = {.config = "notify.json"};

static void put(const char *name, const char *text)
{
    g_autofree char *json = g_strdelimit(g_strdup(text), "'", '"');
    g_assert_true(g_file_set_contents(name, json, -1, NULL));
}

static void configure(const char *user)
{
    g_autofree char *text = g_strdup_printf(
        "{'db': 'app.db', 'settings': 'SELECT row FROM settings', 'routes': {'mail': {"
        "'provider': 'smtp', 'url': 'smtp://127.0.0.1:1', 'from': 'a@example.com',"
        "'username': '%s', 'password': {'file': 'password'}, 'ca_file': 'ca.pem'}}}",
        user);
    put("notify.json", text);
}

static void sql(const char *text)
{
    sqlite3 *db = NULL;
    g_assert_cmpint(sqlite3_open("app.db", &db), ==, SQLITE_OK);
    g_assert_cmpint(sqlite3_exec(db, text, NULL, NULL, NULL), ==, SQLITE_OK);
    sqlite3_close(db);
}

static void run(const char *const *arguments)
{
    int status = -1;
    g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL,
                 NULL, NULL, NULL, NULL, &status, NULL);
    g_assert_cmpint(status, ==, 0);
}

/* Refreshes as if a second had passed. */
static bool replaced(Context *context)
{
    g_autoptr(Config) before = config_ref(context->config);
    context->checked_at -= SECOND;
    context_refresh(context);
    g_assert_true(ledger_config(context->ledger) == context->config);
    return context->config != before;
}

static void assert_replaced_once(Context *context)
{
    g_assert_true(replaced(context));
    g_assert_false(replaced(context));
}

static void test_only_a_change_makes_a_new_config(void)
{
    g_autoptr(Context) context = context_open(&invocation, NEED_SETTINGS, NULL);
    configure("ann");
    g_assert_false(replaced(context));
    put("password", "one");
    assert_replaced_once(context);
    put("password", "two");
    assert_replaced_once(context);
    put("ca.pem", "certificates");
    assert_replaced_once(context);
    configure("bob");
    assert_replaced_once(context);
    sql("INSERT INTO settings VALUES ('{\"enabled\": true}')");
    assert_replaced_once(context);

    put("notify.json", "{");
    g_assert_false(replaced(context));
    configure("eve");
    assert_replaced_once(context);
}

static gpointer look_up_in_a_clone(gpointer original)
{
    g_autoptr(Context) clone = context_clone(original, NULL);
    const IntentKey *key = &(IntentKey){"default", "event", "object", "1", "u1"};
    for (int i = 0; i < 20; i++) {
        Contact contact;
        g_assert_true(context_lookup(clone, &key, &contact, 1, NULL));
        g_assert_cmpstr(contact.email.text, ==, "u1@example.com");
        contact_clear(&contact);
    }
    return NULL;
}

static void test_clones_work_side_by_side(void)
{
    sql("INSERT INTO notify_contacts (tenant, recipient, email)"
        " VALUES ('default', 'u1', 'u1@example.com')");
    g_autoptr(Context) context = context_open(&invocation, NEED_SETTINGS, NULL);
    GThread *threads[4];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new(NULL, look_up_in_a_clone, context);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        g_thread_join(threads[i]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *self = g_canonicalize_filename(argv[0], NULL);
    g_autofree char *admin = g_canonicalize_filename("../../bin/notify-admin", self);
    g_autofree char *folder = g_dir_make_tmp("notify-context-XXXXXX", NULL);
    g_assert_cmpint(chdir(folder), ==, 0);
    configure("ann");
    sql("CREATE TABLE settings (row TEXT)");
    run((const char *[]){admin, "init", "--config", "notify.json", "--db", "app.db", NULL});

    g_test_add_func("/context/refresh", test_only_a_change_makes_a_new_config);
    g_test_add_func("/context/clone", test_clones_work_side_by_side);
    int status = g_test_run();
    run((const char *[]){"rm", "-r", folder, NULL});
    return status;
}
