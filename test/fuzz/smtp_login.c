/* The input is all that a server says before MAIL. Trying other ways to log in must come to an end.
 */
#include "fuzz.h"

#include "net/smtp_login.h"

enum { MECHANISMS = 5 };

static void log_in(const Route *route, const Transport *transport, const char *token)
{
    SmtpLogin login = {.token = token};
    SmtpOffer offer;
    Verdict verdict = {0};
    for (int tries = 0;
         smtp_login_result(transport, route, &login, &offer, &verdict) == LOGIN_AGAIN;)
        g_assert(++tries <= MECHANISMS);
    g_assert(g_utf8_validate(verdict.reply, -1, NULL) && !strstr(verdict.reply, "s3cret"));
    g_assert(!token || !strstr(verdict.reply, token));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Config *config;
    if (!config)
        config = fixed_config("{'db':'unused','routes':{'mail':{" SMTP_ROUTE
                              ",'username':'shop','password':'s3cret'}}}");
    static const CURLcode results[] = {CURLE_OK, CURLE_LOGIN_DENIED, CURLE_WEIRD_SERVER_REPLY};
    g_autoptr(GString) head = g_string_new_len((const char *)data, (gssize)size);
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
        const Transport transport = {.result = results[i], .head = head};
        log_in(config_route(config, "mail"), &transport, NULL);
        log_in(config_route(config, "mail"), &transport, "t0ken");
    }
    return 0;
}
