#include "listen/request.h"

#include "base/limits.h"

#include <stdatomic.h>

/* Small bodies are not counted, so that large ones cannot crowd them out. */
enum { SMALL_BODY = 64 * 1024, ALL_BODIES = 32 * 1024 * 1024, COMPLAINTS_A_MINUTE = 20 };

static atomic_size_t counted_bytes;

static size_t counted(size_t length)
{
    return length > SMALL_BODY ? length : 0;
}

static void pair_clear(void *item)
{
    const Pair *pair = item;
    g_free((char *)pair->name);
    g_free((char *)pair->value);
}

/* A + stays one, since secrets are often base64 and are pasted into URLs as they are. */
static char *key_in(const char *target)
{
    const char *query = strchr(target, '?');
    g_auto(GStrv) parameters = g_strsplit(query ? query + 1 : "", "&", -1);
    for (char **each = parameters; *each; each++)
        if (g_str_has_prefix(*each, "key="))
            return g_uri_unescape_string(*each + strlen("key="), NULL);
    return NULL;
}

Request *request_new(const char *target)
{
    Request *request = g_atomic_rc_box_new0(Request);
    request->target = g_strdup(target);
    request->key = key_in(target);
    request->headers = g_array_new(true, false, sizeof(Pair));
    g_array_set_clear_func(request->headers, pair_clear);
    request->body = g_string_new(NULL);
    return request;
}

Request *request_ref(Request *request)
{
    return g_atomic_rc_box_acquire(request);
}

static void request_clear(void *box)
{
    Request *request = box;
    counted_bytes -= counted(request->body->len);
    g_free(request->target);
    g_free(request->method);
    g_free(request->path);
    g_free(request->password);
    g_free(request->key);
    g_array_unref(request->headers);
    g_string_free(request->body, true);
    g_free(request->answer.body);
}

void request_unref(Request *request)
{
    g_atomic_rc_box_release_full(request, request_clear);
}

void request_add_header(Request *request, const char *name, const char *value)
{
    Pair pair = {g_strdup(name), g_strdup(value ? value : "")};
    g_array_append_val(request->headers, pair);
}

unsigned request_append(Request *request, const char *bytes, size_t length)
{
    size_t before = request->body->len;
    if (before + length > LIMIT_PUSH)
        return 413;
    size_t more = counted(before + length) - counted(before);
    if (more && atomic_fetch_add(&counted_bytes, more) + more > ALL_BODIES) {
        counted_bytes -= more;
        return 503;
    }
    g_string_append_len(request->body, bytes, (gssize)length);
    return 0;
}

Answer request_take_answer(Request *request)
{
    Answer answer = request->answer;
    request->answer.body = NULL;
    return answer;
}

Answer answer_text(unsigned status, const char *text)
{
    return (Answer){status, "text/plain; charset=utf-8", g_strconcat(text, "\n", NULL)};
}

void complain_seldom(const char *format, ...)
{
    static _Atomic Millis minute;
    static atomic_int count;
    Millis now = clock_steady() / MINUTE;
    if (atomic_exchange(&minute, now) != now)
        count = 0;
    int earlier = count++;
    if (earlier == COMPLAINTS_A_MINUTE)
        complain("more requests are refused; no more are named this minute");
    if (earlier >= COMPLAINTS_A_MINUTE)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    complain("%s", text);
}
