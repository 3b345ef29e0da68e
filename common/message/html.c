#include "message/html.h"

#include "message/link.h"

static HtmlContent element_content(const char *name)
{
    if (strcmp(name, "script") == 0)
        return HTML_SCRIPT;
    return strcmp(name, "style") == 0 ? HTML_STYLE : HTML_PLAIN;
}

static HtmlContent attribute_content(const char *name)
{
    static const char *const links[] = {"action", "background", "cite",       "data",
                                        "href",   "formaction", "poster",     "src",
                                        "srcset", "longdesc",   "xlink:href", NULL};
    if (g_str_has_prefix(name, "on") || strcmp(name, "srcdoc") == 0)
        return HTML_SCRIPT;
    if (strcmp(name, "style") == 0)
        return HTML_STYLE;
    return g_strv_contains(links, name) ? HTML_URL : HTML_PLAIN;
}

static void name_add(HtmlCursor *cursor, char c)
{
    size_t length = strlen(cursor->name);
    if (length + 1 < sizeof cursor->name) {
        cursor->name[length] = g_ascii_tolower(c);
        cursor->name[length + 1] = '\0';
    }
}

/* A comment is read as text, since mail clients obey the markup within <!--[if mso]>. */
static void read_tag_name(HtmlCursor *cursor, char c)
{
    if (!cursor->name[0] && !g_ascii_isalpha(c)) {
        if (c == '/')
            cursor->element = HTML_PLAIN;
        cursor->state = c == '<' ? HTML_TAG_NAME : HTML_TEXT;
    } else if (c == '>' || c == '/' || g_ascii_isspace(c)) {
        cursor->element = element_content(cursor->name);
        cursor->state = c == '>' ? HTML_TEXT : HTML_TAG;
    } else {
        name_add(cursor, c);
    }
}

static void read_tag(HtmlCursor *cursor, char c)
{
    if (c == '>') {
        cursor->state = HTML_TEXT;
    } else if (c == '=') {
        cursor->attribute = attribute_content(cursor->name);
        cursor->quote = '\0';
        cursor->state = HTML_BEFORE_VALUE;
    } else if (c == '/' || g_ascii_isspace(c)) {
        cursor->state = HTML_TAG;
    } else {
        if (cursor->state == HTML_TAG)
            cursor->name[0] = '\0';
        name_add(cursor, c);
        cursor->state = HTML_ATTRIBUTE;
    }
}

static void read_value(HtmlCursor *cursor, char c)
{
    cursor->state = HTML_VALUE;
    cursor->value_length++;
    if (cursor->quote ? c == cursor->quote : c == '>' || g_ascii_isspace(c)) {
        cursor->state = c == '>' ? HTML_TEXT : HTML_TAG;
        cursor->value_length = 0;
    }
}

/* Within a script or a style sheet, only its own end tag is markup. */
static bool opens_tag(const HtmlCursor *cursor, const char *at)
{
    const char *end = cursor->element == HTML_SCRIPT ? "</script" : "</style";
    return *at == '<' &&
           (cursor->element == HTML_PLAIN || g_ascii_strncasecmp(at, end, strlen(end)) == 0);
}

static void read_byte(HtmlCursor *cursor, const char *at)
{
    switch (cursor->state) {
    case HTML_TEXT:
        if (opens_tag(cursor, at)) {
            cursor->name[0] = '\0';
            cursor->state = HTML_TAG_NAME;
        }
        break;
    case HTML_TAG_NAME:
        read_tag_name(cursor, *at);
        break;
    case HTML_TAG:
    case HTML_ATTRIBUTE:
        read_tag(cursor, *at);
        break;
    case HTML_BEFORE_VALUE:
        if (*at == '"' || *at == '\'') {
            cursor->quote = *at;
            cursor->state = HTML_VALUE;
        } else if (!g_ascii_isspace(*at)) {
            read_value(cursor, *at);
        }
        break;
    case HTML_VALUE:
        read_value(cursor, *at);
        break;
    }
}

void html_append_entities(GString *document, const char *value, bool unquoted)
{
    static const char *const entities[] = {
        ['"'] = "&quot;", ['&'] = "&amp;", ['\''] = "&#39;", ['<'] = "&lt;", ['>'] = "&gt;"};
    for (const guchar *at = (const guchar *)value; *at; at++) {
        if (*at < G_N_ELEMENTS(entities) && entities[*at])
            g_string_append(document, entities[*at]);
        else if (unquoted && (*at <= ' ' || *at == '`'))
            g_string_append_printf(document, "&#%d;", *at);
        else
            g_string_append_c(document, (char)*at);
    }
}

/* Lets a colour, a length or a font's name through, and no further rule or url(). */
static char *style_escape(const char *value)
{
    GString *escaped = g_string_new(NULL);
    for (const guchar *at = (const guchar *)value; *at; at++) {
        if (*at >= 0x80 || g_ascii_isalnum(*at) || strchr(" #%,-.", *at))
            g_string_append_c(escaped, (char)*at);
        else
            g_string_append_printf(escaped, "\\%06x", *at);
    }
    return g_string_free(escaped, false);
}

static bool same_place(const HtmlCursor *one, const HtmlCursor *other)
{
    return one->state == other->state && one->element == other->element &&
           one->attribute == other->attribute && one->value_length == other->value_length &&
           one->quote == other->quote && g_str_equal(one->name, other->name);
}

void html_pass(HtmlCursor *cursor, const char *markup, size_t length, HtmlPassage *passage)
{
    if (passage && passage->length == length && same_place(cursor, &passage->from)) {
        *cursor = passage->to;
        return;
    }
    HtmlCursor from = *cursor;
    for (size_t i = 0; i < length; i++)
        read_byte(cursor, markup + i);
    if (passage)
        *passage = (HtmlPassage){length, from, *cursor};
}

EscapeResult html_append(HtmlCursor *cursor, GString *document, const char *value,
                         const char *after)
{
    bool in_value = cursor->state == HTML_BEFORE_VALUE || cursor->state == HTML_VALUE;
    HtmlContent content = in_value ? cursor->attribute : cursor->element;
    if ((!in_value && cursor->state != HTML_TEXT) || content == HTML_SCRIPT)
        return ESCAPE_BAD_PLACE;
    /* An empty value without quotes would swallow the next attribute. */
    if (cursor->state == HTML_BEFORE_VALUE && !*value)
        value = " ";
    size_t start = document->len;
    g_autofree char *styled = content == HTML_STYLE ? style_escape(value) : NULL;
    g_autoptr(GString) linked = content == HTML_URL ? g_string_new(NULL) : NULL;
    if (linked && !link_append(linked, document->str + start - cursor->value_length, value, after))
        return ESCAPE_BAD_HOST;
    if (styled || linked)
        value = styled ? styled : linked->str;
    html_append_entities(document, value, in_value && !cursor->quote);
    if (in_value)
        html_pass(cursor, document->str + start, document->len - start, NULL);
    return ESCAPE_DONE;
}
