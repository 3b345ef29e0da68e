/* The public word for each state, reason and the like. A "none" value has the word NULL. */
#pragma once

#include "policy/intent.h"

extern const char *const state_words[STATE_COUNT], *const reason_words[REASON_COUNT];
extern const char *const delivery_words[DELIVERY_COUNT];

/* A parser takes NULL as "none" where there is one, and returns false for an unknown word. */
const char *state_word(State value);
bool state_parse(const char *word, State *value);
const char *reason_word(Reason value);
bool reason_parse(const char *word, Reason *value);
const char *delivery_word(Delivery value);
bool delivery_parse(const char *word, Delivery *value);
const char *outcome_word(Outcome value);
bool outcome_parse(const char *word, Outcome *value);
const char *stage_word(Stage value);
bool stage_parse(const char *word, Stage *value);
const char *blame_word(Blame value);
bool blame_parse(const char *word, Blame *value);
const char *evidence_word(EvidenceKind value);
bool evidence_parse(const char *word, EvidenceKind *value);
const char *fact_word(FactKind value);
bool fact_parse(const char *word, FactKind *value);
