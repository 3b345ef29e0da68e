/* What an application asks through notify_cancel, notify_subscribe and notify_erase. */
#pragma once

#include "ledger/ledger.h"

/* Does a bounded part of what is due. Says when there is more: 0 for now, NEVER for nothing. */
Millis ledger_carry_out(Ledger *ledger, Millis now);
