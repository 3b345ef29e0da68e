#include "base/text.h"

static bool disturbs_display(gunichar c)
{
    return g_unichar_iscntrl(c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

char *text_printable(const char *text)
{
    char *copy = g_utf8_make_valid(text, -1);
    char *out = copy;
    for (const char *at = copy, *next; *at; at = next) {
        next = g_utf8_next_char(at);
        if (disturbs_display(g_utf8_get_char(at)))
            *out++ = ' ';
        else
            while (at < next)
                *out++ = *at++;
    }
    *out = '\0';
    return copy;
}

bool character_is_blank(gunichar c)
{
    return g_unichar_isspace(c) || g_unichar_type(c) == G_UNICODE_FORMAT;
}

char *text_trimmed(const char *text)
{
    const char *end = text + strlen(text);
    while (text < end && character_is_blank(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    while (text < end && character_is_blank(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    return g_strndup(text, end - text);
}

void text_copy(char *target, size_t size, const char *text)
{
    if (g_strlcpy(target, text ? text : "", size) < size)
        return;
    const char *end;
    g_utf8_validate(target, -1, &end);
    target[end - target] = '\0';
}

int word_index(const char *const *words, size_t count, const char *word)
{
    for (size_t i = 0; i < count; i++)
        if (g_strcmp0(words[i], word) == 0)
            return (int)i;
    return -1;
}

/* Levenshtein's, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t width = strlen(b);
    g_autofree size_t *row = g_new(size_t, width + 1);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < width; j++) {
            size_t change = diagonal + (g_ascii_tolower(a[i]) != g_ascii_tolower(b[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(change, MIN(row[j], row[j + 1]) + 1);
        }
    }
    return row[width];
}

const char *word_nearest(const char *const *words, const char *typo)
{
    const char *nearest = NULL;
    size_t least = MAX(2, strlen(typo) / 3) + 1;
    for (; *words; words++) {
        size_t distance = edit_distance(typo, *words);
        if (distance < least) {
            least = distance;
            nearest = *words;
        }
    }
    return nearest;
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

const char **table_names(GHashTable *table)
{
    guint count = 0;
    gpointer *names = g_hash_table_get_keys_as_array(table, &count);
    qsort(names, count, sizeof *names, compare_names);
    return (const char **)names;
}
