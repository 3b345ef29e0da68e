#include "feedback/bounce.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    Report report = bounce_read((const char *)data, size, NULL);
    g_assert(!report.dead || report.kind == EVIDENCE_BOUNCED);

    Report copy;
    g_autofree char *text = report_text(&report);
    g_assert(text && report_parse(text, &copy) && copy.kind == report.kind);
    return 0;
}
