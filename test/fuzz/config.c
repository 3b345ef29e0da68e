/* The input is the configuration file; after a NUL, if there is one, comes a settings row. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t length = strnlen((const char *)data, size);
    g_autoptr(Config) config = config_inspect(PROVIDERS, input_file(data, length), NULL, NULL);

    /* Resolving would open whatever files the input names. */
    g_autofree char *source = config->source ? json_text(config->source) : NULL;
    if (!source || strstr(source, "file\""))
        return 0;
    g_autoptr(json_t) rows = json_array();
    if (length < size)
        json_array_append_new(rows,
                              json_stringn((const char *)data + length + 1, size - length - 1));
    g_autoptr(Config) one = config_resolve(config, NULL, rows);
    g_autoptr(Config) other = config_resolve(config, NULL, rows);
    g_assert_cmpstr(one->digest.text, ==, other->digest.text);
    return 0;
}
