/* The signers against what the providers' own SDKs produce. Run from the top of the tree. */
#include "provider/aliyun.c" // NOLINT(bugprone-suspicious-include): its signer is static

#include "base/json.h"

#include <string.h>

static json_t *vectors(const char *name)
{
    g_autoptr(json_t) all = json_load_file("test/vectors/signatures.json", 0, NULL);
    json_t *list = json_object_get(all, name);
    g_assert_cmpuint(json_array_size(list), >, 0);
    return json_incref(list);
}

static Pair *pairs_of(json_t *object)
{
    Pair *pairs = g_new0(Pair, json_object_size(object) + 1), *next = pairs;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        *next++ = (Pair){json_object_iter_key(at), json_string_value(json_object_iter_value(at))};
    return pairs;
}

static void test_aliyun(void)
{
    g_autoptr(json_t) list = vectors("aliyun");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *vector = json_array_get(list, i);
        g_autofree Pair *query = pairs_of(json_object_get(vector, "query"));
        g_autofree Pair *headers = pairs_of(json_object_get(vector, "headers"));
        const char *body = json_member_text(vector, "body");
        g_autofree char *hash = sha256_hex(body, strlen(body));
        CanonicalRequest request = {json_member_text(vector, "method"),
                                    json_member_text(vector, "path"), query, headers, hash};
        g_autofree char *made =
            aliyun_authorization(&request, json_member_text(vector, "access_key_id"),
                                 json_member_text(vector, "access_key_secret"));
        g_assert_cmpstr(made, ==, json_member_text(vector, "authorization"));
    }
}

static void test_webhooks(void)
{
    g_autoptr(json_t) list = vectors("webhooks");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *vector = json_array_get(list, i);
        const json_t *keys = json_object_get(vector, "secrets");
        const char *secrets[] = {json_string_value(json_array_get(keys, 0)),
                                 json_string_value(json_array_get(keys, 1)), NULL};
        const char *body = json_member_text(vector, "body");
        g_autofree char *made = webhook_signature(
            secrets, json_member_text(vector, "webhook_id"),
            json_integer_value(json_object_get(vector, "webhook_timestamp")), body, strlen(body));
        g_assert_cmpstr(made, ==, json_member_text(vector, "webhook_signature"));
    }
}

static void test_webhook_keys(void)
{
    g_autoptr(GBytes) unpadded = webhook_key("whsec_YWJjZA");
    g_assert_cmpmem(g_bytes_get_data(unpadded, NULL), g_bytes_get_size(unpadded), "abcd", 4);
    static const char *const faulty[] = {"", "whsec_", "whsec_=", "pass word", "YWJjZ", "YQ==YQ=="};
    for (size_t i = 0; i < G_N_ELEMENTS(faulty); i++)
        g_assert_null(webhook_key(faulty[i]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/signature/aliyun", test_aliyun);
    g_test_add_func("/signature/webhooks", test_webhooks);
    g_test_add_func("/signature/webhook-keys", test_webhook_keys);
    return g_test_run();
}
