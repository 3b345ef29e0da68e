/* The scans' marks, and enqueuing at most once for an object. Errors stick in the database. */
#pragma once

#include "ledger/enqueue.h"
#include "ledger/internal.h"
#include "policy/scan.h"

/* A mark made for another event does not count. */
ScanMark scans_read_mark(Db *db, const Scan *scan);

/* For a write transaction. It also keeps other runs of this scan waiting until the commit. */
void scans_write_mark(Db *db, const Scan *scan, const ScanMark *mark);

/* A transaction of its own, if there is a mark at all. */
bool scans_forget_mark(Db *db, const Scan *scan, GError **error);

/* Names an object within its tenant, for the set below. */
char *scans_object_name(const IntentKey *key);

/* The names of those among the keys' objects that already have an intent for the scan's event. */
GHashTable *scans_known_objects(Db *db, const Scan *scan, const GPtrArray *keys);
