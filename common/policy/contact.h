/* What the directory knows of one recipient, as the rules need it. */
#pragma once

#include "base/key.h"

typedef enum {
    LOOKUP_NONE,
    LOOKUP_FOUND,
    LOOKUP_OTHER_TENANT, /* the query does not bind :tenant, so it serves "default" alone */
    LOOKUP_AMBIGUOUS,    /* more than one row */
    LOOKUP_FAILED,
} Lookup;

typedef enum { ADDRESS_NONE, ADDRESS_BAD, ADDRESS_SUPPRESSED, ADDRESS_USABLE } AddressStatus;

typedef struct {
    AddressStatus status;
    char *text;         /* to send to; NULL if none or bad */
    char *folded;       /* to compare: the same in lower case */
    Digest fingerprint; /* of the folded form */
} Address;

typedef struct {
    Lookup lookup;
    GError *error; /* with LOOKUP_FAILED; or why nobody could be found, with LOOKUP_NONE */
    Address email, phone;
    char *locale, *timezone;
    char *version; /* of the entry: a counter, or a short keyed digest of a query's row */
    bool unasked;  /* a slow query used up its batch's time: ask again */
    bool disabled;
    bool unsubscribed; /* from this event; known even without an entry */
} Contact;

void contact_clear(Contact *contact);
