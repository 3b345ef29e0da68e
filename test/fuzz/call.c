/* The input is a stranger's call: its target, lines of headers, an empty line and the body. */
#include "listen/handlers.h"
#include "provider/provider.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* No seed was signed with these keys. */
static const char ROUTES[] =
    "{'db':'unused','routes':{"
    "'twilio':{'provider':'twilio','account_sid':'AC1','auth_token':'k','from':'+15005550006',"
    "'url':'http://127.0.0.1','status_callback':'https://hooks.example/x'},"
    "'mailgun':{SMTP,'service':'mailgun','signing_key':'k'},"
    "'resend':{SMTP,'service':'resend','signing_key':'whsec_a2V5'},"
    "'sendgrid':{SMTP,'service':'sendgrid','signing_key':'MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEaxf"
    "R8uEsQkf4vOblY6RA8ncDfYEt6zOg9KE5RdiYwpZP40Li/hp/m47n60p8D54WK84zV2sxXs7LtkBoN79R9Q=='}}}";

static Config *load(void)
{
    g_autoptr(GString) text = g_string_new(ROUTES);
    g_string_replace(text, "SMTP",
                     "'provider':'smtp','url':'smtp://127.0.0.1','from':'a@b.example'", 0);
    g_strdelimit(text->str, "'", '"');
    int fd = memfd_create("notify.json", MFD_CLOEXEC);
    g_assert_cmpint(write(fd, text->str, text->len), ==, (ssize_t)text->len);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autoptr(Config) plain = config_load(PROVIDERS, path, NULL, NULL);
    close(fd);
    g_assert(plain);
    return config_resolve(plain, NULL, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Config *config;
    if (!config)
        config = load();
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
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
    prefers_chinese(call_header(&call, "Accept-Language"));
    g_autoptr(GPtrArray) routes = config_routes(config);
    for (guint i = 0; i < routes->len; i++) {
        call.route = routes->pdata[i];
        g_assert_false(callback_of(call.route)->is_signed(&call, &(Pledge){0}));
    }
    return 0;
}
