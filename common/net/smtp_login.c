#include "net/smtp_login.h"

#include "net/phrases.h"
#include "net/quote.h"
#include "net/smtp_reply.h"

#include <netdb.h>
#include <unistd.h>

/* In the order in which libcurl prefers them. A set of them has a bit for each. */
static const char *const MECHANISMS[] = {"CRAM-MD5", "OAUTHBEARER", "XOAUTH2", "PLAIN", "LOGIN"};
enum { BY_DIGEST = 1 << 0, BY_TOKEN = 1 << 1 | 1 << 2, BY_PASSWORD = 1 << 3 | 1 << 4 };

/* What the server's replies so far tell of the dialogue. */
typedef struct {
    int greetings; /* the second 220 begins TLS */
    bool hello, challenged, logged_in;
    SmtpReply last;
} Progress;

/* The machine's name in the hosts file. The DNS is not asked, since that could hang. */
static char *qualified_name(const char *name)
{
    char *found = NULL;
    sethostent(false);
    for (const struct hostent *host; !found && (host = gethostent());) {
        bool ours = g_strv_contains((const char *const *)host->h_aliases, name) ||
                    g_str_equal(host->h_name, name);
        char **alias = host->h_aliases;
        for (const char *each = host->h_name; ours && each && !found; each = *alias++)
            if (strchr(each, '.') && !g_str_has_prefix(each, "localhost"))
                found = g_strdup(each);
    }
    endhostent();
    return found;
}

static const char *hello_name(void)
{
    static char *name;
    if (g_once_init_enter(&name)) {
        const char *own = g_get_host_name();
        g_autofree char *qualified = strchr(own, '.') ? NULL : qualified_name(own);
        g_once_init_leave(&name, g_uri_escape_string(qualified ? qualified : own, NULL, false));
    }
    return name;
}

/* libcurl takes the name for EHLO from the path, and without one uses the short host name. */
static void set_hello(CURL *curl, const char *url)
{
    const char *path = strchrnul(strstr(url, "://") + strlen("://"), '/');
    if (strlen(path) > 1)
        return;
    g_autofree char *named = g_strdup_printf("%.*s/%s", (int)(path - url), url, hello_name());
    curl_easy_setopt(curl, CURLOPT_URL, named);
}

/*
 * Many servers offer CRAM-MD5 and cannot check it, and a failed login may get the client banned.
 * So it goes first only where a password would cross a network in clear.
 */
static unsigned next_mechanisms(const Route *route, const SmtpLogin *login)
{
    unsigned left = (login->token ? BY_TOKEN : BY_PASSWORD | BY_DIGEST) & ~login->failed;
    g_autoptr(GUri) url = g_uri_parse(route->url, G_URI_FLAGS_ENCODED, NULL);
    bool exposed = !route->tls_required && !g_str_has_prefix(route->url, "smtps:") &&
                   (route->proxy || !url || !url_is_loopback(url));
    return !exposed && left & BY_PASSWORD ? left & BY_PASSWORD : left;
}

Transport *smtp_transport(Loop *loop, const Route *route, const SmtpLogin *login)
{
    Transport *transport = transport_new(loop, route);
    CURL *curl = transport->curl;
    set_hello(curl, route->url);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    if (route->tls_required || route->ca_file)
        curl_easy_setopt(curl, CURLOPT_USE_SSL,
                         (long)(route->tls_required ? CURLUSESSL_ALL : CURLUSESSL_TRY));
    if (!route_setting(route, "username"))
        return transport;
    curl_easy_setopt(curl, CURLOPT_USERNAME, route_setting(route, "username"));
    if (login->token)
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, login->token);
    else
        curl_easy_setopt(curl, CURLOPT_PASSWORD, route_setting(route, "password"));
    /* Left to choose, libcurl tries Kerberos for a password, and an empty password for a token. */
    g_autoptr(GString) options = g_string_new(NULL);
    unsigned mechanisms = next_mechanisms(route, login);
    for (size_t i = 0; i < G_N_ELEMENTS(MECHANISMS); i++)
        if (mechanisms & 1U << i)
            g_string_append_printf(options, "%sAUTH=%s", options->len ? ";" : "", MECHANISMS[i]);
    curl_easy_setopt(curl, CURLOPT_LOGIN_OPTIONS, options->str);
    return transport;
}

static bool is_keyword(const char *line, const char *keyword)
{
    size_t length = strlen(keyword);
    return g_ascii_strncasecmp(line, keyword, length) == 0 && strchr(" \r\n", line[length]);
}

static unsigned read_mechanisms(const char *list)
{
    unsigned mechanisms = 0;
    for (; *list == ' '; list += 1 + strcspn(list + 1, " \r\n"))
        for (size_t i = 0; i < G_N_ELEMENTS(MECHANISMS); i++)
            mechanisms |= (unsigned)is_keyword(list + 1, MECHANISMS[i]) << i;
    return mechanisms;
}

