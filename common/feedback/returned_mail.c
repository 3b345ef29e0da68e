#include "feedback/returned_mail.h"

#include "net/phrases.h"

#include <gmime/gmime.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GMimeStream, g_object_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GMimeParser, g_object_unref)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GMimeMessage, g_object_unref)

enum {
    PARSED_BYTES = 1024 * 1024,
    PARSED_LINES = 20000,
    ADDRESS_BYTES = 2048,
    PROSE_BYTES = 32768
};

/* Where the returned mail begins: at its trace headers, or at the words that announce it. */
static Phrases original_start =
    PHRASES("(?i)^[ >|]{0,8}(?:received|return-path|dkim-signature|x-received): ?\\S",
            "(?i)^content-type: (?:message/rfc822|text/rfc822-headers)",
            ("(?i)^[ -]{0,40}(?:original|returned|unsent|undelivered|forwarded) (?:message|mail)"
             "(?: headers?| info)?(?: follows?)?[ .:-]*$"),
            "(?i)\\b(?:is a copy of (?:the|your)|(?:message )?headers? follows?\\b)",
            "^[ -]{0,40}(?:原始邮件|原始郵件|元のメッセージ)[ -]*$");

/* Lines that repeat our own subject and sender, whose words must not pass for a server's. */
static Phrases echoed_lines = PHRASES(
    "(?i)^[ \\t]{0,16}(?:(?:the )?(?:original |message |mail )?subject(?: was)?|from|"
    "(?:original )?sender(?: address)?|betreff|objet|asunto|assunto|oggetto|Тема)[ \\t]*:.*",
    "^[ \\t]{0,16}(?:主(?: |　)*(?:题|題|旨)|邮件主题|件名|제목).*", "^> .*");

static Phrases html_hidden = PHRASES("(?is)<(style|script|title)\\b.*?(?:</\\1>|\\z)");
static Phrases html_spaces = PHRASES("(?:[\\t-\\r ]|&nbsp;)++");
static Phrases html_breaks = PHRASES("(?i)</?(?:br|p|div|tr|li|pre|h\\d)\\b[^<>]*+>");
static Phrases html_markup = PHRASES("(?i)</?[a-z!][^<>]*+>", "&(?:lt|gt|quot);");
static Phrases html_apostrophe = PHRASES("&(?:#39|#x27|apos|rsquo|#8217);");
static Phrases carriage_returns = PHRASES("\\r");

static char *clean(const char *text)
{
    return phrases_replace(&carriage_returns, g_utf8_make_valid(text ? text : "", -1), "");
}

static char *without_markup(char *html)
{
    char *text = phrases_replace(&html_spaces, phrases_replace(&html_hidden, html, ""), " ");
    text = phrases_replace(&html_markup, phrases_replace(&html_breaks, text, "\n"), " ");
    return phrases_replace(&html_apostrophe, text, "'");
}

static void add_text(GString *target, const char *text)
{
    g_string_append(target, text);
    g_string_append(target, "\n\n");
}

static void add_prose(ReturnedMail *mail, const char *text)
{
    add_text(mail->quoted, text);
    if (mail->prose->len > PROSE_BYTES)
        return;
    g_autofree char *start = g_utf8_make_valid(text, (gssize)strnlen(text, PROSE_BYTES));
    size_t end = 0;
    g_autofree char *marker = phrases_find(&original_start, start, &end);
    if (marker) {
        mail->returns_mail = true;
        start[end] = '\0';
    }
    g_autofree char *own = phrases_replace(&echoed_lines, g_steal_pointer(&start), "");
    add_text(mail->prose, own);
}

static char *content_of(GMimePart *part)
{
    GMimeDataWrapper *content = g_mime_part_get_content(part);
    if (!content)
        return clean(NULL);
    if (GMIME_IS_TEXT_PART(part)) {
        g_autofree char *text = g_mime_text_part_get_text(GMIME_TEXT_PART(part));
        return clean(text);
    }
    g_autoptr(GMimeStream) stream = g_mime_stream_mem_new();
    g_mime_data_wrapper_write_to_stream(content, stream);
    g_mime_stream_write(stream, "", 1);
    return clean((const char *)g_mime_stream_mem_get_byte_array(GMIME_STREAM_MEM(stream))->data);
}

static void read_leaf(ReturnedMail *mail, GMimePart *part)
{
    GMimeContentType *type = g_mime_object_get_content_type(GMIME_OBJECT(part));
    g_autofree char *subtype = g_ascii_strdown(g_mime_content_type_get_media_subtype(type), -1);
    g_autofree char *text = content_of(part);
    if (g_str_equal(subtype, "html"))
        text = without_markup(text);

    if (g_str_equal(subtype, "plain") || g_str_equal(subtype, "html")) {
        add_prose(mail, text);
        return;
    }
    add_text(mail->quoted, text);
    if (g_str_has_suffix(subtype, "delivery-status"))
        add_text(mail->status, text);
    else if (g_str_equal(subtype, "feedback-report"))
        add_text(mail->feedback, text);
    else if (strstr(subtype, "rfc822") || g_str_has_prefix(subtype, "global"))
        mail->returns_mail = true;
}

