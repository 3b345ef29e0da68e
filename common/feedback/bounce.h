/* Reads a mail that came back: a bounce, a delay warning, a complaint, or none of them. */
#pragma once

#include "policy/report.h"

/*
 * Takes any bytes. The report's code is the enhanced status, and its token is the likeliest one
 * that the mail quotes. Without a key, it does not say whom the mail speaks of.
 */
Report bounce_read(const char *mail, size_t length, const Key *key);
