/*
 * {"env": NAME} and {"file": PATH} in place of a string. They are replaced as the file is read, so
 * no reader knows of them, and a settings row can have none. One that cannot be read stays, for its
 * reader to refuse: see node_defect and reference_unread. Routes' secrets and the key are left for
 * the programs that need them.
 */
#include "config/node.h"

#include "base/file.h"
#include "base/limits.h"

char *reference_env(const Reading *reading G_GNUC_UNUSED, const char *name, GError **error)
{
    const char *value = g_getenv(name);
    if (value && *value)
        return g_strdup(value);
    fail(error, EX_CONFIG, "the environment variable %s is %s", name, value ? "empty" : "not set");
    return NULL;
}

char *reference_file(const Reading *reading, const char *name, GError **error)
{
    g_autofree char *path = path_within(reading->folder, name);
    g_autoptr(GString) content = source_read(reading->config, path, LIMIT_CONFIG, error);
    g_autofree char *text = content ? file_text(content, path, error) : NULL;
    if (!text)
        return NULL;
    if (g_str_has_suffix(text, "\n"))
        text[strlen(text) - 1] = '\0';
    if (*text)
        return g_steal_pointer(&text);
    fail(error, EX_CONFIG, "%s is empty", path);
    return NULL;
}

static const char *reference(const Node *node, const char *kind)
{
    return json_object_size(node->value) == 1
               ? json_string_value(json_object_get(node->value, kind))
               : NULL;
}

static bool named(const Node *node, const char *const *names)
{
    return node && node->name && g_strv_contains(names, node->name);
}

/* Whether its members' names are the user's own, and so may be "env" or "file". */
static bool is_table(const Node *node)
{
    int depth = 0;
    for (const Node *at = node; at->parent; at = at->parent)
        depth++;
    if (depth == 4 && named(node->parent->parent->parent, WORDS("sites")))
        return named(node->parent, WORDS("templates"));
    return named(node, WORDS("templates", "headers"));
}

static const RouteType *type_of(const Node *route)
{
    return provider_named(route->reading->config,
                          json_string_value(json_object_get(route->value, "provider")));
}

/* The provider's setting that it gives, in a route or in an object of one; NULL if none. */
static const Setting *setting_of(const Node *node)
{
    const Node *owner = node->parent;
    bool nested = !type_of(owner);
    const RouteType *type = nested && owner->parent ? type_of(owner->parent) : type_of(owner);
    g_autofree char *name =
        nested ? g_strconcat(owner->name, ".", node->name, NULL) : g_strdup(node->name);
    for (const Setting *setting = type ? type->settings : NULL; setting && setting->name; setting++)
        if (g_strcmp0(setting->name, name) == 0)
            return setting;
    return NULL;
}

static bool opened_later(const Node *node)
{
    if (!node->parent->parent)
        return named(node, WORDS("key", "key_file"));
    const RouteType *type = type_of(node->parent);
    if (type && named(node, WORDS("url")))
        return type->url_kind != SETTING_LINE;
    const Setting *setting = setting_of(node);
    return setting && setting->kind >= SETTING_ACCOUNT && setting->kind != SETTING_OBJECT;
}

/* What takes the place of a reference that this run has no use for, or NULL if it has one. */
static json_t *stand_in(const Node *node)
{
    const Config *config = node->reading->config;
    bool top = !node->parent->parent;
    if (top && config->db && named(node, WORDS("db")))
        return json_null();
    if (!node->reading->offline)
        return NULL;
    if (top)
        return named(node, WORDS("app_db", "attachment_dir")) ? json_null() : NULL;
    const Setting *setting = setting_of(node);
    if (setting && setting->kind == SETTING_URL)
        return json_string("https://offline.invalid");
    const RouteType *type = type_of(node->parent);
    if (type && named(node, WORDS("url")))
        return json_sprintf("%s://offline.invalid", type->schemes ? type->schemes[0] : "https");
    return type && named(node, WORDS("proxy", "ca_file")) ? json_null() : NULL;
}

/* The string that it stands for; NULL if it is no reference, or cannot be read. */
static json_t *follow(const Node *node)
{
    const char *variable = reference(node, "env"), *file = reference(node, "file");
    if ((!variable && !file) || is_table(node))
        return NULL;
    json_t *unused = stand_in(node);
    if (unused)
        return unused;
    g_autoptr(GError) error = NULL;
    g_autofree char *text = variable ? reference_env(node->reading, variable, &error)
                                     : reference_file(node->reading, file, &error);
    json_t *string = text ? json_string(text) : NULL;
    if (!string)
        g_hash_table_insert(node->reading->config->unread, node->value,
                            g_strdup(text ? "its value is not UTF-8" : error->message));
    return string;
}

static void replace(const Node *node) // NOLINT(misc-no-recursion): jansson bounds the depth
{
    if (!node->value || (node->parent && opened_later(node)))
        return;
    json_t *string = node->parent ? follow(node) : NULL;
    if (string && node->name) {
        json_object_set_new(node->parent->value, node->name, string);
    } else if (string) {
        json_array_set_new(node->parent->value, node->index, string);
    } else if (json_is_array(node->value)) {
        for (size_t i = 0; i < node_item_count(node); i++) {
            Node item = node_item(node, i);
            replace(&item);
        }
    } else {
        /* First, since it tells which of the others are secrets. */
        Node provider = node_member(node, "provider");
        replace(&provider);
        for (Node member = {0}; node_next(node, &member);)
            if (!g_str_equal(member.name, "provider"))
                replace(&member);
    }
}

void references_replace(const Node *root)
{
    replace(root);
}

char *reference_unread(const Node *node) // NOLINT(misc-no-recursion): as for replace
{
    const char *cause = g_hash_table_lookup(node->reading->config->unread, node->value);
    if (cause) {
        g_autofree char *path = node_path(node);
        g_autofree char *line = g_strconcat(path, ": ", cause, NULL);
        return text_printable(line);
    }
    char *found = NULL;
    for (size_t i = 0; !found && i < json_array_size(node->value); i++) {
        Node item = node_item(node, i);
        found = reference_unread(&item);
    }
    for (Node member = {0}; !found && node_next(node, &member);)
        found = reference_unread(&member);
    return found;
}

char *key_place_read(const Node *root)
{
    bool own = member_given(root, "key");
    Node node = node_member(root, own ? "key" : "key_file");
    if (own && member_given(root, "key_file"))
        node_defect(&node, "cannot stand beside \"key_file\"; keep one");
    const char *variable = reference(&node, "env"), *file = reference(&node, "file");
    /* For "key_file", a variable may hold the path or the key. */
    const char *value = variable && !own ? g_getenv(variable) : NULL;
    if (value && value[strspn(value, G_CSET_DIGITS "abcdefABCDEF \n")])
        file = value;
    if (file)
        return path_within(root->reading->folder, file);
    if (variable)
        return g_strconcat(KEY_VARIABLE, variable, NULL);
    if (own)
        node_defect(&node, "must be {\"env\": NAME} or {\"file\": PATH}");
    return member_path(root, "key_file");
}
