#include "commands.h"

#include "app/context.h"
#include "base/file.h"
#include "base/limits.h"

#include <unistd.h>

/* Takes it as a secret file is taken: without a BOM or the final newline. */
static char *read_secret(GError **error)
{
    g_autoptr(GString) input = isatty(STDIN_FILENO)
                                   ? g_string_new(getpass("Secret: "))
                                   : fd_read(STDIN_FILENO, "stdin", LIMIT_SECRET, error);
    if (!input)
        return NULL;
    if (g_str_has_prefix(input->str, BOM))
        g_string_erase(input, 0, strlen(BOM));
    if (g_str_has_suffix(input->str, "\n"))
        g_string_truncate(input, input->len - 1);
    if (g_str_has_suffix(input->str, "\r"))
        g_string_truncate(input, input->len - 1);
    if (input->len > 0 && g_utf8_validate_len(input->str, input->len, NULL) &&
        !strpbrk(input->str, "\r\n"))
        return g_strdup(input->str);
    fail(error, EX_DATAERR, "stdin must hold the secret, as one line of UTF-8 text");
    return NULL;
}

static bool run(const Invocation *invocation, GError **error)
{
    /* An argument is not quoted back: it is probably the secret. */
    if (invocation->argument_count)
        return fail(error, EX_USAGE, "seal reads the secret from stdin, and takes no argument");
    g_autoptr(Context) context = context_open(invocation, NEED_KEY, error);
    g_autofree char *secret = context ? read_secret(error) : NULL;
    if (!secret)
        return false;
    g_autofree char *sealed = key_seal(context->key, secret);
    g_autoptr(Output) output = output_new(FORMAT_JSON, NULL);
    output_record(output, json_pack("{ss}", "sealed", sealed));
    return output_flush(output, error);
}

const Command seal_command = {
    .name = "seal",
    .arguments = "< SECRET",
    .summary = "Seal a secret from stdin, for the configuration or a settings row.",
    .example = "notify-admin seal < east.secret",
    .run = run,
};
