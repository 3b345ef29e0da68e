#include "base/trim.h"

#include <glib.h>
#include <stdbool.h>

static bool is_blank(const char *at)
{
    gunichar c = g_utf8_get_char(at);
    return g_unichar_isspace(c) || g_unichar_type(c) == G_UNICODE_FORMAT;
}

char *text_trimmed(const char *text)
{
    const char *end = text + strlen(text);
    while (text < end && is_blank(text))
        text = g_utf8_next_char(text);
    while (text < end && is_blank(g_utf8_prev_char(end)))
        end = g_utf8_prev_char(end);
    return g_strndup(text, end - text);
}
