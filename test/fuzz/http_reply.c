/*
 * The input is a status, a line of headers and a body. Every provider gets it as the answer to a
 * message, a probe and a poll, and it serves as a token endpoint's too.
 */
#include "fuzz.h"

#include "net/http_client.h"
#include "net/oauth.h"

#define LOCAL "'url':'http://127.0.0.1/hook/made-up'"
#define NOW (1798704000 * SECOND)

static const char ROUTES[] =
    "{'db':'unused','routes':{"
    "'aliyun':{'provider':'aliyun'," LOCAL ",'sign_name':'S','access_key_id':'id',"
    "'access_key_secret':'s3cret'},"
    "'tencent':{'provider':'tencent'," LOCAL
    ",'app_id':'1','secret_id':'id','secret_key':'s3cret'},"
    "'twilio':{'provider':'twilio'," LOCAL ",'account_sid':'AC1','auth_token':'s3cret',"
    "'from':'+15005550006'},"
    "'dingtalk':{'provider':'dingtalk'," LOCAL ",'secret':'s3cret'},"
    "'feishu':{'provider':'feishu'," LOCAL ",'secret':'s3cret'},"
    "'slack':{'provider':'slack'," LOCAL "},"
    "'wecom':{'provider':'wecom'," LOCAL "},"
    "'webhook':{'provider':'webhook'," LOCAL "}}}";

static HttpReply given;
static int calls_left;

/* A poll may ask for page after page. */
static bool answer(Http *http G_GNUC_UNUSED, const HttpRequest *request G_GNUC_UNUSED,
                   HttpReply *reply, GError **error)
{
    *reply = given;
    return calls_left-- > 0 || fail(error, EX_UNAVAILABLE, "no answer");
}

static void check_provider(const Route *route)
{
    const Provider *provider = provider_of(route->type);
    g_autoptr(GString) body = g_string_new("Your order is on its way to you");
    Verdict verdict = {.outcome = OUTCOME_UNKNOWN};
    provider->verdict(route, &(Message){"+8613800138000", .body = body}, &given, &verdict);
    g_assert(g_str_is_ascii(verdict.code) && g_str_is_ascii(verdict.remote_id));
    g_assert(g_utf8_validate(verdict.reply, -1, NULL) && !strstr(verdict.reply, "+8613800138000"));
    g_assert(verdict.blame != BLAME_ROUTE || verdict.outcome == OUTCOME_DEFERRED);
    g_assert(verdict.retry_after >= 0 && verdict.retry_after <= 30 * DAY);
    if (provider->probe_passed)
        provider->probe_passed(&given, &verdict);

    for (int lost = 0; provider->poll && lost < 2; lost++) {
        Inquiry inquiry = {"+8613800138000", lost ? NULL : "SM1", "token", NOW, NOW, NOW + HOUR};
        Evidence evidence = {0};
        g_autoptr(GError) error = NULL;
        calls_left = 3;
        bool asked = provider->poll(&(Caller){route, NULL, answer}, &inquiry, &evidence, &error);
        g_assert(asked == !error && !evidence.dead && g_utf8_validate(evidence.code, -1, NULL));
    }
}

static void check_token(const Route *route)
{
    g_auto(OAuthToken) token = {0};
    g_autoptr(GError) error = NULL;
    if (oauth_read(route, "r3fresh", &given, NOW, &token, &error))
        g_assert(!strpbrk(token.access, "\1\r\n") && token.expires_at > NOW);
    else
        g_assert(!strstr(error->message, "r3fresh") && !strstr(error->message, "s3cret"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Config *config;
    if (!config)
        config = fixed_config(ROUTES);
    g_autofree char *text = input_text(data, size);
    g_auto(GStrv) parts = g_strsplit(text, "\n", 3);
    int64_t status = 0;
    if (g_strv_length(parts) < 3 || !g_ascii_string_to_signed(*parts, 10, 200, 999, &status, NULL))
        return 0;
    g_autofree char *headers = g_strconcat("\n", parts[1], NULL);
    const char *colon = strchr(headers, ':');
    g_autoptr(GString) body = g_string_new(parts[2]);
    given = (HttpReply){status, body, colon ? http_retry_after(colon + 1, NOW) : 0, headers};

    g_autoptr(GPtrArray) routes = config_routes(config);
    for (guint i = 0; i < routes->len; i++)
        check_provider(routes->pdata[i]);
    check_token(config_route(config, "aliyun"));
    return 0;
}
