#include "send/preview.h"
#include "base/text.h"
#include "policy/request.h"
#include "policy/words.h"

#include <gmime/gmime.h>
#include <inttypes.h>

static gboolean raw;
static char *to, *locale;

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

static Intent *intent_from_flags(const Config *config, json_t *flags, Millis now, GError **error)
{
    if (!json_object_get(flags, "object"))
        json_object_set_new(flags, "object", json_string("preview"));
    g_autoptr(EnqueueRequest) request = enqueue_request_parse(flags, config, error);
    if (!request)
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

static void add_file(GMimePart *part, json_t *record)
{
    GMimeStream *counter = g_mime_stream_null_new();
    GMimeDataWrapper *content = g_mime_part_get_content(part);
    json_int_t size = content ? g_mime_data_wrapper_write_to_stream(content, counter) : 0;
    g_object_unref(counter);
    g_autofree char *type =
        g_mime_content_type_get_mime_type(g_mime_object_get_content_type(GMIME_OBJECT(part)));
    json_array_append_new(json_object_get(record, "attachments"),
                          json_pack("{so ss sI ss*}", "name",
                                    json_text_or_null(g_mime_part_get_filename(part)), "type", type,
                                    "size", size, "cid", g_mime_part_get_content_id(part)));
}

static void add_part(GMimeObject *parent G_GNUC_UNUSED, GMimeObject *part, void *record)
{
    if (GMIME_IS_PART(part) && g_mime_object_get_disposition(part)) {
        add_file(GMIME_PART(part), record);
        return;
    }
    if (!GMIME_IS_TEXT_PART(part))
        return;
    bool html = g_mime_content_type_is_type(g_mime_object_get_content_type(part), "text", "html");
    g_autofree char *text = g_mime_text_part_get_text(GMIME_TEXT_PART(part));
    g_autoptr(GString) lines = g_string_new(text);
    g_string_replace(lines, "\r\n", "\n", 0);
    json_object_set_new(record, html ? "html" : "text", json_text_or_null(lines->str));
}

static json_t *other_headers(GMimeObject *mail)
{
    json_t *others = json_object();
    GMimeHeaderList *headers = g_mime_object_get_header_list(mail);
    for (int i = 0; i < g_mime_header_list_get_count(headers); i++) {
        GMimeHeader *header = g_mime_header_list_get_header_at(headers, i);
        const char *name = g_mime_header_get_name(header);
        if (g_ascii_toupper(*name) == 'X' || g_str_has_prefix(name, "List-") ||
            g_str_equal(name, "References"))
            json_object_set_new(others, name, json_text_or_null(g_mime_header_get_value(header)));
    }
    return others;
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
    json_object_set_new(
        record, "reply_to",
        json_text_or_null(g_mime_object_get_header(GMIME_OBJECT(mail), "Reply-To")));
    json_object_set_new(record, "headers", other_headers(GMIME_OBJECT(mail)));
    json_object_set_new(record, "attachments", json_array());
    g_mime_message_foreach(mail, add_part, record);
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

static void print_files(const json_t *files)
{
    for (size_t i = 0; i < json_array_size(files); i++) {
        const json_t *file = json_array_get(files, i);
        g_autofree char *line = g_strdup_printf(
            "%-10s %s (%s, %" JSON_INTEGER_FORMAT " bytes)",
            json_object_get(file, "cid") ? "image" : "attached", json_member_text(file, "name"),
            json_member_text(file, "type"), json_integer_value(json_object_get(file, "size")));
        print_lines(line);
    }
}

static void print_text(json_t *record)
{
    static const char *const bodies[] = {"text", "html", "body", NULL};
    for (void *at = json_object_iter(record); at; at = json_object_iter_next(record, at)) {
        const char *name = json_object_iter_key(at);
        g_autofree char *value = json_scalar_text(json_object_iter_value(at));
        if (g_str_equal(name, "headers"))
            print_text(json_object_iter_value(at));
        if (g_str_equal(name, "attachments"))
            print_files(json_object_iter_value(at));
        if (!value)
            continue;
        printf(g_strv_contains(bodies, name) ? "\n--- %s ---\n" : "%-10s ", name);
        print_lines(*value ? value : "-");
    }
}

static bool has_message(const Preview *preview, GError **error)
{
    return preview->message || fail(error, EX_DISCREPANCY, "no message would be made: %s%s%s",
                                    reason_word(preview->reason), preview->note ? ": " : "",
                                    preview->note ? preview->note : "");
}

static bool print_raw(const Preview *preview, GError **error)
{
    if (!has_message(preview, error))
        return false;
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

static bool run_to(const Invocation *invocation, json_t *flags, GError **error)
{
    g_autoptr(Config) plain = config_load_offline(PROVIDERS, invocation->config, error);
    if (!plain)
        return false;
    g_autoptr(Config) config = config_resolve(plain, NULL, NULL);
    g_clear_pointer(&config->only_to, g_strfreev); /* nothing is sent, and no other shares this */
    if (!json_object_get(flags, "recipient"))
        json_object_set_new(flags, "recipient", json_string("preview"));
    g_autoptr(Intent) intent = intent_from_flags(config, flags, clock_wall(), error);
    g_auto(Preview) preview = {0};
    return intent && preview_to(config, intent, to, locale, &preview, error) &&
           print(intent, &preview, invocation->format, error) && has_message(&preview, error);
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
    if (to ? !by_flags : locale != NULL)
        return fail(error, EX_USAGE, to ? "--to needs --event, and no id" : "--locale needs --to");
    if (to)
        return run_to(invocation, flags, error);
    g_autoptr(Context) context = context_open(invocation, NEED_SETTINGS, error);
    if (!context)
        return false;
    Millis now = ledger_now(context->ledger);
    if (!ledger_check(context->ledger, error))
        return false;
    g_autoptr(Intent) intent = by_flags ? intent_from_flags(context->config, flags, now, error)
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
                OPTIONS(TEXT_OPTION("to", &to, "ADDRESS",
                                    "Write to this address or number, and use no database"),
                        TEXT_OPTION("locale", &locale, "LOCALE", "The locale of --to"),
                        FLAG_OPTION("raw", &raw, "Print only the message, as it would be sent"))},
    .run = run,
};
