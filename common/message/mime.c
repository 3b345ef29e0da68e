#include "message/mime.h"

#include "base/address.h"
#include "base/limits.h"
#include "base/text.h"
#include "message/parts.h"

enum {
    MOST_SUBJECT = 200,
    FOLD_AT = 78,
    MOST_LINE = 998,
    ENCODED_WORD_BYTES = 39,
    ENCODED_LINE = 76
};
enum { MOST_HEADER = 8192, MOST_LIST_ID = 255 };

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

static bool folds_to_fit(const char *text)
{
    while (*text) {
        size_t length = strspn(text, " ");
        length += strcspn(text + length, " ");
        if (length > MOST_LINE - FOLD_AT)
            return false;
        text += length;
    }
    return true;
}

/* "=?...?=" in the data is encoded too, or the reader's client would decode it. */
static void append_free_text(GString *mail, const char *name, const char *text)
{
    append_header(mail, name, ":", "");
    if (g_str_is_ascii(text) && !strstr(text, "=?") && folds_to_fit(text))
        append_folded_words(mail, text, strlen(name) + strlen(": "));
    else
        append_encoded_words(mail, text);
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
    if (closer)
        return NULL;
    *text = at + strspn(at, ",; ");
    g_string_assign(name, g_strstrip((bracketed->len ? words : comment)->str));
    return email_normalise((bracketed->len ? bracketed : words)->str, NULL);
}

static void append_phrase(GString *headers, GString *name, bool encoded)
{
    if (encoded || !g_str_is_ascii(name->str) || name->len > MOST_SUBJECT) {
        append_encoded_words(headers, name->str);
    } else if (!g_str_has_prefix(name->str, "=?") && strpbrk(name->str, "()<>[]:;@\\,.\"")) {
        g_string_replace(name, "\\", "\\\\", 0);
        g_string_replace(name, "\"", "\\\"", 0);
        append_header(headers, " \"", name->str, "\"");
    } else {
        append_header(headers, " ", name->str, "");
    }
}

static void append_mailbox(GString *headers, GString *name, const char *address, bool encoded)
{
    if (!name->len) {
        email_append(g_string_append_c(headers, ' '), address);
        return;
    }
    append_phrase(headers, name, encoded);
    const char *newline = strrchr(headers->str, '\n');
    size_t column = strlen(newline ? newline + 1 : headers->str);
    g_string_append(headers,
                    column + strlen(address) + strlen(" <\"\">,") > ENCODED_LINE ? "\r\n <" : " <");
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
        append_mailbox(headers, name, address, false);
        if (!first)
            first = g_steal_pointer(&address);
    }
    g_string_append(headers, "\r\n");
    return g_steal_pointer(&first);
}

/* The header, or NULL if the mailboxes are bad. */
static char *mailbox_header(const char *label, const char *text, int most, char **first)
{
    GString *header = g_string_new(NULL);
    *first = append_mailboxes(header, label, text, most);
    return g_string_free(header, !*first);
}

bool letterhead_make(Letterhead *letterhead, const char *from, const char *reply_to, GError **error)
{
    g_autofree char *reply_address = NULL;
    letterhead->from = mailbox_header("From:", from, 1, &letterhead->address);
    letterhead->reply_to =
        reply_to ? mailbox_header("Reply-To:", reply_to, G_MAXINT, &reply_address) : g_strdup("");
    return (letterhead->from && letterhead->reply_to) ||
           fail(error, EX_CONFIG, "\"%s\" must be an address, or a name and <address>",
                letterhead->from ? "reply_to" : "from");
}

void letterhead_clear(Letterhead *letterhead)
{
    g_free(letterhead->address);
    g_free(letterhead->from);
    g_free(letterhead->reply_to);
}

/* A name from a template is text, even where it looks like an encoded word. */
static void append_named(GString *mail, const char *label, const char *name, const char *address)
{
    g_autofree char *line = subject_line(name);
    g_autoptr(GString) text = g_string_new(line);
    g_string_append(mail, label);
    append_mailbox(mail, text, address, strstr(line, "=?") != NULL);
    g_string_append(mail, "\r\n");
}

/* The name before a <...>. All of it is text, but for quotes around the whole and their escapes. */
static char *display_name(const char *text, size_t length)
{
    g_autofree char *name = g_strstrip(g_strndup(text, length));
    if (*name != '"' || !g_str_has_suffix(name + 1, "\""))
        return g_steal_pointer(&name);
    GString *inner = g_string_new(NULL);
    for (const char *at = name + 1; at[1]; at++) {
        at += *at == '\\' && at[2] && strchr("\\\"", at[1]);
        g_string_append_c(inner, *at);
    }
    return g_string_free(inner, false);
}

