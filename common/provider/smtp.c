/* Mail through a relay. The dialogue is in net/. */
#include "provider/provider.h"
#include "provider/service.h"

static const Setting SETTINGS[] = {
    {"from", SETTING_LINE, .example = "\"Shop <noreply@example.com>\""},
    {"reply_to", .kind = SETTING_LINE},
    {"return_path", .kind = SETTING_LINE},
    {"username", .kind = SETTING_ACCOUNT},
    {"password", .kind = SETTING_SECRET},
    {"oauth2_token", .kind = SETTING_SECRET},
    {"service", .kind = SETTING_LINE},
    {"configuration_set", .kind = SETTING_LINE},
    {"signing_key", .kind = SETTING_SECRETS},
    CALLBACK_SECRET_SETTING,
    {0},
};

static const char *check_keys(const Route *route)
{
    const char *defect = mail_service_check_keys(route);
    if (defect)
        return defect;
    bool password = route_gives(route, "password");
    bool token = route_gives(route, "oauth2_token");
    if (password && token)
        return "give \"password\" or \"oauth2_token\", not both";
    if (route_gives(route, "username"))
        return password || token ? NULL
                                 : "\"username\" needs a \"password\" or an \"oauth2_token\"";
    return password || token ? "needs \"username\", such as \"outbox\", to log in with" : NULL;
}

const Provider smtp_provider = {
    .type = {.name = "smtp",
             .channel = &mail_channel,
             .schemes = (const char *const[]){"smtp", "smtps", NULL},
             .example_url = "\"smtp://relay.example.com:587\"",
             .settings = SETTINGS,
             .check_keys = check_keys,
             .check = mail_check,
             .headers = mail_service_headers},
};
