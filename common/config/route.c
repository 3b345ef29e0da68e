/* Reads the keys that every route has. */
#include "config/node.h"

#include "base/file.h"
#include "base/limits.h"

#include <math.h>

#define STEP_TIMEOUT (60 * SECOND)
#define FINAL_TIMEOUT (10 * MINUTE)

enum { MOST_RATE_COUNT = 1000000000, MOST_PRICE = 100000 };

static const char *const ROUTE_KEYS[] = {"provider", "enabled",       "url",     "tls",
                                         "ca_file",  "proxy",         "timeout", "connections",
                                         "rate",     "per_recipient", "budget",  "price"};
static const char *const PROXY_SCHEMES[] = {"http", "https", "socks5", "socks5h", NULL};

/* "14/s" or "100/5m". */
static bool rate_parse(const char *text, Rate *rate)
{
    g_auto(GStrv) halves = g_strsplit(text, "/", 2);
    if (g_strv_length(halves) != 2 ||
        !g_ascii_string_to_signed(g_strstrip(halves[0]), 10, 1, MOST_RATE_COUNT, &rate->count,
                                  NULL))
        return false;
    const char *unit = g_strstrip(halves[1]);
    g_autofree char *window = g_strconcat(g_ascii_isalpha(*unit) ? "1" : "", unit, NULL);
    return duration_parse(window, &rate->window) && rate->window > 0;
}

static Rates read_rates(const Node *route_node, const char *name, Rates usual)
{
    Rates rates = {0};
    Node list = node_member(route_node, name);
    if (!list.value)
        return usual;
    if (node_item_count(&list) > MAX_RATES) {
        node_defect(&list, "can list at most %d rates", MAX_RATES);
        return rates;
    }
    for (size_t i = 0; i < node_item_count(&list); i++) {
        Node item = node_item(&list, i);
        const char *text = json_string_value(item.value);
        if (text && rate_parse(text, &rates.each[rates.count]))
            rates.count++;
        else
            node_defect(&item, "must be a count above zero and a window, such as \"14/s\", "
                               "\"100/5m\" or \"5000/d\"");
    }
    return rates;
}

static Money read_price(const Node *route_node)
{
    Node node = node_member(route_node, "price");
    if (!node.value)
        return NO_PRICE;
    double price = json_number_value(node.value), whole = round(price * MONEY_UNIT);
    if (json_is_number(node.value) && price >= 0 && price <= MOST_PRICE &&
        whole / MONEY_UNIT == price)
        return (Money)whole;
    node_defect(&node,
                "must be a number such as 0.045, from 0 to %d, with at most six decimals "
                "and without quotes",
                MOST_PRICE);
    return NO_PRICE;
}

/* Returns whether the traffic would stay on this machine, as far as the proxy goes. */
static bool read_proxy(const Node *route_node, Route *route, GStrvBuilder *hidden)
{
    Node node = node_member(route_node, "proxy");
    g_autoptr(GUri) proxy = url_read(&node, PROXY_SCHEMES, !node.reading->in_settings);
    if (!proxy)
        return true;
    /* libcurl would take a path for that of a local socket. */
    if (strlen(g_uri_get_path(proxy)) > 1)
        node_defect(&node, "a proxy's URL has no path");
    const char *password = g_uri_get_password(proxy);
    if (password && *password)
        g_strv_builder_add(hidden, password);
    route->proxy = g_strdup(node_line(&node));
    return url_is_loopback(proxy);
}

static bool read_tls(const Node *route_node, bool local)
{
    Node node = node_member(route_node, "tls");
    const char *word = json_string_value(node.value);
    if (!node.value)
        return !local;
    if (g_strcmp0(word, "none") != 0 && g_strcmp0(word, "required") != 0)
        node_defect(&node, "must be \"required\" or \"none\"");
    return g_strcmp0(word, "none") != 0;
}

static void read_connection(const Node *route_node, Route *route, GStrvBuilder *hidden)
{
    const RouteType *type = route->type;
    Node node = node_member(route_node, "url");
    bool by_query = member_given(route_node, "endpoint");
    if (by_query && node.value)
        node_defect(&node, "cannot stand beside \"endpoint\", which gives it");
    if (!type->default_url && !by_query)
        node_require(route_node, "url", type->example_url);
    g_autoptr(GUri) url = route_url_read(&node, route, hidden);
    route->url =
        url ? g_uri_to_string(url) : g_strdup(route->incomplete ? NULL : type->default_url);
    route->ca_file = member_path(route_node, "ca_file");
    bool local = read_proxy(route_node, route, hidden) && url && url_is_loopback(url);
    route->tls_required = read_tls(route_node, local);
    const char *exposed = "http:// has no TLS, which this route requires; use https://, or set "
                          "\"tls\": \"none\"";
    if (route->tls_required && !route->incomplete && url &&
        g_str_equal(g_uri_get_scheme(url), "http")) {
        if (json_is_object(node.value))
            route_unusable(&node, route, exposed);
        else
            node_defect(&node, "%s", exposed);
    }
    route->timeout = member_duration(route_node, "timeout", 1, 0);
    route->final_timeout = route->timeout ? route->timeout : FINAL_TIMEOUT;
    if (!route->timeout)
        route->timeout = STEP_TIMEOUT;
}

