#include "net/http_client.h"

static void test_retry_after(void)
{
    const Millis now = 1798704000 * SECOND; /* 2026-12-31T08:00:00Z */
    static const struct {
        const char *value;
        Millis wait;
    } cases[] = {
        {"86400", DAY},
        {"0.25", SECOND / 4},
        {"99999999999999999999", 30 * DAY},
        {"Sat, 02 Jan 2027 08:00:00 GMT", 2 * DAY},
        {"Thursday, 31-Dec-26 15:00:00 GMT", 7 * HOUR},
        {"Fri Jan  1 08:00:00 2027", DAY},
        {"Wed, 30 Dec 2026 08:00:00 GMT", 0},
        {"2027-13-45T99:00", 0},
        {"-5", 0},
        {"soon", 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (http_retry_after(cases[i].value, now) != cases[i].wait)
            g_test_fail_printf("%s is misread", cases[i].value);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/http/retry-after", test_retry_after);
    return g_test_run();
}
