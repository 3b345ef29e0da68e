#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#define DIGITS "0123456789"
#define LONGEST_DURATION (36525 * DAY)

enum { MOST_OFFSET_HOURS = 14 };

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

static GTimeZone *people_zone;

GTimeZone *local_zone(void)
{
    if (!people_zone)
        people_zone = g_time_zone_new_utc();
    return people_zone;
}

void local_zone_set(GTimeZone *zone)
{
    g_time_zone_unref(local_zone());
    people_zone = g_time_zone_ref(zone);
}

Millis local_offset(Millis time)
{
    int interval = g_time_zone_find_interval(local_zone(), G_TIME_TYPE_UNIVERSAL, time / SECOND);
    return g_time_zone_get_offset(local_zone(), interval) * SECOND;
}

TimeText local_time_text(Millis time)
{
    const size_t length = strlen("YYYY-MM-DDThh:mm:ss");
    int minutes = (int)(local_offset(time) / MINUTE);
    TimeText result = time_text(time + minutes * MINUTE);
    g_snprintf(result.text + length, sizeof result.text - length, minutes ? "%c%02d:%02d" : "Z",
               minutes < 0 ? '-' : '+', ABS(minutes) / 60, ABS(minutes) % 60);
    return result;
}

/* The length of the plain decimal number that starts the text: no sign, no exponent. */
static size_t decimal_length(const char *text)
{
    size_t whole = strspn(text, DIGITS);
    size_t fraction = whole && text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    return fraction ? whole + 1 + fraction : whole;
}

/* Each unit is known by its size: `least` to `most` are the years in which it is believed. */
static const struct {
    long double least, most, per_milli, at_epoch;
} counts[TIME_COUNTS] = {
    {0, 253402300799.999L, 0.001L, 0},             /* seconds */
    {253402300800, 1e13L, 1, 0},                   /* milliseconds */
    {1e15L, 1e16L, 1e3L, 0},                       /* microseconds */
    {1e18L, 9e18L, 1e6L, 0},                       /* nanoseconds */
    {62e16L, 67e16L, 1e4L, 621355968e9L},          /* .NET's ticks */
    {2440587.5L, 2488070, 1.0L / DAY, 2440587.5L}, /* Julian days */
};

int64_t time_count(Millis time, int unit)
{
    return (int64_t)MIN(time * counts[unit].per_milli + counts[unit].at_epoch, 9e18L);
}

static bool parse_count(const char *text, Millis *time)
{
    long double count = strtold(text, NULL);
    /* 20261227 and 202612272000 are dates, and no count of seconds. */
    if ((count >= 19e6L && count < 21e6L) || (count >= 19e10L && count < 21e10L))
        return false;
    for (int unit = TIME_COUNTS; unit-- > 0;) {
        if (count >= counts[unit].least && count <= counts[unit].most) {
            *time = llroundl((count - counts[unit].at_epoch) / counts[unit].per_milli);
            return true;
        }
    }
    return false;
}

/* After the offset, Go adds its seconds or the zone's name and more, and Java a [name]. */
static const char DATE_PATTERN[] =
    "^(\\d{4})-(\\d\\d)-(\\d\\d)"
    "(?:[T ](\\d\\d):(\\d\\d)(?::([0-5]\\d|60)(?:[.,](\\d{1,3})\\d*)?)? *"
    "(?|(Z|UTC|GMT|[+-]\\d\\d)|(Z)\\[.*|([+-]\\d\\d:\\d\\d):00|([+-]\\d\\d:?\\d\\d)(?:[ "
    "[].*)?)?)?$";

enum { YEAR = 1, MONTH, DAY_OF_MONTH, HOURS, MINUTES, SECONDS, FRACTION, ZONE };

static const GRegex *date_regex(void)
{
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(DATE_PATTERN, G_REGEX_RAW, 0, NULL));
    return regex;
}

/* The number that a group of the pattern holds, filled up with zeros to `width`. */
static int group_number(const GMatchInfo *match, int group, int width)
{
    int at = 0, end = 0, number = 0;
    g_match_info_fetch_pos(match, group, &at, &end);
    for (; width > 0; width--)
        number = 10 * number + (at < end ? g_match_info_get_string(match)[at++] - '0' : 0);
    return number;
}

static bool parse_date(const char *text, GTimeZone *zone, Millis *time)
{
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(date_regex(), text, 0, &match))
        return false;
    g_autofree char *offset = g_match_info_fetch(match, ZONE);
    g_autoptr(GTimeZone) own = offset && *offset ? timezone_find(offset) : NULL;
    zone = offset && *offset ? own : zone;
    if (!zone)
        return false;
    g_autoptr(GDateTime) date =
        g_date_time_new(zone, group_number(match, YEAR, 4), group_number(match, MONTH, 2),
                        group_number(match, DAY_OF_MONTH, 2), group_number(match, HOURS, 2),
                        group_number(match, MINUTES, 2), MIN(group_number(match, SECONDS, 2), 59));
    if (date)
        *time = g_date_time_to_unix(date) * SECOND + group_number(match, FRACTION, 3);
    return date != NULL;
}

bool time_parse(const char *text, GTimeZone *zone, Millis *time)
{
    g_autofree char *upper = g_strstrip(g_ascii_strup(text, -1));
    return *upper && !upper[decimal_length(upper)] ? parse_count(upper, time)
                                                   : parse_date(upper, zone, time);
}

/* From "+8", "+08", "+0800" or "+5:30". */
static GTimeZone *offset_zone(const char *text)
{
    const char *number = text + 1 + (text[1] == ' ');
    size_t digits = strspn(number, DIGITS);
    bool colon = digits <= 2 && number[digits] == ':' && strspn(number + digits + 1, DIGITS) == 2;
    if (digits == 0 || digits > 4 || number[colon ? digits + 3 : digits])
        return NULL;
    gint64 whole = g_ascii_strtoll(number, NULL, 10), hours = digits > 2 ? whole / 100 : whole;
    gint64 minutes = digits > 2 ? whole % 100 : g_ascii_strtoll(number + digits + colon, NULL, 10);
    if (hours > MOST_OFFSET_HOURS || minutes >= 60)
        return NULL;
    return g_time_zone_new_offset((gint32)((*text == '-' ? -60 : 60) * (hours * 60 + minutes)));
}

GTimeZone *timezone_find(const char *name)
{
    bool utc = !g_ascii_strncasecmp(name, "UTC", 3) || !g_ascii_strncasecmp(name, "GMT", 3);
    const char *offset = utc ? name + 3 + (name[3] == ' ') : name;
    if ((utc && !*offset) || g_str_equal(name, "Z"))
        return g_time_zone_new_utc();
    if (*offset == '+' || *offset == '-')
        return offset_zone(offset);
    /* GLib would also read any path, and take "CST+8" as POSIX does, for eight hours west. */
    const char *folder = g_getenv("TZDIR");
    g_autofree char *path = g_build_filename(folder ? folder : "/usr/share/zoneinfo", name, NULL);
    bool named = *name != '/' && !strchr(name, '.') && g_file_test(path, G_FILE_TEST_IS_REGULAR);
    return named ? g_time_zone_new_identifier(name) : NULL;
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
