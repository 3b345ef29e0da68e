#include "fuzz.h"

#include "feedback/postfix.h"
#include "ledger/evidence.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *log = input_text(data, size);
    g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
    g_autoptr(json_t) messages = json_object();
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(Evidence));
    for (char **text = lines; *text; text++) {
        QueueLine line;
        if (postfix_parse(*text, NULL, 20000 * DAY, &line))
            postfix_follow(messages, &line, found);
    }
    for (guint i = 0; i < found->len; i++) {
        const Evidence *evidence = &g_array_index(found, Evidence, i);
        g_autofree char *text = evidence_to_json(evidence);
        g_assert(text && evidence->token.id && evidence->kind != EVIDENCE_NONE);
    }
    return 0;
}
