/* The status in Prometheus's text format. */
#pragma once

#include "ledger/census.h"

/* `tallies` is from census_tallies. */
void metrics_print(const Config *config, const Census *census, const GPtrArray *tallies,
                   guint problems);
