#include "message/link.h"

#define URL_MARKS "%:/?#[]@!$&'()*+,;="

enum { LONGEST_HOST = 300 };

typedef enum {
    VALUE_IS_HOST,     /* https://{{host}} */
    VALUE_WITHIN_HOST, /* https://{{tenant}}.example.com */
    VALUE_AFTER_HOST,  /* https://example.com{{path}} */
} HostPlace;

static bool scheme_harmless(const char *url)
{
    static const char *const schemes[] = {"http", "https", "mailto", "tel", "sms", NULL};
    size_t length = strcspn(url, ":/?#");
    g_autofree char *scheme = g_ascii_strdown(url, (gssize)length);
    return url[length] != ':' || g_strv_contains(schemes, scheme);
}

/* What the link has of its host so far; NULL if it has none, or has gone past it. */
static const char *open_host(const char *link)
{
    const char *colon = link + strcspn(link, ":/?#");
    const char *rest = *colon == ':' ? colon + 1 : link;
    size_t slashes = strspn(rest, "/\\");
    bool web = *colon == ':' && g_ascii_strncasecmp(link, "http", strlen("http")) == 0;
    return (web || slashes >= 2) && !strpbrk(rest + slashes, "/\\?#") ? rest + slashes : NULL;
}

static HostPlace host_place(const char *host, const char *value, const char *after)
{
    bool goes_on = (*after == '.' || *after == '-') && g_ascii_isalnum(after[1]);
    if (!*host)
        return goes_on ? VALUE_WITHIN_HOST : VALUE_IS_HOST;
    if (strchr(".-:@", host[strlen(host) - 1]))
        return VALUE_WITHIN_HOST;
    return goes_on && !(*value == '/' && strchr(host, '.')) ? VALUE_WITHIN_HOST : VALUE_AFTER_HOST;
}

static bool fits_in_host(const char *value)
{
    for (; *value; value++)
        if (!g_ascii_isalnum(*value) && !strchr(".-_", *value) &&
            !((guchar)*value >= 0x80 && g_unichar_isalnum(g_utf8_get_char(value))))
            return false;
        else if ((guchar)*value >= 0x80)
            value = g_utf8_next_char(value) - 1;
    return true;
}

/* Anything else would lengthen the host's name, or make a user's name of it. */
static const char *host_end(const char *value)
{
    return strchr("/?#", *value) ? "" : "/";
}

static bool append_at_host(GString *output, const char *host, const char *value, const char *after)
{
    HostPlace place = host_place(host, value, after);
    if (place == VALUE_WITHIN_HOST && !fits_in_host(value))
        return false;
    if (place == VALUE_AFTER_HOST)
        g_string_append(output, host_end(value));
    g_string_append_uri_escaped(output, value, URL_MARKS, place != VALUE_AFTER_HOST);
    return true;
}

bool link_append(GString *output, const char *before, const char *value, const char *after)
{
    before += strspn(before, " \t\n\f");
    const char *host = open_host(before);
    if (host)
        return append_at_host(output, host, value, after);
    if (*after == ':' && !strpbrk(before, ":/?#")) {
        g_autofree char *link = g_strconcat(before, value, ":", NULL);
        if (!scheme_harmless(link))
            return false;
    }
    if (!*before && scheme_harmless(value)) {
        g_string_append(output, value);
        return true;
    }
    if (*value == '/' && strstr(before, "://") && !strpbrk(before, "?#")) {
        g_string_append_uri_escaped(output, value, URL_MARKS, false);
        return true;
    }
    /* A second slash at the start would begin a host. */
    bool whole = !*before || strpbrk(before, "?#") || (*value == '/' && g_str_equal(before, "/"));
    g_string_append_uri_escaped(output, value, whole ? NULL : "/@+", false);
    return true;
}

bool link_append_in_text(GString *text, const char *value, const char *after)
{
    const char *end = text->str + text->len, *host = end;
    while (host > text->str && end - host < LONGEST_HOST && (guchar)host[-1] < 0x80 &&
           (g_ascii_isalnum(host[-1]) || strchr(".-_:@", host[-1])))
        host--;
    if (host - text->str > 3 && memcmp(host - 3, "://", 3) == 0) {
        HostPlace place = host_place(host, value, after);
        if (place == VALUE_WITHIN_HOST && !fits_in_host(value))
            return false;
        if (place == VALUE_AFTER_HOST && !g_ascii_isspace(*value))
            g_string_append(text, host_end(value));
    }
    g_string_append(text, value);
    return true;
}
