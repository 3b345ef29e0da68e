#include "report/audit.h"

#include "base/progress.h"
#include "ledger/evidence.h"
#include "policy/token.h"
#include "policy/words.h"
#include "report/prose.h"
#include "report/record.h"

#include <inttypes.h>

enum { PROBLEM_WIDTH = 12 };

/* Promise 5, as one receiver sees it: how many copies of an intent its log must and may hold. */
typedef struct {
    int64_t least, most;
} Bounds;

typedef struct {
    const char *problem; /* "never_sent", "too_few" or "too_many" */
    const char *message_id;
    const Intent *intent; /* NULL for a message that was never sent, which has a line instead */
    int64_t line, copies;
    Bounds bounds;
} Discrepancy;

/* One line of the log. */
typedef struct {
    int64_t line;
    Token token; /* its id is 0 unless the message id has our form */
} LoggedMessage;

/* The copies of one intent in the log. The id comes first, and so serves as a hash key. */
typedef struct {
    int64_t id, copies;
} LoggedCopies;

typedef struct {
    Context *context;
    const Filter *filter;
    Output *output;
    AuditTotals *totals;
    Millis began;
    GHashTable *logged; /* of LoggedCopies, for the intents that have not been judged yet */
    GHashTable
        *digests; /* the ids of those that a member calls for, and that have not been either */
} Audit;

static void print_discrepancy(const Discrepancy *discrepancy)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const Intent *intent = discrepancy->intent;
    if (intent) {
        g_string_printf(text, "intent %" PRId64 " (%s): %" PRId64 " in the log, %" PRId64,
                        intent->id, intent->key.object, discrepancy->copies,
                        discrepancy->bounds.least);
        if (discrepancy->bounds.most != discrepancy->bounds.least)
            g_string_append_printf(text, " to %" PRId64, discrepancy->bounds.most);
        g_string_append(text, " in the ledger");
    } else {
        g_string_printf(text, "line %" PRId64 ": %s", discrepancy->line, discrepancy->message_id);
    }
    prose_print(TONE_BAD, discrepancy->problem, PROBLEM_WIDTH, text->str);
}

static void output_discrepancy(const Discrepancy *discrepancy, Output *output)
{
    const Intent *intent = discrepancy->intent;
    json_t *record =
        json_pack("{ss sn sn sn sn sn sn sn so? so}", "problem", discrepancy->problem, "id",
                  "event", "object", "state", "copies", "copies_min", "copies_max", "line",
                  intent ? NULL : json_integer(discrepancy->line), "message_id",
                  json_text_or_null(discrepancy->message_id));
    if (intent)
        json_object_update_new(
            record, json_pack("{sI so so ss sI sI sI}", "id", (json_int_t)intent->id, "event",
                              json_text_or_null(intent->key.event), "object",
                              json_text_or_null(intent->key.object), "state",
                              state_word(intent->state), "copies", (json_int_t)discrepancy->copies,
                              "copies_min", (json_int_t)discrepancy->bounds.least, "copies_max",
                              (json_int_t)discrepancy->bounds.most));
    output_record(output, record);
}

static void add_discrepancy(Audit *audit, Discrepancy discrepancy)
{
    progress_clear();
    if (audit->context->invocation->format == FORMAT_TABLE)
        print_discrepancy(&discrepancy);
    else
        output_discrepancy(&discrepancy, audit->output);
    audit->totals->discrepancies++;
}

/* A copy of the message id, without the spaces and angle brackets around it. */
static char *bare_message_id(const json_t *value)
{
    g_autofree char *text = json_scalar_text(value);
    size_t length = text ? strlen(g_strstrip(text)) : 0;
    if (length && text[0] == '<' && text[length - 1] == '>')
        return g_strndup(text + 1, length - 2);
    return g_strdup(text ? text : "");
}

/* Reads up to SEARCH_PAGE lines into `names` and `messages`. False at the end of the log. */
static bool read_messages(Lines *log, GPtrArray *names, LoggedMessage *messages)
{
    g_ptr_array_set_size(names, 0);
    for (json_t *next; names->len < SEARCH_PAGE && (next = lines_next_object(log));) {
        g_autoptr(json_t) record = next;
        const json_t *value = json_object_get(record, "message_id");
        if (!value) {
            lines_reject(log, "it has no message_id");
            continue;
        }
        LoggedMessage *message = &messages[names->len];
        char *name = bare_message_id(value);
        g_ptr_array_add(names, name);
        message->line = lines_number(log);
        if (!token_parse(name, &message->token))
            message->token.id = 0;
    }
    return names->len;
}

static void count_copy(Audit *audit, int64_t id)
{
    LoggedCopies *logged = g_hash_table_lookup(audit->logged, &id);
    if (logged)
        logged->copies++;
    else
        g_hash_table_add(audit->logged, g_memdup2(&(LoggedCopies){id, 1}, sizeof *logged));
}

