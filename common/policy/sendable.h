/* Whether the configuration lets an event go out at all, whoever it is for. No I/O. */
#pragma once

#include "config/config.h"

/* For an intent of this tenant and site, which may be NULL. The switches are not looked at. */
bool event_has_route(const Config *config, const Event *event, const char *tenant,
                     const char *site);

/* Whether the main routes or those of any site would serve it. */
bool event_has_any_route(const Config *config, const Event *event);
