/* Looks for what servers say, in prose that comes in any language, letter case and wrapping. */
#pragma once

#include "base/error.h"

/* A static list of lower-case regular expressions. It is compiled when first used. */
typedef struct {
    const char *patterns[48]; /* up to the first NULL */
    GRegex *compiled;
} Phrases;

#define PHRASES(...)                                                                               \
    {                                                                                              \
        .patterns = { __VA_ARGS__, NULL }                                                          \
    }

/*
 * The start of a text in the form that phrases are written for: one line in lower case, without
 * the reply codes that continue a long reply, and with "@" for each address and URL, since the
 * words in those mean nothing.
 */
char *phrases_fold(const char *text);

bool phrases_occur(Phrases *phrases, const char *text);

/* The first match, for g_free, or NULL. `offset`, unless NULL, receives where it starts. */
char *phrases_find(Phrases *phrases, const char *text, size_t *offset);

/*
 * Takes the text, and returns it with every match replaced. These phrases match bytes: they can
 * hold other letters than ASCII's, but not in brackets, and cannot use \s or serve for searching.
 */
char *phrases_replace(Phrases *phrases, char *text, const char *replacement);
