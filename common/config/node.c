#include "config/node.h"

#include <arpa/inet.h>

enum { MOST_NAME = 200, MOST_COUNT = 1000000000, MOST_LISTED = 24 };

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

static Node child_of(const Node *parent, const char *name, size_t index, json_t *value)
{
    return (Node){parent->reading, parent, name, index, json_is_null(value) ? NULL : value};
}

Node node_member(const Node *object, const char *name)
{
    return child_of(object, name, 0, json_object_get(object->value, name));
}

bool node_next(const Node *parent, Node *child)
{
    void *at = child->name
                   ? json_object_iter_next(parent->value, json_object_key_to_iter(child->name))
                   : json_object_iter(parent->value);
    if (at)
        *child = child_of(parent, json_object_iter_key(at), 0, json_object_iter_value(at));
    return at != NULL;
}

size_t node_item_count(const Node *list)
{
    return json_is_array(list->value) ? json_array_size(list->value) : list->value != NULL;
}

Node node_item(const Node *list, size_t index)
{
    if (!json_is_array(list->value))
        return *list;
    /* A null in a list is kept, to be refused as the wrong type. */
    return (Node){list->reading, list, NULL, index, json_array_get(list->value, index)};
}

char *node_path(const Node *node)
{
    GString *path = g_string_new(NULL);
    for (; node->parent; node = node->parent) {
        g_autofree char *step = node->name
                                    ? g_strconcat(node->parent->parent ? "." : "", node->name, NULL)
                                    : g_strdup_printf("[%zu]", node->index);
        g_string_prepend(path, step);
    }
    return g_string_free(path, FALSE);
}

