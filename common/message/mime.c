#include "message/mime.h"

#include "base/address.h"
#include "base/limits.h"
#include "base/text.h"

#include <gmime/gmime.h>
#include <string.h>

/* Only some versions of GMime give its own types a clean-up function. */
typedef InternetAddressList Mailboxes;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mailboxes, g_object_unref)

enum { MOST_SUBJECT = 200, FOLD_AT = 78, MOST_LINE = 998, ENCODED_WORD_BYTES = 39 };

/* Quoted-printable cannot produce this, and a text that holds it is encoded. */
#define BOUNDARY "=_alternative"

/* Appends each line with CRLF, whether it ended with CRLF, CR, LF or nothing. */
static void append_lines(GString *mail, const char *text, const char *newline)
{
    while (*text) {
        size_t length = strcspn(text, "\r\n");
        g_string_append_len(mail, text, (gssize)length);
        g_string_append(mail, newline);
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
}

static void append_header(GString *mail, const char *start, const char *value, const char *end)
{
    g_string_append(mail, start);
    g_string_append(mail, value);
    g_string_append(mail, end);
}

/* Appends a header of mailboxes. Returns the first one's address, or NULL if any is faulty. */
static char *append_mailboxes(GString *headers, const char *label, const char *text, int most)
{
    g_autoptr(Mailboxes) list = internet_address_list_parse(NULL, text);
    int count = list ? internet_address_list_length(list) : 0;
    if (count == 0 || count > most || strpbrk(text, "\r\n"))
        return NULL;
    g_autofree char *first = NULL;
    for (int i = count - 1; i >= 0; i--) {
        InternetAddress *entry = internet_address_list_get_address(list, i);
        if (!INTERNET_ADDRESS_IS_MAILBOX(entry))
            return NULL;
        g_free(first);
        first = email_normalise(INTERNET_ADDRESS_MAILBOX(entry)->addr, NULL);
        if (!first)
            return NULL;
        internet_address_set_charset(entry, "UTF-8");
    }
    g_autoptr(GString) header = g_string_new(label);
    internet_address_list_encode(list, NULL, header);
    append_lines(headers, header->str, "\r\n");
    return g_steal_pointer(&first);
}

static Letterhead *letterhead_new(const char *from, const char *reply_to, GError **error)
{
    g_autoptr(GString) headers = g_string_new(NULL);
    g_autofree char *address = append_mailboxes(headers, "From: ", from, 1);
    g_autofree char *reply_address =
        reply_to ? append_mailboxes(headers, "Reply-To: ", reply_to, G_MAXINT) : NULL;
    if (!address || (reply_to && !reply_address)) {
        fail(error, EX_CONFIG, "\"%s\" must be an address, or a name and <address>",
             address ? "reply_to" : "from");
        return NULL;
    }
    g_string_append(headers, "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n");
    Letterhead *letterhead = g_new(Letterhead, 1);
    *letterhead = (Letterhead){g_steal_pointer(&address), g_strdup(headers->str)};
    return letterhead;
}

const Letterhead *letterhead_get(const char *from, const char *reply_to, GError **error)
{
    static GHashTable *made;
    if (!made) {
        g_mime_init();
        made = g_hash_table_new(g_str_hash, g_str_equal);
    }
    g_autofree char *key = g_strconcat(from, "\n", reply_to, NULL);
    Letterhead *letterhead = g_hash_table_lookup(made, key);
    if (!letterhead) {
        letterhead = letterhead_new(from, reply_to, error);
        if (letterhead)
            g_hash_table_insert(made, g_steal_pointer(&key), letterhead);
    }
    return letterhead;
}

char *subject_line(const char *text)
{
    char *subject = g_strchug(text_printable(text));
    if (g_utf8_strlen(subject, -1) > MOST_SUBJECT)
        *g_utf8_offset_to_pointer(subject, MOST_SUBJECT) = '\0';
    return g_strchomp(subject);
}

/* GMime would pass on "=?...?=" from the data as it is, for the reader's client to decode. */
static void append_encoded_words(GString *mail, const char *text)
{
    for (const char *gap = " "; *text; gap = "\r\n ") {
        const char *end = text;
        while (*end && g_utf8_next_char(end) - text <= ENCODED_WORD_BYTES)
            end = g_utf8_next_char(end);
        g_autofree char *encoded = g_base64_encode((const guchar *)text, end - text);
        g_string_append(mail, gap);
        append_header(mail, "=?UTF-8?B?", encoded, "?=");
        text = end;
    }
}

static void append_folded_words(GString *mail, const char *text, size_t column)
{
    g_string_append_c(mail, ' ');
    for (const char *word = text; *word;) {
        size_t length = strspn(word, " ");
        length += strcspn(word + length, " ");
        if (word > text && column + length > FOLD_AT) {
            g_string_append(mail, "\r\n");
            column = 0;
        }
        g_string_append_len(mail, word, (gssize)length);
        column += length;
        word += length;
    }
}

static void append_subject(GString *mail, const char *subject)
{
    g_string_append(mail, "Subject:");
    if (g_str_is_ascii(subject) && !strstr(subject, "=?"))
        append_folded_words(mail, subject, strlen("Subject: "));
    else
        append_encoded_words(mail, subject);
    g_string_append(mail, "\r\n");
}

static void append_unsubscribe(GString *mail, const char *url)
{
    g_string_append(mail, "List-Unsubscribe: <");
    g_string_append_uri_escaped(mail, url, "%:/?#[]@!$&'()*+,;=", false);
    g_string_append(mail, ">\r\n");
    if (g_ascii_strncasecmp(url, "http", strlen("http")) == 0)
        g_string_append(mail, "List-Unsubscribe-Post: List-Unsubscribe=One-Click\r\n");
}

static bool fits_7bit(const GString *text)
{
    size_t line_start = 0;
    for (size_t i = 0; i < text->len; i++) {
        guchar c = (guchar)text->str[i];
        if (c >= ' ' && c <= '~')
            continue;
        if ((c != '\n' && c != '\t') || i - line_start > MOST_LINE)
            return false;
        if (c == '\n')
            line_start = i + 1;
    }
    return text->len - line_start <= MOST_LINE && !strstr(text->str, BOUNDARY);
}

static void append_quoted_printable(GString *mail, const GString *text)
{
    g_autoptr(GString) lines = g_string_sized_new(text->len + 1);
    append_lines(lines, text->str, "\n");
    GMimeEncoding encoder;
    g_mime_encoding_init_encode(&encoder, GMIME_CONTENT_ENCODING_QUOTEDPRINTABLE);
    char *encoded = g_malloc(g_mime_encoding_outlen(&encoder, lines->len) + 1);
    encoded[g_mime_encoding_step(&encoder, lines->str, lines->len, encoded)] = '\0';
    append_lines(mail, encoded, "\r\n");
    g_free(encoded);
}

static void append_part(GString *mail, const char *subtype, const GString *text)
{
    append_header(mail, "Content-Type: text/", subtype, "; charset=UTF-8\r\n");
    if (fits_7bit(text)) {
        g_string_append(mail, "Content-Transfer-Encoding: 7bit\r\n\r\n");
        append_lines(mail, text->str, "\r\n");
    } else {
        g_string_append(mail, "Content-Transfer-Encoding: quoted-printable\r\n\r\n");
        append_quoted_printable(mail, text);
    }
}

static void append_content(GString *mail, const Letter *letter)
{
    if (!letter->html) {
        append_part(mail, "plain", letter->text);
        return;
    }
    g_string_append(mail, "Content-Type: multipart/alternative; boundary=\"" BOUNDARY "\"\r\n"
                          "\r\n--" BOUNDARY "\r\n");
    append_part(mail, "plain", letter->text);
    g_string_append(mail, "\r\n--" BOUNDARY "\r\n");
    append_part(mail, "html", letter->html);
    g_string_append(mail, "\r\n--" BOUNDARY "--\r\n");
}

GString *mime_write(const Heading *heading, const Letter *letter, GError **error)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_unix_utc(heading->date / SECOND);
    g_autofree char *date = g_mime_utils_header_format_date(moment);
    g_autoptr(GString) mail = g_string_sized_new(letter->text->len + 512);
    append_header(mail, "Date: ", date, "\r\n");
    append_header(mail, "Message-ID: <", heading->message_id, ">\r\n");
    append_header(mail, "To: ", heading->to, "\r\n");
    append_subject(mail, heading->subject);
    if (heading->unsubscribe_url)
        append_unsubscribe(mail, heading->unsubscribe_url);
    g_string_append(mail, heading->letterhead->headers);
    append_content(mail, letter);
    if (mail->len > LIMIT_MAIL) {
        fail(error, EX_DATAERR, "template %s: this data makes a mail of over %d bytes",
             letter->template, LIMIT_MAIL);
        return NULL;
    }
    return g_steal_pointer(&mail);
}
