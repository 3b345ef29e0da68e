/* Whatever the text and the width, what is laid out fits and stays whole characters. */
#include "base/terminal.h"

static char *random_text(GRand *random)
{
    static const char *const pieces[] = {"a", "word", " ", "  ", "订", "e\u0301", "😀", "："};
    GString *text = g_string_new(NULL);
    for (int left = g_rand_int_range(random, 0, 30); left > 0; left--)
        g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    return g_string_free(text, false);
}

static char *without_spaces(const char *text)
{
    GString *rest = g_string_new(text);
    g_string_replace(rest, " ", "", 0);
    return g_string_free(rest, false);
}

static void test_measure(void)
{
    g_assert_cmpint(terminal_measure(""), ==, 0);
    g_assert_cmpint(terminal_measure("订单：1"), ==, 7);
    g_assert_cmpint(terminal_measure("cafe\u0301"), ==, 4);
}

static void test_shorten(void)
{
    g_autofree char *example = terminal_shorten("order:20261231001", 10);
    g_assert_cmpstr(example, ==, "order…1001");

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        g_autofree char *text = random_text(random);
        int width = g_rand_int_range(random, 1, 40);
        g_autofree char *shortened = terminal_shorten(text, width);
        g_assert_true(g_utf8_validate(shortened, -1, NULL));
        g_assert_cmpint(terminal_measure(shortened), <=, width);
        g_assert_cmpint(terminal_measure(shortened), >=, MIN(terminal_measure(text), width - 1));
        g_assert_cmpint(g_str_equal(shortened, text), ==, terminal_measure(text) <= width);
    }
}

static void test_wrap(void)
{
    g_auto(GStrv) example = terminal_wrap("one two three", 7);
    g_assert_cmpstrv(example, ((const char *[]){"one two", "three", NULL}));

    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 2000; round++) {
        g_autofree char *text = random_text(random);
        int width = g_rand_int_range(random, 2, 40);
        g_auto(GStrv) lines = terminal_wrap(text, width);
        for (char **line = lines; *line; line++) {
            g_assert_true(g_utf8_validate(*line, -1, NULL));
            g_assert_cmpint(terminal_measure(*line), <=, width);
        }
        g_autofree char *joined = g_strjoinv("", lines);
        g_autofree char *kept = without_spaces(joined);
        g_autofree char *given = without_spaces(text);
        g_assert_cmpstr(kept, ==, given);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/terminal/measure", test_measure);
    g_test_add_func("/terminal/shorten", test_shorten);
    g_test_add_func("/terminal/wrap", test_wrap);
    return g_test_run();
}
