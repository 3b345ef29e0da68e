/* The keys that a provider adds to a route, and the secrets among them. */
#include "config/node.h"

#include "base/file.h"
#include "base/limits.h"

typedef char *Opener(const Reading *reading, const char *reference, GError **error);

static char *open_sealed(const Reading *reading, const char *sealed, GError **error)
{
    if (reading->key)
        return key_unseal(reading->key, sealed, error);
    fail(error, EX_CONFIG, "a sealed secret needs the key file");
    return NULL;
}

static const char *const SOURCES[] = {"env", "file", "sealed", NULL};
static Opener *const OPENERS[] = {reference_env, reference_file, open_sealed};

void route_unusable(const Node *node, Route *route, const char *cause)
{
    if (route->unusable_because)
        return;
    g_autofree char *path = node_path(node);
    g_autofree char *problem = g_strdup_printf("%s: %s", path, cause);
    route->unusable_because = text_printable(problem);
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
    if (opener == reference_env && !is_variable_name(reference))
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

    const Key *key = node->reading->key;
    if (OPENERS[kind] == open_sealed && key && key_spares(key, reference))
        node->reading->exposed = true;

    g_autoptr(GError) error = NULL;
    g_autofree char *secret = OPENERS[kind](node->reading, reference, &error);
    if (!secret)
        route_unusable(node, route, error->message);
    else if (!*secret || strpbrk(secret, "\r\n"))
        route_unusable(node, route, "the secret is empty or has more than one line");
    else
        return g_steal_pointer(&secret);
    return NULL;
}

/* NULL if it is absent, a defect, not to be opened yet, or cannot be opened. */
static char *account_read(const Node *node, Route *route)
{
    if (!node->value || json_is_string(node->value))
        return g_strdup(node_line(node));
    return read_reference(node, route);
}

/* Unlike a user name, a secret may not stand in clear in a settings row. */
static char *secret_read(const Node *node, Route *route)
{
    g_autofree char *secret = account_read(node, route);
    if (secret && node->reading->in_settings && json_is_string(node->value)) {
        refuse_unsealed(node);
        return NULL;
    }
    return g_steal_pointer(&secret);
}

GUri *route_url_read(const Node *node, Route *route, GStrvBuilder *hidden)
{
    const RouteType *type = route->type;
    const char *const *schemes = type->schemes ? type->schemes : HTTP_SCHEMES;
    bool referred = type->url_kind != SETTING_LINE && json_is_object(node->value);
    if (!referred && type->url_kind != SETTING_SECRET)
        return url_read(node, schemes, false);
    g_autofree char *text = secret_read(node, route);
    g_autoptr(GError) error = NULL;
    GUri *url = text ? url_parse(g_strstrip(text), schemes, &error) : NULL;
    if (url)
        url_hide(url, hidden);
    if (error && referred)
        route_unusable(node, route, error->message);
    else if (error)
        node_defect(node, "%s", error->message);
    return url;
}

static char *from_environment(const Node *node, Route *route, const Setting *setting)
{
    if (!node->reading->resolving)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(setting->variables) && setting->variables[i]; i++) {
        const char *value = g_getenv(setting->variables[i]);
        if (value && !text_is_blank(value))
            return g_strstrip(g_strdup(value));
    }
    g_autofree char *cause = g_strdup_printf(
        "not given, and the environment variable %s is not set", setting->variables[0]);
    route_unusable(node, route, cause);
    return NULL;
}

static char **read_secrets(const Node *list, Route *route)
{
    g_autoptr(GStrvBuilder) secrets = g_strv_builder_new();
    if (json_is_array(list->value) && node_item_count(list) == 0)
        node_defect(list, "the list needs at least one secret");
    for (size_t i = 0; i < node_item_count(list); i++) {
        Node item = node_item(list, i);
        g_autofree char *secret = secret_read(&item, route);
        if (secret)
            g_strv_builder_add(secrets, secret);
        else if (json_is_array(list->value) && json_is_string(item.value) &&
                 text_is_blank(json_string_value(item.value)))
            node_defect(&item, "is blank");
    }
    return g_strv_builder_end(secrets);
}

static char **list_of(char *text)
{
    return text ? g_memdup2((char *[]){text, NULL}, 2 * sizeof text) : NULL;
}

