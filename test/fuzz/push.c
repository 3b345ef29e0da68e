/* The input is a whole push. Cutting it into entries must agree with parsing it at once. */
#include "fuzz.h"

#include "feedback/push.h"

#include "base/limits.h"

static json_t *seen;

static bool collect(const json_t *entry, Report *report G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    return json_array_append(seen, (json_t *)entry) == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = size ? (const char *)data : "";
    g_autoptr(json_t) entries = seen = json_array();
    /* As if so many had been named already that it keeps quiet. */
    const size_t earlier = 1000;
    Push push = {&(Intake){0}, &(Callback){.read_json = collect}, "fuzz", .rejected = earlier};
    g_assert_true(push_take_json(&push, text, size, NULL));
    g_autoptr(json_t) whole = json_parse(text, size, NULL);
    if (json_is_array(whole) && size <= LIMIT_PUSH_ENTRY && !memchr(text, 0, size))
        g_assert(push.rejected == earlier && json_equal(whole, entries));
    return 0;
}
