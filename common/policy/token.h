/*
 * The unguessable names that leave with a message: "ID-DIGEST", the intent's id and 32 hex digits
 * of a keyed digest of its key. "ID-DIGEST-N" names attempt N. A Message-ID is "ID-DIGEST@domain".
 */
#pragma once

#include "policy/intent.h"

typedef enum { TOKEN_MESSAGE, TOKEN_UNSUBSCRIBE, TOKEN_CONFIRM } TokenUse;

typedef struct {
    int64_t id;
    Digest digest;
    int64_t attempt; /* 0: any */
} Token;

typedef struct {
    char text[80];
} TokenText;

Token token_make(const Key *key, TokenUse use, const Intent *intent);
TokenText token_text(const Token *token);

/* A copy of the URL with the token for each {{token}}; NULL for NULL. */
char *token_link(const char *url, const Key *key, TokenUse use, const Intent *intent);

/* Reads a whole token, with or without "@domain" and <>, or leaves *token alone. No proof. */
bool token_parse(const char *text, Token *token);

/* Whether this ledger's key made the token for this intent. */
bool token_verify(const Key *key, TokenUse use, const Intent *intent, const Token *token);
