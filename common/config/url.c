#include "config/parts.h"

#include <arpa/inet.h>

/* Parsers differ over such characters, and libcurl must see the same host as we do. */
static bool has_unsafe_character(const char *text)
{
    for (; *text; text++)
        if (!g_ascii_isgraph(*text) || strchr("\\<>\"", *text))
            return true;
    return false;
}

static bool url_acceptable(const Node *node, GUri *url, const char *const *schemes,
                           bool login_allowed)
{
    const char *host = url ? g_uri_get_host(url) : NULL;
    if (!host || !*host || !g_strv_contains(schemes, g_uri_get_scheme(url))) {
        g_autofree char *choices = g_strjoinv(":// or ", (char **)schemes);
        return node_defect(node, "must be a URL with a host, beginning %s://", choices);
    }
    if (g_uri_get_userinfo(url) && !login_allowed)
        return node_defect(node, "cannot hold a user name or password; give credentials under "
                                 "their own keys");
    return true;
}

/* No message quotes the URL, whose path may itself be a secret. */
GUri *url_read(const Node *node, const char *const *schemes, bool login_allowed)
{
    const char *text = node_line(node);
    if (!text)
        return NULL;
    if (has_unsafe_character(text)) {
        node_defect(node, "a URL cannot hold spaces, \\ < > \" or letters beyond ASCII; "
                          "percent-encode them");
        return NULL;
    }
    g_autoptr(GUri) url = g_uri_parse(text, G_URI_FLAGS_ENCODED | G_URI_FLAGS_HAS_PASSWORD, NULL);
    return url_acceptable(node, url, schemes, login_allowed) ? g_steal_pointer(&url) : NULL;
}

bool url_is_loopback(GUri *url)
{
    const char *host = g_uri_get_host(url);
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}
