#include "net/smtp_login.h"

#include "net/quote.h"
#include "net/smtp_reply.h"

/* What the server's replies so far tell of the dialogue. */
typedef struct {
    int greetings; /* the second 220 begins TLS */
    bool hello, challenged, logged_in;
    SmtpReply last;
} Progress;

Transport *smtp_transport(Loop *loop, const Route *route)
{
    Transport *transport = transport_new(loop, route);
    CURL *curl = transport->curl;
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    if (route->tls_required || route->ca_file)
        curl_easy_setopt(curl, CURLOPT_USE_SSL,
                         (long)(route->tls_required ? CURLUSESSL_ALL : CURLUSESSL_TRY));
    if (!route_setting(route, "username"))
        return transport;
    curl_easy_setopt(curl, CURLOPT_USERNAME, route_setting(route, "username"));
    /* Left to choose, libcurl tries Kerberos for a password, and an empty password for a token. */
    if (route_setting(route, "oauth2_token")) {
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, route_setting(route, "oauth2_token"));
        curl_easy_setopt(curl, CURLOPT_LOGIN_OPTIONS, "AUTH=XOAUTH2;AUTH=OAUTHBEARER");
    } else {
        curl_easy_setopt(curl, CURLOPT_PASSWORD, route_setting(route, "password"));
        curl_easy_setopt(curl, CURLOPT_LOGIN_OPTIONS, "AUTH=PLAIN;AUTH=LOGIN;AUTH=CRAM-MD5");
    }
    return transport;
}

static bool is_keyword(const char *line, const char *keyword)
{
    size_t length = strlen(keyword);
    return g_ascii_strncasecmp(line, keyword, length) == 0 && strchr(" \r\n", line[length]);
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

bool smtp_logged_in(const Transport *transport, const Route *route, SmtpOffer *offer,
                    Verdict *verdict)
{
    *offer = (SmtpOffer){0};
    Progress progress = read_progress(transport->head, offer);
    /* libcurl reports success when the server offers no AUTH at all. */
    if (transport->result == CURLE_OK && (progress.logged_in || !route_setting(route, "username")))
        return true;
    *verdict = (Verdict){OUTCOME_DEFERRED, failed_stage(transport->result, route, &progress),
                         .blame = BLAME_ROUTE};
    if (progress.last.code >= 400)
        g_snprintf(verdict->code, sizeof verdict->code, "%d", progress.last.code);
    verdict_quote(verdict, failure_words(transport, route, &progress), route, NULL);
    return false;
}
