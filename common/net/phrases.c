#include "net/phrases.h"

enum { FOLD_LIMIT = 16 * 1024 };

static GRegex *regex_of(Phrases *phrases, GRegexCompileFlags flags)
{
    if (g_once_init_enter(&phrases->compiled)) {
        g_autofree char *pattern = g_strjoinv("|", (char **)phrases->patterns);
        GRegex *regex = g_regex_new(pattern, G_REGEX_MULTILINE | flags, 0, NULL);
        g_assert(regex);
        g_once_init_leave(&phrases->compiled, regex);
    }
    return phrases->compiled;
}

char *phrases_replace(Phrases *phrases, char *text, const char *replacement)
{
    /* As UTF-8, all the rest of the text would be validated again after every match. */
    GRegex *regex = regex_of(phrases, G_REGEX_RAW | G_REGEX_NEWLINE_LF);
    char *result = g_regex_replace_literal(regex, text, -1, 0, replacement, 0, NULL);
    g_free(text);
    return result ? result : g_strdup("");
}

char *phrases_fold(const char *text)
{
    static Phrases names =
        PHRASES("https?://[!-~]+", "<?[a-z0-9._%+=-]{1,64}@[a-z0-9-]+(?:\\.[a-z0-9-]+){0,16}>?");
    static Phrases gaps = PHRASES("(?:[\\t-\\r ]|\u00a0|\u202f|\u3000|"
                                  "\\b[45]\\d\\d[- ][45]\\.\\d+\\.\\d+(?=[\\t-\\r ]))++");
    static Phrases apostrophe = PHRASES("’");

    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, FOLD_LIMIT));
    char *folded = phrases_replace(&names, g_utf8_strdown(valid, -1), "@");
    return phrases_replace(&apostrophe, phrases_replace(&gaps, folded, " "), "'");
}

bool phrases_occur(Phrases *phrases, const char *text)
{
    return g_regex_match(regex_of(phrases, 0), text, 0, NULL);
}

char *phrases_find(Phrases *phrases, const char *text, size_t *offset)
{
    g_autoptr(GMatchInfo) match = NULL;
    int start = 0;
    if (!g_regex_match(regex_of(phrases, 0), text, 0, &match) ||
        !g_match_info_fetch_pos(match, 0, &start, NULL))
        return NULL;
    if (offset)
        *offset = (size_t)start;
    return g_match_info_fetch(match, 0);
}
