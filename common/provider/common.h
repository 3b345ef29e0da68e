/* What the providers' files share. Nothing outside this folder includes it. */
#pragma once

#include "net/quote.h"
#include "net/sign.h"
#include "policy/evidence.h"
#include "provider/provider.h"

/* A provider's error codes, as patterns for fnmatch between spaces, and what they mean. */
typedef struct {
    Outcome outcome;
    Blame blame;
    const char *codes;
} CodeRule;

/* Applies the first rule that has the verdict's code. The list ends with NULL codes. */
bool code_sort(const CodeRule *rules, Verdict *verdict);

/*
 * Makes a call other than to send, and returns the answer if the provider calls it accepted. Clears
 * the request. A 404 fails with EX_NOINPUT.
 */
json_t *caller_ask(const Caller *caller, HttpRequest *request, GError **error);

/* Drops the brackets around the route's "sign_name", which the provider adds itself. */
bool sign_name_check(Route *route, GError **error);

/* A member as json_scalar_text gives it, or NULL. */
char *scalar_member(const json_t *object, const char *name);

/* A member that counts a text's billed parts, as a number or a string; 0 if it does not. */
int64_t parts_member(const json_t *object, const char *name);

/*
 * What a provider says of a message after taking it. A failed delivery is a bounce, but never of a
 * dead address: carriers' codes do not tell a dead number from a phone that is off.
 */
Evidence receipt_make(const char *source, EvidenceKind kind, const char *code, const char *words);

/* Names the receipt's message by our token and the provider's id. False if neither names one. */
bool receipt_name(Evidence *evidence, const char *token, const char *remote_id);

/* Whether a signature's time, in epoch seconds, is within `tolerance` of now. It may be NULL. */
bool signature_fresh(const char *seconds, Millis now, Millis tolerance);
