/* Laying text out for people. Widths are in columns, and text must already be printable. */
#pragma once

#include "base/error.h"

typedef enum { TONE_PLAIN, TONE_HEADING, TONE_GOOD, TONE_DOUBTFUL, TONE_BAD } Tone;

/* The width of the terminal on standard output; INT_MAX if it is not one. */
int terminal_width(void);

/* Appends the text, in colour if standard output is a terminal and NO_COLOR is not set. */
void terminal_paint(GString *line, Tone tone, const char *text);

/* The tone of a public word such as "accepted" or "failed". */
Tone terminal_tone(const char *word);

int terminal_measure(const char *text);

/* A copy no wider than `width`. It loses its middle, since names differ at either end. */
char *terminal_shorten(const char *text, int width);

/* Lines no wider than `width`, broken at spaces where there are any. There is at least one. */
char **terminal_wrap(const char *text, int width);
