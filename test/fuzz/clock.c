/* Whatever is accepted as a time or a duration must be in range, and read back as it is written. */
#include "fuzz.h"

#include "base/clock.h"

static void check_time(const char *text, GTimeZone *zone)
{
    Millis time, again;
    if (!time_parse(text, zone, &time))
        return;
    g_assert(time_parse(time_text(time).text, NULL, &again));
    g_assert(again == CLAMP(time, 0, NEVER));
}

static void check_duration(const char *text)
{
    Millis duration, again;
    if (!duration_parse(text, &duration))
        return;
    g_assert(ABS(duration) <= 36525 * DAY && (duration >= 0 || *text == '-'));
    g_autofree char *exact = g_strdup_printf("%" G_GINT64_FORMAT "ms", duration);
    g_assert(duration_parse(exact, &again) && again == duration);
    g_assert((*duration_text(duration).text == '-') == (duration < 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = input_text(data, size);
    g_autoptr(GTimeZone) east = g_time_zone_new_offset(8 * 3600);
    check_time(text, NULL);
    check_time(text, east);
    check_duration(text);
    return 0;
}
