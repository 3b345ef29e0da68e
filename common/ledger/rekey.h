/* Tying a ledger to another key. */
#pragma once

#include "ledger/contacts.h"

/*
 * In one commit: names `new` as the ledger's key, keeps under it what it must inherit from `old`,
 * and seals the OAuth grants anew. `spared` are as for key_bequest. With `old` NULL, the key was
 * lost, and the grants go. EX_TEMPFAIL while a grant is being renewed.
 */
bool ledger_replace_key(Ledger *ledger, const Key *old, const Key *new, const char *const *spared,
                        GError **error);

/* After a key was lost: files a suppression under the fingerprint that its address now has. */
bool ledger_refile_suppression(Ledger *ledger, const Digest *old, const Digest *new,
                               GError **error);
