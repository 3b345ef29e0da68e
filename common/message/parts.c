#include "message/parts.h"

#include "message/attachment.h"

enum { MOST_LINE = 998, ENCODED_LINE = 76, BASE64_LINE_BYTES = 57, NAME_PIECE = 50 };

/* Neither encoding can produce "=_", and a text that holds a boundary is encoded. */
#define BOUNDARY "=_"

static const char *const KINDS[] = {"mixed", "alternative", "related", NULL};

/* Lengthens the mail for the caller to write into. */
static char *make_room(GString *mail, size_t size)
{
    size_t start = mail->len;
    return g_string_set_size(mail, start + size)->str + start;
}

static bool holds_boundary(const char *text)
{
    for (const char *at = text; (at = strstr(at, "--" BOUNDARY)); at++)
        for (const char *const *kind = KINDS; *kind; kind++)
            if (g_str_has_prefix(at + strlen("--" BOUNDARY), *kind))
                return true;
    return false;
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
    return text->len - line_start <= MOST_LINE && !holds_boundary(text->str);
}

static void append_quoted_printable(GString *mail, const char *line, size_t length)
{
    static const char hex[] = "0123456789ABCDEF";
    char *to = make_room(mail, 4 * length), *line_start = to;
    for (const guchar *at = (const guchar *)line, *end = at + length; at < end; at++) {
        bool plain = (*at > ' ' && *at <= '~' && *at != '=') || (*at == ' ' && at + 1 < end);
        if (to - line_start + (plain ? 1 : 3) >= ENCODED_LINE)
            line_start = to = mempcpy(to, "=\r\n", 3);
        if (plain)
            *to++ = (char)*at;
        else
            to = mempcpy(to, (char[]){'=', hex[*at >> 4], hex[*at & 0xf]}, 3);
    }
    g_string_truncate(mail, to - mail->str);
}

/* Each line gets CRLF, whether it ended with CRLF, CR, LF or nothing. */
static void append_text(GString *mail, const char *subtype, const GString *text)
{
    bool plain = fits_7bit(text);
    g_string_append(g_string_append(mail, "Content-Type: text/"), subtype);
    g_string_append(mail, "; charset=UTF-8\r\nContent-Transfer-Encoding: ");
    g_string_append(mail, plain ? "7bit\r\n\r\n" : "quoted-printable\r\n\r\n");
    for (const char *at = text->str; *at;) {
        size_t length = strcspn(at, "\r\n");
        if (plain)
            g_string_append_len(mail, at, (gssize)length);
        else
            append_quoted_printable(mail, at, length);
        g_string_append_len(mail, "\r\n", 2);
        at += length;
        at += *at == '\r';
        at += *at == '\n';
    }
}

static size_t base64_size(size_t size)
{
    return (size / BASE64_LINE_BYTES + 1) * (ENCODED_LINE + 2);
}

