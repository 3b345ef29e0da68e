#include "policy/token.h"

#include <sodium.h>

Token token_make(const Key *key, TokenUse use, const Intent *intent)
{
    static const char *const purposes[] = {[TOKEN_MESSAGE] = "message",
                                           [TOKEN_UNSUBSCRIBE] = "unsubscribe",
                                           [TOKEN_CONFIRM] = "confirm"};
    const IntentKey *of = &intent->key;
    return (Token){.id = intent->id,
                   .digest = KEY_DIGEST(key, purposes[use], of->tenant, of->event, of->object,
                                        of->version, of->recipient)};
}

char *token_link(const char *url, const Key *key, TokenUse use, const Intent *intent)
{
    if (!url)
        return NULL;
    Token token = token_make(key, use, intent);
    GString *link = g_string_new(url);
    g_string_replace(link, "{{token}}", token_text(&token).text, 0);
    return g_string_free(link, false);
}

TokenText token_text(const Token *token)
{
    TokenText result;
    int length = g_snprintf(result.text, sizeof result.text, "%" PRId64 "-%s", token->id,
                            token->digest.text);
    if (token->attempt)
        g_snprintf(result.text + length, sizeof result.text - (size_t)length, "-%" PRId64,
                   token->attempt);
    return result;
}

/* Reads a positive number and steps past it; 0 if there is none. */
static int64_t take_number(const char **at)
{
    enum { MOST_DIGITS = 18 };
    size_t length = strspn(*at, "0123456789");
    int64_t number = length && length <= MOST_DIGITS ? g_ascii_strtoll(*at, NULL, 10) : 0;
    *at += length;
    return number;
}

bool token_parse(const char *text, Token *token)
{
    const size_t digits = sizeof token->digest.text - 1;
    const char *at = text + (*text == '<');
    Token read = {.id = take_number(&at)};
    if (!read.id || *at++ != '-' || strspn(at, "0123456789abcdefABCDEF") != digits)
        return false;
    for (size_t i = 0; i < digits; i++)
        read.digest.text[i] = g_ascii_tolower(*at++);
    if (*at == '-') {
        at++;
        read.attempt = take_number(&at);
        if (!read.attempt)
            return false;
    }
    bool whole = *at == '@' || g_str_equal(at, *text == '<' ? ">" : "");
    if (whole)
        *token = read;
    return whole;
}

bool token_verify(const Key *key, TokenUse use, const Intent *intent, const Token *token)
{
    Token ours = token_make(key, use, intent);
    return token->id == ours.id &&
           sodium_memcmp(token->digest.text, ours.digest.text, sizeof ours.digest.text) == 0;
}
