#include "events.h"

#include <netinet/in.h>
#include <sys/socket.h>

enum { CALLERS = 32, MOST_FORMS = 16, RETRY_MICROSECONDS = 200000 };

typedef struct {
    const EventForm *form;
    const char *url, *key; /* no URL: the service makes no calls */
} Subscription;

typedef struct {
    const char *service;
    char *url;
    Post post;
} Call;

static Subscription subscriptions[MOST_FORMS]; /* as event_forms */
static GThreadPool *callers;

static char *request_text(GUri *url, const Post *post)
{
    const char *login = g_uri_get_userinfo(url), *query = g_uri_get_query(url);
    g_autofree char *plain = login ? g_uri_unescape_string(login, NULL) : NULL;
    g_autofree char *basic = plain ? g_base64_encode((const guchar *)plain, strlen(plain)) : NULL;
    return g_strdup_printf(
        "POST %s%s%s HTTP/1.0\r\nHost: 127.0.0.1:%d\r\nX-Forwarded-Proto: http\r\n"
        "Content-Length: %zu\r\n%s%s%s%s\r\n%s",
        g_uri_get_path(url), query ? "?" : "", query ? query : "", g_uri_get_port(url),
        post->body->len, basic ? "Authorization: Basic " : "", basic ? basic : "",
        basic ? "\r\n" : "", post->headers->str, post->body->str);
}

/* Returns the answer's status, or 0 if none came. */
static int call_once(int port, const char *request)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const struct timeval timeout = {.tv_sec = 15};
    char line[sizeof "HTTP/1.1 200"] = "";
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    bool answered = setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                    connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 &&
                    send(fd, request, strlen(request), MSG_NOSIGNAL) == (ssize_t)strlen(request) &&
                    recv(fd, line, sizeof line - 1, MSG_WAITALL) == sizeof line - 1;
    close(fd);
    return answered ? (int)g_ascii_strtoll(line + strlen("HTTP/1.1 "), NULL, 10) : 0;
}

/* Tries until the status is below 500. */
static void make_call(void *data, void *unused G_GNUC_UNUSED)
{
    g_autofree Call *call = data;
    g_autoptr(GUri) url = g_uri_parse(call->url, G_URI_FLAGS_ENCODED, NULL);
    g_autofree char *request = request_text(url, &call->post);
    while (!stop_requested()) {
        int status = call_once(g_uri_get_port(url), request);
        if (sink.trace.fd >= 0)
            journal_write(&sink.trace, json_pack("{ss sI ss ss si}", "event", "callback", "time",
                                                 (json_int_t)clock_wall(), "protocol", "http",
                                                 "service", call->service, "status", status));
        if (status && status < 500)
            break;
        g_usleep(RETRY_MICROSECONDS);
    }
    g_free(call->url);
    g_string_free(call->post.headers, true);
    g_string_free(call->post.body, true);
}

static void fill(GString *body, const EventForm *form, const char *name, const char *value)
{
    g_autoptr(json_t) string = json_text_or_null(value ? value : "");
    g_autofree char *quoted = json_text(string);
    quoted[strlen(quoted) - 1] = '\0';
    g_autofree char *encoded = g_uri_escape_string(value ? value : "", NULL, false);
    g_string_replace(body, name, form->is_form ? encoded : quoted + 1, 0);
}

static void tell(const Subscription *to, const char *news, const Taken *taken)
{
    const EventForm *form = to->form;
    if (!news)
        return;
    GString *body = g_string_new(form->body);
    g_string_replace(body, "$NEWS", news, 0);
    g_strdelimit(body->str, "'", '"');
    const char *words = taken->fate ? taken->fate->reply : NULL;
    fill(body, form, "$TOKEN", taken->token);
    fill(body, form, "$MESSAGE", taken->message_id);
    fill(body, form, "$ID", taken->remote_id);
    fill(body, form, "$TO", taken->recipient);
    fill(body, form, "$WORDS", words ? words : "550 5.1.1 No such mailbox");

    /* A form has no field for the token, which travels in the URL. */
    g_autofree char *token = g_uri_escape_string(taken->token ? taken->token : "", NULL, false);
    Call *call = g_new(Call, 1);
    call->service = form->name;
    call->url = form->is_form && *token
                    ? g_strconcat(to->url, strchr(to->url, '?') ? "&" : "?", "notify=", token, NULL)
                    : g_strdup(to->url);
    call->post =
        (Post){call->url, to->key,
               g_string_new(form->is_form ? "Content-Type: application/x-www-form-urlencoded\r\n"
                                          : "Content-Type: application/json\r\n"),
               body};
    if (form->wrap)
        form->wrap(&call->post);
    if (form->sign && to->key)
        form->sign(&call->post);
    g_thread_pool_push(callers, call, NULL);
}

