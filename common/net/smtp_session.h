#pragma once

#include "config/config.h"

/* Connects and logs in, sends nothing, and waits for the result. */
bool smtp_probe(const Route *route, GError **error);
