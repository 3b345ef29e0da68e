/* The options that choose intents. */
#pragma once

#include "base/program.h"
#include "ledger/search.h"

/* --event, --tenant, --since and --until; and those that go by the state of an intent. */
extern const GOptionEntry scope_options[], detail_options[];

bool filter_from_options(Filter *filter, GError **error);

/* Whether the command line has any of them. */
bool filter_given(void);

/* For a search that found nothing: says so if the event may have been mistyped. */
void filter_doubt_event(const Filter *filter, const Config *config);

/* --tenant, --since and --until as they were given, each after a space, for another command. */
char *filter_period_words(void);

void filter_clear(Filter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)
