/* The input is what a provider pushes. */
#include "policy/report.h"
#include "provider/provider.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const Report *report)
{
    g_autofree char *text = report_text(report);
    g_assert(text && report->kind != EVIDENCE_NONE && !report->dead);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(json_t) value = json_parse(text, size, NULL);
    for (const RouteType *const *type = PROVIDERS; *type; type++) {
        const Callback *callback = provider_of(*type)->callback;
        Report report;
        if (callback && (callback->read_json ? callback->read_json(value, &report, NULL)
                                             : callback->read_form(text, text, &report, NULL)))
            check(&report);
    }
    return 0;
}
