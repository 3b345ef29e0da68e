/* The input is a value in a chat's or a webhook's template. It must stay data. */
#include "fuzz.h"

extern const Provider feishu_provider, slack_provider, webhook_provider, wecom_provider;

static void check_json(const char *value)
{
    g_autoptr(GString) body = g_string_new("{\"a\\\"\": \"");
    webhook_provider.type.file.escape(body, value);
    g_string_append(body, "\", \"bare\": ");
    webhook_provider.type.file.escape(body, value);
    g_string_append(body, "}");
    g_autoptr(json_t) parsed = json_parse(body->str, body->len, NULL);
    g_assert(json_object_size(parsed) == 2 && g_str_equal(json_member_text(parsed, "a\""), value));
    g_autofree char *bare = json_scalar_text(json_object_get(parsed, "bare"));
    g_assert_cmpstr(bare, ==, value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Provider *const robots[] = {&feishu_provider, &slack_provider, &wecom_provider};
    g_autofree char *bytes = input_text(data, size);
    g_autofree char *value = g_utf8_make_valid(bytes, -1);
    check_json(value);
    for (size_t i = 0; i < G_N_ELEMENTS(robots); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        robots[i]->type.file.escape(text, value);
        g_assert(!strpbrk(text->str, "<>"));
    }
    return 0;
}
