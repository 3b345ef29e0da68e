#include "base/address.h"

#include "base/text.h"

enum { MOST_LOCAL_PART = 64, MOST_ADDRESS = 254, MOST_LABEL = 63, MOST_TEXT = 1024 };

static char *refuse(GError **error, const char *cause)
{
    fail(error, EX_DATAERR, "%s", cause);
    return NULL;
}

/* A dot-atom, with RFC 6531's letters. Dots may fall anywhere, as some carriers gave them out. */
static bool local_part_valid(const char *local)
{
    for (const char *at = local; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c < 0x80 ? !g_ascii_isalnum(c) && !strchr("!#$%&'*+-/=?^_`{|}~.", (int)c)
                     : character_is_blank(c) || !g_unichar_isgraph(c) || c == 0xfffd)
            return false;
    }
    /* Some readers would decode "=?...?=" into another address. */
    return *local && *local != '.' && !strstr(local, "=?") && strlen(local) <= MOST_LOCAL_PART;
}

/* Takes off quotes that change nothing. Says whether what is left is a valid quoted string. */
static bool unquote(char *local)
{
    size_t length = strlen(local);
    if (length < 3 || local[0] != '"' || local[length - 1] != '"')
        return false;
    g_autofree char *inner = g_strndup(local + 1, length - 2);
    if (local_part_valid(inner)) {
        g_strlcpy(local, inner, length);
        return false;
    }
    /* What only quotes allow, but for <, >, @, " and \, on which servers disagree. */
    return length <= MOST_LOCAL_PART && local_part_valid(g_strdelimit(inner, " (),.:;[]", '_'));
}

GString *email_append(GString *text, const char *address)
{
    const char *at = strchr(address, '@');
    if (*address == '"' || !(strstr(address, "..") || strstr(address, ".@")))
        return g_string_append(text, address);
    g_string_append_printf(text, "\"%.*s\"%s", (int)(at - address), address, at);
    return text;
}

static bool domain_valid(const char *domain)
{
    for (const char *label = domain;; label++) {
        size_t length = 0;
        while (g_ascii_isalnum(label[length]) || label[length] == '-')
            length++;
        if (length == 0 || length > MOST_LABEL || label[0] == '-' || label[length - 1] == '-')
            return false;
        label += length;
        if (*label != '.')
            return *label == '\0';
    }
}

char *email_normalise(const char *text, GError **error)
{
    if (strlen(text) > MOST_TEXT || !g_utf8_validate(text, -1, NULL))
        return refuse(error, "the mail address is too long or is not UTF-8");
    g_autofree char *local = text_trimmed(text);
    char *at = strchr(local, '@');
    if (!at)
        return refuse(error, "the mail address has no @");
    if (strchr(at + 1, '@'))
        return refuse(error, "the mail address has more than one @; give one address");
    if (strpbrk(local, "<>") || strchr(*local == '"' ? at : local, ' '))
        return refuse(error, "the mail address holds a space or < >; give it without a name");
    *at = '\0';
    if (!unquote(local) && !local_part_valid(local))
        return refuse(error,
                      "the mail address has an empty, overlong or illegal part before its @");
    g_autofree char *domain =
        g_str_is_ascii(at + 1) ? g_ascii_strdown(at + 1, -1) : g_hostname_to_ascii(at + 1);
    if (!domain || !domain_valid(domain))
        return refuse(error, "the mail address has no valid domain after its @");
    if (strlen(local) + 1 + strlen(domain) > MOST_ADDRESS)
        return refuse(error, "the mail address is longer than 254 bytes");
    return g_strconcat(local, "@", domain, NULL);
}
