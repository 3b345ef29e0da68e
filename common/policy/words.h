/* The public word for each state, reason and the like. A "none" value has the word NULL. */
#pragma once

#include "policy/intent.h"

/* A parser takes NULL as "none" where there is one, and returns false for an unknown word. */
const char *state_word(State state);
bool state_parse(const char *word, State *state);
const char *reason_word(Reason reason);
bool reason_parse(const char *word, Reason *reason);
const char *delivery_word(Delivery delivery);
bool delivery_parse(const char *word, Delivery *delivery);
const char *outcome_word(Outcome outcome);
bool outcome_parse(const char *word, Outcome *outcome);
const char *stage_word(Stage stage);
bool stage_parse(const char *word, Stage *stage);
const char *blame_word(Blame blame);
bool blame_parse(const char *word, Blame *blame);
const char *evidence_word(EvidenceKind kind);
bool evidence_parse(const char *word, EvidenceKind *kind);
const char *fact_word(FactKind kind);
bool fact_parse(const char *word, FactKind *kind);
