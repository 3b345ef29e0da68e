#include "message/templates.h"

#include "message/attachment.h"
#include "message/folder.h"
#include "message/message.h"
#include "policy/digest.h"

#include <inttypes.h>

/* What serves one name, extension, version and locale. Another channel's has only form.text. */
typedef struct {
    const Variant *variant;
    Form form;
    GError *fault;
    GPtrArray *names; /* its own, and those of its partials */
} Compiled;

struct Templates {
    Folder *folder;
    GHashTable *compiled;
};

typedef struct {
    Folder *folder;
    Sought sought;
    GPtrArray *names;
} PartialSearch;

static void compiled_free(void *pointer)
{
    Compiled *compiled = pointer;
    form_clear(&compiled->form);
    g_clear_error(&compiled->fault);
    g_ptr_array_unref(compiled->names);
    g_free(compiled);
}

Templates *templates_new(const char *folder)
{
    Templates *templates = g_new(Templates, 1);
    templates->folder = folder_new(folder);
    templates->compiled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, compiled_free);
    return templates;
}

void templates_free(Templates *templates)
{
    if (!templates)
        return;
    g_hash_table_unref(templates->compiled);
    folder_free(templates->folder);
    g_free(templates);
}

static char *read_partial(void *data, const char *name, char **file, GError **error)
{
    const PartialSearch *search = data;
    const Variant *variant =
        folder_choose_partial(search->folder, search->sought, name, search->names, error);
    if (!variant)
        return NULL;
    *file = g_strdup(variant->path);
    return variant_read(variant, error);
}

static bool parse_file(Compiled *compiled, PartialSearch search, const Variant *variant)
{
    g_autoptr(GError) cause = NULL;
    g_autofree char *text = variant_read(variant, &cause);
    if (!text)
        return fail(&compiled->fault, EX_CONFIG, "%s", cause->message);
    search.sought.extension = variant->extension;
    bool html = g_str_equal(variant->extension, MAIL_HTML);
    MustacheSource source = {text, html, variant->path, 1, read_partial, &search};
    if (g_str_equal(variant->extension, MAIL_TEXT))
        return form_parse(&compiled->form, source, &compiled->fault);
    Mustache *parsed = mustache_parse(&source, &compiled->fault);
    *(html ? &compiled->form.html : &compiled->form.text) = parsed;
    return parsed != NULL;
}

static const Variant *sibling(const GPtrArray *family, const Variant *variant,
                              const char *extension)
{
    for (guint i = 0; i < family->len; i++) {
        const Variant *other = family->pdata[i];
        if (g_str_equal(other->stem, variant->stem) && g_str_equal(other->extension, extension))
            return other;
    }
    return NULL;
}

static Compiled *compile(Folder *folder, Sought sought)
{
    Compiled *compiled = g_new0(Compiled, 1);
    compiled->names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(compiled->names, g_strdup(sought.name));
    compiled->variant = folder_choose(folder, sought, &compiled->fault);
    PartialSearch search = {folder, sought, compiled->names};
    if (!compiled->variant || !parse_file(compiled, search, compiled->variant) ||
        !g_str_equal(sought.extension, MAIL_TEXT))
        return compiled;
    const Variant *html =
        sibling(folder_family(folder, sought.name, NULL), compiled->variant, MAIL_HTML);
    if (html)
        parse_file(compiled, search, html);
    return compiled;
}

static const Compiled *compile_once(Templates *templates, Sought sought)
{
    g_autofree char *key = g_strdup_printf("%s\n%s\n%" PRId64 "\n%s", sought.name, sought.extension,
                                           sought.version, sought.locale ? sought.locale : "");
    Compiled *compiled = g_hash_table_lookup(templates->compiled, key);
    if (!compiled) {
        compiled = compile(templates->folder, sought);
        g_hash_table_insert(templates->compiled, g_steal_pointer(&key), compiled);
    }
    return compiled;
}

static const Compiled *usable(Templates *templates, const TemplateRequest *request,
                              const char *extension, GError **error)
{
    const Compiled *compiled = compile_once(
        templates, (Sought){request->name, extension, request->version, request->locale});
    if (!compiled->fault)
        return compiled;
    fail(error, compiled->fault->code, "%s", compiled->fault->message);
    return NULL;
}

static void check_names(const Form *form, const char *const *fields, GPtrArray *images,
                        GPtrArray *found)
{
    for (guint i = 0; form->headers && i < form->headers->len; i++)
        mustache_check(g_array_index(form->headers, FormHeader, i).value, fields, NULL, found);
    if (form->text)
        mustache_check(form->text, fields, NULL, found);
    if (form->html)
        mustache_check(form->html, fields, images, found);
}

/* Takes `cause`. The data is not to blame while the template has a name that no data could give. */
static bool fail_rendering(const Form *form, const TemplateRequest *request, GError *cause,
                           GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    if (cause->code == EX_DATAERR && request->fields) {
        g_autofree const char **given = json_names(request->data);
        g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
        g_strv_builder_addv(builder, (const char **)request->fields);
        g_strv_builder_addv(builder, given);
        g_strv_builder_add(builder, UNSUBSCRIBE_VARIABLE);
        g_auto(GStrv) names = g_strv_builder_end(builder);
        check_names(form, (const char *const *)names, NULL, found);
    }
    fail(error, found->len ? EX_CONFIG : cause->code, "%s",
         found->len ? (char *)found->pdata[0] : cause->message);
    g_error_free(cause);
    return false;
}

