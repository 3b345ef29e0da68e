/* Reads Postfix's log. */
#pragma once

#include "policy/postfix_queue.h"

/* False for a line that tells nothing of a message's fate, as most do not. */
bool postfix_read(const char *text, const Key *key, Millis now, QueueLine *line);