static const RouteType *read_provider(const Node *route_node)
{
    const Config *config = route_node->reading->config;
    Node node = node_member(route_node, "provider");
    const char *name = node_require(route_node, "provider", "\"smtp\"") ? node_line(&node) : NULL;
    const RouteType *type = provider_named(config, name);
    if (type || !name)
        return type;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (const RouteType *const *each = config->providers; *each; each++)
        g_ptr_array_add(names, (char *)(*each)->name);
    g_ptr_array_add(names, NULL);
    node_unknown(&node, "provider", name, (const char *const *)names->pdata);
    return NULL;
}

static void check_keys(const Node *node, const RouteType *type)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(ROUTE_KEYS); i++)
        g_ptr_array_add(known, (char *)ROUTE_KEYS[i]);
    for (const Setting *setting = type->settings; setting->name; setting++)
        if (!strchr(setting->name, '.'))
            g_ptr_array_add(known, (char *)setting->name);
    g_ptr_array_add(known, NULL);
    node_object(node, (const char *const *)known->pdata);
}

static GString *read_certificates(const Node *route_node, Route *route)
{
    g_autoptr(GError) error = NULL;
    GString *certificates =
        source_read(route_node->reading->config, route->ca_file, LIMIT_CONFIG, &error);
    Node node = node_member(route_node, "ca_file");
    if (!certificates)
        route_unusable(&node, route, error->message);
    return certificates;
}

static bool is_inbound(const Route *route, const char *secret)
{
    for (size_t i = 0; route->type->settings[i].name; i++)
        if (route->type->settings[i].inbound && route->values[i].texts &&
            g_strv_contains((const char *const *)route->values[i].texts, secret))
            return true;
    return false;
}

static void make_digest(const Node *node, Route *route)
{
    g_autoptr(GString) certificates = route->ca_file ? read_certificates(node, route) : NULL;
    /* The order of the keys is no setting. */
    char *settings = json_dumps(node->value, JSON_COMPACT | JSON_SORT_KEYS);
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    g_ptr_array_add(parts, "route");
    g_ptr_array_add(parts, settings);
    g_ptr_array_add(parts, certificates ? certificates->str : "");
    for (size_t i = 0; route->type->settings[i].name; i++)
        if (route->type->settings[i].kind == SETTING_ACCOUNT)
            g_ptr_array_add(parts, route->values[i].texts ? route->values[i].texts[0] : "");
    if (route->url && json_is_object(node_member(node, "url").value))
        g_ptr_array_add(parts, route->url);
    /* A sender that lacks an inbound secret has the same route as one that has it. */
    for (char **secret = route->hidden; *secret; secret++)
        if (is_inbound(route, *secret))
            g_string_append(node->reading->digests,
                            KEY_DIGEST(node->reading->key, "inbound", *secret).text);
        else
            g_ptr_array_add(parts, *secret);
    g_ptr_array_add(parts, NULL);
    route->digest = key_digest(node->reading->key, (const char *const *)parts->pdata);
    g_string_append(node->reading->digests, route->digest.text);
    free(settings);
}

Route *route_read(const Node *node, const char *site)
{
    node_name_valid(node, false);
    const RouteType *type = !node->value || node_object(node, NULL) ? read_provider(node) : NULL;
    if (!type)
        return NULL;
    check_keys(node, type);
    Route *route = g_new(Route, 1);
    *route = (Route){.type = type, .provider = type->name, .channel = type->channel};
    route->name = g_strdup(node->name);
    route->site = g_strdup(site);
    route->id = site ? g_strconcat(site, "/", node->name, NULL) : g_strdup(node->name);
    route->enabled = member_flag(node, "enabled", true);
    node->reading->route = route;
    g_autoptr(GStrvBuilder) hidden = g_strv_builder_new();
    read_connection(node, route, hidden);
    route->connections = member_integer(node, "connections", 1, 0);
    route->rate = read_rates(node, "rate", type->rate);
    route->per_recipient = read_rates(node, "per_recipient", route->channel->per_recipient);
    route->budget = read_rates(node, "budget", route->channel->budget);
    route->price = read_price(node);
    route_settings_read(node, route, hidden);
    node->reading->route = NULL;
    route->hidden = g_strv_builder_end(hidden);
    if (node->reading->resolving)
        make_digest(node, route);
    if (!route->unusable_because)
        route->unusable_because = g_strdup(route->fault);
    return route;
}

void route_free(Route *route)
{
    if (!route)
        return;
    for (size_t i = 0; route->type->settings[i].name; i++)
        g_strfreev(route->values[i].texts);
    g_free(route->values);
    g_free(route->name);
    g_free(route->site);
    g_free(route->id);
    g_free(route->url);
    g_free(route->ca_file);
    g_free(route->proxy);
    g_free(route->unusable_because);
    g_free(route->deaf_because);
    g_free(route->fault);
    g_strfreev(route->hidden);
    g_free(route);
}