bool node_defect(const Node *node, const char *format, ...)
{
    const char *unread = g_hash_table_lookup(node->reading->config->unread, node->value);
    Route *route = node->reading->route;
    if (unread && route) {
        route->incomplete = true;
        route_unusable(node, route, unread);
        return false;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = unread ? g_strdup(unread) : g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *path = node_path(node);
    g_autofree char *line =
        g_strdup_printf("%s: %s%s%s", node->reading->origin, path, *path ? ": " : "", cause);
    g_ptr_array_add(node->reading->defects, text_printable(line));
    return false;
}

void warn_incomplete(const Node *part, const char *unread)
{
    if (unread)
        g_ptr_array_add(
            part->reading->config->warnings,
            g_strdup_printf("%s: %s (what needs it waits)", part->reading->origin, unread));
}

void node_unknown(const Node *node, const char *what, const char *name, const char *const *known)
{
    const char *likely = word_nearest(known, name);
    guint count = g_strv_length((char **)known);
    if (likely) {
        node_defect(node, "unknown %s \"%s\"; did you mean \"%s\"?", what, name, likely);
    } else if (count == 0 || count > MOST_LISTED) {
        node_defect(node, "unknown %s \"%s\"", what, name);
    } else {
        g_autofree char *choices = g_strjoinv(", ", (char **)known);
        node_defect(node, "unknown %s \"%s\"; the choices here are %s", what, name, choices);
    }
}

guint node_mark(const Node *node)
{
    return node->reading->defects->len;
}

bool node_dropped(const Node *node, guint mark, const char *outcome)
{
    GPtrArray *defects = node->reading->defects;
    if (defects == node->reading->config->warnings)
        for (guint i = mark; i < defects->len; i++) {
            g_autofree char *cause = defects->pdata[i];
            defects->pdata[i] = g_strdup_printf("%s (%s)", cause, outcome);
        }
    return defects->len > mark;
}

bool node_object(const Node *node, const char *const *known)
{
    if (!json_is_object(node->value))
        return node->value && node_defect(node, "must be an object, in { }");
    for (Node member = {0}; known && node_next(node, &member);)
        if (!g_strv_contains(known, member.name))
            node_unknown(node, "key", member.name, known);
    return true;
}

bool text_is_blank(const char *text)
{
    return text[strspn(text, " \t\r\n")] == '\0';
}

bool member_given(const Node *object, const char *name)
{
    const json_t *value = node_member(object, name).value;
    return value && !(json_is_string(value) && text_is_blank(json_string_value(value)));
}

bool node_require(const Node *object, const char *name, const char *example)
{
    return member_given(object, name) ||
           node_defect(object, "needs \"%s\", such as %s", name, example);
}

static bool is_one_line(const char *text)
{
    for (; *text; text = g_utf8_next_char(text))
        if (g_unichar_iscntrl(g_utf8_get_char(text)))
            return false;
    return true;
}

static bool name_valid(const Node *node, const char *name)
{
    size_t length = strlen(name);
    if (length == 0 || length > MOST_NAME)
        return node_defect(node, "a name must have from 1 to %d bytes", MOST_NAME);
    if (!is_one_line(name) || name[0] == ' ' || name[length - 1] == ' ')
        return node_defect(node, "a name cannot hold a control character, or begin or end with "
                                 "a space");
    return true;
}

bool node_name_valid(const Node *node, bool slash_allowed)
{
    if (!slash_allowed && strchr(node->name, '/'))
        return node_defect(node, "the name cannot hold \"/\", which parts a site from its route");
    return name_valid(node, node->name);
}

const char *node_text(const Node *node)
{
    const char *text = json_string_value(node->value);
    if (node->value && !text)
        node_defect(node, "must be a string, in double quotes");
    return text && !text_is_blank(text) ? text : NULL;
}

const char *node_line(const Node *node)
{
    const char *text = node_text(node);
    if (!text || is_one_line(text))
        return text;
    node_defect(node, "cannot hold a line break or another control character");
    return NULL;
}

char *member_line(const Node *object, const char *name)
{
    Node node = node_member(object, name);
    char *line = g_strdup(node_line(&node));
    return line ? g_strstrip(line) : NULL;
}

char *path_within(const char *folder, const char *path)
{
    return g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(folder, path, NULL);
}

char *member_path(const Node *object, const char *name)
{
    Node node = node_member(object, name);
    const char *path = node_line(&node);
    if (path && node.reading->in_settings) {
        node_defect(&node, "a settings row cannot name a file");
        return NULL;
    }
    return path ? path_within(node.reading->folder, path) : NULL;
}

char *member_query(const Node *object, const char *name)
{
    Node node = node_member(object, name);
    const char *query = node_text(&node);
    if (!query && json_is_string(node.value))
        node_defect(&node, "is blank; write a SELECT, or leave the key out");
    return g_strdup(query);
}

char **member_names(const Node *object, const char *name)
{
    Node list = node_member(object, name);
    if (!json_is_array(list.value)) {
        if (list.value)
            node_defect(&list, "must be a list of names, in [ ]");
        return NULL;
    }
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < node_item_count(&list); i++) {
        Node item = node_item(&list, i);
        const char *text = json_string_value(item.value);
        if (!text)
            node_defect(&item, "must be a name, in double quotes");
        else if (!g_hash_table_add(seen, (char *)text))
            node_defect(&item, "\"%s\" is listed twice", text);
        else if (name_valid(&item, text))
            g_strv_builder_add(names, text);
    }
    return g_strv_builder_end(names);
}

bool member_flag(const Node *object, const char *name, bool fallback)
{
    Node node = node_member(object, name);
    if (json_is_boolean(node.value))
        return json_is_true(node.value);
    /* SQLite has no booleans, so its json_object() writes a switch as 0 or 1. */
    json_int_t number = json_is_integer(node.value) ? json_integer_value(node.value) : -1;
    if (node.reading->in_settings && (number == 0 || number == 1))
        return number == 1;
    if (node.value)
        node_defect(&node, "must be true or false, without quotes");
    return fallback;
}

