#include "message/templates.h"

#include "base/file.h"
#include "base/limits.h"
#include "message/mustache.h"

enum { MOST_LOCALE = 40 };

/* One NAME[.vN][.LOCALE].txt, with its .html if there is one. It is read when first needed. */
typedef struct {
    char *name;
    int64_t version; /* 0: none */
    char **locale;   /* subtags in lower case; empty for the default */
    bool has_text, has_html, read;
    Mustache *subject, *text, *html;
    GError *fault;
} Variant;

struct Templates {
    char *folder;
    GHashTable *families; /* name -> GPtrArray of Variant */
};

static void variant_free(void *pointer)
{
    Variant *variant = pointer;
    g_free(variant->name);
    g_strfreev(variant->locale);
    mustache_free(variant->subject);
    mustache_free(variant->text);
    mustache_free(variant->html);
    g_clear_error(&variant->fault);
    g_free(variant);
}

Templates *templates_new(const char *folder)
{
    Templates *templates = g_new(Templates, 1);
    templates->folder = g_strdup(folder);
    templates->families =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    return templates;
}

void templates_free(Templates *templates)
{
    if (!templates)
        return;
    g_hash_table_unref(templates->families);
    g_free(templates->folder);
    g_free(templates);
}

void letter_clear(Letter *letter)
{
    GString *parts[] = {letter->subject, letter->text, letter->html};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i])
            g_string_free(parts[i], true);
    *letter = (Letter){0};
}

/* "zh_CN.UTF-8" is {"zh", "cn"}. A locale is only compared, and never becomes part of a path. */
static char **locale_split(const char *locale)
{
    size_t length = MIN(strcspn(locale, ".@,;"), (size_t)MOST_LOCALE);
    g_autofree char *lower = g_strstrip(g_ascii_strdown(locale, (gssize)length));
    return g_strsplit_set(lower, "-_", -1);
}

/* How many subtags the variant has, if the contact's locale has them all; else -1. */
static int locale_fit(char *const *offered, char *const *wanted)
{
    if (offered[0] && g_strcmp0(offered[0], wanted[0]) != 0)
        return -1;
    int count = 0;
    for (; offered[count]; count++)
        if (!g_strv_contains((const char *const *)wanted, offered[count]))
            return -1;
    return count;
}

static Variant *family_member(GPtrArray *family, const char *name)
{
    for (guint i = 0; i < family->len; i++) {
        Variant *variant = family->pdata[i];
        if (strcmp(variant->name, name) == 0)
            return variant;
    }
    Variant *variant = g_new0(Variant, 1);
    variant->name = g_strdup(name);
    g_ptr_array_add(family, variant);
    return variant;
}

/* `ending` is what follows the template's name in a file's name. */
static void family_add(GPtrArray *family, const char *name, const char *ending)
{
    g_auto(GStrv) parts = g_regex_split_simple("^((?:\\.v([1-9]\\d{0,17}))?(?:\\.([A-Za-z]{2,3}(?:["
                                               "-_][A-Za-z0-9]{2,8})*))?)\\.(txt|html)$",
                                               ending, G_REGEX_RAW, 0);
    enum { STEM = 1, VERSION, LOCALE, TYPE };
    if (g_strv_length(parts) <= TYPE)
        return;
    g_autofree char *variant_name = g_strconcat(name, parts[STEM], NULL);
    Variant *variant = family_member(family, variant_name);
    variant->version = g_ascii_strtoll(parts[VERSION], NULL, 10);
    if (!variant->locale)
        variant->locale = locale_split(parts[LOCALE]);
    *(strcmp(parts[TYPE], "txt") == 0 ? &variant->has_text : &variant->has_html) = true;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(Variant *const *)left)->name, (*(Variant *const *)right)->name);
}

static GPtrArray *family_find(Templates *templates, const char *name, GError **error)
{
    GPtrArray *family = g_hash_table_lookup(templates->families, name);
    if (family)
        return family;
    if (strstr(name, "..") || g_path_is_absolute(name)) {
        fail(error, EX_CONFIG, "the template \"%s\" would lie outside %s", name, templates->folder);
        return NULL;
    }
    g_autofree char *path = g_build_filename(templates->folder, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *prefix = g_path_get_basename(path);
    g_autoptr(GError) trouble = NULL;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, &trouble);
    if (!listing && trouble->code != G_FILE_ERROR_NOENT) {
        fail(error, EX_CONFIG, "%s", trouble->message);
        return NULL;
    }
    family = g_ptr_array_new_with_free_func(variant_free);
    for (const char *file; listing && (file = g_dir_read_name(listing));)
        if (g_str_has_prefix(file, prefix))
            family_add(family, name, file + strlen(prefix));
    g_ptr_array_sort(family, by_name);
    g_hash_table_insert(templates->families, g_strdup(name), family);
    return family;
}

