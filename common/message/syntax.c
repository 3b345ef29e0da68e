#include "message/syntax.h"

#include "base/limits.h"

#define BLANKS " \t"

enum { MOST_NAME = 200 };

typedef struct {
    guint index;
    size_t outer_margin;
} Opening;

typedef struct {
    Syntax *syntax;
    bool images;
    const char *source, *at;
    int line;
    size_t margin; /* the indentation of the block that is being read, which its lines lose */
    Opening open[LIMIT_NESTING];
    int depth;
    GError **error;
} Parser;

/* A tag's place in the source. Its line's start and end are NULL where more than blanks lie
 * between. */
typedef struct {
    const char *start, *end;
    const char *line_start, *line_end;
} Span;

static void tag_clear(void *pointer)
{
    Tag *tag = pointer;
    g_free(tag->text);
    g_free(tag->indent);
    g_strfreev(tag->path);
}

void syntax_free(Syntax *syntax)
{
    if (!syntax)
        return;
    g_array_unref(syntax->tags);
    g_free(syntax->file);
    g_free(syntax);
}

static bool syntax_error(const Parser *parser, const char *problem)
{
    return fail(parser->error, EX_CONFIG, "%s:%d: %s", parser->syntax->file, parser->line, problem);
}

static void move_to(Parser *parser, const char *place)
{
    for (; parser->at < place; parser->at++)
        parser->line += *parser->at == '\n';
}

/* Takes the text. */
static Tag *add(Parser *parser, TagKind kind, char *text)
{
    GArray *tags = parser->syntax->tags;
    Tag tag = {kind, text, strlen(text), .end = tags->len + 1, .line = parser->line};
    g_array_append_val(tags, tag);
    return tag_at(parser->syntax, tags->len - 1);
}

static bool begins_line(const Parser *parser, const char *place)
{
    return place == parser->source || place[-1] == '\n';
}

static void add_literal(Parser *parser, const char *end)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = parser->at; at < end;) {
        if (begins_line(parser, at))
            at += MIN(strspn(at, BLANKS), MIN(parser->margin, (size_t)(end - at)));
        const char *newline = memchr(at, '\n', end - at), *next = newline ? newline + 1 : end;
        g_string_append_len(text, at, next - at);
        at = next;
    }
    if (text->len)
        add(parser, TAG_TEXT, g_strdup(text->str));
    move_to(parser, end);
}

/* Whether the template's text, which ends here, ends with an attribute's "=" or with "url(". */
static bool awaits_link(const char *start, const char *end)
{
    enum { LOOK_BACK = 80 };
    g_autofree char *tail =
        g_strndup(end - MIN(end - start, LOOK_BACK), MIN(end - start, LOOK_BACK));
    return g_regex_match_simple("(?:(?:^|[\\s\"'])[\\w:-]+\\s*=|url\\()\\s*\\z", tail,
                                G_REGEX_RAW | G_REGEX_CASELESS, 0);
}

/* The name in the next src="cid:NAME" or url(cid:NAME) before `end`, and what may close it. */
static const char *find_image(const Parser *parser, const char *end, const char **closers)
{
    static const char *const quotes[][2] = {
        {"\"", "\"\n"}, {"'", "'\n"}, {"&quot;", "&\n"}, {"", " \t\n>)"}};
    for (const char *at = parser->at; (at = memchr(at, ':', end - at)); at++) {
        if (at - parser->at <= 3 || g_ascii_strncasecmp(at - 3, "cid", 3) != 0)
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(quotes); i++) {
            ptrdiff_t lead = (ptrdiff_t)(strlen(quotes[i][0]) + strlen("cid"));
            *closers = quotes[i][1];
            if (at - parser->at > lead &&
                strncmp(at - lead, quotes[i][0], strlen(quotes[i][0])) == 0 &&
                awaits_link(parser->at, at - lead))
                return at + 1;
        }
    }
    return NULL;
}

