/* Just enough reading of SQL, in any dialect, to find its parameters. */
#include "db/driver.h"

#include <string.h>

static bool starts_word(char c)
{
    return g_ascii_isalpha(c) || c == '_' || (c & 0x80);
}

static const char *word_end(const char *at)
{
    while (starts_word(*at) || g_ascii_isdigit(*at))
        at++;
    return at;
}

static const char *after(const char *at, const char *closer, size_t length)
{
    while (*at && strncmp(at, closer, length) != 0)
        at++;
    return *at ? at + length : at;
}

/* PostgreSQL's E'...', in which a backslash protects a quote. */
static const char *escape_string_end(const char *at)
{
    for (; *at; at++) {
        if ((*at == '\\' && at[1]) || (*at == '\'' && at[1] == '\''))
            at++;
        else if (*at == '\'')
            return at + 1;
    }
    return at;
}

/* PostgreSQL's $tag$...$tag$. */
static const char *dollar_string_end(const char *sql)
{
    const char *tag_end = word_end(sql + 1);
    return *tag_end == '$' ? after(tag_end + 1, sql, (size_t)(tag_end + 1 - sql)) : tag_end;
}

const char *sql_token_end(const char *sql)
{
    switch (*sql) {
    case '\'':
    case '"':
    case '`':
        return after(sql + 1, sql, 1);
    case '-':
        return sql[1] == '-' ? after(sql, "\n", 1) : sql + 1;
    case '/':
        return sql[1] == '*' ? after(sql + 2, "*/", 2) : sql + 1;
    case '$':
        return dollar_string_end(sql);
    case ':':
        if (sql[1] == ':')
            return sql + 2;
        return starts_word(sql[1]) ? word_end(sql + 1) : sql + 1;
    default:
        if (g_ascii_tolower(*sql) == 'e' && sql[1] == '\'')
            return escape_string_end(sql + 2);
        return starts_word(*sql) ? word_end(sql) : sql + 1;
    }
}

static bool is_blank(const char *token)
{
    return g_ascii_isspace(*token) || strncmp(token, "--", 2) == 0 || strncmp(token, "/*", 2) == 0;
}

const char *sql_skip_blanks(const char *sql)
{
    while (is_blank(sql))
        sql = sql_token_end(sql);
    return sql;
}

bool db_sql_same(const char *one, const char *other)
{
    for (;;) {
        one = sql_skip_blanks(one);
        other = sql_skip_blanks(other);
        if (!*one || !*other)
            return *one == *other;
        size_t length = (size_t)(sql_token_end(one) - one);
        if (length != (size_t)(sql_token_end(other) - other) ||
            (word_end(one) == one + length ? g_ascii_strncasecmp : strncmp)(one, other, length))
            return false;
        one += length;
        other += length;
    }
}

static bool is_parameter(const char *token)
{
    return *token == ':' && starts_word(token[1]);
}

static bool is_parameter_named(const char *token, const char *name)
{
    size_t length = strlen(name);
    return *token == ':' && strncmp(token + 1, name, length) == 0 &&
           sql_token_end(token) == token + 1 + length;
}

bool db_sql_binds(const char *sql, const char *name)
{
    for (const char *token = sql; *token; token = sql_token_end(token))
        if (is_parameter_named(token, name))
            return true;
    return false;
}

static bool starts_query(const char *sql)
{
    static const char *const verbs[] = {"SELECT", "WITH", "VALUES", "TABLE", "("};
    sql = sql_skip_blanks(sql);
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        if (g_ascii_strncasecmp(sql, verbs[i], strlen(verbs[i])) == 0)
            return true;
    return false;
}

static bool add_value(const char *token, const DbParameter *parameters, size_t count,
                      GArray *values, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (is_parameter_named(token, parameters[i].name)) {
            const char *text = parameters[i].text;
            DbValue value = parameters[i].integer ? DB_INT(strtoll(text, NULL, 10)) : DB_STR(text);
            g_array_append_val(values, value);
            return true;
        }
    }
    g_autoptr(GString) known = g_string_new(count ? "" : "none");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(known, "%s:%s", i ? ", " : "", parameters[i].name);
    return fail(error, EX_CONFIG, "unknown parameter %.*s; this query may use %s",
                (int)(sql_token_end(token) - token), token, known->str);
}

char *sql_bind_names(const Driver *driver, const char *sql, const DbParameter *parameters,
                     size_t count, GArray *values, GError **error)
{
    if (!starts_query(sql)) {
        fail(error, EX_CONFIG, "a query is read-only: it must be a SELECT");
        return NULL;
    }
    g_autoptr(GString) bound = g_string_sized_new(256);
    bool ended = false;
    for (const char *token = sql, *end; *token; token = end) {
        end = sql_token_end(token);
        if (*token == ';' || (ended && is_blank(token))) {
            ended = true;
        } else if (ended) {
            fail(error, EX_CONFIG, "a query must be a single statement");
            return NULL;
        } else if (*token == '$' && g_ascii_isdigit(token[1])) {
            fail(error, EX_CONFIG, "a query's parameters are written as :name");
            return NULL;
        } else if (!is_parameter(token)) {
            g_string_append_len(bound, token, end - token);
        } else if (add_value(token, parameters, count, values, error)) {
            driver->write_parameter(bound, values->len);
        } else {
            return NULL;
        }
    }
    return g_string_free(g_steal_pointer(&bound), false);
}
