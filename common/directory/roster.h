/* Reads changes to the built-in contacts from JSON Lines or CSV, whichever the input is. */
#pragma once

#include "directory/values.h"

typedef struct Roster Roster;

/* `tenant` is for rows that name none. It and `values` are borrowed. */
Roster *roster_open(const char *path, const char *encoding, const char *tenant, Values *values,
                    GError **error);
void roster_close(Roster *roster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Roster, roster_close)

/* The next sound row, or false at the end. Others are reported on the way, with their lines. */
bool roster_next(Roster *roster, EntryChange *change);

/* Whether more input is at hand. If not, it is time to commit what came so far. */
bool roster_waiting(Roster *roster);

int64_t roster_rejected(const Roster *roster);

/* Fails if the input could not be read or understood, or quietly if any row was rejected. */
bool roster_finish(const Roster *roster, GError **error);
