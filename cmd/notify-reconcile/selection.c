#include "reconcile.h"

#include "base/text.h"
#include "ledger/evidence.h"
#include "policy/token.h"
#include "policy/words.h"
#include "report/prose.h"

#include <inttypes.h>

static char *event, *tenant, *since, *until, *site, *recipient, *object, *to;
static char **states, **reasons, **deliveries, **routes;
static gboolean overdue, troubled, expiring;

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
    TEXT_OPTION("to", &to, "ADDRESS|NUMBER", "Only those for this address or number"),
    TEXT_OPTION("site", &site, "NAME", "Only those enqueued for this site"),
    LIST_OPTION("state", &states, "STATE,...", "Only in these states"),
    LIST_OPTION("reason", &reasons, "REASON,...", "Only with these reasons"),
    LIST_OPTION("delivery", &deliveries, "WORD,...", "Only with this news of delivery, or none"),
    LIST_OPTION("route", &routes, "ROUTE,...", "Only those tried on, or held for, these routes"),
    FLAG_OPTION("overdue", &overdue, "Only those unconfirmed past confirm_within"),
    FLAG_OPTION("troubled", &troubled, "Only failures and defects that nobody has seen to"),
    FLAG_OPTION("expiring", &expiring, "Only those that will expire waiting for a limit"),
    G_OPTION_ENTRY_NULL,
};

bool filter_given(void)
{
    return event || tenant || since || until || site || recipient || object || to || states ||
           reasons || deliveries || routes || overdue || troubled || expiring;
}

bool filter_since_given(void)
{
    return since != NULL;
}

char *filter_period_words(void)
{
    const char *const given[][2] = {{"tenant", tenant}, {"since", since}, {"until", until}};
    GString *words = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(given); i++) {
        g_autofree char *word = given[i][1] ? prose_word(given[i][1]) : NULL;
        if (word)
            g_string_append_printf(words, " --%s %s", given[i][0], word);
    }
    return g_string_free(words, false);
}

char *filter_narrowing_words(void)
{
    const struct {
        const char *name, *text;
        char **list;
        bool flag;
    } given[] = {
        {"tenant", .text = tenant},       {"event", .text = event},
        {"site", .text = site},           {"object", .text = object},
        {"recipient", .text = recipient}, {"one address", .flag = to != NULL},
        {"route", .list = routes},        {"state", .list = states},
        {"reason", .list = reasons},      {"delivery", .list = deliveries},
        {"overdue", .flag = overdue},     {"troubled", .flag = troubled},
        {"expiring", .flag = expiring},
    };
    GString *words = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(given); i++) {
        g_autofree char *value =
            given[i].list ? g_strjoinv(",", given[i].list) : g_strdup(given[i].text);
        if (value || given[i].flag)
            g_string_append_printf(words, "%s%s%s%s", words->len ? ", " : "", given[i].name,
                                   value ? " " : "", value ? value : "");
    }
    return g_string_free(words, words->len == 0);
}

char **split_words(char **given)
{
    if (!given)
        return NULL;
    g_autofree char *joined = g_strjoinv(",", given);
    return *joined ? g_strsplit(joined, ",", -1) : g_strdupv(given);
}

bool check_words(const char *option, char **given, const char *const *words, size_t count,
                 GError **error)
{
    for (char **word = given; word && *word; word++) {
        if (word_index(words, count, g_str_equal(*word, "none") ? NULL : *word) >= 0)
            continue;
        g_autoptr(GString) all = g_string_new(NULL);
        for (size_t i = 0; i < count; i++)
            g_string_append_printf(all, "%s%s", i ? ", " : "", words[i] ? words[i] : "none");
        return fail(error, EX_USAGE, "--%s: \"%s\" is not one of: %s", option, *word, all->str);
    }
    return true;
}

/* A site's name may hold a comma, so each option also counts as one whole id. */
static char **route_ids(void)
{
    g_auto(GStrv) parts = split_words(routes);
    if (!parts || g_strv_equal((const char *const *)parts, (const char *const *)routes))
        return g_steal_pointer(&parts);
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();
    g_strv_builder_addv(ids, (const char **)parts);
    g_strv_builder_addv(ids, (const char **)routes);
    return g_strv_builder_end(ids);
}

