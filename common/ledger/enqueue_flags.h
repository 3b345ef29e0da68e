/* An intent's fields as options, for the programs that take one on their command line. */
#pragma once

#include "ledger/enqueue.h"

extern const GOptionEntry enqueue_flags[];

/* Those given, as a line would have them: --not-before is the member not_before. May be empty. */
json_t *enqueue_flags_object(GError **error);
