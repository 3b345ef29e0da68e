#include "config/endpoint.h"

#include "config/node.h"

enum { ID_DIGITS = 16, MOST_HOST_SHOWN = 80 };

const char *endpoint_query(const Route *route)
{
    return route->base ? NULL : route_setting(route, "endpoint");
}

static void endpoint_clear(void *data)
{
    Route *route = data;
    for (size_t i = 0; route->type->settings[i].name; i++)
        g_strfreev(route->values[i].texts);
    g_free(route->values);
    g_free(route->id);
    g_free(route->url);
    g_free(route->unusable_because);
    g_strfreev(route->hidden);
}

const Route *endpoint_ref(const Route *route)
{
    return route && route->base ? g_atomic_rc_box_acquire((Route *)route) : route;
}

void endpoint_unref(const Route *route)
{
    if (route && route->base)
        g_atomic_rc_box_release_full((Route *)route, endpoint_clear);
}

static void copy_settings(Route *route, const char *secrets)
{
    const Setting *settings = route->type->settings;
    size_t count = 0;
    while (settings[count].name)
        count++;
    route->values = g_memdup2(route->values, count * sizeof *route->values);
    for (size_t i = 0; i < count; i++)
        route->values[i].texts = *secrets && g_str_equal(settings[i].name, "secret")
                                     ? g_regex_split_simple("\\s+", secrets, 0, 0)
                                     : g_strdupv(route->values[i].texts);
}

/* Says what is wrong with the row, if anything is. */
static bool judge(Route *route, GUri *url, bool needs_secret, GError **error)
{
    if (route->tls_required && g_str_equal(g_uri_get_scheme(url), "http") && !url_is_loopback(url))
        return fail(error, EX_CONFIG, "its url must begin https://");
    if (needs_secret && !route_setting(route, "secret"))
        return fail(error, EX_CONFIG, "it has no secret");
    return route->type->check(route, error);
}

const Route *endpoint_new(const Route *base, const Key *key, const EndpointRow *row)
{
    Route *route = g_atomic_rc_box_new(Route);
    *route = *base;
    route->base = base;
    g_autofree char *secrets = text_trimmed(row->secret ? row->secret : "");
    copy_settings(route, secrets);

    g_autoptr(GError) fault = NULL;
    route->url = text_trimmed(row->url);
    g_autoptr(GUri) url = url_parse(route->url, HTTP_SCHEMES, &fault);
    if (url)
        judge(route, url, row->needs_secret, &fault);
    else
        g_prefix_error(&fault, "its url: ");
    route->unusable_because = g_strdup(fault ? fault->message : base->unusable_because);

    g_autofree char *host = g_strndup(url ? g_uri_get_host(url) : "", MOST_HOST_SHOWN);
    g_strcanon(host, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS ".-", '_');
    Digest digest = KEY_DIGEST(key, "endpoint", row->tenant, route->url, secrets);
    route->id = g_strdup_printf("%s#%s#%.*s", base->id, host, ID_DIGITS, digest.text);

    g_autoptr(GStrvBuilder) hidden = g_strv_builder_new();
    g_strv_builder_addv(hidden, (const char **)base->hidden);
    if (url)
        url_hide(url, hidden);
    route->hidden = g_strv_builder_end(hidden);
    return route;
}

const Route *route_base(const Route *route)
{
    return route->base ? route->base : route;
}

static size_t base_length(const char *id)
{
    const char *last = strrchr(id, '#'), *first = last ? memrchr(id, '#', last - id) : NULL;
    bool derived = first && strlen(last + 1) == ID_DIGITS &&
                   strspn(last + 1, G_CSET_DIGITS "abcdef") == ID_DIGITS;
    return derived ? (size_t)(first - id) : strlen(id);
}

char *route_base_id(const char *id)
{
    return g_strndup(id, base_length(id));
}

bool is_endpoint_id(const char *id)
{
    return id && id[base_length(id)];
}
