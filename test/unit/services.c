/* Tencent's and the robots' signers against other people's, and which addresses are public. */
#include "provider/tencent.c" // NOLINT(bugprone-suspicious-include): its signer is static

#include "net/public.h"

#include <arpa/inet.h>

extern const Provider dingtalk_provider, feishu_provider;

static json_t *vectors(const char *name)
{
    g_autoptr(json_t) all = json_load_file("test/vectors/services.json", 0, NULL);
    json_t *list = json_object_get(all, name);
    g_assert_cmpuint(json_array_size(list), >, 0);
    return json_incref(list);
}

static int64_t time_of(const json_t *vector)
{
    return g_ascii_strtoll(json_member_text(vector, "timestamp"), NULL, 10);
}

static void test_tencent(void)
{
    g_autoptr(json_t) list = vectors("tencent");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *vector = json_array_get(list, i);
        g_autofree char *made = tencent_authorization(
            json_member_text(vector, "secret_id"), json_member_text(vector, "secret_key"),
            json_member_text(vector, "host"), json_member_text(vector, "body"), time_of(vector));
        g_assert_cmpstr(made, ==, json_member_text(vector, "authorization"));
    }
}

static void check_robot(const Provider *provider, char *path, Millis unit)
{
    g_autoptr(json_t) list = vectors(provider->type.name);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *vector = json_array_get(list, i);
        SettingValue secret = {true, (char *[]){(char *)json_member_text(vector, "secret"), NULL}};
        Route route = {.type = &provider->type, .url = path, .values = &secret};
        g_autoptr(GString) text = g_string_new("Order PO-1001");
        g_auto(HttpRequest) request = {0};
        provider->request(&route, &(Message){.body = text}, time_of(vector) * unit, &request);
        g_assert_cmpstr(request.url, ==, json_member_text(vector, "target"));
        g_assert_cmpstr(request.body, ==, json_member_text(vector, "body"));
    }
}

static void test_robots(void)
{
    check_robot(&dingtalk_provider, "/robot/send?access_token=made-up-token", 1);
    check_robot(&feishu_provider, "/open-apis/bot/v2/hook/made-up-token", SECOND);
}

/* Nothing here makes a connection. */
static void check_addresses(const char *texts, bool public)
{
    g_auto(GStrv) each = g_strsplit(texts, " ", -1);
    for (char **text = each; *text; text++) {
        struct sockaddr_in v4 = {.sin_family = AF_INET};
        struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
        bool is_v4 = inet_pton(AF_INET, *text, &v4.sin_addr) == 1;
        g_assert_true(is_v4 || inet_pton(AF_INET6, *text, &v6.sin6_addr) == 1);
        if (address_is_public(is_v4 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6) != public)
            g_test_fail_printf("%s is misjudged", *text);
    }
}

static void test_public(void)
{
    check_addresses("1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 "
                    "172.32.0.0 192.167.255.255 198.20.0.0 223.255.255.255 2001:200::1 2a00::1 "
                    "::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1::1",
                    true);
    check_addresses("0.0.0.0 10.0.0.1 100.64.0.0 100.127.255.255 127.9.9.9 169.254.0.1 172.16.0.0 "
                    "172.31.255.255 192.0.0.8 192.0.2.1 192.168.1.1 198.19.255.255 224.0.0.1 "
                    "255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:0:10.0.0.1 "
                    "64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::1 2001::1 2001:db8::1 3fff::1 "
                    "fc00::1 fd00::1 fe80::1 fec0::1 ff02::1",
                    false);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/services/tencent", test_tencent);
    g_test_add_func("/services/robots", test_robots);
    g_test_add_func("/services/public", test_public);
    return g_test_run();
}
