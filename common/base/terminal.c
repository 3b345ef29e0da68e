#include "base/terminal.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_WIDTH = 80 };

int terminal_width(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        return INT_MAX;
    return size.ws_col ? size.ws_col : USUAL_WIDTH;
}

static bool colour_wanted(void)
{
    const char *no_color = g_getenv("NO_COLOR");
    return !(no_color && *no_color) && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
           isatty(STDOUT_FILENO);
}

void terminal_paint(GString *line, Tone tone, const char *text)
{
    static const int codes[] = {
        [TONE_HEADING] = 1, [TONE_GOOD] = 32, [TONE_DOUBTFUL] = 33, [TONE_BAD] = 31};
    if (tone != TONE_PLAIN && colour_wanted())
        g_string_append_printf(line, "\033[%dm%s\033[0m", codes[tone], text);
    else
        g_string_append(line, text);
}

Tone terminal_tone(const char *word)
{
    static const char *const good[] = {"accepted", "delivered", "confirmed", NULL};
    static const char *const doubtful[] = {"review", "unknown", "deferred", NULL};
    static const char *const bad[] = {"failed",     "rejected", "expired", "bounced",
                                      "complained", "refused",  NULL};
    if (g_strv_contains(good, word))
        return TONE_GOOD;
    if (g_strv_contains(doubtful, word))
        return TONE_DOUBTFUL;
    return g_strv_contains(bad, word) ? TONE_BAD : TONE_PLAIN;
}

static int character_width(const char *at)
{
    gunichar character = g_utf8_get_char(at);
    if (g_unichar_iszerowidth(character))
        return 0;
    return g_unichar_iswide(character) ? 2 : 1;
}

int terminal_measure(const char *text)
{
    int width = 0;
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        width += character_width(at);
    return width;
}

/* The end of the longest beginning that fits. */
static const char *fitting_end(const char *text, int width)
{
    while (*text && (width -= character_width(text)) >= 0)
        text = g_utf8_next_char(text);
    return text;
}

char *terminal_shorten(const char *text, int width)
{
    int excess = terminal_measure(text) - width;
    if (excess <= 0)
        return g_strdup(text);

    const char *head_end = fitting_end(text, width / 2);
    const char *tail = head_end;
    for (excess++; *tail && (excess > 0 || character_width(tail) == 0);
         tail = g_utf8_next_char(tail))
        excess -= character_width(tail);
    return g_strdup_printf("%.*s…%s", (int)(head_end - text), text, tail);
}

char **terminal_wrap(const char *text, int width)
{
    g_autoptr(GStrvBuilder) lines = g_strv_builder_new();
    do {
        const char *end = fitting_end(text, MAX(width, 2));
        const char *space = *end ? memrchr(text, ' ', (size_t)(end - text) + 1) : NULL;
        if (space && space > text)
            end = space;
        g_autofree char *line = g_strndup(text, (size_t)(end - text));
        g_strv_builder_add(lines, g_strchomp(line));
        text = end + strspn(end, " ");
    } while (*text);
    return g_strv_builder_end(lines);
}
