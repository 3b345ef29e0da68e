#include "message/mustache.h"

#include <string.h>

static char *read_partial(void *data G_GNUC_UNUSED, const char *name, char **file, GError **error)
{
    static const char *const partials[][2] = {
        {"endless", "{{> endless}}"},
        {"deep", "{{#o}}{{> deep}}{{/o}}"},
        {"value", "{{v}}"},
        {"link", "<a href=\"/?q={{$q}}{{/q}}\">{{$q}}{{/q}}"},
        {"code", "<script>{{$q}}{{/q}}</script>"},
    };
    *file = g_strdup(name);
    for (size_t i = 0; i < G_N_ELEMENTS(partials); i++)
        if (g_str_equal(name, partials[i][0]))
            return g_strdup(partials[i][1]);
    fail(error, EX_NOINPUT, "no such partial");
    return NULL;
}

static Mustache *parse(bool html, const char *source, GError **error)
{
    return mustache_parse(&(MustacheSource){source, html, "t", 1, read_partial, NULL}, error);
}

/* The result, or the failure as "STATUS MESSAGE". */
static char *render(bool html, const char *source, const json_t *data)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Mustache) mustache = parse(html, source, &error);
    g_autoptr(GString) output =
        mustache ? mustache_render(mustache, data, NULL, NULL, &error) : NULL;
    return output ? g_strdup(output->str) : g_strdup_printf("%d %s", error->code, error->message);
}

static void test_text(void)
{
    static const char *const cases[][2] = {
        {"{{a}} {{ n }} {{{a}}} {{&a}} {{o.p}}", "<{{n}}> 2.5 <{{n}}> <{{n}}> deep"},
        {"{{#l}}{{.}},{{/l}}", "1,two,"},
        {"{{#o}}{{p}} {{n}}{{/o}}", "deep 2.5"},
        {"{{#zero}}x{{/zero}}{{#nil}}x{{/nil}}{{#absent}}x{{/absent}}{{^absent}}y{{/absent}}", "y"},
        {"a\n  {{#l}}\n- {{.}}\n  {{/l}}\n{{! a\nnote }}\nb", "a\n- 1\n- two\nb"},
        {"{{#n}}{{#n}}\nx{{/n}}{{/n}}", "\nx"},
        {"\n{{absent}}", "65 t:2: {{absent}} has no value*"},
        {"{{nil}}", "65 t:1: {{nil}} has no value*"},
        {"{{o.absent}}", "65 t:1: {{o.absent}} has no value*"},
        {"{{l}}", "65 t:1: {{l}} is a list*"},
        {"\n\n{{a", "78 t:3: this {{ is never closed"},
        {"{{#l}}\n{{/o}}", "78 t:2: expected {{/l}}*"},
        {"\n{{#l}}\n", "78 t:2: this section is never closed*"},
        {"{{/l}}", "78 t:1: *closes no section"},
        {"{{}}", "78 t:1: a tag must hold one name*"},
        {"\n{{> other}}", "78 t:2: no such partial"},
        {"{{> ../other}}", "78 t:1: a tag must hold one name*"},
        {"{{=< >=}}", "78 t:1: other delimiters*"},
        {"{{> endless}}", "78 endless: *without end"},
        {"{{> deep}}", "65 deep: *without end"},
    };
    g_autoptr(json_t) data = json_pack("{ss sf s{ss} s[is] si sn}", "a", "<{{n}}>", "n", 2.5, "o",
                                       "p", "deep", "l", 1, "two", "zero", 0, "nil");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *result = render(false, cases[i][0], data);
        if (!g_pattern_match_simple(cases[i][1], result))
            g_test_fail_printf("%s gave %s", cases[i][0], result);
    }
}

static void test_html(void)
{
    static const char *const cases[][3] = {
        {"<p>{{{v}}}</p>", "<b>&'\"", "<p>&lt;b&gt;&amp;&#39;&quot;</p>"},
        {"<p title='a > {{v}}'>", "' onclick='x", "<p title='a > &#39; onclick=&#39;x'>"},
        {"<p title={{v}} id=a>", "x onclick=y", "<p title=x&#32;onclick=y id=a>"},
        {"<p title={{v}} id=a>", "", "<p title=&#32; id=a>"},
        {"<a href=\"{{v}}\">", "https://a.example/?b=1&c",
         "<a href=\"https://a.example/?b=1&amp;c\">"},
        {"<a HREF = \" {{v}}\">", "Java\tScript:x", "<a HREF = \" Java%09Script%3Ax\">"},
        {"<a href=\"java{{v}}\">", "script:x", "<a href=\"javascript%3Ax\">"},
        {"<a href=\"/o/{{v}}?q={{v}}\">{{v}}", "a/b?", "<a href=\"/o/a/b%3F?q=a%2Fb%3F\">a/b?"},
        {"<p style=\"color: {{v}}\">", "#f00;x(", "<p style=\"color: #f00\\00003bx\\000028\">"},
        {"<style>a<b{ c:{{v}} }</style>{{v}}", "}", "<style>a<b{ c:\\00007d }</style>}"},
        {"<!--[if mso]><a href=\"{{v}}\">", "data:,", "<!--[if mso]><a href=\"data%3A%2C\">"},
        {"<a href='/?{{> value}}'>{{> value}}", "<&", "<a href='/?%3C%26'>&lt;&amp;"},
        {"{{< link}}{{$q}}{{v}}{{/q}}{{/link}}", "<&", "<a href=\"/?q=%3C%26\">&lt;&amp;"},
        {"1 < {{v}}", "2", "1 < 2"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) data = json_pack("{ss}", "v", cases[i][1]);
        g_autofree char *result = render(true, cases[i][0], data);
        g_assert_cmpstr(result, ==, cases[i][2]);
    }
}

