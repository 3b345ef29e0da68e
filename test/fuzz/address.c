/* Whatever is accepted must be safe in a command, and must not change when read again. */
#include "fuzz.h"

#include "base/address.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = input_text(data, size);
    g_autofree char *email = email_normalise(text, NULL);
    if (email) {
        g_autofree char *again = email_normalise(email, NULL);
        /* Spaces and separators may stand only in a quoted local part. */
        const char *bare = *email == '"' ? strchr(email + 1, '"') + 1 : email;
        g_assert(bare == email || *bare == '@');
        g_assert(!strpbrk(email, "<>\\\t\r\n") && !strpbrk(bare, ",;\" ") &&
                 g_strcmp0(email, again) == 0);
    }
    static const char *const countries[] = {NULL, "1", "7", "39", "86", "254"};
    for (size_t i = 0; i < G_N_ELEMENTS(countries); i++) {
        g_autofree char *phone = phone_normalise(text, countries[i], NULL);
        if (!phone)
            continue;
        g_autofree char *again = phone_normalise(phone, countries[i], NULL);
        g_assert(strspn(phone + 1, "0123456789") == strlen(phone) - 1 &&
                 g_strcmp0(phone, again) == 0);
    }
    return 0;
}