static void read_part(GMimeObject *parent G_GNUC_UNUSED, GMimeObject *part, void *data)
{
    ReturnedMail *mail = data;
    if (GMIME_IS_PART(part)) {
        read_leaf(mail, GMIME_PART(part));
    } else if (GMIME_IS_MESSAGE_PART(part)) {
        GMimeMessage *returned = g_mime_message_part_get_message(GMIME_MESSAGE_PART(part));
        g_autofree char *raw =
            returned ? g_mime_object_get_headers(GMIME_OBJECT(returned), NULL) : NULL;
        g_autofree char *headers = clean(raw);
        add_text(mail->quoted, headers);
        mail->returns_mail = true;
    } else if (GMIME_IS_MULTIPART(part) && g_mime_multipart_get_count(GMIME_MULTIPART(part)) == 0) {
        /* Its boundary is wrong, so all that it holds is prologue. */
        g_autofree char *text = clean(g_mime_multipart_get_prologue(GMIME_MULTIPART(part)));
        add_prose(mail, text);
    }
}

static bool starts_address_field(const char *line, size_t length)
{
    static const char *const names[] = {"from", "sender", "reply-to", "to", "cc", "bcc"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        size_t size = strlen(names[i]);
        if (length > size && g_ascii_strncasecmp(line, names[i], size) == 0 &&
            strchr(": \t", line[size]))
            return true;
    }
    return false;
}

/*
 * The start of the mail, which bounds GMime's memory. Long address fields are cut, since GMime
 * recurses into nested groups until the stack overflows.
 */
static GMimeStream *bounded(const char *mail, size_t length)
{
    GMimeStream *stream = g_mime_stream_mem_new();
    const char *end = mail + MIN(length, PARSED_BYTES);
    size_t room = SIZE_MAX;
    for (int lines = 0; mail < end && lines < PARSED_LINES; lines++) {
        const char *newline = memchr(mail, '\n', (size_t)(end - mail));
        size_t size = (size_t)((newline ? newline : end) - mail);
        if (*mail != ' ' && *mail != '\t')
            room = starts_address_field(mail, size) ? ADDRESS_BYTES : SIZE_MAX;
        if (room) {
            g_mime_stream_write(stream, mail, MIN(size, room));
            g_mime_stream_write(stream, "\n", 1);
        }
        room -= MIN(size, room);
        mail = newline ? newline + 1 : end;
    }
    g_mime_stream_reset(stream);
    return stream;
}

static char *header(GMimeMessage *message, const char *name)
{
    return g_strstrip(
        clean(message ? g_mime_object_get_header(GMIME_OBJECT(message), name) : NULL));
}

ReturnedMail *returned_mail_parse(const char *bytes, size_t length)
{
    g_mime_init();
    g_autoptr(GMimeStream) stream = bounded(bytes, length);
    g_autoptr(GMimeParser) parser = g_mime_parser_new_with_stream(stream);
    g_autoptr(GMimeMessage) message = g_mime_parser_construct_message(parser, NULL);
    g_autofree char *parent = header(message, "In-Reply-To");
    g_autofree char *references = header(message, "References");
    g_autofree char *submitted = header(message, "Auto-Submitted");
    g_autofree char *precedence = header(message, "Precedence");

    ReturnedMail *mail = g_new(ReturnedMail, 1);
    *mail = (ReturnedMail){
        .from = header(message, "From"),
        .return_path = header(message, "Return-Path"),
        .subject = header(message, "Subject"),
        .thread = g_strconcat(parent, references, NULL),
        .failed_recipients = header(message, "X-Failed-Recipients"),
        .automatic = g_ascii_strncasecmp(submitted, "auto", 4) == 0,
        .bulk = strcasestr(precedence, "bulk") || strcasestr(precedence, "junk"),
        .prose = g_string_new(NULL),
        .status = g_string_new(NULL),
        .feedback = g_string_new(NULL),
        .quoted = g_string_new(NULL),
    };
    if (message && g_mime_message_get_mime_part(message))
        g_mime_message_foreach(message, read_part, mail);
    return mail;
}

void returned_mail_free(ReturnedMail *mail)
{
    g_free(mail->from);
    g_free(mail->return_path);
    g_free(mail->subject);
    g_free(mail->thread);
    g_free(mail->failed_recipients);
    g_string_free(mail->prose, true);
    g_string_free(mail->status, true);
    g_string_free(mail->feedback, true);
    g_string_free(mail->quoted, true);
    g_free(mail);
}

char *header_field(const char *block, const char *name)
{
    size_t length = strlen(name);
    const char *line = block;
    while (g_ascii_strncasecmp(line, name, length) != 0 || line[length] != ':') {
        line = strchr(line, '\n');
        if (!line)
            return NULL;
        line++;
    }
    const char *value = line + length + 1;
    const char *end = strchrnul(value, '\n');
    while (*end && (end[1] == ' ' || end[1] == '\t'))
        end = strchrnul(end + 1, '\n');
    return g_strstrip(g_strdelimit(g_strndup(value, (size_t)(end - value)), "\n", ' '));
}
