/* Keeps secrets and whole addresses out of the history and the logs. */
#pragma once

#include <stddef.h>

/* "a***@example.com" or "+86***1234". */
char *mask_address(const char *address);

/*
 * Copies a server's words, if any, as one short printable line. Addresses and long numbers are
 * masked, and so is every string in `hidden` (NULL-terminated, or NULL), in any letter case.
 */
void redact(char *target, size_t size, const char *text, const char *const *hidden);