static void append_base64(GString *mail, GBytes *content)
{
    static const char digits[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/";
    size_t size = 0;
    const guchar *bytes = g_bytes_get_data(content, &size);
    char *to = make_room(mail, base64_size(size));
    for (size_t at = 0; at < size;) {
        for (size_t end = MIN(at + BASE64_LINE_BYTES, size); at < end; at += 3) {
            bool two = at + 1 < size, three = at + 2 < size;
            guint group =
                bytes[at] << 16 | (two ? bytes[at + 1] << 8 : 0) | (three ? bytes[at + 2] : 0);
            *to++ = digits[group >> 18];
            *to++ = digits[group >> 12 & 63];
            *to++ = (char)(two ? digits[group >> 6 & 63] : '=');
            *to++ = (char)(three ? digits[group & 63] : '=');
        }
        to = mempcpy(to, "\r\n", 2);
    }
    g_string_truncate(mail, to - mail->str);
}

/* As RFC 2231 has it, but with whole characters in each piece, as some readers need. */
static void append_name(GString *mail, const char *parameter, const char *name)
{
    if (g_str_is_ascii(name) && !strchr(name, '"') && !strstr(name, "=?")) {
        g_string_append_printf(mail, ";\r\n %s=\"%s\"", parameter, name);
        return;
    }
    for (int piece = 0; *name; piece++) {
        g_autoptr(GString) escaped = g_string_new(piece ? "" : "UTF-8''");
        for (; *name && escaped->len < NAME_PIECE; name = g_utf8_next_char(name)) {
            g_autofree char *character = g_strndup(name, g_utf8_next_char(name) - name);
            g_string_append_uri_escaped(escaped, character, NULL, false);
        }
        if (piece == 0 && !*name)
            g_string_append_printf(mail, ";\r\n %s*=%s", parameter, escaped->str);
        else
            g_string_append_printf(mail, ";\r\n %s*%d*=%s", parameter, piece, escaped->str);
    }
}

static void append_file(GString *mail, const Attachment *file)
{
    g_string_append(g_string_append(mail, "Content-Type: "), file->type);
    if (!strcasestr(file->type, "name="))
        append_name(mail, "name", file->name);
    g_string_append(mail, "\r\nContent-Disposition: ");
    g_string_append(mail, file->id ? "inline" : "attachment");
    append_name(mail, "filename", file->name);
    if (file->id)
        g_string_append_printf(mail, "\r\nContent-ID: <%s>", file->id);
    g_string_append(mail, "\r\nContent-Transfer-Encoding: base64\r\n\r\n");
    append_base64(mail, file->content);
}

/* `end` is "--" for the last. */
static void append_boundary(GString *mail, const char *kind, const char *end)
{
    g_string_append(g_string_append(mail, "\r\n--" BOUNDARY), kind);
    g_string_append(g_string_append(mail, end), "\r\n");
}

static void open_multipart(GString *mail, const char *kind, const char *more)
{
    g_string_append_printf(mail, "Content-Type: multipart/%s; boundary=\"" BOUNDARY "%s\"%s\r\n",
                           kind, kind, more);
    append_boundary(mail, kind, "");
}

static bool has_files(const Letter *letter, bool shown)
{
    for (guint i = 0; i < letter->attachments->len; i++)
        if ((((Attachment *)letter->attachments->pdata[i])->id != NULL) == shown)
            return true;
    return false;
}

static void close_with_files(GString *mail, const char *kind, const Letter *letter, bool shown)
{
    for (guint i = 0; i < letter->attachments->len; i++) {
        const Attachment *file = letter->attachments->pdata[i];
        if ((file->id != NULL) == shown) {
            append_boundary(mail, kind, "");
            append_file(mail, file);
        }
    }
    append_boundary(mail, kind, "--");
}

size_t parts_size(const Letter *letter)
{
    enum { HEADERS = 1024 };
    size_t size = HEADERS + (letter->text->len + (letter->html ? letter->html->len : 0)) * 5 / 4;
    for (guint i = 0; i < letter->attachments->len; i++)
        size +=
            HEADERS +
            base64_size(g_bytes_get_size(((Attachment *)letter->attachments->pdata[i])->content));
    return size;
}

/* mixed(alternative(text, related(HTML, images)), files), without any level that is not needed. */
size_t parts_append(GString *mail, const Letter *letter)
{
    bool attached = has_files(letter, false), shown = has_files(letter, true);
    if (attached)
        open_multipart(mail, "mixed", "");
    if (letter->html)
        open_multipart(mail, "alternative", "");
    append_text(mail, "plain", letter->text);
    if (letter->html) {
        append_boundary(mail, "alternative", "");
        if (shown)
            open_multipart(mail, "related", "; type=\"text/html\"");
        append_text(mail, "html", letter->html);
    }
    size_t text_length = mail->len;
    if (shown)
        close_with_files(mail, "related", letter, true);
    if (letter->html)
        append_boundary(mail, "alternative", "--");
    if (attached)
        close_with_files(mail, "mixed", letter, false);
    return text_length;
}
