#include "selection.h"

#include "filters.h"

#include "base/lines.h"
#include "policy/token.h"

#include <inttypes.h>

struct Selection {
    Context *context;
    Filter filter;
    char **names;   /* the arguments still to come */
    Lines *lines;   /* standard input, once "-" was reached */
    Search *search; /* when there are no arguments */
    GPtrArray *page;
    guint page_used;
    GArray *ids; /* of the batch; once it is loaded, those that were not there */
    bool admitted, unmatched;
};

Selection *selection_open(const Invocation *invocation, GError **error)
{
    g_autoptr(Selection) selection = g_new0(Selection, 1);
    selection->ids = g_array_new(false, false, sizeof(int64_t));
    selection->names = invocation->arguments;
    if (!filter_from_options(&selection->filter, error))
        return NULL;
    if (!invocation->argument_count && !filter_given()) {
        fail(error, EX_USAGE, "which intents? Give ids, a filter such as --object, or - for stdin");
        return NULL;
    }
    if (g_strv_contains((const char *const *)invocation->arguments, "-") &&
        !(selection->lines = lines_open("-", error)))
        return NULL;
    if (!(selection->context = context_open(invocation, NEED_LEDGER, error)))
        return NULL;
    if (!invocation->argument_count)
        selection->search = search_new(selection->context->ledger, &selection->filter);
    return g_steal_pointer(&selection);
}

void selection_close(Selection *selection)
{
    g_clear_pointer(&selection->search, search_free);
    g_clear_pointer(&selection->lines, lines_close);
    g_clear_pointer(&selection->context, context_close);
    filter_clear(&selection->filter);
    g_array_unref(selection->ids);
    g_free(selection);
}

Ledger *selection_ledger(const Selection *selection)
{
    return selection->context->ledger;
}

/* The history vouches for a message id, so the key is needed only where there is none. */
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
    g_autoptr(GHashTable) found = search_remote_ids(context->ledger, &name, 1);
    const int64_t *known = g_hash_table_lookup(found, name);
    return known ? *known : id;
}

static void take_argument(Selection *selection, const char *name)
{
    int64_t id = resolve(selection->context, name);
    if (id) {
        g_array_append_val(selection->ids, id);
    } else if (!db_failed(selection_ledger(selection)->db)) {
        complain("\"%s\" is not an intent's id, message id or provider's id; for a business "
                 "object, use --object",
                 name);
        selection->unmatched = true;
    }
}

static void take_line(Selection *selection, char *line)
{
    g_autoptr(GError) error = NULL;
    bool bare = *g_strstrip(line) != '{';
    g_autoptr(json_t) record = bare ? NULL : json_parse(line, strlen(line), &error);
    g_autofree char *name = bare ? g_strdup(line) : json_scalar_text(json_object_get(record, "id"));
    int64_t id = name ? resolve(selection->context, name) : 0;
    if (id)
        g_array_append_val(selection->ids, id);
    else if (!db_failed(selection_ledger(selection)->db))
        lines_reject(selection->lines, "%s",
                     error ? error->message : "names no intent: give a line of list, or an id");
}

/* False when the batch should go as it is: there is no more, or more would mean waiting. */
static bool take_named(Selection *selection)
{
    const char *name = *selection->names;
    if (!name)
        return false;
    if (!g_str_equal(name, "-")) {
        take_argument(selection, *selection->names++);
        return true;
    }
    if (selection->ids->len && !lines_waiting(selection->lines))
        return false;
    char *line = lines_next(selection->lines);
    if (line)
        take_line(selection, line);
    else
        selection->names++;
    return true;
}

static bool take_found(Selection *selection)
{
    while (!selection->page || selection->page_used == selection->page->len) {
        selection->page_used = 0;
        if (!(selection->page = search_next(selection->search)))
            return false;
    }
    const Intent *intent = selection->page->pdata[selection->page_used++];
    g_array_append_val(selection->ids, intent->id);
    return true;
}

/* Not while loading, since stderr may block and the ledger may be locked. */
static void report_absent(Selection *selection)
{
    for (guint i = 0; i < selection->ids->len; i++) {
        complain("intent %" PRId64 ": there is none in this ledger",
                 g_array_index(selection->ids, int64_t, i));
        selection->unmatched = true;
    }
    g_array_set_size(selection->ids, 0);
}

bool selection_next(Selection *selection)
{
    Db *db = selection_ledger(selection)->db;
    if (db_failed(db))
        return false;
    report_absent(selection);
    while (selection->ids->len < SELECTION_BATCH && !db_failed(db))
        if (!(selection->search ? take_found(selection) : take_named(selection)))
            break;
    return selection->ids->len && !db_failed(db);
}

static GPtrArray *sift(Selection *selection, GPtrArray *intents)
{
    Millis now = db_now(selection_ledger(selection)->db);
    for (guint i = intents->len; i-- > 0;) {
        const Intent *intent = intents->pdata[i];
        for (guint at = selection->ids->len; at-- > 0;)
            if (g_array_index(selection->ids, int64_t, at) == intent->id)
                g_array_remove_index(selection->ids, at);
        if (!filter_admits(&selection->filter, intent, now))
            g_ptr_array_remove_index(intents, i);
    }
    selection->admitted |= intents->len > 0;
    return intents;
}

GPtrArray *selection_read(Selection *selection)
{
    const GArray *ids = selection->ids;
    return sift(selection,
                ledger_read(selection_ledger(selection), (int64_t *)ids->data, ids->len));
}

GPtrArray *selection_lock(Selection *selection)
{
    const GArray *ids = selection->ids;
    return sift(selection,
                ledger_lock(selection_ledger(selection), (int64_t *)ids->data, ids->len));
}

bool selection_finish(Selection *selection, GError **error)
{
    if (!db_check(selection_ledger(selection)->db, error))
        return false;
    if (!selection->admitted)
        filter_doubt_event(&selection->filter, selection->context->config);
    return (!selection->lines || lines_finish(selection->lines, error)) &&
           (!selection->unmatched || fail_quietly(error, EX_DATAERR));
}
