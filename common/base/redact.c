#include "base/redact.h"

#include "base/text.h"

enum {
    PHONE_DIGITS = 7,    /* this many digits may be a phone number */
    GROUPED_DIGITS = 10, /* and this many, written in groups */
    PHONE_GROUPS = 6,
    LONGEST_LOOK = 2048 /* no more of a reply can reach the target */
};

char *mask_address(const char *address)
{
    const char *at = strrchr(address, '@');
    if (at) {
        const char *second = g_utf8_next_char(address);
        int shown = second < at ? (int)(second - address) : 0;
        return g_strdup_printf("%.*s***%s", shown, address, at);
    }
    size_t length = strlen(address);
    if (length < 10)
        return g_strdup_printf("***%s", length > 4 ? address + length - 2 : "");
    return g_strdup_printf("%.3s***%s", address, address + length - 4);
}

/* The length of the longest hidden string that starts here. */
static size_t hidden_length(const char *at, const char *const *hidden)
{
    size_t longest = 0;
    for (; hidden && *hidden; hidden++) {
        if (g_ascii_tolower(**hidden) != g_ascii_tolower(*at))
            continue;
        size_t length = strlen(*hidden);
        if (length > longest && g_ascii_strncasecmp(at, *hidden, length) == 0)
            longest = length;
    }
    return longest;
}

/* The length of a phone number that starts here and is no part of a word, such as a queue id. */
static size_t number_length(const char *text, const char *at)
{
    bool after_plus = at - text >= 3 && g_ascii_strncasecmp(at - 3, "%2B", 3) == 0;
    if (!g_ascii_isdigit(*at) || (at > text && g_ascii_isalnum(at[-1]) && !after_plus))
        return 0;
    size_t digits = 0;
    size_t found = 0;
    for (size_t end = 0, groups = 1; g_ascii_isdigit(at[end]) && groups <= PHONE_GROUPS; groups++) {
        size_t run = strspn(at + end, "0123456789");
        digits += run;
        end += run;
        if (digits >= (groups == 1 ? PHONE_DIGITS : GROUPED_DIGITS) && !g_ascii_isalnum(at[end]) &&
            !(at[end] == '.' && g_ascii_isdigit(at[end + 1])))
            found = end;
        end += strspn(at + end, " -()");
    }
    return found;
}

/* Takes back the local part that was copied before its @ was seen. */
static void drop_local_part(GString *clean)
{
    size_t length = clean->len;
    while (length && !strchr(" <([:,;\t\r\n", clean->str[length - 1]))
        length--;
    if (length < clean->len)
        g_string_append(g_string_truncate(clean, length), "***");
}

void redact(char *target, size_t size, const char *text, const char *const *hidden)
{
    g_autoptr(GString) clean = g_string_sized_new(size);
    for (const char *at = text; at && *at && clean->len < LONGEST_LOOK;) {
        size_t masked = MAX(hidden_length(at, hidden), number_length(text, at));
        if (masked) {
            g_string_append(clean, "***");
            at += masked;
            continue;
        }
        if (*at == '@' || g_str_has_prefix(at, "%40"))
            drop_local_part(clean);
        g_string_append_c(clean, *at++);
    }
    g_autofree char *printable = text_printable(clean->str);
    text_copy(target, size, g_strstrip(printable));
}
