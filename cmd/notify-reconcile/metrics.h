/* The status in Prometheus's text format. */
#pragma once

#include "ledger/counts.h"

/* `tallies` is from counts_tallies. */
void metrics_print(const Config *config, const Counts *counts, const GPtrArray *tallies,
                   guint problems);