/* A message is ours if its id bears our signature, or if it is an id that a provider gave us. */
static void count_messages(Audit *audit, const GPtrArray *names, const LoggedMessage *messages)
{
    Ledger *ledger = audit->context->ledger;
    int64_t ids[SEARCH_PAGE];
    const char *remote_ids[SEARCH_PAGE];
    size_t remote_count = 0;
    for (guint i = 0; i < names->len; i++)
        if (!(ids[i] = messages[i].token.id))
            remote_ids[remote_count++] = names->pdata[i];
    g_autoptr(GHashTable) remote = ledger_remote_owners(ledger, remote_ids, remote_count);
    g_autoptr(GPtrArray) intents = ledger_read(ledger, ids, names->len);

    for (guint i = 0; i < names->len && !ledger_failed(ledger); i++) {
        const Token *token = &messages[i].token;
        const Intent *intent = intents_find(intents, token->id);
        const RemoteOwner *owner = g_hash_table_lookup(remote, names->pdata[i]);
        const int64_t *id = owner ? &owner->intent_id : NULL;
        if (intent && token->attempt <= intent->attempt_count &&
            token_verify(audit->context->key, TOKEN_MESSAGE, intent, token))
            id = &intent->id;
        if (id && *id)
            count_copy(audit, *id);
        else
            add_discrepancy(audit, (Discrepancy){.problem = "never_sent",
                                                 .line = messages[i].line,
                                                 .message_id = names->pdata[i]});
    }
    progress_show("lines", audit->totals->messages += names->len);
}

static bool count_log(Audit *audit, Lines *log, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    LoggedMessage messages[SEARCH_PAGE] = {0};
    while (read_messages(log, names, messages)) {
        count_messages(audit, names, messages);
        if (!ledger_check(audit->context->ledger, error))
            return false;
    }
    /* A log that broke off would make every later intent seem lost. */
    g_autoptr(GError) problem = NULL;
    return lines_finish(log, &problem) || problem->code == EX_DATAERR ||
           fail(error, problem->code, "%s", problem->message);
}

/*
 * The log covers `routes` (ids, or NULL for all), and was read between `began` and `now`. A copy
 * that went by another route cannot be in it. One that left during the reading may or may not be.
 */
static Bounds bounds_in_log(const Intent *intent, char *const *routes, Millis began, Millis now)
{
    int64_t elsewhere = 0;
    int64_t recent = 0;
    int64_t certain = 0;
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        Outcome outcome = intent_outcome(intent, attempt);
        if (outcome == OUTCOME_REJECTED || outcome == OUTCOME_DEFERRED)
            continue;
        g_autofree char *route = attempt_route_id(attempt);
        if (routes && !g_strv_contains((const char *const *)routes, route))
            elsewhere++;
        else if (attempt->ended_at >= began && attempt->ended_at <= now)
            recent++;
        else
            certain += outcome == OUTCOME_ACCEPTED;
    }
    int64_t least = MAX(intent->copies_min - elsewhere - recent, certain);
    return (Bounds){least, MAX(intent->copies_max - elsewhere, least)};
}

/* `required` says that the log must have these intents' copies, and not only may. */
static void judge(Audit *audit, const GPtrArray *intents, bool required)
{
    Millis now = ledger_now(audit->context->ledger);
    for (guint i = 0; i < intents->len && !ledger_failed(audit->context->ledger); i++) {
        const Intent *intent = intents->pdata[i];
        const LoggedCopies *logged = g_hash_table_lookup(audit->logged, &intent->id);
        int64_t copies = logged ? logged->copies : 0;
        g_hash_table_remove(audit->logged, &intent->id);
        /* A member's copies are its digest's, which has a later id. */
        bool called_for = g_hash_table_remove(audit->digests, &intent->id);
        if (required && intent->merged_into)
            g_hash_table_add(audit->digests, g_memdup2(&intent->merged_into, sizeof(int64_t)));
        Bounds bounds = bounds_in_log(intent, audit->filter->routes, audit->began, now);
        if (copies > bounds.most || ((required || called_for) && copies < bounds.least))
            add_discrepancy(audit,
                            (Discrepancy){.problem = copies > bounds.most ? "too_many" : "too_few",
                                          .intent = intent,
                                          .copies = copies,
                                          .bounds = bounds,
                                          .message_id = last_message_id(intent)});
    }
    progress_show("intents", audit->totals->intents += intents->len);
}

static void judge_ledger(Audit *audit)
{
    Ledger *ledger = audit->context->ledger;
    g_autoptr(Search) search = search_new(ledger, audit->filter);
    for (GPtrArray *page; (page = search_next(search));)
        judge(audit, page, true);
    audit->totals->matched = audit->totals->intents > 0;

    g_autoptr(GArray) rest = g_array_new(false, false, sizeof(int64_t));
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, audit->logged);
    for (void *id; g_hash_table_iter_next(&iterator, &id, NULL);)
        g_array_append_vals(rest, id, 1);
    g_hash_table_iter_init(&iterator, audit->digests);
    for (void *id; g_hash_table_iter_next(&iterator, &id, NULL);)
        if (!g_hash_table_contains(audit->logged, id))
            g_array_append_vals(rest, id, 1);
    for (guint first = 0; first < rest->len; first += SEARCH_PAGE) {
        g_autoptr(GPtrArray) intents = ledger_read(ledger, &g_array_index(rest, int64_t, first),
                                                   MIN(rest->len - first, SEARCH_PAGE));
        judge(audit, intents, false);
    }
    progress_clear();
}

bool audit_run(Context *context, const Filter *filter, Lines *log, AuditTotals *totals,
               GError **error)
{
    g_autoptr(GHashTable) logged = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GHashTable) digests =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(Output) output = output_new(context->invocation->format, NULL);
    Audit audit = {context, filter, output, totals, ledger_now(context->ledger), logged, digests};
    if (!count_log(&audit, log, error))
        return false;
    judge_ledger(&audit);
    return ledger_check(context->ledger, error) && output_flush(output, error);
}
