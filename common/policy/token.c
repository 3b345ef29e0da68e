#include "policy/token.h"

#include <sodium.h>

static Token token_by(const Key *key, size_t generation, TokenUse use, const Intent *intent)
{
    static const char *const purposes[] = {[TOKEN_MESSAGE] = "message",
                                           [TOKEN_UNSUBSCRIBE] = "unsubscribe",
                                           [TOKEN_CONFIRM] = "confirm"};
    const IntentKey *of = &intent->key;
    const char *const parts[] = {purposes[use], of->tenant,    of->event, of->object,
                                 of->version,   of->recipient, NULL};
    return (Token){.id = intent->id, .digest = key_digest_by(key, generation, parts)};
}

/*
 * A key that has been replaced speaks only for what left under it, as the attempts' message ids
 * tell. An intent that may have left without such a record is judged by its age.
 */
static bool speaks_for(const Key *key, size_t generation, const Intent *intent)
{
    if (generation >= key_generation(key))
        return true;
    if (!intent->attempts || !intent->attempts->len)
        return (intent->pruned || intent->state == STATE_REVIEW) &&
               intent->created_at <= key_replaced_at(key, generation);
    Token token = token_by(key, generation, TOKEN_MESSAGE, intent);
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        if (attempt->message_id && strstr(attempt->message_id, token.digest.text))
            return true;
    }
    return false;
}

/* A message that is tried again keeps its id, so that a second copy is known for one. */
Token token_make(const Key *key, TokenUse use, const Intent *intent)
{
    size_t generation = 0;
    while (!speaks_for(key, generation, intent))
        generation++;
    return token_by(key, generation, use, intent);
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
    for (size_t generation = 0; generation <= key_generation(key); generation++) {
        Token ours = token_by(key, generation, use, intent);
        if (token->id == ours.id &&
            sodium_memcmp(token->digest.text, ours.digest.text, sizeof ours.digest.text) == 0)
            return speaks_for(key, generation, intent);
    }
    return false;
}