static bool add_text(Parser *parser, const char *end)
{
    const char *closers = NULL;
    for (const char *name; parser->images && (name = find_image(parser, end, &closers));) {
        add_literal(parser, name);
        const char *name_end = name + strcspn(name, closers);
        char *file = name_end > name && name_end <= end
                         ? g_uri_unescape_segment(name, name_end, NULL)
                         : NULL;
        if (!file)
            return syntax_error(parser, "cid: must be followed by a file's name, without a tag");
        add(parser, TAG_IMAGE, file);
        move_to(parser, name_end);
    }
    add_literal(parser, end);
    return true;
}

static bool name_valid(TagKind kind, const char *name)
{
    size_t length = strlen(name);
    if (strcmp(name, ".") == 0)
        return kind < TAG_PARTIAL;
    return length > 0 && length <= MOST_NAME && !strpbrk(name, "{}|#^ \t\n") && *name != '.' &&
           name[length - 1] != '.' && !strstr(name, "..") &&
           (kind == TAG_PARTIAL ? !strchr("/*", *name) : !strchr(name, '/'));
}

static Tag *add_named(Parser *parser, TagKind kind, const char *name, bool opens)
{
    if (!name_valid(kind, name)) {
        syntax_error(parser, "a tag must hold one name, as in {{order_no}} or {{buyer.name}}");
        return NULL;
    }
    if (opens && parser->depth == LIMIT_NESTING) {
        fail(parser->error, EX_CONFIG, "%s:%d: sections nest more than %d deep",
             parser->syntax->file, parser->line, LIMIT_NESTING);
        return NULL;
    }
    if (opens)
        parser->open[parser->depth++] = (Opening){parser->syntax->tags->len, parser->margin};
    Tag *tag = add(parser, kind, g_strdup(name));
    if (kind < TAG_PARTIAL)
        tag->path = g_strsplit(*name == '.' ? "" : name, ".", -1);
    return tag;
}

/* The open tag that is so many levels out, or NULL. */
static Tag *enclosing(const Parser *parser, int levels)
{
    return parser->depth < levels
               ? NULL
               : tag_at(parser->syntax, parser->open[parser->depth - levels].index);
}

static bool is_kind(const Tag *tag, TagKind kind)
{
    return tag && tag->kind == kind;
}

static char *indent_of(const Parser *parser, const char *line)
{
    size_t blanks = strspn(line, BLANKS), lost = MIN(blanks, parser->margin);
    return g_strndup(line + lost, blanks - lost);
}

/* A tag that prints nothing and is alone on its line takes the line with it. */
static bool take_line(Span *span)
{
    if (!span->line_start || !span->line_end)
        return false;
    span->start = span->line_start;
    span->end = span->line_end;
    return true;
}

static bool open_partial(Parser *parser, Span *span, const char *name, bool parent)
{
    bool standalone = !parent && take_line(span);
    bool indented = standalone || (parent && span->line_start);
    Tag *tag = add_text(parser, indented ? span->line_start : span->start)
                   ? add_named(parser, TAG_PARTIAL, name, parent)
                   : NULL;
    if (tag && indented) {
        tag->indent = indent_of(parser, span->line_start);
        tag->standalone = standalone;
    }
    return tag != NULL;
}

/* A block's text loses its own indentation, and gains that of the place where it is put. */
static bool open_block(Parser *parser, Span *span, const char *name)
{
    bool replaces = is_kind(enclosing(parser, 1), TAG_PARTIAL);
    bool standalone = span->line_end && (span->line_start || replaces);
    if (standalone)
        span->end = span->line_end;
    Tag *tag = add_text(parser, span->line_start ? span->line_start : span->start)
                   ? add_named(parser, TAG_BLOCK, name, true)
                   : NULL;
    const char *first_line = standalone ? span->line_end : span->line_start;
    if (tag && first_line) {
        tag->indent = indent_of(parser, first_line);
        tag->standalone = standalone;
        parser->margin = MAX(parser->margin, strspn(first_line, BLANKS));
    }
    return tag != NULL;
}