static bool read_filter(Filter *filter, GError **error)
{
    *filter = (Filter){
        .event = event,
        .tenant = tenant,
        .site = site,
        .recipient = recipient,
        .object = object,
        .states = split_words(states),
        .reasons = split_words(reasons),
        .deliveries = split_words(deliveries),
        .routes = route_ids(),
        .until = NEVER,
        .overdue = overdue,
        .troubled = troubled,
    };
    return check_words("state", filter->states, state_words, STATE_COUNT, error) &&
           check_words("reason", filter->reasons, reason_words, REASON_COUNT, error) &&
           check_words("delivery", filter->deliveries, delivery_words, DELIVERY_COUNT, error);
}

/* Needs the configuration, for its time zone. */
static bool read_period(Filter *filter, GError **error)
{
    return option_time("since", since, &filter->since, error) &&
           option_time("until", until, &filter->until, error) &&
           (filter->since <= filter->until ||
            fail(error, EX_USAGE, "--since (%s) is later than --until (%s)",
                 local_time_text(filter->since).text, local_time_text(filter->until).text));
}

static bool read_address(Selection *selection, GError **error)
{
    if (!to)
        return true;
    selection->addressee = addressee_new(selection->context, to, &selection->filter, error);
    return selection->addressee != NULL;
}

static bool read_expiring(Context *context, Filter *filter, GError **error)
{
    if (!expiring)
        return true;
    if (!context_require(context, NEED_SETTINGS, error))
        return false;
    filter_keep_expiring(filter, context->ledger, context->config);
    return ledger_check(context->ledger, error);
}

Selection *selection_open(const Invocation *invocation, Opening opening, GError **error)
{
    g_autoptr(Selection) selection = g_new0(Selection, 1);
    if (!read_filter(&selection->filter, error) ||
        !(selection->context = opening == OPEN_ANYWAY
                                   ? context_open_anyway(invocation, error)
                                   : context_open(invocation, NEED_LEDGER, error)) ||
        !read_period(&selection->filter, error) || !read_address(selection, error) ||
        !read_expiring(selection->context, &selection->filter, error))
        return NULL;
    return g_steal_pointer(&selection);
}

Selection *selection_open_named(const Invocation *invocation, Opening opening, GError **error)
{
    if (!invocation->argument_count && !filter_given()) {
        fail(error, EX_USAGE, "which intents? Give ids, a filter such as --object, or - for stdin");
        return NULL;
    }
    g_autoptr(Selection) selection = selection_open(invocation, opening, error);
    if (!selection || (g_strv_contains((const char *const *)invocation->arguments, "-") &&
                       !(selection->lines = lines_open("-", error))))
        return NULL;
    selection->names = invocation->argument_count ? invocation->arguments : NULL;
    return g_steal_pointer(&selection);
}

void selection_close(Selection *selection)
{
    g_clear_pointer(&selection->search, search_free);
    g_clear_pointer(&selection->page, g_ptr_array_unref);
    g_clear_pointer(&selection->lines, lines_close);
    g_clear_pointer(&selection->addressee, addressee_free);
    g_clear_pointer(&selection->context, context_close);
    filter_clear(&selection->filter);
    g_free(selection);
}

/* Compares it with the recorded message id. Only a pruned intent, which has none, needs the key. */
static bool token_is_ours(Context *context, const Token *token)
{
    g_autoptr(GPtrArray) found = ledger_read(context->ledger, &token->id, 1);
    if (!found->len)
        return false;
    const Intent *intent = found->pdata[0];
    const Attempt *first = intent_attempt(intent, 1);
    Token recorded;
    if (first && token_parse(first->message_id, &recorded))
        return g_str_equal(recorded.digest.text, token->digest.text);

    g_autoptr(GError) error = NULL;
    if (context_require(context, NEED_KEY, &error))
        return token_verify(context->key, TOKEN_MESSAGE, intent, token);
    complain("%s", error->message);
    return false;
}

