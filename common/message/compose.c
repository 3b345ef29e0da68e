/* The channels: what each needs, how it retries, and how it composes. */
#include "message/compose.h"

#include "base/address.h"
#include "message/mime.h"

Message *message_compose(const Draft *draft, GError **error)
{
    g_autoptr(Message) message = g_new0(Message, 1);
    if (!draft->route->channel->compose(draft, message, error))
        return NULL;
    message->address = g_strdup(draft->address);
    message->attempt_token = g_strdup(draft->attempt_token);
    if (!message->data)
        message->data = json_incref((json_t *)draft->data);
    if (!message->message_id)
        message->message_id = g_strdup(draft->token);
    return g_steal_pointer(&message);
}

void message_free(Message *message)
{
    if (!message)
        return;
    g_free(message->address);
    g_free(message->message_id);
    g_free(message->attempt_token);
    g_free(message->template);
    g_free(message->sender);
    g_free(message->subject);
    g_free(message->reply_to);
    g_free(message->sign_name);
    if (message->body)
        g_string_free(message->body, true);
    json_decref(message->data);
    g_free(message);
}

/* Fills in the letterhead, and returns the envelope's sender. */
static char *read_sender(const Route *route, Letterhead *letterhead, GError **error)
{
    if (!route_setting(route, "from")) { /* only a preview comes this far */
        fail(error, EX_CONFIG, "%s", route->unusable_because);
        return NULL;
    }
    if (!letterhead_make(letterhead, route_setting(route, "from"), route_setting(route, "reply_to"),
                         error))
        return NULL;
    const char *return_path = route_setting(route, "return_path");
    if (!return_path)
        return g_strdup(letterhead->address);
    g_autoptr(GError) cause = NULL;
    char *sender = email_normalise(return_path, &cause);
    if (!sender)
        fail(error, EX_CONFIG, "\"return_path\": %s", cause->message);
    return sender;
}

bool mail_check(Route *route, GError **error)
{
    if (!route_setting(route, "from"))
        return true; /* which is an error in the file already */
    g_auto(Letterhead) letterhead = {0};
    g_autofree char *sender = read_sender(route, &letterhead, error);
    return sender != NULL;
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

/* The names of the application's files are data, to be kept out of the history like the rest. */
static bool add_attachments(const Draft *draft, Letter *letter, Message *message, GError **error)
{
    if (!draft->attachments)
        return true;
    message->data = json_pack("[O?]", draft->data);
    for (guint i = 0; i < draft->attachments->len; i++) {
        const Attachment *file = draft->attachments->pdata[i];
        json_array_append_new(message->data, json_string(file->name));
        if (!attachments_add(letter->attachments, file->name, file->type, file->content, error))
            return false;
    }
    return true;
}

/* A line that the template gave prevails, since a service may refuse a header that comes twice. */
static void add_route_headers(const Draft *draft, GString *mail)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    if (draft->route->type->headers)
        draft->route->type->headers(draft, lines);
    for (const char *line = lines->str, *end; (end = strchr(line, '\n')); line = end + 1) {
        g_autofree char *header = g_strndup(mail->str, strstr(mail->str, "\r\n\r\n") - mail->str);
        g_autofree char *name = g_strdup_printf("\n%.*s:", (int)strcspn(line, ":"), line);
        if (!strcasestr(header, name))
            g_string_insert_len(mail, (gssize)strlen(header) + 2, line, end + 1 - line);
    }
}

static bool mail_compose(const Draft *draft, Message *message, GError **error)
{
    g_auto(Letterhead) letterhead = {0};
    message->sender = read_sender(draft->route, &letterhead, error);
    g_autoptr(json_t) data = template_data(draft);
    g_auto(Letter) letter = {0};
    TemplateRequest request = {draft->template, draft->template_version, draft->locale, data,
                               draft->fields};
    if (!message->sender || !templates_render(draft->templates, &request, &letter, error) ||
        !add_attachments(draft, &letter, message, error))
        return false;
    message->template = g_strdup(letter.template);
    message->subject = subject_line(letter_header(&letter, HEADER_SUBJECT));
    message->message_id = draft->message_id
                              ? g_strdup(draft->message_id)
                              : g_strconcat(draft->token, strchr(letterhead.address, '@'), NULL);
    const char *reply_to = letter_header(&letter, HEADER_REPLY_TO);
    g_autofree char *reply_name = NULL;
    if (reply_to && !(message->reply_to = mailbox_read(reply_to, &reply_name)))
        return fail(error, EX_DATAERR, "template %s: Reply-To must be exactly one address",
                    letter.template);
    g_autofree char *thread_id = draft->thread ? g_strconcat("thread-", draft->thread,
                                                             strrchr(letterhead.address, '@'), NULL)
                                               : NULL;
    Heading heading = {
        .letterhead = &letterhead,
        .to = draft->address,
        .message_id = message->message_id,
        .subject = message->subject,
        .unsubscribe_url = draft->unsubscribe_url,
        .date = draft->now,
        .reply_to = message->reply_to,
        .reply_name = reply_name,
        .thread_id = thread_id,
    };
    size_t text_length = 0;
    message->body = mime_write(&heading, &letter, &text_length, error);
    message->files_length = message->body ? message->body->len - text_length : 0;
    if (message->body)
        add_route_headers(draft, message->body);
    return message->body != NULL;
}