static bool parse_text(Variant *variant, const char *path, const char *source, GError **error)
{
    static const char label[] = "Subject:";
    if (g_ascii_strncasecmp(source, label, strlen(label)) != 0)
        return fail(error, EX_CONFIG, "%s:1: the first line must begin with \"Subject:\"", path);
    source += strlen(label);
    g_autofree char *subject = g_strndup(source, strcspn(source, "\n"));
    source += strlen(subject);
    source += *source == '\n';
    source += strspn(source, " \t");
    if (*source && *source++ != '\n')
        return fail(error, EX_CONFIG, "%s:2: a blank line must follow the subject", path);
    variant->subject = mustache_parse(subject, MUSTACHE_TEXT, path, 1, error);
    if (variant->subject)
        variant->text = mustache_parse(source, MUSTACHE_TEXT, path, 3, error);
    return variant->text != NULL;
}

static void variant_read(const Templates *templates, Variant *variant)
{
    if (variant->read)
        return;
    variant->read = true;
    g_autofree char *text_path = g_strdup_printf("%s/%s.txt", templates->folder, variant->name);
    g_autofree char *text = text_file_read(text_path, LIMIT_TEMPLATE, &variant->fault);
    if (!text || !parse_text(variant, text_path, text, &variant->fault) || !variant->has_html)
        return;
    g_autofree char *html_path = g_strdup_printf("%s/%s.html", templates->folder, variant->name);
    g_autofree char *html = text_file_read(html_path, LIMIT_TEMPLATE, &variant->fault);
    if (html)
        variant->html = mustache_parse(html, MUSTACHE_HTML, html_path, 1, &variant->fault);
}

static Variant *best_fit(const GPtrArray *family, int64_t version, char *const *locale)
{
    Variant *best = NULL;
    int most = -1;
    for (guint i = 0; i < family->len; i++) {
        Variant *variant = family->pdata[i];
        int fit = locale_fit(variant->locale, locale);
        if (variant->has_text && variant->version == version && fit > most) {
            best = variant;
            most = fit;
        }
    }
    return best;
}

static Variant *choose(Templates *templates, const char *name, int64_t version, const char *locale,
                       GError **error)
{
    const GPtrArray *family = family_find(templates, name, error);
    if (!family)
        return NULL;
    g_auto(GStrv) wanted = locale_split(locale ? locale : "");
    Variant *variant = best_fit(family, version, wanted);
    if (!variant && version == 1)
        variant = best_fit(family, 0, wanted);
    if (!variant && (version == 0 || version == 1))
        fail(error, EX_NOINPUT, "%s/%s.txt: no such template", templates->folder, name);
    else if (!variant)
        fail(error, EX_NOINPUT, "%s/%s.v%" PRId64 ".txt: no such template", templates->folder, name,
             version);
    return variant;
}

bool templates_render(Templates *templates, const char *name, int64_t version, const char *locale,
                      const json_t *data, Letter *letter, GError **error)
{
    Variant *variant = choose(templates, name, version, locale, error);
    if (!variant)
        return false;
    variant_read(templates, variant);
    if (variant->fault)
        return fail(error, EX_CONFIG, "%s", variant->fault->message);
    letter->template = variant->name;
    letter->subject = mustache_render(variant->subject, data, error);
    if (letter->subject)
        letter->text = mustache_render(variant->text, data, error);
    if (letter->text && variant->html)
        letter->html = mustache_render(variant->html, data, error);
    return letter->text && (letter->html || !variant->html);
}

/* A contact may have any locale, so each version needs a file that names none. */
static void default_check(Templates *templates, const char *name, int64_t version,
                          GPtrArray *defects)
{
    g_autoptr(GError) error = NULL;
    choose(templates, name, version, NULL, &error);
    if (error && !g_ptr_array_find_with_equal_func(defects, error->message, g_str_equal, NULL))
        g_ptr_array_add(defects, g_strdup(error->message));
}

void templates_check(Templates *templates, const Event *event, const Route *route,
                     GHashTable *choices, GPtrArray *defects)
{
    if (!route || route->channel->template != TEMPLATE_FILE || !choices)
        return;
    const TemplateChoice *choice = g_hash_table_lookup(choices, route->name);
    if (!choice || !choice->name || !*choice->name)
        return;
    const char *name = choice->name;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (char **field = choice->fields ? choice->fields : event->fields; *field; field++)
        g_ptr_array_add(names, *field);
    g_ptr_array_add(names, UNSUBSCRIBE_VARIABLE);
    g_ptr_array_add(names, NULL);
    default_check(templates, name, 0, defects);
    const GPtrArray *family = family_find(templates, name, NULL);
    for (guint i = 0; family && i < family->len; i++) {
        Variant *variant = family->pdata[i];
        variant_read(templates, variant);
        if (variant->fault)
            g_ptr_array_add(defects, g_strdup(variant->fault->message));
        const Mustache *parts[] = {variant->subject, variant->text, variant->html};
        for (size_t part = 0; part < G_N_ELEMENTS(parts); part++)
            if (parts[part])
                mustache_check(parts[part], (const char *const *)names->pdata, defects);
        default_check(templates, name, variant->version, defects);
    }
}
