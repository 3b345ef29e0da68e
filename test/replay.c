/* Stands in for libFuzzer: gives an entry in test/fuzz each file named, as a test of its own. */
#include <glib.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void replay(gconstpointer path)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    g_assert_true(g_file_get_contents(path, &text, &size, NULL));
    /* Without the NUL that was added, so that a sanitizer sees a read past the end. */
    g_autofree uint8_t *exact = g_memdup2(text, MAX(size, 1));
    LLVMFuzzerTestOneInput(exact, size);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (int i = 1; i < argc; i++) {
        g_autofree char *name = g_build_filename("/", argv[i], NULL);
        g_test_add_data_func(name, argv[i], replay);
    }
    return g_test_run();
}
