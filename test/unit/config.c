/* What the configuration's readers are promised. Nothing here opens a connection. */
#include "config/config.h"
#include "provider/provider.h"

#include <glib/gstdio.h>
#include <unistd.h>

static char *folder;
static Key *key;

static char *put(const char *name, const char *text)
{
    char *path = g_build_filename(folder, name, NULL);
    g_remove(path);
    g_assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return path;
}

/* The tests write ' for ", to stay readable. */
static char *quoted(const char *text)
{
    return g_strdelimit(g_strdup(text), "'", '"');
}

static Config *inspect(const char *members)
{
    g_autofree char *inner = quoted(members);
    g_autofree char *text = g_strdup_printf("{\"db\": \"app.db\", %s}", inner);
    g_autofree char *path = put("notify.json", text);
    return config_inspect(PROVIDERS, path, NULL, NULL);
}

static Config *resolve(const char *members, const char *row)
{
    g_autoptr(Config) plain = inspect(members);
    g_assert_cmpstr(plain->errors->len ? plain->errors->pdata[0] : NULL, ==, NULL);
    g_autofree char *text = row ? quoted(row) : NULL;
    g_autoptr(json_t) rows = json_pack("[o]", json_text_or_null(text));
    return config_resolve(plain, key, rows);
}

static void assert_only(const GPtrArray *defects, const char *part)
{
    const char *first = defects->len ? defects->pdata[0] : "nothing";
    if (defects->len != 1 || !strstr(first, part) || strstr(first, "hunter2"))
        g_test_fail_printf("expected only \"%s\"; got %u, first: %s", part, defects->len, first);
}

#define MAIL_WITH(more)                                                                            \
    "'mail': {'provider': 'smtp', 'url': 'smtp://127.0.0.1:1', 'from': 'a@example.com'" more "}"
#define SMS_WITH(more) "'sms': {'provider': 'aliyun', 'url': 'http://127.0.0.1:1'" more "}"
#define HOOK_AT(url, more)                                                                         \
    "'hook': {'provider': 'webhook', 'url': '" url "', 'secret': 'x'" more "}"
#define AND(one, other) one ", " other
#define ROUTES(all) "'routes': {" all "}"
#define EVENT_WITH(more)                                                                           \
    ROUTES(MAIL_WITH("") ", " SMS_WITH(""))                                                        \
    ", 'events': {'order': {'send': ['mail', 'sms'], 'fields': ['a', 'b']" more "}}"
#define SITE_SMS(secret)                                                                           \
    SMS_WITH(", 'access_key_id': 'east', 'sign_name': '【East】', 'access_key_secret': " secret)

static void test_defaults(void)
{
    const char *file = AND(EVENT_WITH(", 'templates': {'mail': ' order\\u3000', 'sms': null}"),
                           "'scans': {'s': {'event': 'order', 'query': 'SELECT 1', 'after': 0}}");
    g_autoptr(Config) config = resolve(file, NULL);
    g_autofree char *db = g_build_filename(folder, "app.db", NULL);
    g_assert_cmpstr(config->db, ==, db);
    g_assert_false(config->enabled);
    const Route *mail = config_route(config, "mail");
    g_assert_true(mail->enabled && !mail->tls_required);
    g_assert_true(mail->timeout == MINUTE && mail->final_timeout == 10 * MINUTE);
    const Event *event = config_event(config, "order");
    g_assert_true(event->enabled && event->expires == 3 * DAY && event->retry.attempts < 0);
    g_assert_cmpstr(((TemplateChoice *)g_hash_table_lookup(event->templates, "mail"))->name, ==,
                    "order");
    g_assert_cmpstr(((TemplateChoice *)g_hash_table_lookup(event->templates, "sms"))->name, ==, "");
    const Scan *scan = g_hash_table_lookup(config->scans, "s");
    g_assert_true(scan->after == 3 * DAY && scan->window == DAY && scan->batch == 200);
}

