/* One piece of evidence as it arrives, before it is tied to an intent. It holds no address. */
#pragma once

#include "base/json.h"
#include "policy/token.h"

typedef struct Report {
    /* What names the message: the first of these that is set. A report may have none. */
    Token token;
    int64_t intent_id; /* from a source that the operator vouches for */
    char remote_id[96];
    int64_t attempt; /* 0: the token's or the remote id's, if they name one */

    EvidenceKind kind;
    bool dead;
    char source[16];
    char code[64];
    char note[200]; /* already redacted */

    /* Whom it speaks of, if it says, as key_address gives them: after and before any alias. */
    Digest recipient, original_recipient;
    bool needs_recipient; /* the token is a guess, which only our recipient's address bears out */
    bool others_too;      /* the source also tells of copies that the relay made for others */

    Digest origin; /* tells apart reports that name no message */
} Report;

/* An address as a report holds it. Empty without a key or an address. */
Digest report_address(const Key *key, const char *address);

/* Copies in a server's code and words, redacted. Either may be NULL. */
void report_describe(Report *report, const char *code, const char *note);

/* The form in which a report waits in the ledger. Equal reports give equal texts. */
char *report_text(const Report *report);
bool report_parse(const char *text, Report *report);

/*
 * The evidence that a report holds about an intent, borrowing the report's texts. Its kind is
 * EVIDENCE_NONE if the report turns out to be about another message.
 */
Fact report_fact(Report *report, const Key *key, const Intent *intent);
