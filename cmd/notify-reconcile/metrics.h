/* The status in Prometheus's text format. */
#pragma once

#include "survey.h"

/* `tallies` is from census_all. */
void metrics_print(const Config *config, const Survey *survey, const GPtrArray *tallies,
                   guint problems);
