/* The mail provider: what it composes and checks. Its dialogue is in smtp_link.c. */
#include "base/address.h"
#include "message/mime.h"
#include "net/smtp_session.h"
#include "provider/driver.h"

#include <string.h>

static char *envelope_sender(const Route *route, const Letterhead *letterhead, GError **error)
{
    if (!route->smtp.return_path)
        return g_strdup(letterhead->address);
    g_autoptr(GError) cause = NULL;
    char *sender = email_normalise(route->smtp.return_path, &cause);
    if (!sender)
        fail(error, EX_CONFIG, "\"return_path\": %s", cause->message);
    return sender;
}

static void smtp_check(const Route *route, GPtrArray *defects)
{
    g_autoptr(GError) error = NULL;
    const Letterhead *letterhead = letterhead_get(route->smtp.from, route->smtp.reply_to, &error);
    if (letterhead)
        g_free(envelope_sender(route, letterhead, &error));
    if (error)
        g_ptr_array_add(defects, g_strdup(error->message));
}

static json_t *template_data(const Draft *draft)
{
    json_t *data = (json_t *)draft->data;
    if (!draft->unsubscribe_url)
        return json_incref(data);
    json_t *more = data ? json_copy(data) : json_object();
    json_object_set_new(more, UNSUBSCRIBE_VARIABLE, json_string(draft->unsubscribe_url));
    return more;
}

static bool smtp_compose(const Draft *draft, Message *message, GError **error)
{
    const Route *route = draft->route;
    const Letterhead *letterhead = letterhead_get(route->smtp.from, route->smtp.reply_to, error);
    message->sender = letterhead ? envelope_sender(route, letterhead, error) : NULL;
    g_autoptr(json_t) data = template_data(draft);
    g_auto(Letter) letter = {0};
    if (!message->sender ||
        !templates_render(draft->templates, draft->template, draft->template_version, draft->locale,
                          data, &letter, error))
        return false;
    message->template = g_strdup(letter.template);
    message->subject = subject_line(letter.subject->str);
    message->message_id = draft->message_id
                              ? g_strdup(draft->message_id)
                              : g_strconcat(draft->token, strchr(letterhead->address, '@'), NULL);
    Heading heading = {
        .letterhead = letterhead,
        .to = draft->address,
        .message_id = message->message_id,
        .subject = message->subject,
        .unsubscribe_url = draft->unsubscribe_url,
        .date = draft->now,
    };
    message->body = mime_write(&heading, &letter, error);
    return message->body != NULL;
}

const Driver smtp_driver = {
    .compose = smtp_compose,
    .check = smtp_check,
    .probe = smtp_probe,
    .link = &smtp_link,
};
