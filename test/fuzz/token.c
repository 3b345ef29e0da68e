/* A token that is accepted must read the same once it has been written again. */
#include "fuzz.h"

#include "policy/token.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = input_text(data, size);
    Token token, again;
    if (!token_parse(text, &token))
        return 0;
    g_assert(token.id > 0 && token_parse(token_text(&token).text, &again));
    g_assert(again.id == token.id && again.attempt == token.attempt &&
             g_str_equal(again.digest.text, token.digest.text));
    return 0;
}
