#include "message/html.h"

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
    return g_strv_contains(links, name) ? HTML_URL_START : HTML_PLAIN;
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
    if (cursor->quote ? c == cursor->quote : c == '>' || g_ascii_isspace(c))
        cursor->state = c == '>' ? HTML_TEXT : HTML_TAG;
    else if (cursor->attribute == HTML_URL_START && !g_ascii_isspace(c))
        cursor->attribute = HTML_URL_PATH;
    if (cursor->attribute == HTML_URL_PATH && (c == '?' || c == '#'))
        cursor->attribute = HTML_URL_QUERY;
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

static void append_entities(GString *document, const char *value, bool unquoted)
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

static bool scheme_harmless(const char *url)
{
    static const char *const schemes[] = {"http", "https", "mailto", "tel", "sms", NULL};
    size_t length = strcspn(url, ":/?#");
    g_autofree char *scheme = g_ascii_strdown(url, (gssize)length);
    return url[length] != ':' || g_strv_contains(schemes, scheme);
}

/* The value in the language of `content`, or NULL if it needs no change. */
static char *content_escape(HtmlContent content, const char *value)
{
    if (content == HTML_STYLE)
        return style_escape(value);
    if (content == HTML_URL_PATH)
        return g_uri_escape_string(value, "/@+", false);
    if (content == HTML_URL_QUERY || (content == HTML_URL_START && !scheme_harmless(value)))
        return g_uri_escape_string(value, NULL, false);
    return NULL;
}

bool html_append(HtmlCursor *cursor, GString *document, const char *value)
{
    for (; cursor->read < document->len; cursor->read++)
        read_byte(cursor, document->str + cursor->read);
    bool in_value = cursor->state == HTML_BEFORE_VALUE || cursor->state == HTML_VALUE;
    HtmlContent content = in_value ? cursor->attribute : cursor->element;
    if ((!in_value && cursor->state != HTML_TEXT) || content == HTML_SCRIPT)
        return false;
    /* An empty value without quotes would swallow the next attribute. */
    if (cursor->state == HTML_BEFORE_VALUE && !*value)
        value = " ";
    g_autofree char *escaped = content_escape(content, value);
    append_entities(document, escaped ? escaped : value, in_value && !cursor->quote);
    return true;
}