/* Each row is a link, a value, and the link in HTML and in text; NULL where it is refused. */
static void test_links(void)
{
    static const char *const cases[][4] = {
        {"https://a.example{{v}}", "/reset?t=a%2Fb&id=7#x",
         "https://a.example/reset?t=a%2Fb&amp;id=7#x", "https://a.example/reset?t=a%2Fb&id=7#x"},
        {"http://localhost:8000{{v}}", "/?a", "http://localhost:8000/?a",
         "http://localhost:8000/?a"},
        {"//a.example{{v}}", "//b.example", "//a.example//b.example", "//a.example//b.example"},
        {"https://a.example{{v}}", "", "https://a.example", "https://a.example"},
        {"https://a.example{{v}}", ".b.example", "https://a.example/.b.example",
         "https://a.example/.b.example"},
        {"https://a.example{{v}}", "@b.example", "https://a.example/@b.example",
         "https://a.example/@b.example"},
        {"http://intranet{{v}}", "x:1", "http://intranet/x:1", "http://intranet/x:1"},
        {"https://a.example{{v}}", "\t.b\\", "https://a.example/%09.b%5C",
         "https://a.example\t.b\\"},
        {"https://a.example{{v}}.html", "/b", "https://a.example/b.html",
         "https://a.example/b.html"},
        {"https://{{v}}.a.example/", "east-1", "https://east-1.a.example/",
         "https://east-1.a.example/"},
        {"https://{{v}}/a", "b.example:81", "https://b.example:81/a", "https://b.example:81/a"},
        {"https://{{v}}.a.example/", "b.example/", NULL, NULL},
        {"https://{{v}}.a.example/", "b.example\uff0f", NULL, NULL},
        {"https://shop{{v}}.a.example/", "/", NULL, NULL},
        {"https://a.example:{{v}}/", "1@b.example", NULL, NULL},
        {"/{{v}}", "/b.example", "/%2Fb.example", "//b.example"},
        {"{{v}}://a.example", "javascript", NULL, "javascript://a.example"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) data = json_pack("{ss}", "v", cases[i][1]);
        for (int html = 0; html < 2; html++) {
            const char *start = html ? "<a href='" : "see ", *link = cases[i][3 - html];
            g_autofree char *source = g_strconcat(start, cases[i][0], NULL);
            g_autofree char *expected =
                link ? g_strconcat(start, link, NULL) : g_strdup("65 *another host*");
            g_autofree char *result = render(html, source, data);
            if (link ? !g_str_equal(result, expected) : !g_pattern_match_simple(expected, result))
                g_test_fail_printf("%s with %s gave %s", source, cases[i][1], result);
        }
    }
}

static void test_html_without_escape(void)
{
    static const char *const sources[] = {"<{{v}}>",
                                          "<p {{v}}>",
                                          "<p onclick=\"f('{{v}}')\">",
                                          "<script>{{#v}}{{v}}{{/v}}</script>",
                                          "<p {{> value}}>",
                                          "{{< code}}{{$q}}{{v}}{{/q}}{{/code}}"};
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(parse(true, sources[i], &error));
        g_assert_nonnull(strstr(error->message, "cannot be escaped"));
    }
}

static void test_bounds(void)
{
    g_autoptr(json_t) list = json_array();
    for (int i = 0; i < 1000; i++)
        json_array_append_new(list, json_string("a value of some length"));
    g_autoptr(json_t) data = json_pack("{sO}", "l", list);
    g_autofree char *large = render(false, "{{#l}}{{#l}}{{.}}{{/l}}{{/l}}", data);
    g_assert_true(g_pattern_match_simple("65 *bytes", large));
    g_autofree char *slow = render(false, "{{#l}}{{#l}}{{#l}}{{/l}}{{/l}}{{/l}}", data);
    g_assert_true(g_pattern_match_simple("65 *steps", slow));
    g_autoptr(GString) nested = g_string_new(NULL);
    for (int i = 0; i < 1000; i++)
        g_string_append(nested, "{{#l}}");
    g_autofree char *deep = render(false, nested->str, data);
    g_assert_true(g_pattern_match_simple("78 *deep", deep));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mustache/text", test_text);
    g_test_add_func("/mustache/html", test_html);
    g_test_add_func("/mustache/html-without-escape", test_html_without_escape);
    g_test_add_func("/mustache/links", test_links);
    g_test_add_func("/mustache/bounds", test_bounds);
    return g_test_run();
}
