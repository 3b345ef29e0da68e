#pragma once

#include "config/config.h"
#include "message/templates.h"

/*
 * templates_check for the mail template, if any, that `choices` (an event's or a site's) gives the
 * route. Either may be NULL.
 */
void template_check_step(Templates *templates, const Event *event, const Route *route,
                         GHashTable *choices, GPtrArray *defects);
