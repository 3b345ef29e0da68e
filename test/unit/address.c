#include "base/address.h"

#include <string.h>

static void test_email(void)
{
    static const char *const cases[][2] = {
        {" Ann.Lee+x@Example.COM\r\n", "Ann.Lee+x@example.com"},
        {"\u00a0o'neil@example.com\u200b", "o'neil@example.com"},
        {"张三@例子.中国", "张三@xn--fsqu00a.xn--fiqs8s"},
        {"root@localhost", "root@localhost"},
        {"\"a..b\"@example.com", "a..b@example.com"},
        {"\"a, b\"@example.com", "\"a, b\"@example.com"},
        {"\"a\r\nb\"@example.com", NULL},
        {"\"a\" \"b\"@example.com", NULL},
        {"\"a>\"@example.com", NULL},
        {"", NULL},
        {"@example.com", NULL},
        {"ann@", NULL},
        {"ann@example..com", NULL},
        {"ann@-example.com", NULL},
        {"ann\xff@example.com", NULL},
        {"Ann <ann@example.com>", NULL},
        {"ann@example.com,bob@example.com", NULL},
        {"ann@example.com>\r\nDATA", NULL},
        {"ann\r\nBcc:bob@example.com", NULL},
        {"a\u2028b@example.com", NULL},
        {"=?utf-8?q?bob=40other.example=2C?=@example.com", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *address = email_normalise(cases[i][0], &error);
        g_assert_cmpstr(address, ==, cases[i][1]);
        g_assert_true(address || (error->code == EX_DATAERR && !strstr(error->message, "example")));
    }
}

static void test_phone(void)
{
    static const char *const cases[][3] = {
        {"138 0000-0001", "86", "+8613800000001"},
        {"8613800000001", "86", "+8613800000001"},
        {"0086 138 0000 0001", "1", "+8613800000001"},
        {"(+86) １３８００００００01", NULL, "+8613800000001"},
        {"'+8613800000001", NULL, "+8613800000001"},
        {"13800000001.0", "86", "+8613800000001"},
        {"020 7946 0000", "44", "+442079460000"},
        {"+44 (0)20 7946 0000", "86", "+442079460000"},
        {"+44 07700 900123", NULL, "+447700900123"},
        {"(202) 555-0123", "1", "+12025550123"},
        {"1 202 555 0123", "1", "+12025550123"},
        {"011 44 7700 900123", "1", "+447700900123"},
        {"9123456789", "91", "+919123456789"},
        {"919123456789", "91", "+919123456789"},
        {"8 912 345 67 89", "7", "+79123456789"},
        {"06 1234 5678", "39", "+390612345678"},
        {"06.12.34.56.00", "33", "+33612345600"},
        {"0712 345678", "254", "+254712345678"},
        {"01 23 45 6789", "225", "+2250123456789"},
        {"06 20 123 4567", "36", "+36201234567"},
        {"62812345678", "62", "+62812345678"},
        {"+353 085 012 3456", NULL, "+353850123456"},
        {"+52 1 222 123 4567", NULL, "+522221234567"},
        {"+39 (0)6 1234 5678", NULL, "+390612345678"},
        {"+229 01 90 01 12 34", NULL, "+2290190011234"},
        {"0011 44 7400 123456", "61", "+447400123456"},
        {"030/123456", "49", "+4930123456"},
        {"\u202a+1\ufe0f\u200b 202\u2011555\u3164\u22120123\u202c", NULL, "+12025550123"},
        {"٠٥٠١٢٣٤٥٦٧", "971", "+971501234567"},
        {"TEL:%2B1-202-555-0123", NULL, "+12025550123"},
        {"tel:555-0123;phone-context=+1-202", "86", "+12025550123"},
        {"tel:+1-202-555-0123;ext=4", NULL, NULL},
        {"+1 202 555 0123/24", NULL, NULL},
        {"+1 202 555 012", NULL, NULL},
        {"12025550123", "86", NULL},
        {"4930123456", "49", NULL},
        {"13800000001", NULL, NULL},
        {"1380000", "86", NULL},
        {"447700900123", "86", NULL},
        {"13800000001,13800000002", "86", NULL},
        {"+1 202 555 0123 ext 4", NULL, NULL},
        {"+0123456789", NULL, NULL},
        {"+", "86", NULL},
        {"", "86", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *number = phone_normalise(cases[i][0], cases[i][1], NULL);
        g_assert_cmpstr(number, ==, cases[i][2]);
    }
}

static void test_spreadsheet_number(void)
{
    static const char *const ruined[] = {"1.38E+10", "1,38e+10", "8.6138E12"};
    for (size_t i = 0; i < G_N_ELEMENTS(ruined); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(phone_normalise(ruined[i], "86", &error));
        g_assert_nonnull(strstr(error->message, "scientific notation"));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/address/email", test_email);
    g_test_add_func("/address/phone", test_phone);
    g_test_add_func("/address/spreadsheet-number", test_spreadsheet_number);
    return g_test_run();
}
