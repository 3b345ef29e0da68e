#include "config/node.h"

#include "base/address.h"

static char *fold_domain(const char *domain, GError **error)
{
    g_autofree char *ascii = g_hostname_to_ascii(domain);
    if (!ascii || !*ascii || ascii[strspn(ascii, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ".-_:")]) {
        fail(error, EX_CONFIG, "what follows the @ must be one domain or host, without wildcards");
        return NULL;
    }
    g_autofree char *folded = g_ascii_strdown(ascii, -1);
    return g_strconcat("@", folded, NULL);
}

static char *fold_address(const char *text, const char *country_code, GError **error)
{
    if (*text == '@')
        return fold_domain(text + 1, error);
    if (!strchr(text, '@'))
        return phone_normalise(text, country_code, error);
    g_autofree char *address = email_normalise(text, error);
    return address ? g_utf8_strdown(address, -1) : NULL;
}

static char *read_entry(const Node *item)
{
    g_autofree char *text = g_strdup(json_string_value(item->value));
    if (!text) {
        node_defect(item,
                    "must be an address, an \"@domain\", a number or a URL, in double quotes");
        return NULL;
    }
    if (strstr(text, "://")) {
        g_autoptr(GUri) url = url_read(item, WORDS("https", "http"), false);
        return url ? g_uri_to_string(url) : NULL;
    }
    g_autoptr(GError) error = NULL;
    char *entry = fold_address(g_strstrip(text), item->reading->config->country_code, &error);
    if (!entry)
        node_defect(item, "is not an address, an \"@domain\", a number or a URL: %s",
                    error->message);
    return entry;
}

char **only_to_read(const Node *list)
{
    if (!list->value)
        return NULL;
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();
    for (size_t i = 0; i < node_item_count(list); i++) {
        Node item = node_item(list, i);
        g_autofree char *entry = read_entry(&item);
        if (entry)
            g_strv_builder_add(entries, entry);
    }
    return g_strv_builder_end(entries);
}

static bool allows_url(const char *const *entries, const char *url)
{
    g_autofree char *host = NULL;
    if (!g_uri_split_network(url, G_URI_FLAGS_ENCODED, NULL, &host, NULL, NULL))
        return false;
    g_autofree char *domain = fold_domain(host, NULL);
    return g_strv_contains(entries, url) || (domain && g_strv_contains(entries, domain));
}

bool config_allows(const Config *config, const Route *route, const char *address)
{
    const char *const *entries = (const char *const *)config->only_to;
    if (!entries)
        return true;
    /* With no URL yet, nothing can be sent. It is asked again once there is one. */
    if (route->channel->contact == CONTACT_NONE)
        return !route->url || allows_url(entries, route->url);
    const char *domain = strrchr(address, '@');
    return g_strv_contains(entries, address) || (domain && g_strv_contains(entries, domain));
}
