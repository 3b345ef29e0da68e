/* The input is the template, its partial, a value, a file's name and the sender. The mail must stay
 * well formed. */
#include "fuzz.h"

#include "message/attachment.h"
#include "message/locale.h"
#include "message/mime.h"

static char *read_partial(void *source, const char *name, char **file, GError **error G_GNUC_UNUSED)
{
    *file = g_strdup(name);
    return g_strdup(g_str_equal(name, "self") ? source : " {{$v}}\n  {{v}}\n {{/v}}\n");
}

static void check_lines(const GString *mail)
{
    g_assert(g_str_is_ascii(mail->str) && strlen(mail->str) == mail->len);
    for (const char *line = mail->str; *line; line += 2) {
        size_t length = strcspn(line, "\r\n");
        line += length;
        g_assert(length <= 998 && line[0] == '\r' && line[1] == '\n');
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *source =
        size ? g_utf8_make_valid((const char *)data, (gssize)size) : g_strdup("");
    locale_fit(source, source);
    g_autofree char *text =
        g_strconcat(strchr(source, ':') ? "" : "X-V: {{v}}\nFrom-Name: {{v}}\n\n", source, NULL);
    g_autofree char *whole = g_strconcat("Subject: {{v}}\n", text, NULL);
    Form form = {0};
    g_autoptr(json_t) values =
        json_pack("{ss s[i{ss}] s{sb}}", "v", source, "l", 1, "v", "\"<", "o", "p", true);
    g_auto(Letter) letter = {"fuzz", .attachments = attachments_new()};
    form.html =
        mustache_parse(&(MustacheSource){source, true, "fuzz", 1, read_partial, source}, NULL);
    bool rendered =
        form_parse(&form, (MustacheSource){whole, false, "fuzz", 1, read_partial, source}, NULL) &&
        form_render(&form, values, &letter, NULL, NULL);
    form_clear(&form);
    if (!rendered)
        return 0;
    g_autoptr(GBytes) content = g_bytes_new(data, size);
    attachments_add(letter.attachments, source, NULL, content, NULL);
    attachments_add(letter.attachments, "typed", source, content, NULL);
    g_autofree char *subject = subject_line(source);
    g_auto(Letterhead) given = {0};
    bool ascii = g_str_is_ascii(source) && letterhead_make(&given, source, source, NULL);
    Letterhead plain = {"a@example.com", "", ""};
    Heading heading = {ascii ? &given : &plain, "a@example.com", "1@example.com",
                       .subject = subject};
    g_autofree char *name = NULL;
    g_autofree char *reply_to = g_str_is_ascii(source) ? mailbox_read(source, &name) : NULL;
    heading.reply_to = reply_to;
    heading.reply_name = name;
    g_autoptr(GString) mail = mime_write(&heading, &letter, &(size_t){0}, NULL);
    if (mail)
        check_lines(mail);
    return 0;
}
