#include "net/http.h"

static void add_header(HttpRequest *request, const char *name, const char *value)
{
    char *line = g_strconcat(name, ": ", value, NULL);
    g_ptr_array_add(request->headers, g_strdelimit(line, "\r\n", ' '));
}

void http_request_set(HttpRequest *request, const char *url, const Pair *headers, const char *body)
{
    *request = (HttpRequest){g_strdup(url), g_ptr_array_new_with_free_func(g_free), g_strdup(body)};
    for (; headers->name; headers++)
        if (headers->value)
            add_header(request, headers->name, headers->value);
}

void http_request_login(HttpRequest *request, const char *user, const char *password)
{
    g_autofree char *login = g_strconcat(user, ":", password, NULL);
    g_autofree char *code = g_base64_encode((const guchar *)login, strlen(login));
    g_autofree char *value = g_strconcat("Basic ", code, NULL);
    add_header(request, "Authorization", value);
}

void http_request_clear(HttpRequest *request)
{
    g_clear_pointer(&request->url, g_free);
    g_clear_pointer(&request->headers, g_ptr_array_unref);
    g_clear_pointer(&request->body, g_free);
}

static bool faults_route(long status)
{
    return status < 400 || (status >= 401 && status <= 405) || status == 407 || status == 410 ||
           status == 421 || status == 426 || status == 429;
}

void http_sort(long status, Verdict *verdict)
{
    if (status < 300 || status >= 500) {
        verdict->outcome = OUTCOME_UNKNOWN;
        return;
    }
    bool passing = status == 408 || status == 409 || status == 423 || status == 425;
    verdict->outcome = passing || faults_route(status) ? OUTCOME_DEFERRED : OUTCOME_REJECTED;
    verdict->blame = faults_route(status) ? BLAME_ROUTE : BLAME_MESSAGE;
}
