/* Puts a server's words into a verdict, without the secrets or the message that they may echo. */
#pragma once

#include "message/message.h"
#include "policy/verdict.h"

/* `message` may be NULL. */
void verdict_quote(Verdict *verdict, const char *text, const Route *route, const Message *message);

/* Copies a server's code or id, up to the first byte that is not visible ASCII. */
void code_copy(char *target, size_t size, const char *text);

/* Fails with EX_UNAVAILABLE, in the verdict's words. */
bool verdict_fail(const Verdict *verdict, GError **error);
