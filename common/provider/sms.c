/* What the SMS providers share. */
#include "provider/driver.h"

#include <fnmatch.h>

static bool add_variable(json_t *variables, const Draft *draft, const char *field, GError **error)
{
    const json_t *value = json_object_get(draft->data, field);
    g_autofree char *text = value ? json_scalar_text(value) : NULL;
    const char *letter = text ? text : "";
    while (g_unichar_isspace(g_utf8_get_char(letter)))
        letter = g_utf8_next_char(letter);
    if (!*letter)
        return fail(error, EX_DATAERR, "template %s: the field \"%s\" %s", draft->template, field,
                    json_is_array(value) || json_is_object(value)
                        ? "must be text or a number"
                        : "is missing or blank in the data");
    json_object_set_new(variables, field, json_string(text));
    return true;
}

bool sms_compose(const Draft *draft, Message *message, GError **error)
{
    g_autoptr(json_t) variables = json_object();
    for (const char *const *field = draft->fields; *field; field++)
        if (!add_variable(variables, draft, *field, error))
            return false;
    g_autofree char *text = json_text(variables);
    message->body = g_string_new(text);
    message->template = g_strdup(draft->template);
    return true;
}

bool sms_sort(const CodeRule *rules, Verdict *verdict)
{
    for (; rules->codes; rules++) {
        g_auto(GStrv) patterns = g_strsplit(rules->codes, " ", -1);
        for (char **pattern = patterns; *pattern; pattern++)
            if (fnmatch(*pattern, verdict->code, 0) == 0) {
                verdict->outcome = rules->outcome;
                verdict->blame = rules->blame;
                return true;
            }
    }
    return false;
}
