#include "send/preview.h"
#include "base/text.h"
#include "policy/request.h"
#include "policy/words.h"

#include <gmime/gmime.h>
#include <inttypes.h>

static gboolean raw;

static Intent *stored_intent(Context *context, const char *argument, GError **error)
{
    int64_t id = 0;
    if (!g_ascii_string_to_signed(argument, 10, 1, INT64_MAX, &id, NULL)) {
        fail(error, EX_USAGE, "\"%s\" is not an intent's id", argument);
        return NULL;
    }
    g_autoptr(GPtrArray) intents = ledger_read(context->ledger, &id, 1);
    if (!ledger_check(context->ledger, error))
        return NULL;
    if (intents->len == 0)
        fail(error, EX_DATAERR, "there is no intent %" PRId64, id);
    else if (((const Intent *)intents->pdata[0])->pruned)
        fail(error, EX_DATAERR, "intent %" PRId64 " was pruned, and its data is gone", id);
    else
        return g_ptr_array_steal_index(intents, 0);
    return NULL;
}

static Intent *intent_from_flags(Context *context, json_t *flags, GError **error)
{
    if (!json_object_get(flags, "object"))
        json_object_set_new(flags, "object", json_string("preview"));
    g_autoptr(EnqueueRequest) request = enqueue_request_parse(flags, context->config, error);
    Millis now = ledger_now(context->ledger);
    if (!request || !ledger_check(context->ledger, error))
        return NULL;
    Intent *intent = intent_new();
    intent->key = request->key;
    request->key = (IntentKey){0};
    intent->site = g_steal_pointer(&request->site);
    intent->data = g_steal_pointer(&request->data);
    intent->template_version = request->template_version;
    intent->not_before = request->not_before;
    intent->expires_at = request->expires_at;
    intent->created_at = now;
    return intent;
}

static void add_text_part(GMimeObject *parent G_GNUC_UNUSED, GMimeObject *part, void *record)
{
    if (!GMIME_IS_TEXT_PART(part))
        return;
    bool html = g_mime_content_type_is_type(g_mime_object_get_content_type(part), "text", "html");
    g_autofree char *text = g_mime_text_part_get_text(GMIME_TEXT_PART(part));
    g_autoptr(GString) lines = g_string_new(text);
    g_string_replace(lines, "\r\n", "\n", 0);
    json_object_set_new(record, html ? "html" : "text", json_text_or_null(lines->str));
}

/* Read back from the very bytes that would be sent, as a mail client would. */
static void add_mail(json_t *record, const Message *message)
{
    g_mime_init();
    GMimeStream *stream = g_mime_stream_mem_new_with_buffer(message->body->str, message->body->len);
    GMimeParser *parser = g_mime_parser_new_with_stream(stream);
    GMimeMessage *mail = g_mime_parser_construct_message(parser, NULL);
    json_object_set_new(record, "from",
                        json_text_or_null(g_mime_object_get_header(GMIME_OBJECT(mail), "From")));
    json_object_set_new(record, "subject", json_text_or_null(g_mime_message_get_subject(mail)));
    g_mime_message_foreach(mail, add_text_part, record);
    g_object_unref(mail);
    g_object_unref(parser);
    g_object_unref(stream);
}

static json_t *describe(const Intent *intent, const Preview *preview)
{
    const Route *route = preview->route;
    const Message *message = preview->message;
    json_t *record = json_pack(
        "{so? ss ss? ss? ss? ss?}", "id", intent->id ? json_integer(intent->id) : NULL, "event",
        intent->key.event, "reason", reason_word(preview->reason), "note", preview->note, "route",
        route ? route->name : NULL, "site", route ? route->site : NULL);
    if (!route || !message)
        return record;
    json_object_update_new(record,
                           json_pack("{ss? ss? ss?}", "template", message->template, "sign_name",
                                     message->sign_name, "to", message->address));
    if (route->channel->mime)
        add_mail(record, message);
    else
        json_object_set_new(record, "body", json_text_or_null(message->body->str));
    return record;
}

static void print_lines(const char *text)
{
    g_autofree char *trimmed = g_strchomp(g_strdup(text));
    g_auto(GStrv) lines = g_strsplit(trimmed, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *safe = text_printable(*line);
        puts(safe);
    }
}

static void print_text(json_t *record)
{
    static const char *const bodies[] = {"text", "html", "body", NULL};
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at)) {
        const char *name = json_object_iter_key(at);
        g_autofree char *value = json_scalar_text(json_object_iter_value(at));
        if (!value)
            continue;
        printf(g_strv_contains(bodies, name) ? "\n--- %s ---\n" : "%-10s ", name);
        print_lines(*value ? value : "-");
    }
}

static bool print_raw(const Preview *preview, GError **error)
{
    if (!preview->message)
        return fail(error, EX_DISCREPANCY, "no message would be made: %s%s%s",
                    reason_word(preview->reason), preview->note ? ": " : "",
                    preview->note ? preview->note : "");
    fwrite(preview->message->body->str, 1, preview->message->body->len, stdout);
    return true;
}

static bool print(const Intent *intent, const Preview *preview, Format format, GError **error)
{
    if (raw)
        return print_raw(preview, error);
    g_autoptr(json_t) record = describe(intent, preview);
    if (format == FORMAT_TABLE) {
        print_text(record);
        return true;
    }
    g_autoptr(Output) output = output_new(format, NULL);
    output_record(output, g_steal_pointer(&record));
    return output_flush(output, error);
}

static bool run(const Invocation *invocation, GError **error)
{
    g_autoptr(json_t) flags = enqueue_flags_object(error);
    if (!flags)
        return false;
    if (raw && invocation->format_given)
        return fail(error, EX_USAGE, "--raw prints the message itself, so it takes no --format");
    bool by_flags = json_object_size(flags) > 0;
    if (invocation->argument_count != (by_flags ? 0 : 1) ||
        (by_flags && !json_object_get(flags, "event")))
        return fail(error, EX_USAGE, "give one intent's id, or --event and the rest; see --help");
    g_autoptr(Context) context = context_open(invocation, NEED_SETTINGS, error);
    if (!context)
        return false;
    g_autoptr(Intent) intent = by_flags ? intent_from_flags(context, flags, error)
                                        : stored_intent(context, invocation->arguments[0], error);
    g_auto(Preview) preview = {0};
    return intent && preview_intent(context, intent, &preview, error) &&
           print(intent, &preview, invocation->format, error);
}

const Command preview_command = {
    .name = "preview",
    .arguments = "[ID]",
    .summary = "Show the message that an intent would make, and change nothing.",
    .example = "notify-admin preview 17\n"
               "notify-admin preview --event order_created --recipient u42 \\\n"
               "    --data '{\"order_no\":\"PO-1001\"}'",
    .options = {enqueue_flags,
                OPTIONS(FLAG_OPTION("raw", &raw, "Print only the message, as it would be sent"))},
    .run = run,
};
