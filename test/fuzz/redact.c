/* A server's words must come out as one printable line, without the secret or a local part. */
#include "fuzz.h"

#include "base/redact.h"

#include "base/text.h"

static void check(const char *text, size_t room)
{
    g_autofree char *clean = g_malloc(room);
    redact(clean, room, text, (const char *[]){"", "s3c", "S3cret@x", NULL});
    g_autofree char *printable = text_printable(clean);
    g_assert(g_str_equal(clean, printable) && !strcasestr(clean, "s3c"));
    for (const char *at = clean; (at = strchr(at, '@')); at++)
        g_assert(at == clean || strchr("* <([:,;", at[-1]));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = input_text(data, size);
    check(text, 1 + size % 16);
    check(text, 4096);
    g_free(mask_address(text));
    return 0;
}
