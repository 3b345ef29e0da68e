#include "report/numerals.h"

#include <inttypes.h>

TimeText money_text(Money amount, int decimals)
{
    TimeText result;
    int length = g_snprintf(result.text, sizeof result.text, "%" PRId64 ".%06" PRId64,
                            amount / MONEY_UNIT, amount % MONEY_UNIT);
    for (int left = 6; left > decimals && result.text[length - 1] == '0'; left--)
        length--;
    result.text[length - (result.text[length - 1] == '.')] = '\0';
    return result;
}

Money money_rounded(Money amount)
{
    const Money cent = MONEY_UNIT / 100;
    return amount < cent / 2 ? amount : (amount + cent / 2) / cent * cent;
}

TimeText count_text(int64_t count)
{
    TimeText digits, result = {""};
    int length = g_snprintf(digits.text, sizeof digits.text, "%" PRId64, count);
    for (int from = 0, to = 0; from < length; from++) {
        if (from && (length - from) % 3 == 0)
            result.text[to++] = ',';
        result.text[to++] = digits.text[from];
    }
    return result;
}

/* Only none is 0%, and only all is 100%. */
TimeText share_text(int64_t part, int64_t whole)
{
    TimeText result;
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    if (!whole || part * 100 % whole == 0)
        g_snprintf(result.text, sizeof result.text, "%.0f%%", percent);
    else if (percent < 0.05)
        g_strlcpy(result.text, "under 0.1%", sizeof result.text);
    else
        g_snprintf(result.text, sizeof result.text, "%.1f%%", MIN(percent, 99.9));
    return result;
}

TimeText cost_text(bool priced, Money cost)
{
    Money rounded = money_rounded(cost);
    TimeText result = {"–"}, fraction = money_text(rounded % MONEY_UNIT, 2);
    if (priced)
        g_snprintf(result.text, sizeof result.text, "%s%s", count_text(rounded / MONEY_UNIT).text,
                   fraction.text + 1);
    return result;
}

TimeText wait_text(Millis wait)
{
    static const struct {
        Millis length;
        const char *name;
    } units[] = {{DAY, "d"}, {HOUR, "h"}, {MINUTE, "min"}, {SECOND, "s"}, {1, "ms"}};
    size_t unit = 0;
    while (units[unit].length > MAX(wait, 1))
        unit++;
    double amount = (double)wait / (double)units[unit].length;
    TimeText result = {"–"};
    if (wait >= 0)
        g_snprintf(result.text, sizeof result.text, amount < 10 ? "%.2g %s" : "%.0f %s", amount,
                   units[unit].name);
    return result;
}
