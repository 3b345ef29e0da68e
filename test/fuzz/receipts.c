/* The input is one entry of what a provider pushes, for every provider's reader. */
#include "fuzz.h"

#include "ledger/evidence.h"
#include "provider/callback.h"

static void check(const Report *report)
{
    const Evidence *evidence = &report->evidence;
    g_autofree char *text = evidence_to_json(evidence);
    g_assert(text && evidence_from_json(text, &(Evidence){0}));
    g_assert(!evidence->dead || evidence->kind == EVIDENCE_BOUNCED);
    g_assert(!evidence->intent_id && evidence->kind != EVIDENCE_CONFIRMED);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = input_text(data, size);
    g_autoptr(json_t) value = json_parse(text, size, NULL);
    g_autoptr(GPtrArray) callbacks = callbacks_all();
    for (guint i = 0; i < callbacks->len; i++) {
        const Callback *callback = callbacks->pdata[i];
        Report report = {0};
        if (callback->read_json ? callback->read_json(value, &report, NULL)
                                : callback->read_form(text, text, &report, NULL))
            check(&report);
    }
    return 0;
}
