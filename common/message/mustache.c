#include "message/mustache.h"

#include "base/limits.h"
#include "message/html.h"

/* Nested sections multiply, and may do so without writing a byte. */
enum { MOST_STEPS = 2 * 1000 * 1000, MOST_NAME = 200 };

typedef enum { NODE_TEXT, NODE_VARIABLE, NODE_SECTION, NODE_INVERTED } NodeKind;

typedef struct {
    NodeKind kind;
    char *text;  /* the literal text, or the name */
    char **path; /* the name's dotted parts; none for "." */
    guint end;   /* the node after this one and all that it holds */
    int line;
} Node;

struct Mustache {
    MustacheKind kind;
    char *file;
    GArray *nodes;
};

typedef struct {
    Mustache *mustache;
    const char *source, *at;
    int line;
    guint open[LIMIT_NESTING];
    int depth;
} Parser;

static Node *node_at(const Mustache *mustache, guint index)
{
    return &g_array_index(mustache->nodes, Node, index);
}

static void node_clear(void *node)
{
    g_free(((Node *)node)->text);
    g_strfreev(((Node *)node)->path);
}

void mustache_free(Mustache *mustache)
{
    if (!mustache)
        return;
    g_array_unref(mustache->nodes);
    g_free(mustache->file);
    g_free(mustache);
}

static bool syntax_error(const Mustache *mustache, int line, const char *problem, GError **error)
{
    return fail(error, EX_CONFIG, "%s:%d: %s", mustache->file, line, problem);
}

static void move_to(Parser *parser, const char *place)
{
    for (; parser->at < place; parser->at++)
        parser->line += *parser->at == '\n';
}

static void add_text(Parser *parser, const char *end)
{
    GArray *nodes = parser->mustache->nodes;
    if (end <= parser->at)
        return;
    Node node = {NODE_TEXT, g_strndup(parser->at, end - parser->at), NULL, nodes->len + 1,
                 parser->line};
    g_array_append_val(nodes, node);
    move_to(parser, end);
}

static bool name_valid(const char *name)
{
    size_t length = strlen(name);
    return strcmp(name, ".") == 0 ||
           (length > 0 && length <= MOST_NAME && !strpbrk(name, "{}|#^/ \t\n") && *name != '.' &&
            name[length - 1] != '.' && !strstr(name, ".."));
}

static bool add_named(Parser *parser, NodeKind kind, const char *name, GError **error)
{
    GArray *nodes = parser->mustache->nodes;
    if (!name_valid(name))
        return syntax_error(parser->mustache, parser->line,
                            "a tag must hold one name, as in {{order_no}} or {{buyer.name}}",
                            error);
    if (kind != NODE_VARIABLE) {
        if (parser->depth == LIMIT_NESTING)
            return fail(error, EX_CONFIG, "%s:%d: sections nest more than %d deep",
                        parser->mustache->file, parser->line, LIMIT_NESTING);
        parser->open[parser->depth++] = nodes->len;
    }
    Node node = {kind, g_strdup(name), g_strsplit(*name == '.' ? "" : name, ".", -1),
                 nodes->len + 1, parser->line};
    g_array_append_val(nodes, node);
    return true;
}

static bool close_section(Parser *parser, const char *name, GError **error)
{
    const Mustache *mustache = parser->mustache;
    if (parser->depth == 0)
        return syntax_error(mustache, parser->line, "this {{/...}} closes no section", error);
    Node *section = node_at(mustache, parser->open[--parser->depth]);
    section->end = mustache->nodes->len;
    return strcmp(section->text, name) == 0 ||
           fail(error, EX_CONFIG, "%s:%d: expected {{/%s}}, for the section opened on line %d",
                mustache->file, parser->line, section->text, section->line);
}

