#include "config/parts.h"

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"

typedef char *Opener(const Reading *reading, const char *reference, GError **error);

static char *open_env(const Reading *reading G_GNUC_UNUSED, const char *name, GError **error)
{
    const char *value = g_getenv(name);
    if (value && *value)
        return g_strdup(value);
    fail(error, EX_CONFIG, "the environment variable %s is %s", name, value ? "empty" : "not set");
    return NULL;
}

static char *open_file(const Reading *reading, const char *name, GError **error)
{
    g_autofree char *path = path_within(reading->folder, name);
    g_autofree char *text = text_file_read(path, LIMIT_SECRET, error);
    if (!text)
        return NULL;
    if (g_str_has_suffix(text, "\n"))
        text[strlen(text) - 1] = '\0';
    if (*text)
        return g_steal_pointer(&text);
    fail(error, EX_CONFIG, "%s is empty", path);
    return NULL;
}

static char *open_sealed(const Reading *reading, const char *sealed, GError **error)
{
    if (reading->key)
        return key_unseal(reading->key, sealed, error);
    fail(error, EX_CONFIG, "a sealed secret needs the key file");
    return NULL;
}

static const char *const SOURCES[] = {"env", "file", "sealed", NULL};
static Opener *const OPENERS[] = {open_env, open_file, open_sealed};

void secret_problem(const Node *node, Route *route, const char *cause)
{
    if (route->secret_problem)
        return;
    g_autofree char *path = node_path(node);
    g_autofree char *problem = g_strdup_printf("%s: %s", path, cause);
    route->secret_problem = text_printable(problem);
}

static bool refuse_unsealed(const Node *node)
{
    return node_defect(node, "a settings row can give a secret only as {\"sealed\": ...}, which "
                             "\"notify-admin seal\" prints");
}

static bool is_variable_name(const char *name)
{
    return !name[strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")];
}

static bool reference_allowed(const Node *node, Opener *opener, const char *reference)
{
    Reading *reading = node->reading;
    if (reading->in_settings && opener != open_sealed)
        return refuse_unsealed(node);
    /* Else whoever has seen the file could have the main password sent to a server of theirs. */
    if (reading->in_settings && g_hash_table_contains(reading->main_sealed, reference))
        return node_defect(node, "is a copy of a main route's sealed secret; seal the site's own");
    if (opener == open_env && !is_variable_name(reference))
        return node_defect(node, "\"env\" must be the name of a variable, such as "
                                 "\"SMTP_PASSWORD\", without a $");
    return true;
}

static char *read_reference(const Node *node, Route *route)
{
    Node source = {0};
    int kind = json_object_size(node->value) == 1 && node_next(node, &source)
                   ? word_index(SOURCES, G_N_ELEMENTS(OPENERS), source.name)
                   : -1;
    const char *reference = json_string_value(source.value);
    if (kind < 0 || !reference || !*reference) {
        const char *likely = kind < 0 && source.name ? word_nearest(SOURCES, source.name) : NULL;
        if (likely)
            node_unknown(node, "key", source.name, SOURCES);
        else
            node_defect(node, "must be a string, {\"env\": NAME}, {\"file\": PATH} or "
                              "{\"sealed\": TEXT}");
        return NULL;
    }
    if (!reference_allowed(node, OPENERS[kind], reference) || !node->reading->resolving)
        return NULL;
    if (OPENERS[kind] == open_sealed && !route->site)
        g_hash_table_add(node->reading->main_sealed, (char *)reference);

    g_autoptr(GError) error = NULL;
    g_autofree char *secret = OPENERS[kind](node->reading, reference, &error);
    if (!secret)
        secret_problem(node, route, error->message);
    else if (!*secret || strpbrk(secret, "\r\n"))
        secret_problem(node, route, "the secret is empty or has more than one line");
    else
        return g_steal_pointer(&secret);
    return NULL;
}

char *account_read(const Node *node, Route *route)
{
    if (!node->value || json_is_string(node->value))
        return g_strdup(node_line(node));
    return read_reference(node, route);
}

char *secret_read(const Node *node, Route *route)
{
    g_autofree char *secret = account_read(node, route);
    if (secret && node->reading->in_settings && json_is_string(node->value)) {
        refuse_unsealed(node);
        return NULL;
    }
    return g_steal_pointer(&secret);
}
