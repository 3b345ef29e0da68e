/* Figures as people read them. */
#pragma once

#include "config/route.h"

/* Exact, with at least so many decimals. */
TimeText money_text(Money amount, int decimals);

/* To the cent, unless that would make it nothing. */
Money money_rounded(Money amount);

/* "12,345", "4.2%", "1.3 s", "1,204.50" */
TimeText count_text(int64_t count);
TimeText share_text(int64_t part, int64_t whole);
TimeText wait_text(Millis wait);
TimeText cost_text(bool priced, Money cost);
