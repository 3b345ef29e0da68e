/* One line on stderr that rewrites itself: only on a terminal, and only once a run proves long. */
#pragma once

#include <stdint.h>

void progress_show(const char *what, int64_t done);
void progress_clear(void);
