#include "message/form.h"

enum { MOST_HEADER_NAME = 70 };

static const char *const HEADER_NAMES[] = {
    [HEADER_SUBJECT] = "Subject",
    [HEADER_FROM_NAME] = "From-Name",
    [HEADER_REPLY_TO] = "Reply-To",
    [HEADER_LIST_ID] = "List-Id",
};

static void form_header_clear(void *pointer)
{
    FormHeader *header = pointer;
    g_free(header->name);
    mustache_free(header->value);
}

void form_clear(Form *form)
{
    g_clear_pointer(&form->headers, g_array_unref);
    g_clear_pointer(&form->attached, g_ptr_array_unref);
    g_clear_pointer(&form->text, mustache_free);
    g_clear_pointer(&form->html, mustache_free);
}

static bool has_header(const Form *form, HeaderKind kind)
{
    for (guint i = 0; i < form->headers->len; i++)
        if (g_array_index(form->headers, FormHeader, i).kind == kind)
            return true;
    return false;
}

static bool line_fault(const MustacheSource *line, const char *problem, GError **error)
{
    return fail(error, EX_CONFIG, "%s:%d: %s", line->file, line->first_line, problem);
}

static bool add_attached(Form *form, const MustacheSource *value, GError **error)
{
    if (!*value->text || strstr(value->text, "{{"))
        return line_fault(value,
                          "\"Attach:\" takes one file's name, without a tag; a file that depends "
                          "on the data comes from the event's \"attachments\" query",
                          error);
    g_ptr_array_add(form->attached, g_strdup(value->text));
    return true;
}

static bool add_header(Form *form, const char *name, const MustacheSource *value, GError **error)
{
    HeaderKind kind = 0;
    while (kind < HEADER_X && g_ascii_strcasecmp(name, HEADER_NAMES[kind]) != 0)
        kind++;
    if (kind == HEADER_X && (g_ascii_strncasecmp(name, "X-", 2) != 0 || !name[2]))
        return line_fault(value,
                          "a header may only be Subject, From-Name, Reply-To, List-Id, Attach or "
                          "X-...; a blank line must come before the text",
                          error);
    if (kind != HEADER_X && has_header(form, kind))
        return line_fault(value, "this header is given twice", error);
    Mustache *parsed = mustache_parse(value, error);
    if (parsed)
        g_array_append_vals(form->headers, &(FormHeader){kind, g_strdup(name), parsed}, 1);
    return parsed != NULL;
}

static bool parse_line(Form *form, MustacheSource source, size_t length, GError **error)
{
    g_autofree char *line = g_strndup(source.text, length);
    size_t name_length = strspn(line, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.");
    if (line[name_length] != ':' || name_length > MOST_HEADER_NAME)
        return line_fault(&source,
                          has_header(form, HEADER_SUBJECT)
                              ? "a blank line must follow the headers"
                              : "the file must begin with headers, such as \"Subject:\"",
                          error);
    line[name_length] = '\0';
    source.text = g_strstrip(line + name_length + 1);
    return g_ascii_strcasecmp(line, "Attach") == 0 ? add_attached(form, &source, error)
                                                   : add_header(form, line, &source, error);
}

bool form_parse(Form *form, MustacheSource source, GError **error)
{
    form->headers = g_array_new(false, false, sizeof(FormHeader));
    g_array_set_clear_func(form->headers, form_header_clear);
    form->attached = g_ptr_array_new_with_free_func(g_free);
    for (bool blank = false; !blank; source.first_line++) {
        size_t length = strcspn(source.text, "\n");
        blank = strspn(source.text, " \t") == length;
        if (!blank && !parse_line(form, source, length, error))
            return false;
        source.text += length + (source.text[length] == '\n');
    }
    if (!has_header(form, HEADER_SUBJECT))
        return fail(error, EX_CONFIG, "%s:1: the headers must include \"Subject:\"", source.file);
    form->text = mustache_parse(&source, error);
    return form->text != NULL;
}

static void header_clear(void *pointer)
{
    g_free(((Header *)pointer)->name);
    g_free(((Header *)pointer)->value);
}

bool form_render(const Form *form, const json_t *data, Letter *letter, GPtrArray *images,
                 GError **error)
{
    letter->headers = g_array_new(false, false, sizeof(Header));
    g_array_set_clear_func(letter->headers, header_clear);
    for (guint i = 0; i < form->headers->len; i++) {
        const FormHeader *line = &g_array_index(form->headers, FormHeader, i);
        GString *value = mustache_render(line->value, data, NULL, NULL, error);
        if (!value)
            return false;
        Header header = {line->kind, g_strdup(line->name), g_string_free(value, false)};
        g_array_append_val(letter->headers, header);
    }
    letter->text = mustache_render(form->text, data, NULL, NULL, error);
    if (letter->text && form->html)
        letter->html = mustache_render(form->html, data, NULL, images, error);
    return letter->text && (letter->html || !form->html);
}

const char *letter_header(const Letter *letter, HeaderKind kind)
{
    for (guint i = 0; i < letter->headers->len; i++)
        if (g_array_index(letter->headers, Header, i).kind == kind)
            return g_array_index(letter->headers, Header, i).value;
    return NULL;
}

void letter_clear(Letter *letter)
{
    g_clear_pointer(&letter->headers, g_array_unref);
    g_clear_pointer(&letter->attachments, g_ptr_array_unref);
    if (letter->text)
        g_string_free(letter->text, true);
    if (letter->html)
        g_string_free(letter->html, true);
    *letter = (Letter){0};
}
