/* The input is a stranger's call: its target, lines of headers, an empty line and the body. */
#include "fuzz.h"

#include "listen/handlers.h"

/* No seed was signed with these keys. */
static const char ROUTES[] =
    "{'db':'unused','routes':{"
    "'twilio':{'provider':'twilio','account_sid':'AC1','auth_token':'k','from':'+15005550006',"
    "'url':'http://127.0.0.1','status_callback':'https://hooks.example/x'},"
    "'mailgun':{" SMTP_ROUTE ",'service':'mailgun','signing_key':'k'},"
    "'resend':{" SMTP_ROUTE ",'service':'resend','signing_key':'whsec_a2V5'},"
    "'sendgrid':{" SMTP_ROUTE ",'service':'sendgrid',"
    "'signing_key':'MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEaxf"
    "R8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpZP40Li/hp/m47n60p8D54WK84zV2sxXs7LtkBoN79R9Q=='}}}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Config *config;
    if (!config)
        config = fixed_config(ROUTES);
    const char *text = size ? (const char *)data : "", *gap = memmem(text, size, "\n\n", 2);
    if (!gap)
        return 0;
    g_autofree char *head = g_strndup(text, (size_t)(gap - text));
    g_auto(GStrv) lines = g_strsplit(head, "\n", -1);
    g_autoptr(Request) request = request_new(*lines ? *lines : "");
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) halves = g_strsplit(*line, ": ", 2);
        if (*halves)
            request_add_header(request, halves[0], halves[1]);
    }
    request_append(request, gap + 2, size - (size_t)(gap + 2 - text));

    Call call = {NULL,          request->target,     (const Pair *)request->headers->data,
                 request->body, 1798704000 * SECOND, verify_signature};
    g_autoptr(GPtrArray) routes = config_routes(config);
    for (guint i = 0; i < routes->len; i++) {
        call.route = routes->pdata[i];
        g_assert_false(callback_of(call.route)->is_signed(&call, &(Pledge){0}));
    }
    return 0;
}
