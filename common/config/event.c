/* Reads the events, their choices of template, and the scans that raise them. */
#include "config/node.h"

#include "config/endpoint.h"
#include "db/db.h"

#define DEFAULT_EXPIRES (3 * DAY)
#define UNKNOWN_EXPIRES (36500 * DAY)
#define DEFAULT_AFTER (3 * DAY)
#define DEFAULT_WINDOW (24 * HOUR)

enum { DEFAULT_BATCH = 200, LEAST_PRIORITY = -999999999 };
enum { NOT_GIVEN = -1, MOST_FACTOR = 1000, MINUTES_A_DAY = 24 * 60, MOST_LINK = 800 };

static const char *const EVENT_KEYS[] = {
    "enabled",     "essential",       "sensitive", "fields",          "send",    "templates",
    "query",       "expect",          "retry",     "unknown_resends", "expires", "confirm_within",
    "quiet_hours", "unsubscribe_url", "directory", "priority",        "digest",  "confirm_url",
    "attachments", "thread",          NULL};

static void choice_free(TemplateChoice *choice)
{
    g_free(choice->name);
    g_strfreev(choice->fields);
    g_free(choice);
}

GHashTable *template_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)choice_free);
}

/* It may lead into a folder, but never out of templates/. */
static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (g_ascii_iscntrl(*at) || *at == '\\')
            return false;
    return *name != '.' && *name != '/' && !strstr(name, "/.");
}

static char *read_name(const Node *node)
{
    const char *text = node_text(node);
    char *name = text_trimmed(text ? text : "");
    if (!is_plain_name(name))
        node_defect(node, "must be a code, or a name within the folder \"templates\"");
    return name;
}

static char **read_fields(const Node *entry, const Event *event)
{
    char **fields = member_names(entry, "fields");
    Node list = node_member(entry, "fields");
    const char *const *allowed = (const char *const *)event->fields;
    for (char **field = fields; field && *field; field++)
        if (!g_strv_contains(allowed, *field))
            node_unknown(&list, "field of the event", *field, allowed);
    return fields;
}

static bool needs_no_template(const Node *entry, const Site *site)
{
    const Route *route = site ? g_hash_table_lookup(site->routes, entry->name) : NULL;
    if (!route)
        route = g_hash_table_lookup(entry->reading->config->routes, entry->name);
    return route && route->channel->template == TEMPLATE_NONE;
}

static TemplateChoice *read_choice(const Node *entry, const Event *event, const Site *site)
{
    TemplateChoice *choice = g_new0(TemplateChoice, 1);
    if (!json_is_object(entry->value) ||
        g_hash_table_contains(entry->reading->config->unread, entry->value)) {
        choice->name = read_name(entry);
        return choice;
    }
    node_object(entry, WORDS("name", "fields"));
    Node name = node_member(entry, "name");
    if (json_object_get(entry->value, "name"))
        choice->name = read_name(&name);
    else if (needs_no_template(entry, site))
        *choice = (TemplateChoice){g_strdup(event->name), .unnamed = true};
    else
        node_require(entry, "name", "\"order_created\" or \"SMS_100000001\"");
    choice->fields = read_fields(entry, event);
    return choice;
}

void template_choices_read(const Node *node, const Event *event, const Site *site,
                           GHashTable *table)
{
    if (!node_object(node, NULL))
        return;
    for (Node entry = {0}; node_next(node, &entry);) {
        guint mark = node_mark(node);
        const char *const *steps = (const char *const *)event->send;
        if (*steps && !g_strv_contains(steps, entry.name))
            node_unknown(node, "step of \"send\"", entry.name, steps);
        TemplateChoice *choice = read_choice(&entry, event, site);
        if (node_dropped(node, mark, "this template is ignored")) {
            choice_free(choice);
            continue;
        }
        /* A new code from an admin's form must not widen what the file lets the route see. */
        TemplateChoice *earlier = g_hash_table_lookup(table, entry.name);
        if (earlier && !choice->fields)
            choice->fields = g_steal_pointer(&earlier->fields);
        g_hash_table_replace(table, g_strdup(entry.name), choice);
    }
}

static double read_factor(const Node *retry)
{
    Node node = node_member(retry, "factor");
    double factor = json_number_value(node.value);
    if (factor >= 1 && factor <= MOST_FACTOR)
        return factor;
    if (node.value)
        node_defect(&node, "must be a number from 1 to %d, without quotes", MOST_FACTOR);
    return NOT_GIVEN;
}

static Retry read_retry(const Node *event)
{
    Node node = node_member(event, "retry");
    node_object(&node, WORDS("attempts", "delay", "factor", "max_delay"));
    Retry retry;
    retry.attempts = member_integer(&node, "attempts", 1, NOT_GIVEN);
    retry.delay = member_duration(&node, "delay", 0, NOT_GIVEN);
    retry.factor = read_factor(&node);
    retry.max_delay = member_duration(&node, "max_delay", 0, NOT_GIVEN);
    retry.unknown_resends = member_integer(event, "unknown_resends", 0, NOT_GIVEN);
    return retry;
}

