/* Which of the languages on offer suits a reader. */
#pragma once

#include "base/error.h"

/*
 * How well text in the locale `offered` serves one who asks for `wanted`: 0 for not at all, and
 * more is better. Each is a BCP 47 tag or a POSIX name; `wanted` may be a list, the best first.
 */
int locale_fit(const char *offered, const char *wanted);