/* What a parent holds beside its blocks is ignored, and so does not count as sharing a line. */
static bool close_tag(Parser *parser, Span *span, const char *name)
{
    Tag *opened = enclosing(parser, 1);
    if (is_kind(opened, TAG_PARTIAL)) {
        opened->standalone = opened->indent && span->line_end;
        span->end = opened->standalone ? span->line_end : span->end;
    } else if (is_kind(enclosing(parser, 2), TAG_PARTIAL) && span->line_start) {
        span->start = span->line_start;
    } else {
        take_line(span);
    }
    if (!add_text(parser, span->start))
        return false;
    opened = enclosing(parser, 1); /* the array may have moved */
    if (!opened)
        return syntax_error(parser, "this {{/...}} closes no section");
    opened->end = parser->syntax->tags->len;
    parser->margin = parser->open[--parser->depth].outer_margin;
    return strcmp(opened->text, name) == 0 ||
           fail(parser->error, EX_CONFIG,
                "%s:%d: expected {{/%s}}, for the section opened on line %d", parser->syntax->file,
                parser->line, opened->text, opened->line);
}

static bool add_tag(Parser *parser, Span *span, const char *tag)
{
    const char *name = *tag && strchr("#^/&><$", *tag) ? tag + 1 + strspn(tag + 1, " \t\n") : tag;
    switch (*tag) {
    case '!':
        take_line(span);
        return add_text(parser, span->start);
    case '#':
    case '^':
        take_line(span);
        return add_text(parser, span->start) &&
               add_named(parser, *tag == '#' ? TAG_SECTION : TAG_INVERTED, name, true);
    case '/':
        return close_tag(parser, span, name);
    case '>':
    case '<':
        return open_partial(parser, span, name, *tag == '<');
    case '$':
        return open_block(parser, span, name);
    case '=':
        move_to(parser, span->start);
        return syntax_error(parser, "other delimiters are not supported");
    default:
        return add_text(parser, span->start) && add_named(parser, TAG_VARIABLE, name, false);
    }
}

static Span span_of(const Parser *parser, const char *start, const char *end)
{
    const char *before = start, *after = end + strspn(end, BLANKS);
    while (before > parser->at && strchr(BLANKS, before[-1]))
        before--;
    after += after[0] == '\r' && after[1] == '\n';
    return (Span){start, end, begins_line(parser, before) ? before : NULL,
                  *after == '\n' || !*after ? after + (*after == '\n') : NULL};
}

static bool parse_tag(Parser *parser, const char *start)
{
    const char *closer = start[2] == '{' ? "}}}" : "}}";
    const char *inside = start + strlen(closer), *end = strstr(inside, closer);
    if (!end) {
        move_to(parser, start);
        return syntax_error(parser, "this {{ is never closed");
    }
    g_autofree char *tag = g_strstrip(g_strndup(inside, end - inside));
    Span span = span_of(parser, start, end + strlen(closer));
    if (!add_tag(parser, &span, tag))
        return false;
    move_to(parser, span.end);
    return true;
}

static bool parse_all(Parser *parser)
{
    for (const char *tag; (tag = strstr(parser->at, "{{"));)
        if (!parse_tag(parser, tag))
            return false;
    if (!add_text(parser, parser->at + strlen(parser->at)))
        return false;
    const Tag *open = enclosing(parser, 1);
    return !open ||
           fail(parser->error, EX_CONFIG, "%s:%d: this section is never closed with {{/%s}}",
                parser->syntax->file, open->line, open->text);
}

Syntax *syntax_parse(const char *source, bool images, const char *file, int first_line,
                     GError **error)
{
    Syntax *syntax = g_new(Syntax, 1);
    *syntax = (Syntax){g_strdup(file), g_array_new(false, false, sizeof(Tag))};
    g_array_set_clear_func(syntax->tags, tag_clear);
    Parser parser = {syntax, images, source, source, first_line, .error = error};
    if (parse_all(&parser))
        return syntax;
    syntax_free(syntax);
    return NULL;
}
