/* Reading a mysql:// URL, without ever showing its password. */
#include "db/mysql/mysql.h"

#include <arpa/inet.h>

#define FORM                                                                                       \
    "the database's URL is not like mysql://USER:PASSWORD@HOST:PORT/NAME?OPTIONS; "                \
    "in a password write @ as %%40, / as %%2F, ? as %%3F, # as %%23 and %% as %%25"

void mysql_url_clear(MysqlUrl *url)
{
    char *const texts[] = {url->user,   url->password, url->host,        url->database,
                           url->socket, url->ca,       url->certificate, url->key};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

static char *copy_unless_empty(const char *text)
{
    return text && *text ? g_strdup(text) : NULL;
}

static bool is_local(const char *host)
{
    struct in_addr address;
    return !host || g_str_equal(host, "localhost") || g_str_equal(host, "::1") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24U == 127);
}

static bool choose_tls(MysqlUrl *url, const char *mode, GError **error)
{
    static const char *const modes[] = {
        [TLS_OFF] = "DISABLED", [TLS_UNVERIFIED] = "REQUIRED", [TLS_VERIFIED] = "VERIFY_IDENTITY"};
    bool has_files = url->ca || url->certificate || url->key;
    size_t tls = is_local(url->host) && !has_files ? TLS_OFF : TLS_VERIFIED;
    if (mode)
        for (tls = 0; tls < G_N_ELEMENTS(modes) && g_ascii_strcasecmp(mode, modes[tls]) != 0;)
            tls++;
    if (tls == G_N_ELEMENTS(modes))
        return fail(error, EX_CONFIG,
                    "in the database's URL, ssl-mode must be VERIFY_IDENTITY, REQUIRED (which "
                    "trusts any certificate) or DISABLED");
    url->tls = (MysqlTls)tls;
    return url->tls == TLS_VERIFIED || !(url->tls == TLS_OFF ? has_files : url->ca != NULL) ||
           fail(error, EX_CONFIG, "in the database's URL, ssl-mode=%s leaves an ssl- file unused",
                modes[tls]);
}

static bool read_options(const char *query, MysqlUrl *url, GError **error)
{
    g_autofree char *mode = NULL;
    const struct {
        const char *name;
        char **value;
    } known[] = {{"socket", &url->socket},
                 {"ssl-mode", &mode},
                 {"ssl-ca", &url->ca},
                 {"ssl-cert", &url->certificate},
                 {"ssl-key", &url->key}};
    g_auto(GStrv) options = g_strsplit(query ? query : "", "&", -1);
    for (char **option = options; *option; option++) {
        char *equals = strchr(*option, '=');
        if (equals)
            *equals = '\0';
        size_t i = 0;
        while (i < G_N_ELEMENTS(known) && !g_str_equal(*option, known[i].name))
            i++;
        if (!equals || i == G_N_ELEMENTS(known) || *known[i].value ||
            !(*known[i].value = g_uri_unescape_string(equals + 1, NULL)))
            return fail(error, EX_CONFIG,
                        "the database's URL takes only the options socket, ssl-mode, ssl-ca, "
                        "ssl-cert and ssl-key, each once and with a value");
    }
    if (url->socket && (url->port || (url->host && !g_str_equal(url->host, "localhost"))))
        return fail(error, EX_CONFIG,
                    "in the database's URL, a socket goes with the host localhost and no port");
    return choose_tls(url, mode, error);
}

char *mysql_url_parse(const char *text, MysqlUrl *url, GError **error)
{
    g_autoptr(GUri) uri =
        g_uri_parse(text, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED_QUERY, NULL);
    const char *path = uri ? g_uri_get_path(uri) : "";
    /* A bare @ or / in the password spills the rest of it into parts that errors quote. */
    if (strlen(path) < 2 || !g_uri_get_host(uri) || g_uri_get_fragment(uri) ||
        strpbrk(path + 1, "@/") || strchr(g_uri_get_host(uri), '@')) {
        fail(error, EX_CONFIG, FORM);
        return NULL;
    }
    *url = (MysqlUrl){.user = copy_unless_empty(g_uri_get_user(uri)),
                      .password = g_strdup(g_uri_get_password(uri)),
                      .host = copy_unless_empty(g_uri_get_host(uri)),
                      .port = MAX(g_uri_get_port(uri), 0),
                      .database = g_strdup(path + 1)};
    if (!read_options(g_uri_get_query(uri), url, error))
        return NULL;
    return g_uri_join(G_URI_FLAGS_NONE, g_uri_get_scheme(uri), url->user, g_uri_get_host(uri),
                      g_uri_get_port(uri), path, NULL, NULL);
}
