#include "base/clock.h"

#include <math.h>
#include <time.h>

#define DIGITS "0123456789"
#define LONGEST_DURATION (36525 * DAY)

static const struct {
    const char *suffix;
    Millis length;
} units[] = {{"d", DAY}, {"h", HOUR}, {"m", MINUTE}, {"s", SECOND}, {"ms", 1}};

Millis clock_wall(void)
{
    return g_get_real_time() / 1000;
}

Millis clock_steady(void)
{
    return g_get_monotonic_time() / 1000;
}

TimeText time_text(Millis time)
{
    time = CLAMP(time, 0, NEVER);
    time_t seconds = time / SECOND;
    struct tm parts;
    TimeText result;
    size_t length =
        strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    g_snprintf(result.text + length, sizeof result.text - length, ".%03dZ", (int)(time % SECOND));
    return result;
}

/* The length of the plain decimal number that starts the text: no sign, no exponent. */
static size_t decimal_length(const char *text)
{
    size_t whole = strspn(text, DIGITS);
    size_t fraction = whole && text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    return fraction ? whole + 1 + fraction : whole;
}

bool time_parse(const char *text, GTimeZone *zone, Millis *time)
{
    if (*text && !text[decimal_length(text)]) {
        double exact = g_ascii_strtod(text, NULL) * SECOND;
        if (exact > (double)NEVER)
            return false;
        *time = llround(exact);
        return true;
    }
    bool date_only = strlen(text) == strlen("YYYY-MM-DD");
    bool minutes_only = strlen(text) == strlen("YYYY-MM-DD hh:mm") && text[13] == ':';
    g_autofree char *whole =
        g_strconcat(text, date_only ? "T00:00" : "", date_only || minutes_only ? ":00" : "", NULL);
    if (g_str_has_suffix(whole, "z"))
        whole[strlen(whole) - 1] = 'Z';
    g_autoptr(GDateTime) parsed = g_date_time_new_from_iso8601(whole, zone);
    if (!parsed)
        return false;
    *time = g_date_time_to_unix(parsed) * SECOND + (g_date_time_get_microsecond(parsed) + 1) / 1000;
    return true;
}

bool duration_parse(const char *text, Millis *duration)
{
    const char *number = text + (*text == '-');
    size_t length = decimal_length(number);
    if (g_str_equal(text, "0")) {
        *duration = 0;
        return true;
    }
    for (size_t i = 0; length && i < G_N_ELEMENTS(units); i++) {
        if (!g_str_equal(number + length, units[i].suffix))
            continue;
        double exact = g_ascii_strtod(text, NULL) * (double)units[i].length;
        if (fabs(exact) > (double)LONGEST_DURATION)
            return false;
        *duration = llround(exact);
        return true;
    }
    return false;
}

TimeText duration_text(Millis duration)
{
    Millis size = ABS(duration);
    size_t unit = 0;
    while (units[unit].length > MAX(size, 1))
        unit++;
    TimeText result;
    int length = g_snprintf(result.text, sizeof result.text, "%" PRId64 "%s",
                            duration / units[unit].length, size ? units[unit].suffix : "s");
    Millis rest =
        units[unit].length > SECOND ? size % units[unit].length / units[unit + 1].length : 0;
    if (rest)
        g_snprintf(result.text + length, sizeof result.text - (size_t)length, "%" PRId64 "%s", rest,
                   units[unit + 1].suffix);
    return result;
}
