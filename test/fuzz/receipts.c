#include "provider/receipts.h"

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
    Report report;
    if (twilio_read_callback(text, text, &report, NULL))
        check(&report);

    g_autoptr(json_t) value = json_parse(text, size, NULL);
    if (aliyun_read_receipt(value, &report, NULL))
        check(&report);
    report = aliyun_read_detail(value);
    check(&report);
    report = twilio_read_message(value);
    check(&report);
    return 0;
}
