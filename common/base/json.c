#include "base/json.h"

#include <errno.h>
#include <math.h>

/*
 * A number that no json_int_t spells is a string of its digits and then a NUL, which no other
 * string holds. So whoever takes it for text still reads what was written.
 */
json_t *json_numeral(const char *digits)
{
    char *end;
    errno = 0;
    gint64 integer = g_ascii_strtoll(digits, &end, 10);
    if (!errno && !*end && (integer || *digits != '-'))
        return json_integer(integer);
    return json_stringn_nocheck(digits, strlen(digits) + 1);
}

static bool is_numeral(const json_t *value)
{
    size_t length = json_string_length(value);
    return length && !json_string_value(value)[length - 1];
}

bool json_is_numeric(const json_t *value)
{
    return json_is_number(value) || is_numeral(value);
}

bool json_is_zero(const json_t *value)
{
    if (!is_numeral(value))
        return json_is_number(value) && json_number_value(value) == 0;
    const char *digits = json_string_value(value);
    return !g_ascii_isdigit(digits[strspn(digits, "-0.")]);
}

bool json_is_no_data(const json_t *value)
{
    return !value || json_is_null(value) || (json_is_array(value) && !json_array_size(value));
}

json_t *json_column(const char *text)
{
    json_t *value = json_parse(text, strlen(text), NULL);
    return value ? value : json_text_or_null(text);
}

static char *real_text(double real)
{
    if (real == trunc(real) && fabs(real) < 1e18)
        return g_strdup_printf("%" PRId64, (int64_t)real);
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, formats[i], real), NULL) == real)
            break;
    return g_strdup(text);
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

char *json_id_text(const json_t *value)
{
    const char *digits = json_string_value(value);
    if (!is_numeral(value))
        return json_scalar_text(value);
    if (json_is_zero(value))
        return g_strdup("0");
    size_t whole = strspn(digits, "-" G_CSET_DIGITS);
    if (!digits[whole] ||
        (digits[whole] == '.' && !digits[whole + 1 + strspn(digits + whole + 1, "0")]))
        return g_strndup(digits, whole);
    double real = g_ascii_strtod(digits, NULL);
    return isnormal(real) ? real_text(real) : g_strdup(digits);
}

static void append_string(GString *out, const char *text)
{
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    g_string_append_c(out, '"');
    for (; *text; text++) {
        if ((unsigned char)*text >= ' ' && *text != '"' && *text != '\\')
            g_string_append_c(out, *text);
        else if (strchr(meanings, *text))
            g_string_append_c(g_string_append_c(out, '\\'),
                              letters[strchr(meanings, *text) - meanings]);
        else
            g_string_append_printf(out, "\\u%04X", (unsigned)*text);
    }
    g_string_append_c(out, '"');
}

void json_append(GString *out, const json_t *value) // NOLINT(misc-no-recursion)
{
    if (json_is_array(value)) {
        g_string_append_c(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++)
            json_append(i ? g_string_append_c(out, ',') : out, json_array_get(value, i));
        g_string_append_c(out, ']');
    } else if (json_is_object(value)) {
        json_t *object = (json_t *)value;
        void *first = json_object_iter(object);
        g_string_append_c(out, '{');
        for (void *at = first; at; at = json_object_iter_next(object, at)) {
            append_string(at == first ? out : g_string_append_c(out, ','),
                          json_object_iter_key(at));
            json_append(g_string_append_c(out, ':'), json_object_iter_value(at));
        }
        g_string_append_c(out, '}');
    } else if (json_is_string(value) && !is_numeral(value)) {
        append_string(out, json_string_value(value));
    } else {
        g_autofree char *word = json_scalar_text(value);
        g_string_append(out, word ? word : "null");
        if (word && json_is_real(value) && !strpbrk(word, ".e"))
            g_string_append(out, ".0");
    }
}

char *json_text(const json_t *value)
{
    GString *text = g_string_new(NULL);
    json_append(text, value);
    return g_string_free(text, false);
}

const char **json_names(const json_t *object)
{
    json_t *members = (json_t *)object;
    const char **names = g_new0(const char *, json_object_size(object) + 1), **next = names;
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at))
        *next++ = json_object_iter_key(at);
    return names;
}

const char *json_member_text(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return is_numeral(value) ? NULL : json_string_value(value);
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
