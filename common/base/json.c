#include "base/json.h"

#include "base/limits.h"

#include <math.h>

/* Recurses no deeper than `levels`. */
static bool nests_within(json_t *value, int levels) // NOLINT(misc-no-recursion)
{
    if (!json_is_object(value) && !json_is_array(value))
        return true;
    if (levels == 0)
        return false;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!nests_within(json_array_get(value, i), levels - 1))
            return false;
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        if (!nests_within(json_object_iter_value(at), levels - 1))
            return false;
    return true;
}

static json_t *parse(const char *text, size_t length, int levels, GError **error)
{
    json_error_t problem;
    g_autoptr(json_t) value = json_loadb(text, length, JSON_DECODE_ANY, &problem);
    if (value && nests_within(value, levels))
        return g_steal_pointer(&value);
    if (value || json_error_code(&problem) == json_error_stack_overflow) {
        fail(error, EX_DATAERR, "JSON nested deeper than the limit of %d levels", LIMIT_NESTING);
    } else if (json_error_code(&problem) == json_error_invalid_utf8) {
        fail(error, EX_DATAERR, "not UTF-8 text");
    } else {
        char *quotation = strstr(problem.text, " near '");
        if (quotation)
            *quotation = '\0';
        fail(error, EX_DATAERR, "not JSON: %s, at character %d", problem.text, problem.position);
    }
    return NULL;
}

json_t *json_parse(const char *text, size_t length, GError **error)
{
    return parse(text, length, LIMIT_NESTING, error);
}

json_t *json_parse_line(const char *text, size_t length, GError **error)
{
    return parse(text, length, LIMIT_NESTING + 1, error);
}

/* Whether the text may hold a real of more than 15 digits. */
static bool has_long_real(const char *text)
{
    for (size_t run; *text; text += MAX(run, 1)) {
        run = g_ascii_isdigit(*text) ? strspn(text, "0123456789.") : 0;
        if (run > 16 && memchr(text, '.', run))
            return true;
    }
    return false;
}

char *json_text(const json_t *value)
{
    /* GLib and jansson both allocate with malloc. */
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    if (!text)
        g_error("out of memory");
    /* jansson's 17 digits make 19.99 into 19.989999999999998; 15 serve if they lose nothing. */
    g_autofree char *brief =
        has_long_real(text)
            ? json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))
            : NULL;
    g_autoptr(json_t) again =
        brief && !g_str_equal(brief, text) ? json_loads(brief, JSON_DECODE_ANY, NULL) : NULL;
    if (!json_equal(again, value))
        return text;
    g_free(text);
    return g_steal_pointer(&brief);
}

static char *real_text(double real)
{
    if (real == trunc(real) && fabs(real) < 1e18)
        return g_strdup_printf("%" PRId64, (int64_t)real);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(text, sizeof text, "%.15g", real);
    return g_strdup(g_ascii_strtod(text, NULL) == real ? text
                                                       : g_ascii_dtostr(text, sizeof text, real));
}

char *json_scalar_text(const json_t *value)
{
    if (json_is_integer(value))
        return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value))
        return real_text(json_real_value(value));
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "true" : "false");
    return g_strdup(json_string_value(value));
}

const char *json_member_text(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

json_t *json_text_or_null(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

json_t *json_time_or_null(Millis time)
{
    return time ? json_string_nocheck(time_text(time).text) : json_null();
}