const Channel mail_channel = {
    .contact = CONTACT_EMAIL,
    .template = TEMPLATE_FILE,
    .retry = {10, MINUTE, 2, 4 * HOUR, .unknown_resends = 1},
    .mime = true,
    .compose = mail_compose,
};

const char *template_extension(const Route *route, const char *name)
{
    const TemplateFile *file = &route->type->file;
    if (!name || (file->is_code && file->is_code(name)))
        return NULL;
    return route->channel->mime ? MAIL_TEXT : file->extension;
}

static bool file_compose(const Draft *draft, Message *message, GError **error)
{
    const TemplateFile *file = &draft->route->type->file;
    g_autoptr(json_t) data = template_data(draft);
    TemplateRequest request = {draft->template, draft->template_version, draft->locale, data,
                               draft->fields};
    const char *served = NULL;
    message->body = templates_render_file(draft->templates, &request, file->extension, file->escape,
                                          &served, error);
    if (!message->body)
        return false;
    message->template = g_strdup(served);
    message->from_file = true;
    g_string_set_size(message->body, strlen(g_strchomp(message->body->str)));
    return message->body->len || fail(error, EX_DATAERR, "template %s: the text is empty", served);
}

const Channel chat_channel = {
    .contact = CONTACT_NONE,
    .template = TEMPLATE_FILE,
    .retry = {10, MINUTE, 2, 4 * HOUR, .unknown_resends = 1},
    .compose = file_compose,
};

static bool add_variable(json_t *variables, const Draft *draft, const char *field, GError **error)
{
    const json_t *value = json_object_get(draft->data, field);
    g_autofree char *text = json_scalar_text(value);
    const char *letter = text ? text : "";
    while (g_unichar_isspace(g_utf8_get_char(letter)))
        letter = g_utf8_next_char(letter);
    if (!*letter)
        return fail(error, EX_DATAERR, "template %s: the field \"%s\" %s", draft->template, field,
                    json_is_array(value) || json_is_object(value)
                        ? "must be text or a number"
                        : "is missing or blank in the data");
    json_object_set_new(variables, field, json_string(text));
    return true;
}

static bool sms_compose(const Draft *draft, Message *message, GError **error)
{
    if (template_extension(draft->route, draft->template))
        return file_compose(draft, message, error);
    g_autoptr(json_t) variables = json_object();
    for (const char *const *field = draft->fields; *field; field++)
        if (!add_variable(variables, draft, *field, error))
            return false;
    g_autofree char *text = json_text(variables);
    message->body = g_string_new(text);
    message->template = g_strdup(draft->template);
    message->sign_name = g_strdup(route_setting(draft->route, "sign_name"));
    return true;
}

const Channel sms_channel = {
    .contact = CONTACT_PHONE,
    .template = TEMPLATE_CODE,
    .retry = {3, 5 * MINUTE, 1, 4 * HOUR, .unknown_resends = 0},
    .budget = {{{10000, DAY}}, 1},
    .per_recipient = {{{50, DAY}}, 1},
    .receipts = true,
    .compose = sms_compose,
};

static bool json_file_compose(const Draft *draft, Message *message, GError **error)
{
    if (!draft->template)
        return fail(error, EX_CONFIG, "route %s " NEEDS_SECRET_OR_TEMPLATE, draft->route->id);
    if (!file_compose(draft, message, error))
        return false;
    g_autoptr(json_t) parsed = json_parse(message->body->str, message->body->len, NULL);
    return parsed ||
           fail(error, EX_CONFIG, "template %s: the result is not JSON", message->template);
}

static bool webhook_compose(const Draft *draft, Message *message, GError **error)
{
    if (draft->template)
        return json_file_compose(draft, message, error);
    const IntentKey *key = draft->key;
    g_autoptr(json_t) body = json_pack(
        "{so so so so so so so so}", "type", json_text_or_null(key->event), "timestamp",
        json_time_or_null(draft->created_at), "tenant", json_text_or_null(key->tenant), "object",
        json_text_or_null(key->object), "version", json_text_or_null(key->version), "recipient",
        json_text_or_null(key->recipient), "site", json_text_or_null(draft->site), "data",
        draft->data ? json_incref((json_t *)draft->data) : json_object());
    g_autofree char *text = json_text(body);
    message->body = g_string_new(text);
    return true;
}

const Channel webhook_channel = {
    .contact = CONTACT_NONE,
    .template = TEMPLATE_NONE,
    .retry = {10, MINUTE, 2, 4 * HOUR, .unknown_resends = INT64_MAX},
    .compose = webhook_compose,
};

const Channel unsigned_webhook_channel = {
    .contact = CONTACT_NONE,
    .template = TEMPLATE_NONE,
    .retry = {10, MINUTE, 2, 4 * HOUR, .unknown_resends = 1},
    .compose = json_file_compose,
};
