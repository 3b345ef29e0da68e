/* Keeps secrets and whole addresses out of the history and the logs. */
#pragma once

#include <stddef.h>

/* "a***@example.com" or "+86***1234". */
char *mask_address(const char *address);

/*
 * Copies a server's words as one short printable line. Mail addresses and long runs of digits are
 * masked, and so is every string in `hidden` (NULL-terminated, or NULL), in any letter case.
 */
void redact(char *target, size_t size, const char *text, const char *const *hidden);
