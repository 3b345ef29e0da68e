#include "message/folder.h"

#include "base/file.h"
#include "base/limits.h"
#include "message/attachment.h"
#include "message/locale.h"

#include <inttypes.h>

enum { MOST_KEPT = 256 * 1024 }; /* a larger file is read for each mail, and held no longer */

struct Folder {
    char *path;
    GHashTable *families; /* name -> GPtrArray of Variant */
    GHashTable *files;    /* name -> GBytes */
};

Folder *folder_new(const char *path)
{
    Folder *folder = g_new(Folder, 1);
    folder->path = g_strdup(path);
    folder->families =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    folder->files =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    return folder;
}

void folder_free(Folder *folder)
{
    g_hash_table_unref(folder->families);
    g_hash_table_unref(folder->files);
    g_free(folder->path);
    g_free(folder);
}

static void variant_free(void *pointer)
{
    Variant *variant = pointer;
    g_free(variant->stem);
    g_free(variant->path);
    g_free(variant->extension);
    g_free(variant->locale);
    g_free(variant);
}

/* `ending` is what follows the template's name in a file's name. */
static void family_add(const Folder *folder, GPtrArray *family, const char *name,
                       const char *ending)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("^((?:\\.v([1-9]\\d{0,17}))?"
                             "(?:\\.([A-Za-z]{2,3}(?:[-_@][A-Za-z0-9]{2,8})*))?)\\.([a-z]+)$",
                             ending, G_REGEX_RAW, 0);
    enum { STEM = 1, VERSION, LOCALE, EXTENSION };
    if (g_strv_length(parts) <= EXTENSION)
        return;
    Variant *variant = g_new(Variant, 1);
    *variant =
        (Variant){g_strconcat(name, parts[STEM], NULL),
                  g_strconcat(folder->path, "/", name, ending, NULL), g_strdup(parts[EXTENSION]),
                  g_ascii_strtoll(parts[VERSION], NULL, 10), g_strdup(parts[LOCALE])};
    g_ptr_array_add(family, variant);
}

static int by_stem(const void *left, const void *right)
{
    return strcmp((*(Variant *const *)left)->stem, (*(Variant *const *)right)->stem);
}

static bool stays_within(const Folder *folder, const char *name, GError **error)
{
    g_autofree char *steps = g_strconcat("/", name, "/", NULL);
    return (!strstr(steps, "/../") && !g_path_is_absolute(name)) ||
           fail(error, EX_CONFIG, "\"%s\" would lie outside %s", name, folder->path);
}

const GPtrArray *folder_family(Folder *folder, const char *name, GError **error)
{
    GPtrArray *family = g_hash_table_lookup(folder->families, name);
    if (family || !stays_within(folder, name, error))
        return family;
    g_autofree char *path = g_build_filename(folder->path, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *prefix = g_path_get_basename(path);
    g_autoptr(GError) trouble = NULL;
    g_autoptr(GDir) listing = g_dir_open(parent, 0, &trouble);
    if (!listing && trouble->code != G_FILE_ERROR_NOENT) {
        fail(error, EX_CONFIG, "%s", trouble->message);
        return NULL;
    }
    family = g_ptr_array_new_with_free_func(variant_free);
    for (const char *file; listing && (file = g_dir_read_name(listing));)
        if (g_str_has_prefix(file, prefix) && file[strlen(prefix)] == '.')
            family_add(folder, family, name, file + strlen(prefix));
    g_ptr_array_sort(family, by_stem);
    g_hash_table_insert(folder->families, g_strdup(name), family);
    return family;
}

/*
 * The file without a locale serves anyone as a last resort, and is taken for English if no other
 * is: else a browser's "en, zh" would get Chinese. A locale never becomes part of a path.
 */
static const Variant *best_fit(const GPtrArray *family, Sought sought, int64_t version)
{
    const char *wanted = sought.locale ? sought.locale : "";
    const Variant *best = NULL, *plain = NULL;
    int most = 0;
    bool has_english = false;
    for (guint i = 0; i < family->len; i++) {
        const Variant *variant = family->pdata[i];
        if (variant->version != version || !g_str_equal(variant->extension, sought.extension))
            continue;
        if (!*variant->locale)
            plain = variant;
        has_english |= locale_fit(variant->locale, "en") > 0;
        int fit = locale_fit(variant->locale, wanted);
        if (fit > most) {
            best = variant;
            most = fit;
        }
    }
    return !best || (plain && !has_english && locale_fit("en", wanted) > most) ? plain : best;
}

const Variant *folder_choose(Folder *folder, Sought sought, GError **error)
{
    const GPtrArray *family = folder_family(folder, sought.name, error);
    if (!family)
        return NULL;
    const Variant *variant = best_fit(family, sought, sought.version);
    if (!variant && sought.version == 1)
        variant = best_fit(family, sought, 0);
    if (!variant && (sought.version == 0 || sought.version == 1))
        fail(error, EX_NOINPUT, "%s/%s.%s: no such template", folder->path, sought.name,
             sought.extension);
    else if (!variant)
        fail(error, EX_NOINPUT, "%s/%s.v%" PRId64 ".%s: no such template", folder->path,
             sought.name, sought.version, sought.extension);
    return variant;
}

static char *name_beside(const char *template, const char *name)
{
    const char *slash = strrchr(template, '/');
    return g_strdup_printf("%.*s%s", slash ? (int)(slash + 1 - template) : 0, template, name);
}

const Variant *folder_choose_partial(Folder *folder, Sought template, const char *name,
                                     GPtrArray *tried, GError **error)
{
    g_autofree char *beside = name_beside(template.name, name);
    const char *const places[] = {beside, name};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        /* So east/welcome may build on the welcome at the top. */
        if (i == 0 && g_str_equal(beside, template.name))
            continue;
        const GPtrArray *family = folder_family(folder, places[i], error);
        if (!family)
            return NULL;
        if (!g_ptr_array_find_with_equal_func(tried, places[i], g_str_equal, NULL))
            g_ptr_array_add(tried, g_strdup(places[i]));
        const Variant *variant = best_fit(family, template, template.version);
        if (variant || (variant = best_fit(family, template, 0)))
            return variant;
    }
    fail(error, EX_NOINPUT, "%s/%s.%s: no such partial", folder->path, name, template.extension);
    return NULL;
}

char *variant_read(const Variant *variant, GError **error)
{
    char *text = text_file_read(variant->path, LIMIT_TEMPLATE, error);
    char *to = text;
    /* CRLF is LF by now, so a CR before one is what a second conversion left. */
    for (const char *at = text; at && *at; at++)
        if (*at != '\r' || at[1] != '\n')
            *to++ = (char)(*at == '\r' ? '\n' : *at);
    if (to)
        *to = '\0';
    return text;
}

GBytes *folder_file(Folder *folder, const char *template, const char *name, GError **error)
{
    g_autofree char *beside = name_beside(template, name);
    GBytes *content = g_hash_table_lookup(folder->files, beside);
    if (content)
        return g_bytes_ref(content);
    if (!stays_within(folder, name, error))
        return NULL;
    g_autofree char *near = g_build_filename(folder->path, beside, NULL);
    g_autofree char *top = g_build_filename(folder->path, name, NULL);
    content = attachment_read(g_file_test(near, G_FILE_TEST_EXISTS) ? near : top, error);
    if (content && g_bytes_get_size(content) <= MOST_KEPT)
        g_hash_table_insert(folder->files, g_steal_pointer(&beside), g_bytes_ref(content));
    return content;
}