char *mailbox_read(const char *text, char **name)
{
    g_autofree char *line = text_trimmed(text);
    g_autoptr(GString) words = g_string_new(NULL);
    /* A name is often data, and without an @ it can hide no second address. */
    const char *bracket = g_str_has_suffix(line, ">") ? strrchr(line, '<') : NULL;
    size_t name_length = bracket && !memchr(line, '@', bracket - line) ? bracket - line : 0;
    const char *rest = line + name_length;
    g_autofree char *address = strpbrk(rest, "\r\n") ? NULL : take_mailbox(&rest, words);
    if (!address || *rest)
        return NULL;
    /* Outside quotes, a name that is some other address may be the first of two. */
    if (strchr(words->str, '@') && g_ascii_strcasecmp(words->str, address) != 0 && *line != '"')
        return NULL;
    *name = name_length ? display_name(line, name_length) : g_strdup(words->str);
    return g_steal_pointer(&address);
}

static void append_senders(GString *mail, const Heading *heading, const char *name)
{
    if (name && name[strspn(name, " \t\r\n")])
        append_named(mail, "From:", name, heading->letterhead->address);
    else
        g_string_append(mail, heading->letterhead->from);
    if (heading->reply_to)
        append_named(mail, "Reply-To:", heading->reply_name, heading->reply_to);
    else
        g_string_append(mail, heading->letterhead->reply_to);
}

/* "Name <id>", "<id>" or "id", as RFC 2919 has it. */
static bool append_list_id(GString *mail, char *value)
{
    char *bracket = g_str_has_suffix(value, ">") ? strrchr(value, '<') : NULL;
    const char *id = bracket ? bracket + 1 : value;
    if (bracket)
        *bracket = value[strlen(value) - 1] = '\0';
    size_t length = strspn(id, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".!#$%&'*+-/=?^_`{|}~");
    if (!length || id[length] || length > MOST_LIST_ID || *id == '.' || id[length - 1] == '.' ||
        strstr(id, ".."))
        return false;
    g_autofree char *given = display_name(value, bracket ? bracket - value : 0);
    g_autofree char *line = subject_line(given);
    g_autoptr(GString) name = g_string_new(line);
    g_string_append(mail, "List-Id:");
    if (name->len)
        append_phrase(mail, name, strstr(line, "=?") != NULL);
    append_header(mail, name->len > ENCODED_WORD_BYTES || !g_str_is_ascii(line) ? "\r\n <" : " <",
                  id, ">\r\n");
    return true;
}

/* A line that comes out empty is left out. */
static bool append_own_headers(GString *mail, const Letter *letter, GError **error)
{
    for (guint i = 0; i < letter->headers->len; i++) {
        const Header *header = &g_array_index(letter->headers, Header, i);
        if (header->kind != HEADER_X && header->kind != HEADER_LIST_ID)
            continue;
        g_autofree char *value = g_strstrip(text_printable(header->value));
        if (strlen(value) > MOST_HEADER)
            return fail(error, EX_DATAERR, "template %s: %s has over %d bytes", letter->template,
                        header->name, MOST_HEADER);
        if (*value && header->kind == HEADER_X)
            append_free_text(mail, header->name, value);
        else if (*value && !append_list_id(mail, value))
            return fail(error, EX_DATAERR,
                        "template %s: List-Id must be like \"News <news.example.com>\"",
                        letter->template);
    }
    return true;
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

GString *mime_write(const Heading *heading, const Letter *letter, size_t *text_length,
                    GError **error)
{
    g_autoptr(GString) mail = g_string_sized_new(parts_size(letter));
    append_date(mail, heading->date);
    append_header(mail, "Message-ID: <", heading->message_id, ">\r\n");
    g_string_append(email_append(g_string_append(mail, "To: "), heading->to), "\r\n");
    append_free_text(mail, "Subject", heading->subject);
    if (heading->unsubscribe_url)
        append_unsubscribe(mail, heading->unsubscribe_url);
    if (heading->thread_id) {
        append_header(mail, "In-Reply-To: <", heading->thread_id, ">\r\n");
        append_header(mail, "References: <", heading->thread_id, ">\r\n");
    }
    append_senders(mail, heading, letter_header(letter, HEADER_FROM_NAME));
    if (!append_own_headers(mail, letter, error))
        return NULL;
    g_string_append(mail, "Auto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n");
    *text_length = parts_append(mail, letter);
    if (*text_length > LIMIT_MAIL) {
        fail(error, EX_DATAERR, "template %s: this data makes a mail of over %d bytes",
             letter->template, LIMIT_MAIL);
        return NULL;
    }
    return g_steal_pointer(&mail);
}
