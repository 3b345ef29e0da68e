/* Mail through a relay. The dialogue is in net/. */
#include "config/config.h"
#include "provider/provider.h"
#include "provider/service.h"

static const Setting SETTINGS[] = {
    {"from", SETTING_LINE, .example = "\"Shop <noreply@example.com>\""},
    {"reply_to", .kind = SETTING_LINE},
    {"return_path", .kind = SETTING_LINE},
    {"username", .kind = SETTING_ACCOUNT},
    {"password", .kind = SETTING_SECRET},
    {"oauth2_token", .kind = SETTING_SECRET},
    {"oauth2", .kind = SETTING_OBJECT},
    {"oauth2.token_url", SETTING_URL, .example = "\"https://oauth2.googleapis.com/token\""},
    {"oauth2.client_id", SETTING_ACCOUNT, .example = "\"1234.apps.example\""},
    {"oauth2.client_secret", .kind = SETTING_SECRET},
    {"oauth2.scope", .kind = SETTING_LINE},
    {"oauth2.refresh_token", .kind = SETTING_SECRET},
    {"service", .kind = SETTING_LINE},
    {"configuration_set", .kind = SETTING_LINE},
    {"signing_key", .kind = SETTING_SECRETS, .inbound = true},
    CALLBACK_SECRET_SETTING,
    {0},
};

static const char *check_oauth2(const Route *route)
{
    if (!route_gives(route, "oauth2"))
        return NULL;
    if (!route_gives(route, "oauth2.client_secret") && !route_gives(route, "oauth2.refresh_token"))
        return "\"oauth2\" needs a \"client_secret\", a \"refresh_token\", or both";
    const char *text = route_setting(route, "oauth2.token_url");
    g_autoptr(GUri) url = text ? g_uri_parse(text, G_URI_FLAGS_ENCODED, NULL) : NULL;
    if (url && g_str_equal(g_uri_get_scheme(url), "http") &&
        (route->proxy || !url_is_loopback(url)))
        return "\"token_url\" must be https://, since it is sent secrets";
    return NULL;
}

static const char *check_login(const Route *route)
{
    int ways = route_gives(route, "password") + route_gives(route, "oauth2") +
               route_gives(route, "oauth2_token");
    if (ways > 1)
        return "give only one of \"password\", \"oauth2\" and \"oauth2_token\"";
    if (!route_gives(route, "username"))
        return ways ? "needs \"username\", such as \"outbox\", to log in with" : NULL;
    return ways ? check_oauth2(route)
                : "\"username\" needs a \"password\", \"oauth2\" or an \"oauth2_token\"";
}

static const char *check_keys(const Route *route)
{
    const char *defect = mail_service_check_keys(route);
    return defect ? defect : check_login(route);
}

static bool check(Route *route, GError **error)
{
    mail_service_check_signing(route);
    return mail_check(route, error);
}

const Provider smtp_provider = {
    .type = {.name = "smtp",
             .channel = &mail_channel,
             .schemes = (const char *const[]){"smtp", "smtps", NULL},
             .example_url = "\"smtp://relay.example.com:587\"",
             .settings = SETTINGS,
             .check_keys = check_keys,
             .check = check,
             .headers = mail_service_headers},
};
