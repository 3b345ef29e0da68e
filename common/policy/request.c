#include "policy/request.h"

#include "base/limits.h"
#include "base/program.h"
#include "base/text.h"

enum { LARGEST_NUMBER = 999999999 };

static const char *const fields[] = {
    "tenant",   "event",      "object",     "version",          "recipient", "site", "data",
    "priority", "not_before", "expires_at", "template_version", "adopted",   NULL,
};

void enqueue_request_free(EnqueueRequest *request)
{
    if (!request)
        return;
    g_free(request->key.tenant);
    g_free(request->key.event);
    g_free(request->key.object);
    g_free(request->key.version);
    g_free(request->key.recipient);
    g_free(request->site);
    g_free(request->data);
    g_free(request);
}

size_t enqueue_request_size(const EnqueueRequest *request)
{
    const IntentKey *key = &request->key;
    const char *const texts[] = {key->tenant,    key->event,    key->object,  key->version,
                                 key->recipient, request->site, request->data};
    size_t size = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        size += texts[i] ? strlen(texts[i]) : 0;
    return size;
}

GPtrArray *enqueue_requests_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)enqueue_request_free);
}

static bool refuse_word(const char *what, const char *word, const char *const *known,
                        const char *advice, GError **error)
{
    const char *nearest = word_nearest(known, word);
    if (nearest)
        return fail(error, EX_DATAERR, "unknown %s \"%.80s\"; did you mean \"%s\"?", what, word,
                    nearest);
    return fail(error, EX_DATAERR, "unknown %s \"%.80s\"; %s", what, word, advice);
}

static bool check_keys(const json_t *object, GError **error)
{
    json_t *members = (json_t *)object;
    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at)) {
        const char *name = json_object_iter_key(at);
        if (!g_strv_contains(fields, name))
            return refuse_word("key", name, fields, "a message's own values belong in \"data\"",
                               error);
    }
    return true;
}

static bool check_event(const char *event, const Config *config, GError **error)
{
    if (!config->path || config_event(config, event))
        return true;
    g_autofree const char **known = table_names(config->events);
    g_autofree char *advice = g_strdup_printf("add it to \"events\" in %s", config->path);
    return refuse_word("event", event, known, advice, error);
}

static const json_t *member(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    bool absent = json_is_null(value) || (json_is_string(value) && json_string_length(value) == 0);
    return absent ? NULL : value;
}

static bool read_text(const json_t *object, const char *name, const char *fallback, char **text,
                      GError **error)
{
    const json_t *value = member(object, name);
    if (value && !json_is_string(value) && !json_is_number(value))
        return fail(error, EX_DATAERR, "%s must be a string or a number", name);
    *text = value ? json_id_text(value) : g_strdup(fallback);
    return true;
}

static bool read_required(const json_t *object, const char *name, char **text, GError **error)
{
    return read_text(object, name, NULL, text, error) &&
           (*text || fail(error, EX_DATAERR, "%s is required", name));
}

static bool read_integer(const json_t *object, const char *name, int64_t least, int64_t *integer,
                         GError **error)
{
    const json_t *value = member(object, name);
    if (!value)
        return true;
    g_autofree char *text = json_id_text(value);
    return (text && g_ascii_string_to_signed(text, 10, least, LARGEST_NUMBER, integer, NULL)) ||
           fail(error, EX_DATAERR, "%s must be a whole number from %" PRId64 " to %d", name, least,
                LARGEST_NUMBER);
}

static bool read_time(const json_t *object, const char *name, Millis *time, GError **error)
{
    const json_t *value = member(object, name);
    if (!value)
        return true;
    g_autofree char *text = json_id_text(value);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    if (!text || !time_parse(text, utc, time) || *time > NEVER)
        return fail(error, EX_DATAERR,
                    "%s must be a time, such as 2027-01-31T08:00:00Z, or epoch seconds", name);
    *time = MAX(*time, 1); /* 0 would mean none */
    return true;
}

