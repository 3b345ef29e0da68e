/* The input is what a provider pushes. */
#include "ledger/evidence.h"
#include "provider/provider.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const Evidence *evidence)
{
    g_autofree char *text = evidence_to_json(evidence);
    g_assert(text && evidence->kind != EVIDENCE_NONE && !evidence->dead);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(json_t) value = json_parse(text, size, NULL);
    for (const RouteType *const *type = PROVIDERS; *type; type++) {
        const Callback *callback = provider_of(*type)->callback;
        Evidence evidence;
        if (callback && (callback->read_json ? callback->read_json(value, &evidence, NULL)
                                             : callback->read_form(text, text, &evidence, NULL)))
            check(&evidence);
    }
    return 0;
}
