/* Where a route's OAuth access token comes from: its endpoint, or another process by the ledger. */
#pragma once

#include "net/oauth.h"

/* For network_new and route_probe. It opens the ledger itself, and borrows the key. */
BearerSource grant_source(const Key *key);
