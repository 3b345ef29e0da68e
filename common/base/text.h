/* Text from outside: words, and what is safe to show. */
#pragma once

#include "base/error.h"

/* A valid UTF-8 copy in which control and direction-override characters are spaces. */
char *text_printable(const char *text);

/* Spaces, and the invisible marks that come along when text is pasted. */
bool character_is_blank(gunichar c);

/* A copy of valid UTF-8 without blanks at its ends. */
char *text_trimmed(const char *text);

/* Copies whole characters, as many as fit. */
void text_copy(char *target, size_t size, const char *text);

/* The place of `word` among `count` words, or -1. NULL is a word like any other. */
int word_index(const char *const *words, size_t count, const char *word);

/* The word that `typo` most likely meant, from a NULL-terminated list; NULL if none is near. */
const char *word_nearest(const char *const *words, const char *typo);

/* The keys of a hash table of names, sorted and NULL-terminated. g_free the array alone. */
const char **table_names(GHashTable *table);
