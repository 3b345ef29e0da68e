/* Reads a mail that came back: a bounce, a delay warning, a complaint, or none of them. */
#pragma once

#include "policy/evidence.h"

/*
 * Takes any bytes. The evidence's code is the enhanced status, and its token is the likeliest one
 * that the mail quotes. Without a key, it does not say whom the mail speaks of.
 */
Evidence bounce_read(const char *bytes, size_t length, const Key *key);
