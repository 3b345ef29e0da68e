/* What the subcommands share: choosing intents, by filter options, by name or from stdin. */
#pragma once

#include "app/context.h"
#include "base/lines.h"
#include "ledger/search.h"

extern const Command status_command, list_command, show_command, report_command;
extern const Command retry_command, cancel_command, settle_command;
extern const Command books_command, missing_command, unexpected_command, audit_command;

/* --event, --tenant, --since and --until; and the options that go by the state of an intent. */
extern const GOptionEntry scope_options[], detail_options[];

/* Whether the command line has any of them. */
bool filter_given(void);
bool filter_since_given(void);

/* --tenant, --since and --until as they were given, each after a space, for another command. */
char *filter_period_words(void);

/* The filters other than the period, as in "tenant acme, state failed"; NULL if there are none. */
char *filter_narrowing_words(void);

/* An option may be repeated, and each may hold several words. An empty one is kept, as "". */
char **split_words(char **given);

/* `words` are those of an enum, where NULL stands for "none". */
bool check_words(const char *option, char **given, const char *const *words, size_t count,
                 GError **error);

/* Narrows the filter to one address or number, in any spelling, for as long as this lives. */
typedef struct Addressee Addressee;
Addressee *addressee_new(Context *context, const char *given, Filter *filter, GError **error);
void addressee_free(Addressee *addressee);

typedef struct {
    Context *context;
    Filter filter;
    Addressee *addressee;
    char **names;                /* the arguments still to come */
    Lines *lines;                /* standard input, if one of them is "-" */
    Search *search;              /* when there are no arguments */
    GPtrArray *page;             /* when there are */
    int64_t absent[SEARCH_PAGE]; /* ids that the page lacks; reported after its other lines */
    size_t absent_count;
    bool matched;  /* some intent passed the filter */
    bool misnamed; /* some name was no intent's */
} Selection;

/* Whether the command needs a sound configuration, or only the ledger. */
typedef enum { OPEN_SOUND, OPEN_ANYWAY } Opening;

/* Reads the filter options and opens the context. */
Selection *selection_open(const Invocation *invocation, Opening opening, GError **error);
void selection_close(Selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_close)

/* As selection_open, for a command whose arguments name intents. It needs a name or a filter. */
Selection *selection_open_named(const Invocation *invocation, Opening opening, GError **error);

/* As search_next: the named intents that pass the filter, or all that do if none is named. */
GPtrArray *selection_next(Selection *selection);

/* Says so, and returns true, if --event names no event of the configuration. */
bool selection_warn_unknown_event(const Selection *selection);

/* Fails if the ledger or the input did, or quietly with EX_DATAERR if a name was no intent's. */
bool selection_finish(Selection *selection, GError **error);
