/* JSON as a value, as an intent's data and as a line to enqueue. jansson's reader is the judge. */
#include "fuzz.h"

#include "policy/request.h"

static void check_value(const json_t *value)
{
    g_autofree char *text = json_text(value);
    g_autoptr(json_t) again = json_parse(text, strlen(text), NULL);
    g_assert(json_equal(value, again));
}

static void check_data(const char *text)
{
    g_autoptr(json_t) whole = json_parse_data(text, NULL, NULL);
    g_autoptr(json_t) part = json_parse_data(text, (const char *[]){"data", NULL}, NULL);
    const json_t *wanted = json_object_get(whole, "data");
    g_assert(!whole || (part && json_object_size(part) == (wanted != NULL)));
    g_assert(!wanted || json_equal(wanted, json_object_get(part, "data")));
}

static void check_line(const char *text, size_t size)
{
    g_autoptr(json_t) line = json_parse_line(text, size, NULL);
    g_autoptr(EnqueueRequest) request =
        json_is_object(line) ? enqueue_request_parse(line, &(Config){0}, NULL) : NULL;
    g_autoptr(json_t) data = request ? json_parse_data(request->data, NULL, NULL) : NULL;
    g_assert(!request || (data && *request->key.event && *request->key.object));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = size ? (const char *)data : "";
    g_autofree char *text = input_text(data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) ours = json_parse(bytes, size, &error);
    /* jansson passes over a NUL after a number. */
    g_autoptr(json_t) theirs =
        strlen(text) == size ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    g_assert(ours || !theirs || strstr(error->message, "nested"));
    g_assert(!json_is_string(theirs) || json_equal(ours, theirs));
    if (ours)
        check_value(ours);
    check_data(text);
    check_line(bytes, size);
    return 0;
}
