#include "message/mustache.h"

#include "base/limits.h"
#include "message/link.h"
#include "message/syntax.h"

/* Nested sections multiply, and may do so without writing a byte. */
enum { MOST_STEPS = 2 * 1000 * 1000, MOST_DEPTH = 8 * LIMIT_NESTING, MOST_PLAIN_ID = 60 };

struct Mustache {
    bool html;
    GPtrArray *files; /* of Syntax: the template, then its partials */
    size_t last_size; /* of its output */
};

typedef struct Scope {
    const json_t *value;
    const struct Scope *outer;
} Scope;

/* A partial's tag that is being expanded. */
typedef struct Call {
    const Syntax *syntax;
    guint index;
    const struct Call *outer;
} Call;

/* All that a tag's meaning depends on. */
typedef struct {
    const Syntax *syntax;
    const Scope *scope;
    const Call *call;
} Setting;

typedef struct {
    const Mustache *mustache;
    TemplateEscape *escape;
    GString *output;
    GPtrArray *images;
    HtmlCursor cursor;
    GString *indent; /* goes before each line of the template's own text */
    bool line_begins;
    int64_t steps;
    int depth;
    GError **error;

    /* A survey has no data. It takes every section once, to find faults before any mail does. */
    bool survey;
    const char *const *fields;
    GPtrArray *defects;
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

char *image_id(const char *name)
{
    size_t plain = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-/");
    return !name[plain] && plain <= MOST_PLAIN_ID
               ? g_strdup(name)
               : g_compute_checksum_for_string(G_CHECKSUM_SHA1, name, -1);
}

static void write_markup(Rendering *rendering, const char *text, size_t length,
                         HtmlPassage *passage)
{
    g_string_append_len(rendering->output, text, (gssize)length);
    if (rendering->mustache->html)
        html_pass(&rendering->cursor, text, length, passage);
}

static void write_indent(Rendering *rendering)
{
    if (rendering->line_begins && rendering->indent->len)
        write_markup(rendering, rendering->indent->str, rendering->indent->len, NULL);
    rendering->line_begins = false;
}

static void render_text(Rendering *rendering, Tag *tag)
{
    const GString *indent = rendering->indent;
    GString *output = rendering->output;
    write_indent(rendering);
    size_t start = output->len;
    const char *at = tag->text, *end = at + tag->length;
    for (const char *newline;
         indent->len && output->len <= LIMIT_MAIL && (newline = memchr(at, '\n', end - at - 1));
         at = newline + 1) {
        g_string_append_len(output, at, newline + 1 - at);
        g_string_append_len(output, indent->str, (gssize)indent->len);
    }
    g_string_append_len(output, at, end - at);
    rendering->line_begins = end[-1] == '\n';
    if (rendering->mustache->html)
        html_pass(&rendering->cursor, output->str + start, output->len - start, &tag->passage);
}

static void render_image(Rendering *rendering, const Tag *tag)
{
    g_autofree char *id = image_id(tag->text);
    write_markup(rendering, id, strlen(id), NULL);
    if (rendering->images &&
        !g_ptr_array_find_with_equal_func(rendering->images, tag->text, g_str_equal, NULL))
        g_ptr_array_add(rendering->images, tag->text);
}

static const char *text_after(const Syntax *syntax, const Tag *tag)
{
    const Tag *next = tag->end < syntax->tags->len ? tag_at(syntax, tag->end) : NULL;
    return next && next->kind == TAG_TEXT ? next->text : "";
}

static EscapeResult write_value(Rendering *rendering, const char *value, const char *after)
{
    write_indent(rendering);
    if (rendering->mustache->html)
        return html_append(&rendering->cursor, rendering->output, value, after);
    GString *output = rendering->output;
    size_t start = output->len;
    if (!link_append_in_text(output, value, after))
        return ESCAPE_BAD_HOST;
    if (rendering->escape) {
        g_autofree char *placed = g_strdup(output->str + start);
        rendering->escape(g_string_truncate(output, start), placed);
    }
    return ESCAPE_DONE;
}

static bool render_variable(Rendering *rendering, const Tag *tag, Setting setting)
{
    const char *file = setting.syntax->file;
    const json_t *value = look_up(setting.scope, tag->path);
    g_autofree char *text = rendering->survey ? g_strdup("x") : json_scalar_text(value);
    if (!text)
        return fail(rendering->error, EX_DATAERR, "%s:%d: {{%s}} %s", file, tag->line, tag->text,
                    !value || json_is_null(value) ? "has no value in the data"
                                                  : "is a list or an object, and needs a section");
    EscapeResult result = write_value(rendering, text, text_after(setting.syntax, tag));
    if (result == ESCAPE_BAD_PLACE)
        return fail(rendering->error, EX_CONFIG,
                    "%s:%d: {{%s}} stands in a script or among a tag's names, where it cannot be "
                    "escaped; put it in text or in an attribute's value",
                    file, tag->line, tag->text);
    return result == ESCAPE_DONE || rendering->survey ||
           fail(rendering->error, EX_DATAERR,
                "%s:%d: the value of {{%s}} would lead the link to another host or scheme", file,
                tag->line, tag->text);
}

static bool render_range(Rendering *rendering, guint first, guint end, Setting setting);

static bool render_section(Rendering *rendering, guint index, Setting setting)
{
    const Tag *tag = tag_at(setting.syntax, index);
    const json_t *value = look_up(setting.scope, tag->path);
    if (tag->kind == TAG_INVERTED)
        return is_true(value) || render_range(rendering, index + 1, tag->end, setting);
    size_t count =
        json_is_array(value) ? json_array_size(value) : is_true(value) || rendering->survey;
    for (size_t i = 0; i < count; i++) {
        Scope inner = {json_is_array(value) ? json_array_get(value, i) : value, setting.scope};
        if (!render_range(rendering, index + 1, tag->end,
                          (Setting){setting.syntax, &inner, setting.call}))
            return false;
    }
    return true;
}

/* The outermost parent that replaces the block prevails. */
static bool render_block(Rendering *rendering, guint index, Setting setting)
{
    const char *name = tag_at(setting.syntax, index)->text;
    for (const Call *call = setting.call; call; call = call->outer) {
        guint end = tag_at(call->syntax, call->index)->end;
        for (guint i = call->index + 1; i < end; i = tag_at(call->syntax, i)->end) {
            const Tag *given = tag_at(call->syntax, i);
            rendering->steps++;
            if (given->kind == TAG_BLOCK && g_str_equal(given->text, name)) {
                setting = (Setting){call->syntax, setting.scope, call->outer};
                index = i;
            }
        }
    }
    return render_range(rendering, index + 1, tag_at(setting.syntax, index)->end, setting);
}

static bool render_partial(Rendering *rendering, guint index, Setting setting)
{
    /* Data ends a recursion that passes through a section, and a survey has none. */
    for (const Call *call = setting.call; rendering->survey && setting.scope->outer && call;
         call = call->outer)
        if (call->syntax == setting.syntax && call->index == index)
            return true;
    const Syntax *partial = tag_at(setting.syntax, index)->partial;
    Call call = {setting.syntax, index, setting.call};
    return render_range(rendering, 0, partial->tags->len, (Setting){partial, setting.scope, &call});
}

static bool render_indented(Rendering *rendering, guint index, Setting setting)
{
    const Tag *tag = tag_at(setting.syntax, index);
    size_t outer = rendering->indent->len;
    if (tag->indent && !tag->standalone) {
        write_indent(rendering);
        write_markup(rendering, tag->indent, strlen(tag->indent), NULL);
    }
    if (tag->indent && (tag->standalone || tag->kind == TAG_BLOCK))
        g_string_append(rendering->indent, tag->indent);
    bool done = (tag->kind == TAG_BLOCK ? render_block : render_partial)(rendering, index, setting);
    g_string_truncate(rendering->indent, outer);
    return done;
}

/* A name within a section may belong to the section's value. */
static void check_name(const Rendering *rendering, const Tag *tag, Setting setting)
{
    if (setting.scope->outer || (tag->path[0] && g_strv_contains(rendering->fields, tag->path[0])))
        return;
    g_ptr_array_add(rendering->defects,
                    g_strdup_printf("%s:%d: \"%s\" is not among the \"fields\" that this message "
                                    "may use",
                                    setting.syntax->file, tag->line, tag->text));
}

static bool render_tag(Rendering *rendering, guint index, Setting setting)
{
    Tag *tag = tag_at(setting.syntax, index);
    if (rendering->defects && tag->kind >= TAG_VARIABLE && tag->kind <= TAG_INVERTED)
        check_name(rendering, tag, setting);
    switch (tag->kind) {
    case TAG_TEXT:
        render_text(rendering, tag);
        return true;
    case TAG_IMAGE:
        render_image(rendering, tag);
        return true;
    case TAG_VARIABLE:
        return render_variable(rendering, tag, setting);
    case TAG_SECTION:
    case TAG_INVERTED:
        return render_section(rendering, index, setting);
    default:
        return render_indented(rendering, index, setting);
    }
}

static bool take_step(Rendering *rendering, const char *file)
{
    int status = rendering->survey ? EX_CONFIG : EX_DATAERR;
    const char *culprit = rendering->survey ? "any data" : "this data";
    if (rendering->output->len > LIMIT_MAIL)
        return fail(rendering->error, status, "%s: %s makes a text of over %d bytes", file, culprit,
                    LIMIT_MAIL);
    if (rendering->depth > MOST_DEPTH)
        return fail(rendering->error, status,
                    "%s: %s makes partials include each other without end", file, culprit);
    return ++rendering->steps <= MOST_STEPS ||
           fail(rendering->error, status, "%s: %s makes its sections take over %d steps", file,
                culprit, MOST_STEPS);
}

static bool render_range(Rendering *rendering, guint first, guint end, Setting setting)
{
    const char *file = setting.syntax->file;
    rendering->depth++;
    for (guint i = first; i < end; i = tag_at(setting.syntax, i)->end)
        if (!take_step(rendering, file) || !render_tag(rendering, i, setting))
            return false;
    rendering->depth--;
    return take_step(rendering, file);
}

static GString *render(Mustache *mustache, const json_t *data, Rendering rendering)
{
    g_autoptr(GString) output = g_string_sized_new(mustache->last_size);
    g_autoptr(GString) indent = g_string_new(NULL);
    rendering.mustache = mustache;
    rendering.output = output;
    rendering.indent = indent;
    rendering.line_begins = true;
    const Syntax *syntax = mustache->files->pdata[0];
    if (!render_range(&rendering, 0, syntax->tags->len,
                      (Setting){syntax, &(Scope){data, NULL}, NULL}))
        return NULL;
    mustache->last_size = output->len;
    return g_steal_pointer(&output);
}

GString *mustache_render(Mustache *mustache, const json_t *data, TemplateEscape *escape,
                         GPtrArray *images, GError **error)
{
    return render(mustache, data, (Rendering){.escape = escape, .images = images, .error = error});
}

static bool survey(Mustache *mustache, Rendering rendering)
{
    rendering.survey = true;
    g_autoptr(GString) output = render(mustache, NULL, rendering);
    return output != NULL;
}

void mustache_check(Mustache *mustache, const char *const *fields, GPtrArray *images,
                    GPtrArray *defects)
{
    survey(mustache, (Rendering){.fields = fields, .images = images, .defects = defects});
}

static Syntax *add_partial(Mustache *mustache, const MustacheSource *source, const Syntax *user,
                           const Tag *tag, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *file = NULL;
    g_autofree char *text = source->read_partial(source->data, tag->text, &file, &cause);
    if (!text) {
        fail(error, EX_CONFIG, "%s:%d: %s", user->file, tag->line, cause->message);
        return NULL;
    }
    Syntax *partial = syntax_parse(text, source->html, file, 1, error);
    if (partial)
        g_ptr_array_add(mustache->files, partial);
    return partial;
}

static bool find_partials(Mustache *mustache, const MustacheSource *source, GError **error)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint file = 0; file < mustache->files->len; file++) {
        const Syntax *syntax = mustache->files->pdata[file];
        for (guint i = 0; i < syntax->tags->len; i++) {
            Tag *tag = tag_at(syntax, i);
            if (tag->kind != TAG_PARTIAL)
                continue;
            tag->partial = g_hash_table_lookup(known, tag->text);
            if (!tag->partial)
                tag->partial = add_partial(mustache, source, syntax, tag, error);
            if (!tag->partial)
                return false;
            g_hash_table_insert(known, tag->text, tag->partial);
        }
    }
    return true;
}

Mustache *mustache_parse(const MustacheSource *source, GError **error)
{
    Syntax *syntax =
        syntax_parse(source->text, source->html, source->file, source->first_line, error);
    if (!syntax)
        return NULL;
    g_autoptr(Mustache) mustache = g_new0(Mustache, 1);
    mustache->html = source->html;
    mustache->files = g_ptr_array_new_with_free_func((GDestroyNotify)syntax_free);
    g_ptr_array_add(mustache->files, syntax);
    return find_partials(mustache, source, error) && survey(mustache, (Rendering){.error = error})
               ? g_steal_pointer(&mustache)
               : NULL;
}

void mustache_free(Mustache *mustache)
{
    if (!mustache)
        return;
    g_ptr_array_unref(mustache->files);
    g_free(mustache);
}