/* The first line of a reply to EHLO names the server, and each of the others an extension. */
static SmtpOffer read_offer(const char *lines, size_t size)
{
    SmtpOffer offer = {0};
    const char *end = lines + size;
    for (const char *line = lines; (line = memchr(line, '\n', end - line)) && ++line < end;) {
        const char *name = line + strlen("250-");
        offer.pipelining |= is_keyword(name, "PIPELINING");
        offer.smtputf8 |= is_keyword(name, "SMTPUTF8");
        offer.dsn |= is_keyword(name, "DSN");
        if (is_keyword(name, "AUTH"))
            offer.mechanisms |= read_mechanisms(name + strlen("AUTH"));
        if (is_keyword(name, "SIZE")) {
            offer.size = true;
            name += strlen("SIZE");
            offer.size_limit =
                *name == ' ' && g_ascii_isdigit(name[1]) ? g_ascii_strtoull(name, NULL, 10) : 0;
        }
    }
    return offer;
}

static Progress read_progress(const GString *head, SmtpOffer *offer)
{
    Progress progress = {0};
    g_autoptr(GString) rest = g_string_new_len(head->str, (gssize)head->len);
    for (;;) {
        SmtpReply reply = {0};
        const char *start = head->str + head->len - rest->len;
        ReplyStatus status = smtp_reply_take(&reply, rest);
        if (status == REPLY_MALFORMED)
            continue;
        if (status != REPLY_COMPLETE)
            return progress;
        if (reply.code == 250)
            *offer = read_offer(start, reply.size);
        if (reply.code == 220 || reply.code == 250)
            progress.hello = reply.code == 250;
        progress.greetings += reply.code == 220;
        progress.challenged |= reply.code == 334;
        progress.logged_in |= reply.code == 235;
        progress.last = reply;
    }
}

static Stage failed_stage(CURLcode result, const Route *route, const Progress *progress)
{
    switch (result) {
    case CURLE_USE_SSL_FAILED:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return STAGE_TLS;
    case CURLE_OK:
    case CURLE_LOGIN_DENIED:
        return STAGE_AUTH;
    default:
        if (progress->greetings > 1 && !progress->hello)
            return STAGE_TLS;
        return progress->hello && route_setting(route, "username") ? STAGE_AUTH : STAGE_CONNECT;
    }
}

static const char *failure_words(const Transport *transport, const Route *route,
                                 const Progress *progress)
{
    if (progress->last.code >= 400)
        return progress->last.text;
    if (transport->result == CURLE_OK)
        return route->tls_required
                   ? "the server offers no login"
                   : "the server offers no login; if it wants TLS first, set \"tls\": \"required\"";
    if (transport->result == CURLE_LOGIN_DENIED && !progress->challenged)
        return "the server offers no kind of login that suits this route's secret";
    return transport->problem;
}

/* A 535 to a password or a token says that it is wrong, and so would be by any other way. */
static bool try_another(const Route *route, const SmtpOffer *offer, int code, SmtpLogin *login)
{
    unsigned allowed = next_mechanisms(route, login);
    unsigned shared = allowed & offer->mechanisms;
    unsigned used = shared & -shared;
    if (used && used != BY_DIGEST && (code < 500 || code == 535))
        return false;
    SmtpLogin next = {login->token, login->failed | ~offer->mechanisms | used};
    if (!next_mechanisms(route, &next))
        return false;
    *login = next;
    return true;
}

/* A server may echo the token, as it is or as it was sent. */
static char *without_token(const char *words, const char *token)
{
    static Phrases encoded = PHRASES("[0-9A-Za-z+/]{48,}=*");
    GString *text = g_string_new(words);
    if (token)
        g_string_replace(text, token, "***", 0);
    return phrases_replace(&encoded, g_string_free(text, false), "***");
}

LoginResult smtp_login_result(const Transport *transport, const Route *route, SmtpLogin *login,
                              SmtpOffer *offer, Verdict *verdict)
{
    *offer = (SmtpOffer){0};
    Progress progress = read_progress(transport->head, offer);
    /* libcurl reports success when the server offers no AUTH at all. */
    if (transport->result == CURLE_OK && (progress.logged_in || !route_setting(route, "username")))
        return LOGIN_DONE;
    bool denied = transport->result == CURLE_LOGIN_DENIED;
    if (denied && try_another(route, offer, progress.last.code, login))
        return LOGIN_AGAIN;
    *verdict = (Verdict){OUTCOME_DEFERRED, failed_stage(transport->result, route, &progress),
                         .blame = BLAME_ROUTE};
    if (progress.last.code >= 400)
        g_snprintf(verdict->code, sizeof verdict->code, "%d", progress.last.code);
    g_autofree char *words =
        without_token(failure_words(transport, route, &progress), login->token);
    verdict_quote(verdict, words, route, NULL);
    return denied && progress.last.code >= 500 ? LOGIN_REFUSED : LOGIN_FAILED;
}
