/*
 * A customer's own webhook: a route that is derived at send time from one with an "endpoint" query.
 * Its id is "BASE#HOST#DIGEST", and changes with the tenant, the URL and the secret. So whatever is
 * kept by a route's id, such as its pause, its rate and its connections, is the endpoint's own.
 */
#pragma once

#include "config/route.h"

/* The route's "endpoint" query; NULL if it has none, or is an endpoint itself. */
const char *endpoint_query(const Route *route);

typedef struct {
    const char *tenant, *url;
    const char *secret; /* several stand between spaces; NULL or blank for the route's own */
    bool needs_secret;
} EndpointRow;

/* It borrows from `base`. A faulty row makes one that is unusable, and says why. */
const Route *endpoint_new(const Route *base, const Key *key, const EndpointRow *row);

/* Each counts references to an endpoint, and leaves any other route, or NULL, alone. */
const Route *endpoint_ref(const Route *route);
void endpoint_unref(const Route *route);

/* The configured route: an endpoint's base, or else the route itself. */
const Route *route_base(const Route *route);

/* Likewise for an id. */
char *route_base_id(const char *id);
bool is_endpoint_id(const char *id);