int64_t member_integer(const Node *object, const char *name, int64_t least, int64_t fallback)
{
    Node node = node_member(object, name);
    double number = json_number_value(node.value);
    if (json_is_number(node.value) && number >= (double)least && number <= MOST_COUNT &&
        number == (double)(int64_t)number)
        return (int64_t)number;
    if (node.value)
        node_defect(&node, "must be a whole number from %" G_GINT64_FORMAT " to %d, without quotes",
                    least, MOST_COUNT);
    return fallback;
}

Millis member_duration(const Node *object, const char *name, Millis least, Millis fallback)
{
    Node node = node_member(object, name);
    Millis duration = 0;
    if (!node.value)
        return fallback;
    if (!json_is_string(node.value) || !duration_parse(json_string_value(node.value), &duration))
        node_defect(&node, "must be a duration with its unit, such as \"250ms\", \"30s\", \"5m\", "
                           "\"24h\" or \"3d\"");
    else if (duration < least)
        node_defect(&node, least > 0 ? "must be longer than zero" : "cannot be negative");
    else
        return duration;
    return fallback;
}

GTimeZone *member_timezone(const Node *object, const char *name)
{
    Node node = node_member(object, name);
    const char *text = node_line(&node);
    GTimeZone *zone = text ? timezone_find(text) : NULL;
    if (text && !zone)
        node_defect(&node, "unknown time zone \"%s\"; use a name such as \"Asia/Shanghai\"", text);
    return zone ? zone : g_time_zone_new_utc();
}

/* Parsers differ over such characters, and libcurl must see the same host as we do. */
static bool has_unsafe_character(const char *text)
{
    for (; *text; text++)
        if (!g_ascii_isgraph(*text) || strchr("\\<>\"", *text))
            return true;
    return false;
}

static bool url_acceptable(GUri *url, const char *const *schemes, bool login_allowed,
                           GError **error)
{
    const char *host = url ? g_uri_get_host(url) : NULL;
    if (!host || !*host || !g_strv_contains(schemes, g_uri_get_scheme(url))) {
        g_autofree char *choices = g_strjoinv(":// or ", (char **)schemes);
        return fail(error, EX_CONFIG, "must be a URL with a host, beginning %s://", choices);
    }
    if (g_uri_get_userinfo(url) && !login_allowed)
        return fail(error, EX_CONFIG,
                    "cannot hold a user name or password; give credentials under their own keys");
    return true;
}

/* No message quotes the URL, whose path may itself be a secret. */
static GUri *parse(const char *text, const char *const *schemes, bool login_allowed, GError **error)
{
    if (has_unsafe_character(text)) {
        fail(error, EX_CONFIG,
             "a URL cannot hold spaces, \\ < > \" or letters beyond ASCII; percent-encode them");
        return NULL;
    }
    g_autoptr(GUri) url = g_uri_parse(text, G_URI_FLAGS_ENCODED | G_URI_FLAGS_HAS_PASSWORD, NULL);
    return url_acceptable(url, schemes, login_allowed, error) ? g_steal_pointer(&url) : NULL;
}

GUri *url_parse(const char *text, const char *const *schemes, GError **error)
{
    return parse(text, schemes, false, error);
}

GUri *url_read(const Node *node, const char *const *schemes, bool login_allowed)
{
    const char *text = node_line(node);
    g_autoptr(GError) error = NULL;
    GUri *url = text ? parse(text, schemes, login_allowed, &error) : NULL;
    if (error)
        node_defect(node, "%s", error->message);
    return url;
}

void url_hide(GUri *url, GStrvBuilder *hidden)
{
    enum { SHORTEST_TOKEN = 8 };
    g_autofree char *rest = g_strconcat(g_uri_get_path(url), "?", g_uri_get_query(url), NULL);
    g_auto(GStrv) pieces = g_regex_split_simple("[/?&](?:\\w+=)?", rest, 0, 0);
    for (char **piece = pieces; *piece; piece++)
        if (strlen(*piece) >= SHORTEST_TOKEN)
            g_strv_builder_add(hidden, *piece);
}

bool url_is_loopback(GUri *url)
{
    const char *host = g_uri_get_host(url);
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}
