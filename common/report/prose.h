/* Sentences, and the commands that they recommend, for people to read. */
#pragma once

#include "base/program.h"
#include "base/terminal.h"

/* Prints the lead, padded to `indent`, and the text wrapped beside it. Both may be anyone's. */
void prose_print(Tone tone, const char *lead, int indent, const char *text);

/* Prints a command on one line however long, so that it can be copied. */
void prose_print_command(const char *command);

/* A command line that reaches the same ledger as this run, given its --config and --db. */
char *prose_command(const Invocation *invocation, const char *command);

/* The text as one word of a shell command, quoted only if need be. */
char *prose_word(const char *text);

typedef struct {
    char text[80];
} Phrase;

/* "1 intent", "3 intents". */
Phrase prose_count(int64_t count, const char *noun);

/* Adds to a list such as "3 failed, 1 expired", unless the count is 0. */
void prose_list_count(GString *list, int64_t count, const char *word);

/* To the second: "45s", "3h20m". */
TimeText prose_span(Millis span);

/* "2026-12-01T08:00:00Z (3h20m ago)", or "(in 45s)". */
Phrase prose_moment(Millis time, Millis now);
