#pragma once

#include "config/config.h"

/* The main routes and then each site's, by name. They stay the configuration's. */
GPtrArray *all_routes(const Config *config);