/* "8:00", "22:30" or "24:00", as minutes after midnight. */
static bool time_of_day_parse(const char *text, int *minutes)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    guint64 hour = 0;
    guint64 minute = 0;
    if (g_strv_length(parts) != 2 || strlen(parts[1]) != 2 ||
        !g_ascii_string_to_unsigned(parts[0], 10, 0, 24, &hour, NULL) ||
        !g_ascii_string_to_unsigned(parts[1], 10, 0, hour == 24 ? 0 : 59, &minute, NULL))
        return false;
    *minutes = (int)(hour * 60 + minute) % MINUTES_A_DAY;
    return true;
}

static QuietHours read_quiet_hours(const Node *event)
{
    Node node = node_member(event, "quiet_hours");
    const char *text = node_line(&node);
    if (!text)
        return (QuietHours){0};
    QuietHours hours = {0};
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    if (g_strv_length(ends) != 2 || !time_of_day_parse(g_strstrip(ends[0]), &hours.from) ||
        !time_of_day_parse(g_strstrip(ends[1]), &hours.until))
        node_defect(&node, "must be two times of day, such as \"22:00-08:00\"");
    else if (hours.from == hours.until)
        node_defect(&node, "begins when it ends; for no quiet hours, leave the key out");
    return hours;
}

static char *read_link(const Node *event, const char *name)
{
    Node node = node_member(event, name);
    guint mark = node_mark(&node);
    g_autoptr(GUri) url = url_read(&node, WORDS("https", "http"), false);
    if (!url)
        return NULL;
    const char *text = json_string_value(node.value);
    g_autoptr(GString) rest = g_string_new(text);
    g_string_replace(rest, "{{token}}", "", 0);
    if (strpbrk(rest->str, "{}") || strchr(g_uri_get_host(url), '{'))
        node_defect(&node, "{{token}} is the only variable, and belongs in the path or the query");
    if (g_str_equal(g_uri_get_scheme(url), "http") && !url_is_loopback(url))
        node_defect(&node, "must begin https://, as its token acts for the person");
    if (strlen(text) > MOST_LINK)
        node_defect(&node, "is too long for a mail header: over %d bytes", MOST_LINK);
    return node_mark(&node) == mark ? g_strdup(text) : NULL;
}

static char **or_empty(char **names)
{
    return names ? names : g_new0(char *, 1);
}

static char **read_steps(const Node *event)
{
    node_require(event, "send", "[\"mail\"], the routes to try");
    Node node = node_member(event, "send");
    size_t count = json_array_size(node.value);
    if (json_is_array(node.value) && (count == 0 || count > MAX_STEPS)) {
        node_defect(&node, "must list from 1 to %d routes", MAX_STEPS);
        return or_empty(NULL);
    }
    return or_empty(member_names(event, "send"));
}

static bool binds_object(const char *query)
{
    return query && (db_sql_binds(query, "object") || db_sql_binds(query, "version"));
}

static Millis read_digest(const Node *event, const char *own_directory, char **steps)
{
    const Config *config = event->reading->config;
    Node node = node_member(event, "digest");
    if (node.value && binds_object(own_directory ? own_directory : config->directory))
        node_defect(&node, "a digest is about many objects, so its directory query cannot bind "
                           ":object or :version");
    for (; node.value && *steps; steps++) {
        const Route *route = config_route(config, *steps);
        if (route && binds_object(endpoint_query(route)))
            node_defect(&node,
                        "a digest is about many objects, so the endpoint query of %s cannot bind "
                        ":object or :version",
                        *steps);
    }
    if (node.value && member_given(event, "attachments"))
        node_defect(&node,
                    "a digest has no object of its own for \"attachments\"; keep one of them");
    return member_duration(event, "digest", 1, 0);
}

static Event *read_event(const Node *node)
{
    Event *event = g_new0(Event, 1);
    event->name = g_strdup(node->name);
    node_name_valid(node, true);
    node_object(node, EVENT_KEYS);
    event->enabled = member_flag(node, "enabled", true);
    event->essential = member_flag(node, "essential", false);
    event->sensitive = member_flag(node, "sensitive", false);
    event->fields = or_empty(member_names(node, "fields"));
    event->send = read_steps(node);
    event->templates = template_table_new();
    Node templates = node_member(node, "templates");
    template_choices_read(&templates, event, NULL, event->templates);
    event->query = member_query(node, "query");
    event->attachments = member_query(node, "attachments");
    event->thread = member_flag(node, "thread", false);
    event->expect = member_query(node, "expect");
    event->directory = member_query(node, "directory");
    event->priority = member_integer(node, "priority", LEAST_PRIORITY, 0);
    event->digest = read_digest(node, event->directory, event->send);
    event->unsubscribe_url = read_link(node, "unsubscribe_url");
    event->confirm_url = read_link(node, "confirm_url");
    Node confirm = node_member(node, "confirm_url");
    if (event->confirm_url && !strstr(event->confirm_url, "{{token}}"))
        node_defect(&confirm, "needs {{token}}, as in \"https://shop.example/confirm/{{token}}\"");
    event->retry = read_retry(node);
    event->expires = member_duration(
        node, "expires", 1, member_given(node, "expires") ? UNKNOWN_EXPIRES : DEFAULT_EXPIRES);
    if (member_given(node, "digest") && !event->digest)
        event->expires = UNKNOWN_EXPIRES; /* a life includes the wait for the digest */
    event->confirm_within = member_duration(node, "confirm_within", 1, 0);
    event->quiet_hours = read_quiet_hours(node);
    return event;
}