/* The intent that an id, a message id or a provider's id names; 0 if there is none. */
static int64_t resolve(Context *context, const char *name)
{
    Token token;
    int64_t id = 0;
    if (g_ascii_string_to_signed(name, 10, 1, INT64_MAX, &id, NULL) && id <= INT32_MAX)
        return id; /* a longer number may be a provider's */
    if (token_parse(name, &token))
        return token_is_ours(context, &token) ? token.id : 0;
    g_autoptr(GHashTable) found = ledger_remote_owners(context->ledger, &name, 1);
    const RemoteOwner *known = g_hash_table_lookup(found, name);
    return known ? known->intent_id : id;
}

static int64_t resolve_argument(Selection *selection, const char *name)
{
    int64_t id = resolve(selection->context, name);
    if (!id && !ledger_failed(selection->context->ledger)) {
        complain("\"%s\" is not an intent's id, message id or provider's id; for a business "
                 "object, use --object",
                 name);
        selection->misnamed = true;
    }
    return id;
}

static int64_t resolve_line(Selection *selection, char *line)
{
    g_autoptr(GError) error = NULL;
    bool bare = *g_strstrip(line) != '{';
    g_autoptr(json_t) record = bare ? NULL : json_parse(line, strlen(line), &error);
    g_autofree char *name = bare ? g_strdup(line) : json_id_text(json_object_get(record, "id"));
    int64_t id = name ? resolve(selection->context, name) : 0;
    if (!id && !ledger_failed(selection->context->ledger))
        lines_reject(selection->lines, "%s",
                     error ? error->message : "names no intent: give a line of list, or an id");
    return id;
}

/* Up to SEARCH_PAGE ids. It stops short rather than wait for input with some in hand. */
static size_t resolve_names(Selection *selection, int64_t *ids)
{
    size_t count = 0;
    while (*selection->names && count < SEARCH_PAGE && !ledger_failed(selection->context->ledger)) {
        char *line;
        int64_t id = 0;
        if (!g_str_equal(*selection->names, "-"))
            id = resolve_argument(selection, *selection->names++);
        else if (count && !lines_waiting(selection->lines))
            break;
        else if ((line = lines_next(selection->lines)))
            id = resolve_line(selection, line);
        else
            selection->names++;
        if (id)
            ids[count++] = id;
    }
    return count;
}

static GPtrArray *next_named(Selection *selection)
{
    for (size_t i = 0; i < selection->absent_count; i++) {
        complain("intent %" PRId64 ": there is none in this ledger", selection->absent[i]);
        selection->misnamed = true;
    }
    Ledger *ledger = selection->context->ledger;
    int64_t ids[SEARCH_PAGE];
    size_t count = resolve_names(selection, ids);
    g_clear_pointer(&selection->page, g_ptr_array_unref);
    selection->page = ledger_read(ledger, ids, count);
    selection->absent_count = 0;
    for (size_t i = 0; i < count && !ledger_failed(ledger); i++)
        if (!intents_find(selection->page, ids[i]))
            selection->absent[selection->absent_count++] = ids[i];
    search_make_page(ledger, &selection->filter, selection->page);
    return count && !ledger_failed(ledger) ? selection->page : NULL;
}

GPtrArray *selection_next(Selection *selection)
{
    if (!selection->names && !selection->search)
        selection->search = search_new(selection->context->ledger, &selection->filter);
    GPtrArray *page = selection->names ? next_named(selection) : search_next(selection->search);
    selection->matched |= page && page->len;
    return page;
}

bool selection_warn_unknown_event(const Selection *selection)
{
    const Config *config = selection->context->config;
    if (!event || !config->path || config->errors->len || config_event(config, event))
        return false;
    g_autofree const char **names = table_names(config->events);
    const char *nearest = word_nearest(names, event);
    complain("--event: the configuration has no event \"%s\"%s%s%s", event,
             nearest ? "; did you mean " : "", nearest ? nearest : "", nearest ? "?" : "");
    return true;
}

bool selection_finish(Selection *selection, GError **error)
{
    if (!ledger_check(selection->context->ledger, error))
        return false;
    if (!selection->matched)
        selection_warn_unknown_event(selection);
    return (!selection->lines || lines_finish(selection->lines, error)) &&
           (!selection->misnamed || fail_quietly(error, EX_DATAERR));
}