static void tell_fate(const Subscription *to, const Taken *taken)
{
    const Fault *fate = taken->fate;
    if (!fate || fate->action != ACTION_UNLISTED)
        tell(to, to->form->accepted, taken);
    if (!fate || fate->action == ACTION_UNDELIVERED)
        tell(to, fate ? to->form->bounced : to->form->delivered, taken);
}

void events_of_sms(const Target *target, const Taken *taken)
{
    const Account *account = account_find(target->service, target->account);
    for (size_t i = 0; event_forms[i].name; i++) {
        Subscription to = subscriptions[i];
        if (!to.key && account)
            to.key = account->secret;
        if (to.url && g_str_equal(to.form->name, target->service->name))
            tell_fate(&to, taken);
    }
}

void events_of_mail(Peer *peer, const Mail *mail, const char *message_id)
{
    for (size_t i = 0; event_forms[i].name; i++) {
        const Subscription *to = &subscriptions[i];
        g_autofree char *value =
            to->url && to->form->header ? mail_header(mail, to->form->header) : NULL;
        if (!value)
            continue;
        /* Splitting leaves what is before the match, and then its group. */
        g_auto(GStrv) parts =
            g_regex_split_simple("([0-9]+-[0-9a-f]{32}(?:-[0-9]+)?)", value, G_REGEX_RAW, 0);
        const Taken taken = {
            .token = g_strv_length(parts) > 1 ? parts[1] : NULL,
            .message_id = message_id,
            .remote_id = mail->queue_id,
            .recipient = peer->target.recipient,
            .fate = peer_strike(peer, AT_DELIVERY),
        };
        tell_fate(to, &taken);
    }
}

/* The one that "SERVICE:..." names, with *rest after the colon; or NULL. */
static Subscription *subscription_named(const char *text, const char **rest, GError **error)
{
    const char *names[MOST_FORMS + 1] = {0};
    for (size_t i = 0; event_forms[i].name; i++) {
        names[i] = event_forms[i].name;
        subscriptions[i].form = &event_forms[i];
    }
    g_autofree char *name = g_strndup(text, strcspn(text, ":"));
    *rest = text + strlen(name) + (text[strlen(name)] == ':');
    int index = choose("service with events", names, name, error);
    return index < 0 ? NULL : &subscriptions[index];
}

bool events_add(const char *text, GError **error)
{
    const char *rest = NULL;
    Subscription *subscription = subscription_named(text, &rest, error);
    if (!subscription)
        return false;
    g_autoptr(GUri) url = g_uri_parse(rest, G_URI_FLAGS_ENCODED, NULL);
    if (!url || !g_str_equal(g_uri_get_scheme(url), "http") ||
        g_strcmp0(g_uri_get_host(url), "127.0.0.1") != 0 || g_uri_get_port(url) <= 0 ||
        !*g_uri_get_path(url) || subscription->url)
        return fail(error, EX_USAGE,
                    "--events takes SERVICE:http://127.0.0.1:PORT/PATH, once for each service");
    subscription->url = keep(rest);
    if (!callers)
        callers = g_thread_pool_new(make_call, NULL, CALLERS, false, NULL);
    return true;
}

bool events_add_key(const char *text, GError **error)
{
    const char *rest = NULL;
    Subscription *subscription = subscription_named(text, &rest, error);
    if (!subscription)
        return false;
    if (!subscription->form->sign)
        return fail(error, EX_USAGE,
                    "--signing-key: %s signs nothing; put a login or a key in its --events URL",
                    subscription->form->name);
    if (!subscription->url || subscription->key || !*rest)
        return fail(error, EX_USAGE,
                    "--signing-key takes SERVICE:KEY, once for a service that has --events");
    subscription->key = keep(rest);
    return true;
}

void events_stop(void)
{
    if (callers)
        g_thread_pool_free(callers, false, true);
}
