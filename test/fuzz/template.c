/* The input is the template, a value and the sender. The mail must stay well formed. */
#include "message/mime.h"
#include "message/mustache.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static GString *render(MustacheKind kind, const char *source)
{
    g_autoptr(json_t) data =
        json_pack("{ss s[i{ss}] s{sb}}", "v", source, "l", 1, "v", "\"<", "o", "p", true);
    g_autoptr(Mustache) mustache = mustache_parse(source, kind, "fuzz", 1, NULL);
    return mustache ? mustache_render(mustache, data, NULL) : NULL;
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

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *source =
        size ? g_utf8_make_valid((const char *)bytes, (gssize)size) : g_strdup("");
    g_auto(Letter) letter = {"fuzz", NULL, render(MUSTACHE_TEXT, source),
                             render(MUSTACHE_HTML, source)};
    if (!letter.text)
        return 0;
    g_autofree char *subject = subject_line(source);
    g_auto(Letterhead) given = {0};
    bool ascii = g_str_is_ascii(source) && letterhead_make(&given, source, source, NULL);
    Letterhead letterhead = {.headers = ascii ? given.headers : ""};
    Heading heading = {&letterhead, "a@example.com", "1@example.com", subject, NULL, 0};
    g_autoptr(GString) mail = mime_write(&heading, &letter, NULL);
    if (mail)
        check_lines(mail);
    return 0;
}
