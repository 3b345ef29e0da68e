/* Calls to Twilio's API, other than to send. */
#pragma once

#include "net/http_client.h"

/* The parameter of the status callback's query that names the attempt. */
#define TWILIO_ATTEMPT_PARAMETER "notify"

/*
 * Gets a resource of the route's account, such as "Messages/SM123.json", and waits. Fails with
 * EX_NOINPUT if there is none, and with EX_UNAVAILABLE for any other trouble.
 */
json_t *twilio_get(Http *http, const char *resource, GError **error);