static bool read_adopted(const json_t *object, bool *adopted, GError **error)
{
    const json_t *value = member(object, "adopted");
    *adopted = json_is_true(value);
    return !value || json_is_boolean(value) ||
           fail(error, EX_DATAERR, "adopted must be true or false");
}

static bool read_data(const json_t *object, char **data, GError **error)
{
    const json_t *value = json_object_get(object, "data");
    if (json_is_no_data(value))
        return true;
    if (!json_is_object(value))
        return fail(error, EX_DATAERR, "data must be a JSON object");
    *data = json_text(value);
    return strlen(*data) <= LIMIT_DATA ||
           fail(error, EX_DATAERR, "data is larger than %d KiB", LIMIT_DATA / 1024);
}

EnqueueRequest *enqueue_request_parse(const json_t *object, const Config *config, GError **error)
{
    g_autoptr(EnqueueRequest) request = g_new0(EnqueueRequest, 1);
    IntentKey *key = &request->key;
    bool good = check_keys(object, error) && read_required(object, "event", &key->event, error) &&
                check_event(key->event, config, error) &&
                read_required(object, "object", &key->object, error) &&
                read_text(object, "tenant", "default", &key->tenant, error) &&
                read_text(object, "version", "1", &key->version, error) &&
                read_text(object, "recipient", "", &key->recipient, error) &&
                read_text(object, "site", NULL, &request->site, error) &&
                read_data(object, &request->data, error) &&
                read_adopted(object, &request->adopted, error) &&
                read_integer(object, "priority", -LARGEST_NUMBER, &request->priority, error) &&
                read_integer(object, "template_version", 1, &request->template_version, error) &&
                read_time(object, "not_before", &request->not_before, error) &&
                read_time(object, "expires_at", &request->expires_at, error);
    request->zero_priority = member(object, "priority") && !request->priority;
    return good ? g_steal_pointer(&request) : NULL;
}

static struct {
    char *tenant, *event, *object, *version, *recipient, *site, *data;
    char *priority, *not_before, *expires_at, *template_version;
} given;

const GOptionEntry enqueue_flags[] = {
    TEXT_OPTION("event", &given.event, "NAME", "An event from the configuration"),
    TEXT_OPTION("object", &given.object, "ID", "The business object that it is about"),
    TEXT_OPTION("recipient", &given.recipient, "ID", "Who is told: an identity, not an address"),
    TEXT_OPTION("data", &given.data, "JSON", "An object with the message's values"),
    TEXT_OPTION("tenant", &given.tenant, "NAME", "Where the recipient is looked up (default)"),
    TEXT_OPTION("version", &given.version, "V", "Which decision about the object this is (1)"),
    TEXT_OPTION("site", &given.site, "NAME", "Whose credentials and templates to prefer"),
    TEXT_OPTION("priority", &given.priority, "N", "Higher goes first (0)"),
    TEXT_OPTION("not-before", &given.not_before, "TIME", "Hold it until then"),
    TEXT_OPTION("expires-at", &given.expires_at, "TIME", "Do not send it after then"),
    TEXT_OPTION("template-version", &given.template_version, "N", "Use the template NAME.vN"),
    G_OPTION_ENTRY_NULL,
};

json_t *enqueue_flags_object(GError **error)
{
    g_autoptr(json_t) object = json_object();
    for (const GOptionEntry *entry = enqueue_flags; entry->long_name; entry++) {
        const char *value = *(char **)entry->arg_data;
        g_autofree char *name = g_strdelimit(g_strdup(entry->long_name), "-", '_');
        if (value)
            json_object_set_new(object, name, json_string(value));
    }
    if (given.data) {
        json_t *data = json_parse(given.data, strlen(given.data), error);
        if (!data) {
            g_prefix_error(error, "--data: ");
            return NULL;
        }
        json_object_set_new(object, "data", data);
    }
    return g_steal_pointer(&object);
}
