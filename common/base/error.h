/* Errors are GErrors whose code is the program's exit status. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <sysexits.h>

enum { EX_DISCREPANCY = 1 };

/* Sets *error, unless it is NULL or already holds an earlier one. Returns false. */
bool fail(GError **error, int status, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* As fail, for trouble that has already been reported: the program exits without another word. */
bool fail_quietly(GError **error, int status);

/* As fail, with "WHAT: strerror(errno)": EX_NOINPUT if it is missing, else EX_IOERR. */
bool fail_errno(GError **error, const char *what);

/* One whole line on stderr, from any thread, after the program's name. Controls become spaces. */
void complain(const char *format, ...) G_GNUC_PRINTF(1, 2);
