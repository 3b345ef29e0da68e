/* Finds the file, and reads its JSON without ever quoting a value. */
#include "config/parts.h"

#include "base/text.h"

#include <errno.h>
#include <unistd.h>

#define SYSTEM_PATH "/etc/notify/notify.json"

char *config_default_path(void)
{
    return g_build_filename(g_get_user_config_dir(), "notify", "notify.json", NULL);
}

char *path_absolute(const char *path)
{
    g_autofree char *here = g_get_current_dir();
    return path_within(here, g_str_has_prefix(path, "./") ? path + 2 : path);
}

/* One that we may not read still counts, so that the error names it. */
static bool exists(const char *path)
{
    return access(path, F_OK) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

char *config_find(const char *path)
{
    if (path)
        return exists(path) ? path_absolute(path) : NULL;
    g_autofree char *own = config_default_path();
    /* A service's user often cannot look into the home that it inherited. */
    if (access(own, F_OK) == 0)
        return path_absolute(own);
    return exists(SYSTEM_PATH) ? g_strdup(SYSTEM_PATH) : NULL;
}

static char *duplicate_cause(const char *text, const json_error_t *error)
{
    const char *end = text + error->position - 1;
    const char *start = g_strrstr_len(text, end - text, "\"");
    return g_strdup_printf("the key %.*s is given twice; keep one", (int)(end - start + 1), start);
}

static char *syntax_cause(const json_error_t *error)
{
    const char *quotation = strstr(error->text, " near ");
    int length = (int)(quotation ? (size_t)(quotation - error->text) : strlen(error->text));
    return g_strdup_printf("not JSON: %.*s (JSON has no comments, single quotes or final commas)",
                           length, error->text);
}

static void report(const char *origin, const char *text, const json_error_t *error,
                   GPtrArray *defects)
{
    g_autofree char *cause = json_error_code(error) == json_error_duplicate_key
                                 ? duplicate_cause(text, error)
                                 : syntax_cause(error);
    g_autofree char *line =
        g_strdup_printf("%s: line %d, column %d: %s", origin, error->line, error->column, cause);
    g_ptr_array_add(defects, text_printable(line));
}

json_t *source_parse(const char *origin, const char *text, GPtrArray *defects)
{
    json_error_t error;
    json_t *source = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (source)
        return source;
    report(origin, text, &error, defects);
    if (json_error_code(&error) != json_error_duplicate_key)
        return NULL;
    source = json_loads(text, 0, &error);
    if (!source)
        report(origin, text, &error, defects);
    return source;
}
