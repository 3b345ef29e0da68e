/* Mail addresses and phone numbers. Needs GLib alone, so that any program can afford it. */
#pragma once

#include "base/error.h"

/*
 * One bare address, trimmed, with its domain in lower-case ASCII, and no quotes that only its dots
 * would need. The EX_DATAERR message gives the cause and never the address.
 */
char *email_normalise(const char *text, GError **error);

/* Appends a normalised address for an SMTP command or a header, quoted if it must be. */
GString *email_append(GString *text, const char *address);

/* E.164, with the plus. A national number is read with `country_code`, which may be NULL. */
char *phone_normalise(const char *text, const char *country_code, GError **error);

/* The plus and digits of a good number that names its country, with any trunk prefix; or NULL. */
char *phone_as_written(const char *text);
