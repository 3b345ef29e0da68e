#include "feedback/postfix.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    g_autofree char *log = g_strndup((const char *)data, size);
    g_auto(GStrv) lines = g_strsplit(log ? log : "", "\n", -1);
    g_autoptr(Trails) trails = trails_new();
    g_autoptr(GArray) reports = g_array_new(false, false, sizeof(Report));
    for (char **text = lines; *text; text++) {
        QueueLine line;
        if (postfix_read(*text, NULL, 20000 * DAY, &line))
            trails_follow(trails, &line, reports);
    }
    for (guint i = 0; i < reports->len; i++) {
        const Report *report = &g_array_index(reports, Report, i);
        g_autofree char *text = report_text(report);
        g_assert(text && report->token.id && report->kind != EVIDENCE_NONE);
    }
    return 0;
}