static void check_members(const Node *object, const Setting *setting)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    while ((++setting)->name && strchr(setting->name, '.'))
        g_ptr_array_add(known, strchr(setting->name, '.') + 1);
    g_ptr_array_add(known, NULL);
    node_object(object, (const char *const *)known->pdata);
}

static char **read_setting(const Node *route_node, Route *route, const Setting *setting)
{
    Node node = node_member(route_node, setting->name);
    if (setting->variables[0] && !route->site && !member_given(route_node, setting->name))
        return list_of(from_environment(&node, route, setting));
    if (setting->example)
        node_require(route_node, setting->name, setting->example);
    if ((setting->kind == SETTING_FLAG || setting->kind == SETTING_QUERY) && node.value &&
        node.reading->in_settings)
        node_defect(&node, "can be given only in the file, not in a settings row");
    switch (setting->kind) {
    case SETTING_FLAG:
        return member_flag(route_node, setting->name, false) ? list_of(g_strdup("true")) : NULL;
    case SETTING_QUERY:
        return list_of(member_query(route_node, setting->name));
    case SETTING_LINE:
        return list_of(member_line(route_node, setting->name));
    case SETTING_URL: {
        g_autoptr(GUri) url = url_read(&node, HTTP_SCHEMES, !node.reading->in_settings);
        return url ? list_of(member_line(route_node, setting->name)) : NULL;
    }
    case SETTING_ACCOUNT:
        return list_of(account_read(&node, route));
    case SETTING_SECRET:
        return list_of(secret_read(&node, route));
    case SETTING_SECRETS:
        return read_secrets(&node, route);
    case SETTING_OBJECT:
        check_members(&node, setting);
        return NULL;
    }
    g_assert_not_reached();
}

void route_settings_read(const Node *node, Route *route, GStrvBuilder *hidden)
{
    const RouteType *type = route->type;
    size_t count = 0;
    while (type->settings[count].name)
        count++;
    route->values = g_new0(SettingValue, count);
    Node object = {0};
    for (size_t i = 0; i < count; i++) {
        Setting member = type->settings[i];
        const char *dot = strchr(member.name, '.');
        if (member.kind == SETTING_OBJECT)
            object = node_member(node, member.name);
        if (dot && !json_is_object(object.value))
            continue;
        member.name = dot ? dot + 1 : member.name;
        const Node *owner = dot ? &object : node;
        Route listener = {.site = route->site};
        route->values[i] = (SettingValue){member_given(owner, member.name),
                                          read_setting(owner, member.inbound ? &listener : route,
                                                       dot ? &member : &type->settings[i])};
        if (route->deaf_because)
            g_free(listener.unusable_because);
        else
            route->deaf_because = listener.unusable_because;
    }

    const char *defect = type->check_keys && !route->incomplete ? type->check_keys(route) : NULL;
    if (defect)
        node_defect(node, "%s", defect);
    g_autoptr(GError) error = NULL;
    if (node->reading->resolving && !route->incomplete && type->check &&
        !type->check(route, &error))
        route->fault = g_strdup(error->message);

    for (size_t i = 0; i < count; i++) {
        SettingKind kind = type->settings[i].kind;
        if ((kind == SETTING_SECRET || kind == SETTING_SECRETS) && route->values[i].texts)
            g_strv_builder_addv(hidden, (const char **)route->values[i].texts);
    }
}

static SettingValue *value_of(const Route *route, const char *name)
{
    for (size_t i = 0; route->type->settings[i].name; i++)
        if (g_str_equal(route->type->settings[i].name, name))
            return &route->values[i];
    return NULL;
}

const char *const *route_settings(const Route *route, const char *name)
{
    const SettingValue *value = value_of(route, name);
    return value ? (const char *const *)value->texts : NULL;
}

const char *route_setting(const Route *route, const char *name)
{
    const char *const *texts = route_settings(route, name);
    return texts ? texts[0] : NULL;
}

bool route_gives(const Route *route, const char *name)
{
    const SettingValue *value = value_of(route, name);
    return value && value->given;
}

void route_set(Route *route, const char *name, const char *text)
{
    SettingValue *value = value_of(route, name);
    g_assert(value);
    char **texts = list_of(g_strdup(text));
    g_strfreev(value->texts);
    value->texts = texts;
}