static bool add_tag(Parser *parser, char *tag, GError **error)
{
    switch (*tag) {
    case '!':
        return true;
    case '#':
        return add_named(parser, NODE_SECTION, g_strchug(tag + 1), error);
    case '^':
        return add_named(parser, NODE_INVERTED, g_strchug(tag + 1), error);
    case '/':
        return close_section(parser, g_strchug(tag + 1), error);
    case '&':
        return add_named(parser, NODE_VARIABLE, g_strchug(tag + 1), error);
    case '>':
    case '<':
    case '$':
    case '=':
        return syntax_error(parser->mustache, parser->line,
                            "partials, blocks and other delimiters are not supported", error);
    default:
        return add_named(parser, NODE_VARIABLE, tag, error);
    }
}

/* A tag that prints nothing and is alone on its line takes the line with it. */
static void widen_standalone(const Parser *parser, const char **start, const char **end)
{
    const char *before = *start, *after = *end + strspn(*end, " \t");
    while (before > parser->at && (before[-1] == ' ' || before[-1] == '\t'))
        before--;
    if ((before == parser->source || before[-1] == '\n') && (*after == '\n' || !*after)) {
        *start = before;
        *end = after + (*after == '\n');
    }
}

static bool parse_tag(Parser *parser, const char *start, GError **error)
{
    const char *closer = start[2] == '{' ? "}}}" : "}}";
    const char *inside = start + strlen(closer), *end = strstr(inside, closer);
    if (!end) {
        move_to(parser, start);
        return syntax_error(parser->mustache, parser->line, "this {{ is never closed", error);
    }
    g_autofree char *tag = g_strstrip(g_strndup(inside, end - inside));
    end += strlen(closer);
    if (*tag && strchr("!#^/", *tag))
        widen_standalone(parser, &start, &end);
    add_text(parser, start);
    if (!add_tag(parser, tag, error))
        return false;
    move_to(parser, end);
    return true;
}

static bool append_value(const Mustache *mustache, const Node *node, HtmlCursor *cursor,
                         GString *output, const char *value, GError **error)
{
    if (mustache->kind == MUSTACHE_TEXT) {
        g_string_append(output, value);
        return true;
    }
    return html_append(cursor, output, value) ||
           fail(error, EX_CONFIG,
                "%s:%d: {{%s}} stands in a script or among a tag's names, where it cannot be "
                "escaped; put it in text or in an attribute's value",
                mustache->file, node->line, node->text);
}

/* Finds a misplaced variable without waiting for data, by taking every section once. */
static bool check_placement(const Mustache *mustache, GError **error)
{
    g_autoptr(GString) output = g_string_new(NULL);
    HtmlCursor cursor = {0};
    for (guint i = 0; i < mustache->nodes->len; i++) {
        const Node *node = node_at(mustache, i);
        if (node->kind == NODE_TEXT)
            g_string_append(output, node->text);
        else if (node->kind == NODE_VARIABLE &&
                 !append_value(mustache, node, &cursor, output, "x", error))
            return false;
    }
    return true;
}

static bool parse_all(Parser *parser, GError **error)
{
    for (const char *tag; (tag = strstr(parser->at, "{{"));)
        if (!parse_tag(parser, tag, error))
            return false;
    add_text(parser, parser->at + strlen(parser->at));
    if (parser->depth == 0)
        return true;
    const Node *section = node_at(parser->mustache, parser->open[parser->depth - 1]);
    return fail(error, EX_CONFIG, "%s:%d: this section is never closed with {{/%s}}",
                parser->mustache->file, section->line, section->text);
}

Mustache *mustache_parse(const char *source, MustacheKind kind, const char *file, int first_line,
                         GError **error)
{
    Mustache *mustache = g_new(Mustache, 1);
    *mustache = (Mustache){kind, g_strdup(file), g_array_new(false, false, sizeof(Node))};
    g_array_set_clear_func(mustache->nodes, node_clear);
    Parser parser = {.mustache = mustache, .source = source, .at = source, .line = first_line};
    if (parse_all(&parser, error) && check_placement(mustache, error))
        return mustache;
    mustache_free(mustache);
    return NULL;
}

typedef struct Scope {
    const json_t *value;
    const struct Scope *outer;
} Scope;

