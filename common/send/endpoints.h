/* Puts a customer's own endpoint into a plan. */
#pragma once

#include "send/prepare.h"

/*
 * Asks each "endpoint" query of the plan in turn. A step that has no endpoint is dropped, and one
 * that has becomes the last, with work->endpoint as its route. Fails if a query does.
 */
bool plan_endpoints(const Context *context, Preparation *work, GError **error);
