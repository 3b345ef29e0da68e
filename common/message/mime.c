#include "message/mime.h"

#include "base/address.h"
#include "base/limits.h"
#include "base/text.h"

enum { MOST_SUBJECT = 200, FOLD_AT = 78, MOST_LINE = 998, ENCODED_WORD_BYTES = 39, QP_LINE = 76 };

/* Quoted-printable cannot produce this, and a text that holds it is encoded. */
#define BOUNDARY "=_alternative"

/* Appends each line with CRLF, whether it ended with CRLF, CR, LF or nothing. */
static void append_lines(GString *mail, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\r\n");
        g_string_append_len(mail, text, (gssize)length);
        g_string_append(mail, "\r\n");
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

char *subject_line(const char *text)
{
    char *subject = g_strchug(text_printable(text));
    if (g_utf8_strlen(subject, -1) > MOST_SUBJECT)
        *g_utf8_offset_to_pointer(subject, MOST_SUBJECT) = '\0';
    return g_strchomp(subject);
}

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

/* "=?...?=" in the data is encoded too, or the reader's client would decode it. */
static void append_subject(GString *mail, const char *subject)
{
    g_string_append(mail, "Subject:");
    if (g_str_is_ascii(subject) && !strstr(subject, "=?"))
        append_folded_words(mail, subject, strlen("Subject: "));
    else
        append_encoded_words(mail, subject);
    g_string_append(mail, "\r\n");
}

/*
 * Reads "Name <address>", "address (Name)" or "address", and the comma after it. A comma before the
 * address belongs to the name, as in "Shop, Inc. <a@example.com>". Returns the address, normalised.
 */
static char *take_mailbox(const char **text, GString *name)
{
    g_autoptr(GString) words = g_string_new(NULL);
    g_autoptr(GString) comment = g_string_new(NULL);
    g_autoptr(GString) bracketed = g_string_new(NULL);
    GString *part = words;
    char closer = '\0';
    bool addressed = false;
    const char *at = *text;
    for (; *at && (closer || !addressed || !strchr(",;", *at)); at++) {
        if (*at == closer) {
            closer = '\0';
            part = words;
        } else if (closer) {
            at += *at == '\\' && at[1];
            g_string_append_c(part, *at);
        } else if (*at == '"') {
            closer = '"';
        } else if (*at == '(') {
            closer = ')';
            part = comment;
        } else if (bracketed->len && *at != ' ') {
            return NULL;
        } else if (*at == '<') {
            closer = '>';
            part = bracketed;
            addressed = true;
        } else {
            g_string_append_c(words, *at);
            addressed = addressed || *at == '@';
        }
    }
    *text = at + strspn(at, ",; ");
    g_string_assign(name, g_strstrip((bracketed->len ? words : comment)->str));
    return email_normalise((bracketed->len ? bracketed : words)->str, NULL);
}

static void append_mailbox(GString *headers, GString *name, const char *address)
{
    if (!name->len) {
        email_append(g_string_append_c(headers, ' '), address);
        return;
    }
    bool encoded = !g_str_is_ascii(name->str) || name->len > MOST_SUBJECT;
    if (encoded) {
        append_encoded_words(headers, name->str);
    } else if (!g_str_has_prefix(name->str, "=?") && strpbrk(name->str, "()<>[]:;@\\,.\"")) {
        g_string_replace(name, "\\", "\\\\", 0);
        g_string_replace(name, "\"", "\\\"", 0);
        append_header(headers, " \"", name->str, "\"");
    } else {
        append_header(headers, " ", name->str, "");
    }
    const char *newline = strrchr(headers->str, '\n');
    size_t column = strlen(newline ? newline + 1 : headers->str);
    g_string_append(headers,
                    column + strlen(address) + strlen(" <\"\">,") > QP_LINE ? "\r\n <" : " <");
    g_string_append_c(email_append(headers, address), '>');
}

/* Appends a header of up to `most` mailboxes. Returns the first address; NULL if any is bad. */
static char *append_mailboxes(GString *headers, const char *label, const char *text, int most)
{
    g_autofree char *first = NULL;
    g_autoptr(GString) name = g_string_new(NULL);
    if (strpbrk(text, "\r\n"))
        return NULL;
    for (int count = 0; *text; count++) {
        g_autofree char *address = take_mailbox(&text, name);
        if (!address || count == most)
            return NULL;
        g_string_append(headers, first ? ",\r\n" : label);
        append_mailbox(headers, name, address);
        if (!first)
            first = g_steal_pointer(&address);
    }
    g_string_append(headers, "\r\n");
    return g_steal_pointer(&first);
}

bool letterhead_make(Letterhead *letterhead, const char *from, const char *reply_to, GError **error)
{
    GString *headers = g_string_new(NULL);
    letterhead->address = append_mailboxes(headers, "From:", from, 1);
    g_autofree char *reply_address =
        reply_to ? append_mailboxes(headers, "Reply-To:", reply_to, G_MAXINT) : NULL;
    g_string_append(headers, "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n");
    letterhead->headers = g_string_free(headers, false);
    return (letterhead->address && (!reply_to || reply_address)) ||
           fail(error, EX_CONFIG, "\"%s\" must be an address, or a name and <address>",
                letterhead->address ? "reply_to" : "from");
}

void letterhead_clear(Letterhead *letterhead)
{
    g_free(letterhead->address);
    g_free(letterhead->headers);
}

/* In English whatever the locale, which strftime would follow. */
static void append_date(GString *mail, Millis date)
{
    static const char days[][4] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
    static const char months[][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                     "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    struct tm utc = {0};
    gmtime_r(&(time_t){date / SECOND}, &utc);
    g_string_append_printf(mail, "Date: %s, %02d %s %d %02d:%02d:%02d +0000\r\n", days[utc.tm_wday],
                           utc.tm_mday, months[utc.tm_mon], utc.tm_year + 1900, utc.tm_hour,
                           utc.tm_min, utc.tm_sec);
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
    static const char hex[] = "0123456789ABCDEF";
    g_autoptr(GString) lines = g_string_sized_new(text->len + 2);
    append_lines(lines, text->str);
    size_t column = 0;
    for (const guchar *at = (const guchar *)lines->str; *at; at++) {
        bool line_end = *at == '\r' || *at == '\n';
        bool plain =
            line_end || (g_ascii_isgraph(*at) && *at != '=') || (*at == ' ' && at[1] != '\r');
        size_t width = plain ? 1 : 3;
        if (!line_end && column + width >= QP_LINE) {
            g_string_append(mail, "=\r\n");
            column = 0;
        }
        if (plain)
            g_string_append_c(mail, (char)*at);
        else
            g_string_append_len(mail, (char[]){'=', hex[*at >> 4], hex[*at & 0xf]}, 3);
        column = line_end ? 0 : column + width;
    }
}

static void append_part(GString *mail, const char *subtype, const GString *text)
{
    append_header(mail, "Content-Type: text/", subtype, "; charset=UTF-8\r\n");
    if (fits_7bit(text)) {
        g_string_append(mail, "Content-Transfer-Encoding: 7bit\r\n\r\n");
        append_lines(mail, text->str);
    } else {
        g_string_append(mail, "Content-Transfer-Encoding: quoted-printable\r\n\r\n");
        append_quoted_printable(mail, text);
    }
}

GString *mime_write(const Heading *heading, const Letter *letter, GError **error)
{
    g_autoptr(GString) mail = g_string_sized_new(letter->text->len + 512);
    append_date(mail, heading->date);
    append_header(mail, "Message-ID: <", heading->message_id, ">\r\n");
    g_string_append(email_append(g_string_append(mail, "To: "), heading->to), "\r\n");
    append_subject(mail, heading->subject);
    if (heading->unsubscribe_url)
        append_unsubscribe(mail, heading->unsubscribe_url);
    g_string_append(mail, heading->letterhead->headers);
    if (letter->html)
        g_string_append(mail, "Content-Type: multipart/alternative; boundary=\"" BOUNDARY "\"\r\n"
                              "\r\n--" BOUNDARY "\r\n");
    append_part(mail, "plain", letter->text);
    if (letter->html) {
        g_string_append(mail, "\r\n--" BOUNDARY "\r\n");
        append_part(mail, "html", letter->html);
        g_string_append(mail, "\r\n--" BOUNDARY "--\r\n");
    }
    if (mail->len > LIMIT_MAIL) {
        fail(error, EX_DATAERR, "template %s: this data makes a mail of over %d bytes",
             letter->template, LIMIT_MAIL);
        return NULL;
    }
    return g_steal_pointer(&mail);
}