static void test_values(void)
{
    const char *file = AND(ROUTES(MAIL_WITH(", 'rate': ['14/s', '100 / 5m'], 'per_recipient': '3/d'"
                                            ", 'timeout': '2s', 'tls': 'required'")),
                           "'country_code': '+86',"
                           "'events': {'e': {'send': ['mail'], 'quiet_hours': '8:30 - 24:00'}}");
    g_autoptr(Config) config = resolve(file, NULL);
    const Route *mail = config_route(config, "mail");
    g_assert_true(mail->rate.count == 2 && mail->rate.each[1].count == 100);
    g_assert_true(mail->rate.each[1].window == 5 * MINUTE &&
                  mail->per_recipient.each[0].window == DAY);
    g_assert_true(mail->tls_required && mail->final_timeout == 2 * SECOND);
    g_assert_cmpstr(config->country_code, ==, "86");
    QuietHours hours = config_event(config, "e")->quiet_hours;
    g_assert_true(hours.from == 510 && hours.until == 0);
}

static void test_errors(void)
{
    static const char *const CASES[][2] = {
        {"'enabeld': true", "unknown key \"enabeld\"; did you mean \"enabled\"?"},
        {"'enabled': 'true'", "enabled: must be true or false"},
        {"'enabled': true, 'enabled': false", "the key \"enabled\" is given twice"},
        {"'x': hunter2", "line 1, column 28: not JSON"},
        {"'app_db': 'oracle://u:hunter2@localhost/x'", "app_db: must be the path"},
        {"'timezone': '/etc/localtime'", "unknown time zone"},
        {"'only_to': ['*.example.com']", "only_to[0]: is not an address"},
        {"'routes': []", "routes: must be an object"},
        {ROUTES("'a': {'provider': 'smpt'}"), "did you mean \"smtp\"?"},
        {ROUTES("'a/b': {'provider': 'aliyun', 'url': 'http://127.0.0.1:1'}"), "cannot hold \"/\""},
        {ROUTES(MAIL_WITH(", 'pasword': 'hunter2'")), "routes.mail: unknown key \"pasword\""},
        {ROUTES(MAIL_WITH(", 'password': 'hunter2'")), "needs \"username\""},
        {ROUTES(MAIL_WITH(", 'username': 'u'")), "needs a \"password\""},
        {ROUTES(MAIL_WITH(", 'username': 'u', 'password': {'env': '$hunter2'}")), "without a $"},
        {ROUTES(MAIL_WITH(", 'username': 'u', 'password': {'hunter2': 1}")), "must be a string,"},
        {ROUTES(MAIL_WITH(", 'reply_to': 'a\\nBcc: b'")), "control character"},
        {ROUTES(MAIL_WITH(", 'rate': ['1/s', '0/s']")), "routes.mail.rate[1]: must be a count"},
        {ROUTES(MAIL_WITH(", 'timeout': 30")), "must be a duration with its unit"},
        {ROUTES(HOOK_AT("http://u:hunter2@127.0.0.1:1/", "")), "cannot hold a user name"},
        {ROUTES(HOOK_AT("http://127.0.0.1:1\\\\@x/", "")), "a URL cannot hold"},
        {ROUTES(HOOK_AT("smtp://127.0.0.1:1", "")), "beginning http:// or https://"},
        {ROUTES(HOOK_AT("http://127.0.0.1.invalid/", "")), "has no TLS"},
        {ROUTES(HOOK_AT("http://127.0.0.1:1/", ", 'proxy': 'http://proxy.invalid'")), "has no TLS"},
        {ROUTES(MAIL_WITH("")) ", 'events': {'e': {'send': ['mial']}}", "did you mean \"mail\"?"},
        {ROUTES(MAIL_WITH("")) ", 'events': {'e': {'send': ['mail', 'mail']}}", "listed twice"},
        {"'events': {'e': {}}", "events.e: needs \"send\""},
        {EVENT_WITH(", 'templates': {'smss': 'x'}"), "did you mean \"sms\"?"},
        {EVENT_WITH(", 'templates': {'mail': 'a/../../x', 'sms': 'a/b'}"), "within the folder"},
        {EVENT_WITH(", 'templates': {'mail': '/x'}"), "within the folder"},
        {EVENT_WITH(", 'templates': {'sms': {'name': 'x', 'fields': ['c']}}"), "unknown field"},
        {EVENT_WITH(", 'retry': {'attempts': 0}"), "events.order.retry.attempts: must be"},
        {EVENT_WITH(", 'quiet_hours': '22:00-25:00'"), "two times of day"},
        {EVENT_WITH(", 'unsubscribe_url': 'http://example.com/{{token}}'"), "must begin https://"},
        {EVENT_WITH(", 'unsubscribe_url': 'https://example.com/{{id}}'"), "the only variable"},
        {EVENT_WITH("") ", 'scans': {'s': {'event': 'ordr', 'query': 'x'}}", "mean \"order\"?"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++) {
        g_autoptr(Config) config = inspect(CASES[i][0]);
        assert_only(config->errors, CASES[i][1]);
    }
}

static void test_site_defects_are_small(void)
{
    const char *routes = ROUTES(AND(SITE_SMS("'s'"), MAIL_WITH(", 'tsl': 'none'")));
    const char *templates = "'templates': {'ordr': {}, 'order': {'sms': 'SMS_2', 'mail': 5}}";
    g_autofree char *file =
        g_strdup_printf("%s, 'sites': {'east': {%s, %s}, 'west': {'tennant': 'acme'}}",
                        EVENT_WITH(""), routes, templates);
    g_autoptr(Config) config = resolve(file, NULL);
    g_assert_cmpuint(config->warnings->len, ==, 4);
    g_assert_cmpstr(route_setting(config_route(config, "east/sms"), "sign_name"), ==, "East");
    g_assert_null(config_route(config, "east/mail"));
    GHashTable *choices = g_hash_table_lookup(config_site(config, "east")->templates, "order");
    g_assert_true(g_hash_table_size(choices) == 1 && g_hash_table_contains(choices, "sms"));
    g_assert_null(config_site(config, "west"));
}

static void test_routes_of_sites_alone(void)
{
    g_autoptr(Config) in_file = resolve(
        "'events': {'e': {'send': ['sms']}}, 'sites': {'east': {" ROUTES(SITE_SMS("'s'")) "}}",
        NULL);
    g_assert_cmpuint(in_file->warnings->len, ==, 0);
    g_autoptr(Config) awaited =
        resolve("'settings': 'SELECT 1', 'events': {'e': {'send': ['sms']}}", NULL);
    assert_only(awaited->warnings, "unknown route \"sms\"");
}

static void test_settings(void)
{
    const char *event_text =
        EVENT_WITH(", 'templates': {'mail': 'm', 'sms': {'name': 'SMS_1', 'fields': ['a']}}");
    const char *scans = "'scans': {'s': {'event': 'order', 'query': 'x', 'after': '9d'}}";
    const char *sites = "'sites': {'east': {'enabled': true, " ROUTES(SITE_SMS("'s'")) "}}";
    g_autofree char *file = g_strjoin(", ", event_text, scans, sites, NULL);
    g_autoptr(Config) config = resolve(
        file,
        "{'enabled': 1, 'db': 'other.db', 'scans': {'s': {'after': '-1d'}}, 'sites': {'east': {}},"
        " 'events': {'order': {'enabled': false, 'templates': {'sms': 'SMS_2'}}}}");
    assert_only(config->warnings, "settings row 1: unknown key \"db\"");
    const Event *event = config_event(config, "order");
    g_assert_true(config->enabled && !event->enabled);
    const TemplateChoice *sms = g_hash_table_lookup(event->templates, "sms");
    g_assert_cmpstr(sms->name, ==, "SMS_2");
    g_assert_cmpuint(g_strv_length(sms->fields), ==, 1);
    g_assert_true(g_hash_table_contains(event->templates, "mail"));
    g_assert_true(((Scan *)g_hash_table_lookup(config->scans, "s"))->after == 3 * DAY);
    g_assert_true(!config_site(config, "east")->enabled && !config_route(config, "east/sms"));

    g_autoptr(Config) mistyped = resolve(file, "{'events': {'ordre': {'enabled': false}}}");
    assert_only(mistyped->warnings, "did you mean \"order\"?");
}

static Config *resolve_site(const char *file, const char *secret)
{
    g_autofree char *row =
        g_strdup_printf("{'sites': {'east': {" ROUTES(SITE_SMS("%s")) "}}}", secret);
    return resolve(file, row);
}

static char *sealed(const char *secret)
{
    g_autofree char *box = key_seal(key, secret);
    return g_strdup_printf("{'sealed': '%s'}", box);
}

static void test_settings_reach_no_secret(void)
{
    g_autofree char *own = sealed("own");
    g_autofree char *mains = sealed("hunter2");
    g_autofree char *file = g_strdup_printf(ROUTES(SMS_WITH(", 'access_key_secret': %s")), mains);
    g_autofree char *with_ca = g_strconcat(own, ", 'ca_file': 'notify.key'", NULL);
    const char *const cases[][2] = {
        {"'hunter2'", "only as {\"sealed\""},
        {"{'env': 'HOME'}", "only as {\"sealed\""},
        {"{'file': 'notify.key'}", "only as {\"sealed\""},
        {"null", "needs \"access_key_secret\""},
        {mains, "a copy of a main route's"},
        {with_ca, "cannot name a file"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Config) config = resolve_site(file, cases[i][0]);
        assert_only(config->warnings, cases[i][1]);
        g_assert_null(config_route(config, "east/sms"));
    }
    g_autoptr(Config) good = resolve_site(file, own);
    g_assert_cmpstr(route_setting(config_route(good, "east/sms"), "access_key_secret"), ==, "own");
    g_autoptr(Config) damaged = resolve_site(file, "{'sealed': 'AAAA'}");
    g_assert_nonnull(config_route(damaged, "east/sms")->unusable_because);
}

static void test_aliyun_environment(void)
{
    g_autoptr(Config) bare = resolve(ROUTES(SMS_WITH("")), NULL);
    g_assert_nonnull(strstr(config_route(bare, "sms")->unusable_because, "ALIYUN_ACCESS_KEY_ID"));
    g_setenv("ALIBABA_CLOUD_ACCESS_KEY_ID", "sdk", TRUE);
    g_setenv("ALIBABA_CLOUD_ACCESS_KEY_SECRET", "secret", TRUE);
    g_setenv("ALIBABA_CLOUD_SECURITY_TOKEN", "token", TRUE);
    g_setenv("ALIYUN_SMS_SIGN_NAME", "【Shop】", TRUE);
    g_autoptr(Config) sdk = resolve(ROUTES(SMS_WITH("")), NULL);
    const Route *route = config_route(sdk, "sms");
    g_assert_cmpstrv(route->hidden, ((const char *[]){"secret", "token", NULL}));
    g_assert_cmpstr(route_setting(route, "sign_name"), ==, "Shop");
    g_setenv("ALIYUN_ACCESS_KEY_ID", "own", TRUE);
    g_autoptr(Config) own = resolve(ROUTES(SMS_WITH("")), NULL);
    g_assert_null(route_setting(config_route(own, "sms"), "security_token"));
}

static bool same(const Digest *one, const Digest *other)
{
    return g_str_equal(one->text, other->text);
}

static void test_digests(void)
{
    const char *file =
        ROUTES(MAIL_WITH(", 'username': 'u', 'password': {'file': 'secret'}") ", " HOOK_AT(
            "http://127.0.0.1:1/", ""));
    g_autofree char *path = put("secret", "\xef\xbb\xbfone \r\n");
    g_autoptr(Config) first = resolve(file, NULL);
    g_assert_cmpstr(route_setting(config_route(first, "mail"), "password"), ==, "one ");
    g_autoptr(Config) again = resolve(file, NULL);
    g_assert_true(same(&first->digest, &again->digest));
    g_autoptr(Config) switched = resolve(file, "{'enabled': true}");
    g_assert_false(same(&first->digest, &switched->digest));
    g_assert_true(
        same(&config_route(first, "mail")->digest, &config_route(switched, "mail")->digest));

    g_free(put("secret", "two\n"));
    g_autoptr(Config) changed = resolve(file, NULL);
    g_assert_false(same(&first->digest, &changed->digest));
    g_assert_false(
        same(&config_route(first, "mail")->digest, &config_route(changed, "mail")->digest));
    g_assert_true(
        same(&config_route(first, "hook")->digest, &config_route(changed, "hook")->digest));
    g_assert_cmpint(g_remove(path), ==, 0);
    g_autoptr(Config) lost = resolve(file, NULL);
    g_assert_nonnull(strstr(config_route(lost, "mail")->unusable_because, "routes.mail.password"));
}

static void test_only_to(void)
{
    const char *file = AND(
        ROUTES(AND(AND(MAIL_WITH(""), SMS_WITH("")), HOOK_AT("http://localhost:1/a", ""))),
        "'country_code': 86,"
        "'only_to': ['Ann@Example.ORG', '@Example.com', '138 0000 0001', 'http://localhost:1/b']");
    g_autoptr(Config) config = resolve(file, NULL);
    const Route *mail = config_route(config, "mail");
    g_assert_true(config_allows(config, mail, "ann@example.org"));
    g_assert_true(config_allows(config, mail, "bo@example.com"));
    g_assert_false(config_allows(config, mail, "bo@example.org"));
    g_assert_false(config_allows(config, mail, "bo@sub.example.com"));
    g_assert_true(config_allows(config, config_route(config, "sms"), "+8613800000001"));
    g_assert_false(config_allows(config, config_route(config, "hook"), NULL));
    g_autoptr(Config) by_host = resolve("'only_to': ['@localhost']", NULL);
    g_assert_true(config_allows(by_host, config_route(config, "hook"), NULL));
    g_autoptr(Config) nobody = resolve("'only_to': []", NULL);
    g_assert_false(config_allows(nobody, mail, "ann@example.org"));
}

static void test_key(void)
{
    g_autofree char *path = g_build_filename(folder, "notify.key", NULL);
    GStatBuf file;
    g_assert_true(g_stat(path, &file) == 0 && (file.st_mode & 0777) == 0600);
    g_assert_null(key_create(path, NULL));
    g_autoptr(Key) loaded = key_load(path, NULL);
    g_autofree char *box = key_seal(key, "秘密");
    g_autofree char *secret = key_unseal(loaded, box, NULL);
    g_assert_cmpstr(secret, ==, "秘密");

    /* Message ids and fingerprints in existing ledgers depend on this value. */
    g_autofree char *fixed_path =
        put("fixed.key", "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\r\n");
    g_autoptr(Key) fixed = key_load(fixed_path, NULL);
    Digest digest = KEY_DIGEST(fixed, "ab", "c");
    Digest shifted = KEY_DIGEST(fixed, "a", "bc");
    g_assert_cmpstr(digest.text, ==, "ad392ceffd773fa21ec5d413f95e9b20");
    g_assert_false(same(&digest, &shifted));
    g_assert_null(key_unseal(fixed, box, NULL));
}

static void remove_folder(void)
{
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_remove(path);
    }
    g_rmdir(folder);
    g_free(folder);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_auto(GStrv) variables = g_listenv();
    for (char **name = variables; *name; name++)
        if (g_str_has_prefix(*name, "ALI"))
            g_unsetenv(*name);
    folder = g_dir_make_tmp("notify-config-XXXXXX", NULL);
    g_autofree char *key_path = g_build_filename(folder, "notify.key", NULL);
    key = key_create(key_path, NULL);

    g_test_add_func("/config/defaults", test_defaults);
    g_test_add_func("/config/values", test_values);
    g_test_add_func("/config/errors", test_errors);
    g_test_add_func("/config/site-defects-are-small", test_site_defects_are_small);
    g_test_add_func("/config/routes-of-sites-alone", test_routes_of_sites_alone);
    g_test_add_func("/config/settings", test_settings);
    g_test_add_func("/config/aliyun-environment", test_aliyun_environment);
    g_test_add_func("/config/settings-reach-no-secret", test_settings_reach_no_secret);
    g_test_add_func("/config/digests", test_digests);
    g_test_add_func("/config/only-to", test_only_to);
    g_test_add_func("/config/key", test_key);
    int status = g_test_run();
    key_free(key);
    remove_folder();
    return status;
}
