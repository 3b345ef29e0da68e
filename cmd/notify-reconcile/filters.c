#include "filters.h"

#include "prose.h"

#include "base/text.h"
#include "policy/words.h"

static char *event, *tenant, *since, *until, *site, *recipient, *object;
static char **states, **reasons, **deliveries, **routes;
static gboolean overdue, troubled;

const GOptionEntry scope_options[] = {
    TEXT_OPTION("event", &event, "NAME", "Only this event"),
    TEXT_OPTION("tenant", &tenant, "NAME", "Only this tenant"),
    TEXT_OPTION("since", &since, "TIME", "From this time or date on; 24h means that long ago"),
    TEXT_OPTION("until", &until, "TIME", "Before this time or date"),
    G_OPTION_ENTRY_NULL,
};

const GOptionEntry detail_options[] = {
    TEXT_OPTION("object", &object, "OBJECT", "Only this business object"),
    TEXT_OPTION("recipient", &recipient, "ID", "Only this recipient"),
    TEXT_OPTION("site", &site, "NAME", "Only those enqueued for this site"),
    LIST_OPTION("state", &states, "STATE,...", "Only in these states"),
    LIST_OPTION("reason", &reasons, "REASON,...", "Only with these reasons"),
    LIST_OPTION("delivery", &deliveries, "WORD,...", "Only with this news of delivery, or none"),
    LIST_OPTION("route", &routes, "ROUTE,...", "Only those tried on, or held for, these routes"),
    FLAG_OPTION("overdue", &overdue, "Only those unconfirmed past confirm_within"),
    FLAG_OPTION("troubled", &troubled, "Only failures and defects that nobody has seen to"),
    G_OPTION_ENTRY_NULL,
};

bool filter_given(void)
{
    return event || tenant || since || until || site || recipient || object || states || reasons ||
           deliveries || routes || overdue || troubled;
}

/* An option may be repeated, and each may hold several words. An empty one is kept, as "". */
static char **split_words(char **given)
{
    g_autofree char *joined = g_strjoinv(",", given);
    return *joined ? g_strsplit(joined, ",", -1) : g_strdupv(given);
}

/* `words` is NULL-terminated and in the order of its enum. */
static bool parse_choices(const char *option, char **given, const char *const *words,
                          Choices *choices, GError **error)
{
    g_auto(GStrv) wanted = given ? split_words(given) : NULL;
    for (char **word = wanted; word && *word; word++) {
        int index = word_index(words, g_strv_length((char **)words), *word);
        if (index < 0) {
            g_autofree char *all = g_strjoinv(", ", (char **)words);
            return fail(error, EX_USAGE, "--%s: \"%s\" is not one of: %s", option, *word, all);
        }
        *choices |= CHOICE(index);
    }
    return true;
}

static bool parse_words(Filter *filter, GError **error)
{
    const char *state_words[STATE_CANCELLED + 2] = {NULL};
    const char *reason_words[REASON_NO_LONGER_DUE + 2] = {"none"};
    const char *delivery_words[DELIVERY_COMPLAINED + 2] = {"none"};
    for (State each = STATE_PENDING; each <= STATE_CANCELLED; each++)
        state_words[each] = state_word(each);
    for (Reason each = REASON_NONE + 1; each <= REASON_NO_LONGER_DUE; each++)
        reason_words[each] = reason_word(each);
    for (Delivery each = DELIVERY_NONE + 1; each <= DELIVERY_COMPLAINED; each++)
        delivery_words[each] = delivery_word(each);
    return parse_choices("state", states, state_words, &filter->states, error) &&
           parse_choices("reason", reasons, reason_words, &filter->reasons, error) &&
           parse_choices("delivery", deliveries, delivery_words, &filter->deliveries, error);
}

bool filter_from_options(Filter *filter, GError **error)
{
    *filter = (Filter){
        .event = event,
        .tenant = tenant,
        .site = site,
        .recipient = recipient,
        .object = object,
        .routes = routes ? split_words(routes) : NULL,
        .until = NEVER,
        .overdue = overdue,
        .troubled = troubled,
    };
    if (!parse_words(filter, error) || !option_time("since", since, &filter->since, error) ||
        !option_time("until", until, &filter->until, error))
        return false;
    return filter->since <= filter->until ||
           fail(error, EX_USAGE, "--since (%s) is later than --until (%s)",
                time_text(filter->since).text, time_text(filter->until).text);
}

void filter_doubt_event(const Filter *filter, const Config *config)
{
    if (!filter->event || !config->path || config_event(config, filter->event))
        return;
    g_autofree const char **names = table_names(config->events);
    const char *nearest = word_nearest(names, filter->event);
    complain("--event: the configuration has no event \"%s\"%s%s%s", filter->event,
             nearest ? "; did you mean " : "", nearest ? nearest : "", nearest ? "?" : "");
}

static void add_option(GString *words, const char *name, const char *value)
{
    g_autofree char *word = value ? prose_word(value) : NULL;
    if (word)
        g_string_append_printf(words, " --%s %s", name, word);
}

char *filter_period_words(void)
{
    GString *words = g_string_new(NULL);
    add_option(words, "tenant", tenant);
    add_option(words, "since", since);
    add_option(words, "until", until);
    return g_string_free(words, false);
}

void filter_clear(Filter *filter)
{
    g_strfreev(filter->routes);
}
