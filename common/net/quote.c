#include "net/quote.h"

#include "base/redact.h"
#include "message/html.h"

/* Shorter matches are chance, and hiding them would only spoil the server's own words. */
enum { LEAST_VALUE = 3, LEAST_PASSAGE = 16 };

static void hide(GPtrArray *hidden, const char *text, const char *value)
{
    if (value && strlen(value) >= LEAST_VALUE && strcasestr(text, value))
        g_ptr_array_add(hidden, g_strdup(value));
}

/* A server echoes a value as the message had it, which may be in HTML or in a link. */
static void hide_escaped(GPtrArray *hidden, const char *text, const char *value)
{
    if (!value || !strpbrk(text, "&%") || strlen(value) > strlen(text))
        return;
    g_autoptr(GString) html = g_string_new(NULL);
    html_append_entities(html, value, false);
    hide(hidden, text, html->str);
    g_autofree char *in_link = g_uri_escape_string(value, NULL, false);
    hide(hidden, text, in_link);
}

static void hide_values(GPtrArray *hidden, const char *text, json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        hide_values(hidden, text, json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        hide_values(hidden, text, json_object_iter_value(at));
    g_autofree char *number = json_is_number(value) ? json_scalar_text(value) : NULL;
    hide(hidden, text, number ? number : json_string_value(value));
    hide_escaped(hidden, text, json_string_value(value));
}

/* Whatever starts at a word of the text and goes on as some part of the body's text does. */
static void hide_passages(GPtrArray *hidden, const char *text, const Message *message)
{
    const GString *body = message->body;
    size_t searched = body->len - message->files_length;
    size_t end = MIN(strlen(text), sizeof((Verdict){0}).reply * 2);
    for (size_t at = 0; at + LEAST_PASSAGE <= end; at++) {
        if (at > 0 && g_ascii_isalnum(text[at - 1]))
            continue;
        const char *found = memmem(body->str, searched, text + at, LEAST_PASSAGE);
        if (!found)
            continue;
        size_t length = LEAST_PASSAGE;
        while (text[at + length] && text[at + length] == found[length])
            length++;
        g_ptr_array_add(hidden, g_strndup(text + at, length));
        at += length - 1;
    }
}

/* A login travels in base64: alone, as SASL PLAIN, or as HTTP Basic. */
static void hide_login(GPtrArray *hidden, const char *text, const char *user, const char *secret)
{
    if (!user || !secret)
        return;
    g_autofree char *basic = g_strconcat(user, ":", secret, NULL);
    g_autofree char *plain = g_strconcat(" ", basic, NULL);
    size_t length = strlen(basic);
    plain[0] = plain[strlen(user) + 1] = '\0';
    g_autofree char *alone_code = g_base64_encode((const guchar *)secret, strlen(secret));
    g_autofree char *basic_code = g_base64_encode((const guchar *)basic, length);
    g_autofree char *plain_code = g_base64_encode((const guchar *)plain, length + 1);
    hide(hidden, text, alone_code);
    hide(hidden, text, basic_code);
    hide(hidden, text, plain_code);
}

void verdict_quote(Verdict *verdict, const char *text, const Route *route, const Message *message)
{
    g_autoptr(GPtrArray) hidden = g_ptr_array_new_with_free_func(g_free);
    for (char **secret = route->hidden; secret && *secret; secret++) {
        g_ptr_array_add(hidden, g_strdup(*secret));
        if (verdict->outcome == OUTCOME_ACCEPTED)
            continue;
        for (const Setting *setting = route->type->settings; setting->name; setting++)
            if (setting->kind == SETTING_ACCOUNT)
                hide_login(hidden, text, route_setting(route, setting->name), *secret);
    }
    if (message) {
        hide(hidden, text, message->address);
        hide(hidden, text, message->subject);
        hide_values(hidden, text, message->data);
        hide_passages(hidden, text, message);
    }
    g_ptr_array_add(hidden, NULL);
    redact(verdict->reply, sizeof verdict->reply, text, (const char *const *)hidden->pdata);
}

void code_copy(char *target, size_t size, const char *text)
{
    size_t length = 0;
    while (length + 1 < size && g_ascii_isgraph(text[length]))
        length++;
    g_strlcpy(target, text, length + 1);
}

bool verdict_fail(const Verdict *verdict, GError **error)
{
    return fail(error, EX_UNAVAILABLE, "%s%s%s", verdict->code,
                verdict->code[0] && verdict->reply[0] ? " " : "", verdict->reply);
}
