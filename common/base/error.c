#include "base/error.h"

#include "base/progress.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>

bool fail(GError **error, int status, const char *format, ...)
{
    if (!error || *error)
        return false;
    va_list arguments;
    va_start(arguments, format);
    *error = g_error_new_valist(g_quark_from_static_string("notify"), status, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_quietly(GError **error, int status)
{
    return fail(error, status, "%s", "");
}

bool fail_errno(GError **error, const char *what)
{
    int cause = errno;
    return fail(error, cause == ENOENT ? EX_NOINPUT : EX_IOERR, "%s: %s", what, g_strerror(cause));
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(message);
    flockfile(stderr);
    progress_clear();
    /* If stderr cannot be written, there is nowhere left to say so. */
    (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, printable);
    funlockfile(stderr);
}