GString *templates_render_file(Templates *templates, const TemplateRequest *request,
                               const char *extension, TemplateEscape *escape, const char **served,
                               GError **error)
{
    const Compiled *compiled = usable(templates, request, extension, error);
    if (!compiled)
        return NULL;
    *served = compiled->variant->stem;
    GError *cause = NULL;
    GString *text = mustache_render(compiled->form.text, request->data, escape, NULL, &cause);
    if (!text)
        fail_rendering(&compiled->form, request, cause, error);
    return text;
}

static bool add_files(Folder *folder, const char *template, const GPtrArray *names, bool shown,
                      GPtrArray *attachments, GError **error)
{
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i], *slash = strrchr(name, '/');
        g_autoptr(GError) cause = NULL;
        g_autoptr(GBytes) content = folder_file(folder, template, name, &cause);
        Attachment *added =
            content ? attachments_add(attachments, slash ? slash + 1 : name, NULL, content, &cause)
                    : NULL;
        /* A file of the templates is never the data's fault. */
        if (!added)
            return fail(error, cause->code == EX_DATAERR ? EX_CONFIG : cause->code, "%s",
                        cause->message);
        added->id = shown ? image_id(name) : NULL;
    }
    return true;
}

static bool add_all_files(Folder *folder, const Compiled *compiled, const GPtrArray *images,
                          GPtrArray *attachments, GError **error)
{
    const char *template = compiled->variant->stem;
    return add_files(folder, template, images, true, attachments, error) &&
           add_files(folder, template, compiled->form.attached, false, attachments, error);
}

bool templates_render(Templates *templates, const TemplateRequest *request, Letter *letter,
                      GError **error)
{
    const Compiled *compiled = usable(templates, request, MAIL_TEXT, error);
    if (!compiled)
        return false;
    letter->template = compiled->variant->stem;
    letter->attachments = attachments_new();
    g_autoptr(GPtrArray) images = g_ptr_array_new();
    GError *cause = NULL;
    if (!form_render(&compiled->form, request->data, letter, images, &cause))
        return fail_rendering(&compiled->form, request, cause, error);
    return add_all_files(templates->folder, compiled, images, letter->attachments, error);
}

static void check_compiled(Folder *folder, const Compiled *compiled, const char *const *fields,
                           GPtrArray *found)
{
    const Form *form = &compiled->form;
    g_autoptr(GPtrArray) images = g_ptr_array_new();
    check_names(form, fields, images, found);
    g_autoptr(GPtrArray) attachments = attachments_new();
    g_autoptr(GError) error = NULL;
    if (compiled->fault)
        g_ptr_array_add(found, g_strdup(compiled->fault->message));
    else if (form->attached && !add_all_files(folder, compiled, images, attachments, &error))
        g_ptr_array_add(found, g_strdup(error->message));
}

static void add_once(GPtrArray *texts, const char *text)
{
    if (!g_ptr_array_find_with_equal_func(texts, text, g_str_equal, NULL))
        g_ptr_array_add(texts, g_strdup(text));
}

/* A contact may have any locale: none, or one that the template or any of its partials names. */
static void check_version(Templates *templates, Sought sought, const char *const *fields,
                          GPtrArray *found)
{
    g_autoptr(GPtrArray) locales = g_ptr_array_new_with_free_func(g_free);
    add_once(locales, "");
    for (guint next = 0; next < locales->len; next++) {
        sought.locale = locales->pdata[next];
        const Compiled *compiled = compile_once(templates, sought);
        check_compiled(templates->folder, compiled, fields, found);
        for (guint i = 0; i < compiled->names->len; i++) {
            const GPtrArray *family =
                folder_family(templates->folder, compiled->names->pdata[i], NULL);
            for (guint j = 0; family && j < family->len; j++)
                add_once(locales, ((const Variant *)family->pdata[j])->locale);
        }
    }
}

static void check_file(Templates *templates, const char *name, const char *extension,
                       const char *const *fields, GPtrArray *defects)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    check_version(templates, (Sought){name, extension, 0, NULL}, fields, found);
    const GPtrArray *family = folder_family(templates->folder, name, NULL);
    for (guint i = 0; family && i < family->len; i++) {
        const Variant *variant = family->pdata[i];
        if (g_str_equal(variant->extension, MAIL_HTML) && g_str_equal(extension, MAIL_TEXT) &&
            !sibling(family, variant, MAIL_TEXT))
            g_ptr_array_add(found, g_strdup_printf("%s: there is no %s." MAIL_TEXT " for it",
                                                   variant->path, variant->stem));
        if (variant->version && g_str_equal(variant->extension, extension))
            check_version(templates, (Sought){name, extension, variant->version, NULL}, fields,
                          found);
    }
    for (guint i = 0; i < found->len; i++)
        add_once(defects, found->pdata[i]);
}

void templates_check(Templates *templates, const Event *event, const Route *route,
                     GHashTable *choices, GPtrArray *defects)
{
    if (!route)
        return;
    const TemplateChoice *choice = choices ? g_hash_table_lookup(choices, route->name) : NULL;
    const char *name = choice && !choice->unnamed ? choice->name : NULL;
    if (!name && route->channel == &unsigned_webhook_channel)
        g_ptr_array_add(defects, g_strdup_printf("route %s " NEEDS_SECRET_OR_TEMPLATE, route->id));
    const char *extension = template_extension(route, name);
    if (!name || !*name || !extension)
        return;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    char **fields = choice->fields ? choice->fields : event->fields;
    for (char **field = event->digest ? (char **)DIGEST_FIELDS : fields; *field; field++)
        g_ptr_array_add(names, *field);
    g_ptr_array_add(names, UNSUBSCRIBE_VARIABLE);
    if (event->confirm_url)
        g_ptr_array_add(names, "confirm_url");
    g_ptr_array_add(names, NULL);
    check_file(templates, name, extension, (const char *const *)names->pdata, defects);
}
