/* The specification's cases for partials and inheritance, as text. */
#include "message/mustache.h"

static char *read_partial(void *partials, const char *name, char **file, GError **error)
{
    *file = g_strdup(name);
    char *text = g_strdup(json_member_text(partials, name));
    if (!text)
        fail(error, EX_NOINPUT, "no such partial");
    return text;
}

static void run_case(const json_t *test)
{
    const char *name = json_member_text(test, "name");
    MustacheSource source = {json_member_text(test, "template"), false, "t", 1, read_partial,
                             json_object_get(test, "partials")};
    g_autoptr(GError) error = NULL;
    g_autoptr(Mustache) mustache = mustache_parse(&source, &error);
    /* The specification advises an empty text, which would mail a misspelt layout as a blank. */
    if (g_str_equal(name, "Failed Lookup")) {
        g_assert_cmpstr(error->message, ==, "t:1: no such partial");
        return;
    }
    g_autoptr(GString) output =
        mustache ? mustache_render(mustache, json_object_get(test, "data"), NULL, NULL, &error)
                 : NULL;
    if (!output || !g_str_equal(output->str, json_member_text(test, "expected")))
        g_test_fail_printf("%s gave %s", name, output ? output->str : error->message);
}

static void test_module(const void *module)
{
    g_autoptr(json_t) vectors = json_load_file("test/vectors/mustache.json", 0, NULL);
    const json_t *cases = json_object_get(vectors, module);
    g_assert_cmpuint(json_array_size(cases), >, 10);
    for (size_t i = 0; i < json_array_size(cases); i++)
        run_case(json_array_get(cases, i));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/mustache-spec/partials", "partials", test_module);
    g_test_add_data_func("/mustache-spec/inheritance", "inheritance", test_module);
    return g_test_run();
}
