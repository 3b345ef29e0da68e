/* What stands out in a period's figures. */
#pragma once

#include "report/figures.h"

/* Sentences, perhaps none. `days` are the Groups of a breakdown by day, which add up to `total`. */
char **attention_remarks(const Figures *total, const GPtrArray *days, bool with_review);