/* Its defects since `mark` may all follow from the string that is missing, so they are dropped. */
static char *take_incomplete(const Node *part, guint mark)
{
    char *unread = reference_unread(part);
    if (unread)
        g_ptr_array_set_size(part->reading->defects, (int)mark);
    warn_incomplete(part, unread);
    return unread;
}

/* Without its provider there is no route to wait for, so its events wait instead. */
static char *unread_provider(const Node *root, char **steps)
{
    Node routes = node_member(root, "routes");
    char *unread = NULL;
    for (; !unread && *steps; steps++) {
        Node route = node_member(&routes, *steps), provider = node_member(&route, "provider");
        unread = reference_unread(&provider);
    }
    return unread;
}

void events_read(const Node *events)
{
    node_object(events, NULL);
    for (Node node = {0}; node_next(events, &node);) {
        guint mark = node_mark(&node);
        Event *event = read_event(&node);
        event->incomplete = take_incomplete(&node, mark);
        if (!event->incomplete)
            event->incomplete = unread_provider(events->parent, event->send);
        g_hash_table_replace(node.reading->config->events, event->name, event);
    }
}

Event *event_named(const Node *node, const char *name)
{
    GHashTable *events = node->reading->config->events;
    Event *event = g_hash_table_lookup(events, name);
    if (!event) {
        g_autofree const char **names = table_names(events);
        node_unknown(node, "event", name, names);
    }
    return event;
}

const char *config_directory(const Config *config, const char *name)
{
    const Event *event = config_event(config, name);
    return event && event->directory ? event->directory : config->directory;
}

void steps_check(const Node *events, GHashTable *routes)
{
    g_autofree const char **names = table_names(routes);
    for (Node node = {0}; node_next(events, &node);) {
        Node send = node_member(&node, "send");
        for (char **step = config_event(node.reading->config, node.name)->send; *step; step++)
            if (!g_hash_table_contains(routes, *step))
                node_unknown(&send, "route", *step, names);
    }
}

void event_free(Event *event)
{
    g_free(event->name);
    g_strfreev(event->fields);
    g_strfreev(event->send);
    g_hash_table_unref(event->templates);
    g_free(event->query);
    g_free(event->expect);
    g_free(event->directory);
    g_free(event->attachments);
    g_free(event->unsubscribe_url);
    g_free(event->confirm_url);
    g_free(event->incomplete);
    g_free(event);
}

/* Zero or less, with or without a unit, is how an admin's form says "the default". */
static bool means_default(const json_t *value)
{
    g_autofree char *text = value ? json_scalar_text(value) : NULL;
    if (!text)
        return false;
    Millis duration = 0;
    if (duration_parse(text, &duration))
        return duration <= 0;
    return g_ascii_string_to_signed(text, 10, G_MININT64, 0, NULL, NULL);
}

Millis scan_read_after(const Node *scan, Millis fallback)
{
    if (means_default(node_member(scan, "after").value))
        return DEFAULT_AFTER;
    return member_duration(scan, "after", 1, fallback);
}

static Scan *read_scan(const Node *node)
{
    Scan *scan = g_new0(Scan, 1);
    scan->name = g_strdup(node->name);
    node_name_valid(node, true);
    node_object(node, WORDS("event", "query", "after", "window", "batch", "timezone"));
    node_require(node, "event", "\"listing_stale\", one of \"events\"");
    scan->event = member_line(node, "event");
    Node event = node_member(node, "event");
    if (scan->event)
        event_named(&event, scan->event);
    if (node_require(node, "query", "a SELECT of object, recipient and since"))
        scan->query = member_query(node, "query");
    scan->after = scan_read_after(node, DEFAULT_AFTER);
    scan->window = member_duration(node, "window", 1, DEFAULT_WINDOW);
    scan->batch = member_integer(node, "batch", 1, DEFAULT_BATCH);
    scan->timezone = member_timezone(node, "timezone");
    return scan;
}

void scan_free(Scan *scan)
{
    g_free(scan->name);
    g_free(scan->event);
    g_free(scan->query);
    g_time_zone_unref(scan->timezone);
    g_free(scan->incomplete);
    g_free(scan);
}

void scans_read(const Node *scans)
{
    node_object(scans, NULL);
    for (Node node = {0}; node_next(scans, &node);) {
        guint mark = node_mark(&node);
        Scan *scan = read_scan(&node);
        scan->incomplete = take_incomplete(&node, mark);
        if (scan->incomplete || (scan->event && scan->query))
            g_hash_table_replace(node.reading->config->scans, scan->name, scan);
        else
            scan_free(scan);
    }
}
