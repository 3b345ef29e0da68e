/* Later news of a message, before it is tied to an intent. It holds no address. */
#pragma once

#include "policy/token.h"

typedef struct Evidence {
    /* What names the message: the first of these that is set. There may be none. */
    Token token;
    int64_t intent_id; /* from a source that the operator vouches for */
    char remote_id[96];
    char other_ids[256]; /* between spaces: a bounce does not say which id is the relay's */
    int64_t attempt;     /* 0: the token's or the remote id's, if they name one */

    EvidenceKind kind;
    bool dead;
    int64_t parts; /* as in a Verdict */
    char source[16];
    char code[64];
    char note[200]; /* already redacted */

    /* Whom it speaks of, if it says, from evidence_address: after and before any alias. */
    Digest recipient, original_recipient;
    bool needs_recipient; /* the token is a guess: believe it only if the recipient is ours */
    bool others_too;      /* the source also tells of copies that the relay made for others */

    Digest site;   /* from evidence_site, if its source may speak only of what that site sent */
    Digest origin; /* tells apart evidence that names no message */
} Evidence;

/* A keyed digest of the address. Empty without a key or an address. */
Digest evidence_address(const Key *key, const char *address);

Digest evidence_site(const Key *key, const char *site);

/* Copies in a server's code and words, redacted. Either may be NULL. */
void evidence_describe(Evidence *evidence, const char *code, const char *note);

/*
 * What the evidence adds to this intent's history; the texts are borrowed. The kind is
 * EVIDENCE_NONE if it turns out to be about another message.
 */
Fact evidence_fact(Evidence *evidence, const Key *key, const Intent *intent);