typedef struct {
    const Mustache *mustache;
    GString *output;
    HtmlCursor cursor;
    int64_t steps;
    GError **error;
} Rendering;

static const json_t *look_up(const Scope *scope, char *const *path)
{
    if (!*path)
        return scope->value;
    const json_t *value = NULL;
    for (; scope && !value; scope = scope->outer)
        value = json_object_get(scope->value, *path);
    while (*++path)
        value = json_object_get(value, *path);
    return value;
}

/* Zero is false, as it is in an SQLite column. */
static bool is_true(const json_t *value)
{
    if (json_is_array(value))
        return json_array_size(value) > 0;
    if (json_is_numeric(value))
        return !json_is_zero(value);
    if (json_is_string(value))
        return json_string_length(value) > 0;
    return json_is_object(value) || json_is_true(value);
}

static bool render_variable(Rendering *rendering, const Node *node, const json_t *value)
{
    const Mustache *mustache = rendering->mustache;
    g_autofree char *text = json_scalar_text(value);
    if (!text)
        return fail(rendering->error, EX_DATAERR, "%s:%d: {{%s}} %s", mustache->file, node->line,
                    node->text,
                    !value || json_is_null(value) ? "has no value in the data"
                                                  : "is a list or an object, and needs a section");
    return append_value(mustache, node, &rendering->cursor, rendering->output, text,
                        rendering->error);
}

static bool take_step(Rendering *rendering)
{
    if (rendering->output->len > LIMIT_MAIL)
        return fail(rendering->error, EX_DATAERR, "%s: this data makes a mail of over %d bytes",
                    rendering->mustache->file, LIMIT_MAIL);
    return ++rendering->steps <= MOST_STEPS ||
           fail(rendering->error, EX_DATAERR, "%s: this data makes its sections take over %d steps",
                rendering->mustache->file, MOST_STEPS);
}

static bool render_range(Rendering *rendering, guint first, guint end, const Scope *scope);

static bool render_node(Rendering *rendering, guint index, const Scope *scope)
{
    const Node *node = node_at(rendering->mustache, index);
    if (node->kind == NODE_TEXT) {
        g_string_append(rendering->output, node->text);
        return true;
    }
    const json_t *value = look_up(scope, node->path);
    if (node->kind == NODE_VARIABLE)
        return render_variable(rendering, node, value);
    if (node->kind == NODE_INVERTED)
        return is_true(value) || render_range(rendering, index + 1, node->end, scope);
    size_t count = json_is_array(value) ? json_array_size(value) : is_true(value);
    for (size_t i = 0; i < count; i++) {
        Scope inner = {json_is_array(value) ? json_array_get(value, i) : value, scope};
        if (!render_range(rendering, index + 1, node->end, &inner))
            return false;
    }
    return true;
}

static bool render_range(Rendering *rendering, guint first, guint end, const Scope *scope)
{
    for (guint i = first; i < end; i = node_at(rendering->mustache, i)->end)
        if (!take_step(rendering) || !render_node(rendering, i, scope))
            return false;
    return take_step(rendering);
}

GString *mustache_render(const Mustache *mustache, const json_t *data, GError **error)
{
    g_autoptr(GString) output = g_string_new(NULL);
    Rendering rendering = {.mustache = mustache, .output = output, .error = error};
    if (!render_range(&rendering, 0, mustache->nodes->len, &(Scope){data, NULL}))
        return NULL;
    return g_steal_pointer(&output);
}

void mustache_check(const Mustache *mustache, const char *const *fields, GPtrArray *defects)
{
    for (guint i = 0; i < mustache->nodes->len;) {
        const Node *node = node_at(mustache, i);
        if (node->path && !(node->path[0] && g_strv_contains(fields, node->path[0])))
            g_ptr_array_add(defects, g_strdup_printf("%s:%d: \"%s\" is not among the \"fields\" "
                                                     "that this message may use",
                                                     mustache->file, node->line, node->text));
        /* A name within a section may belong to the section's value. */
        i = node->kind == NODE_SECTION ? node->end : i + 1;
    }
}
