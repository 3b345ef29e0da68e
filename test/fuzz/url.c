/* The input is a database's URL; and a customer's endpoint, with its secret on a second line. */
#include "fuzz.h"

#include "config/endpoint.h"
#include "db/mysql/mysql.h"

static void check_database(const char *text)
{
    MysqlUrl url = {0};
    g_autofree char *name = mysql_url_parse(text, &url, NULL);
    g_assert(!name || *url.database);
    mysql_url_clear(&url);
}

/* Its id goes into the ledger and the reports. No request is made. */
static void check_endpoint(const Route *base, const char *url, const char *secret)
{
    const Route *route = endpoint_new(base, NULL, &(EndpointRow){"default", url, secret, true});
    g_autofree char *base_id = route_base_id(route->id);
    g_assert(g_str_is_ascii(route->id) && g_str_equal(base_id, base->id));
    g_assert(route->unusable_because || !strpbrk(route->url, "\r\n"));
    endpoint_unref(route);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Config *config;
    if (!config)
        config =
            fixed_config("{'db':'unused','routes':{'hooks':{'provider':'webhook',"
                         "'endpoint':'SELECT url, secret FROM hooks WHERE tenant = :tenant'}}}");
    g_autofree char *bytes = input_text(data, size);
    g_autofree char *text = g_utf8_make_valid(bytes, -1);
    char *secret = strchr(text, '\n');
    if (secret)
        *secret++ = '\0';
    check_database(bytes);
    check_endpoint(config_route(config, "hooks"), text, secret);
    return 0;
}
