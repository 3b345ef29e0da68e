#include "fuzz.h"

#include "feedback/bounce.h"
#include "ledger/evidence.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Evidence evidence = bounce_read((const char *)data, size, NULL);
    g_assert(!evidence.dead || evidence.kind == EVIDENCE_BOUNCED);

    Evidence copy;
    g_autofree char *text = evidence_to_json(&evidence);
    g_assert(text && evidence_from_json(text, &copy) && copy.kind == evidence.kind);
    return 0;
}
