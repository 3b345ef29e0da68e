#pragma once

/* A copy of valid UTF-8 without the spaces and invisible marks that pasting leaves at its ends. */
char *text_trimmed(const char *text);
