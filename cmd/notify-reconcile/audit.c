/* Holds the ledger against a receiver's own log. */
#include "commands.h"
#include "filters.h"
#include "prose.h"

#include "app/context.h"
#include "base/lines.h"
#include "base/progress.h"
#include "policy/token.h"
#include "policy/words.h"

#include <inttypes.h>

enum { BATCH = 200, PROBLEM_WIDTH = 12 };

/* One line of the log. */
typedef struct {
    int64_t line;
    char *message_id;
    Token token; /* its id is 0 unless the message id has our form */
    int64_t id;  /* of the intent that it claims to be */
} Sighting;

/* The copies of one intent in the log. It begins with its key. */
typedef struct {
    int64_t id, copies;
} Seen;

typedef struct {
    int64_t least, most;
} Bounds;

typedef struct {
    const char *problem, *message_id;
    const Intent *intent; /* NULL for a message that is not ours, which has a line instead */
    int64_t line, copies;
    Bounds bounds;
} Discrepancy;

typedef struct {
    Context *context;
    const Filter *filter;
    Output *output;
    Millis began;
    GHashTable *seen;
    GArray *suspects; /* ids of intents that need a closer look */
    int64_t lines, intents, discrepancies;
} Audit;

static void sighting_clear(void *sighting)
{
    g_free(((Sighting *)sighting)->message_id);
}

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
    progress_clear();
    prose_print(TONE_BAD, discrepancy->problem, PROBLEM_WIDTH, text->str);
}

static json_t *discrepancy_record(const Discrepancy *discrepancy)
{
    const Intent *intent = discrepancy->intent;
    json_t *record =
        json_pack("{ss sn sn sn sn sn sn sn sn so}", "problem", discrepancy->problem, "id", "event",
                  "object", "state", "copies", "copies_min", "copies_max", "line", "message_id",
                  json_text_or_null(discrepancy->message_id));
    if (!intent) {
        json_object_set_new(record, "line", json_integer(discrepancy->line));
        return record;
    }
    json_object_set_new(record, "id", json_integer(intent->id));
    json_object_set_new(record, "event", json_text_or_null(intent->key.event));
    json_object_set_new(record, "object", json_text_or_null(intent->key.object));
    json_object_set_new(record, "state", json_string(state_word(intent->state)));
    json_object_set_new(record, "copies", json_integer(discrepancy->copies));
    json_object_set_new(record, "copies_min", json_integer(discrepancy->bounds.least));
    json_object_set_new(record, "copies_max", json_integer(discrepancy->bounds.most));
    return record;
}

static void report(Audit *audit, const Discrepancy *discrepancy)
{
    if (audit->context->invocation->format == FORMAT_TABLE)
        print_discrepancy(discrepancy);
    else
        output_record(audit->output, discrepancy_record(discrepancy));
    audit->discrepancies++;
}

/* Trims the text in place. */
static const char *without_brackets(char *text)
{
    size_t length = strlen(g_strstrip(text));
    if (text[0] != '<' || text[length - 1] != '>')
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static void read_batch(Lines *lines, GArray *batch)
{
    g_array_set_size(batch, 0);
    for (json_t *next; batch->len < BATCH && (next = lines_next_object(lines));) {
        g_autoptr(json_t) record = next;
        const json_t *name = json_object_get(record, "message_id");
        if (!name) {
            lines_reject(lines, "it has no message_id");
            continue;
        }
        g_autofree char *text = json_scalar_text(name);
        Sighting sighting = {.line = lines_number(lines),
                             .message_id = g_strdup(text ? without_brackets(text) : "")};
        if (token_parse(sighting.message_id, &sighting.token))
            sighting.id = sighting.token.id;
        else
            sighting.token.id = 0;
        g_array_append_val(batch, sighting);
    }
}

static void look_up_remote_ids(Ledger *ledger, Sighting *batch, guint count)
{
    const char *names[BATCH] = {NULL};
    size_t wanted = 0;
    for (guint i = 0; i < count; i++)
        if (!batch[i].token.id)
            names[wanted++] = batch[i].message_id;
    g_autoptr(GHashTable) found = search_remote_ids(ledger, names, wanted);
    for (guint i = 0; i < count; i++) {
        const int64_t *id = g_hash_table_lookup(found, batch[i].message_id);
        if (id)
            batch[i].id = *id;
    }
}

static bool is_ours(const Audit *audit, const Sighting *sighting, const GPtrArray *intents)
{
    if (!sighting->token.id)
        return sighting->id != 0;
    const Intent *found = intents_find(intents, sighting->id);
    return found && sighting->token.attempt <= found->attempt_count &&
           token_verify(audit->context->key, TOKEN_MESSAGE, found, &sighting->token);
}

static void count_copy(Audit *audit, int64_t id)
{
    Seen *seen = g_hash_table_lookup(audit->seen, &id);
    if (!seen) {
        seen = g_memdup2(&(Seen){.id = id}, sizeof(Seen));
        g_hash_table_add(audit->seen, seen);
    }
    seen->copies++;
}

static bool count_batch(Audit *audit, Sighting *batch, guint count, GError **error)
{
    Ledger *ledger = audit->context->ledger;
    look_up_remote_ids(ledger, batch, count);
    int64_t ids[BATCH];
    for (guint i = 0; i < count; i++)
        ids[i] = batch[i].id;
    g_autoptr(GPtrArray) intents = ledger_read(ledger, ids, count);
    if (!db_check(ledger->db, error))
        return false;

    for (guint i = 0; i < count; i++) {
        if (is_ours(audit, &batch[i], intents))
            count_copy(audit, batch[i].id);
        else
            report(audit, &(Discrepancy){.problem = "never_sent",
                                         .line = batch[i].line,
                                         .message_id = batch[i].message_id});
    }
    progress_show("lines", audit->lines += count);
    return true;
}

static bool count_log(Audit *audit, Lines *lines, GError **error)
{
    g_autoptr(GArray) batch = g_array_new(false, false, sizeof(Sighting));
    g_array_set_clear_func(batch, sighting_clear);
    for (read_batch(lines, batch); batch->len; read_batch(lines, batch))
        if (!count_batch(audit, (Sighting *)batch->data, batch->len, error))
            return false;
    /* A log that broke off would make every later intent seem lost. */
    g_autoptr(GError) problem = NULL;
    return lines_finish(lines, &problem) || problem->code == EX_DATAERR ||
           fail(error, problem->code, "%s", problem->message);
}

static int64_t copies_of(const Audit *audit, int64_t id)
{
    const Seen *seen = g_hash_table_lookup(audit->seen, &id);
    return seen ? seen->copies : 0;
}

/* The log need not have a copy that went by another route, or left while we were reading. */
static Bounds bounds_in_log(const Audit *audit, const Intent *intent, Millis now)
{
    int64_t elsewhere = 0;
    int64_t recent = 0;
    int64_t certain = 0;
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        Outcome outcome = intent_outcome(intent, attempt);
        if (outcome == OUTCOME_REJECTED || outcome == OUTCOME_DEFERRED)
            continue;
        if (!filter_admits_attempt(audit->filter, attempt))
            elsewhere++;
        else if (attempt->ended_at >= audit->began && attempt->ended_at <= now)
            recent++;
        else
            certain += outcome == OUTCOME_ACCEPTED;
    }
    int64_t least = MAX(intent->copies_min - elsewhere - recent, certain);
    return (Bounds){least, MAX(intent->copies_max - elsewhere, least)};
}

static void judge(Audit *audit, const Intent *intent, Millis now)
{
    int64_t copies = copies_of(audit, intent->id);
    Bounds bounds = bounds_in_log(audit, intent, now);
    bool too_few = copies < bounds.least && filter_admits(audit->filter, intent, now);
    if (!too_few && copies <= bounds.most)
        return;
    const Attempt *last = intent_attempt(intent, intent->attempt_count);
    report(audit, &(Discrepancy){.problem = too_few ? "too_few" : "too_many",
                                 .intent = intent,
                                 .copies = copies,
                                 .bounds = bounds,
                                 .message_id = last ? last->message_id : NULL});
}

static void judge_suspects(Audit *audit)
{
    Ledger *ledger = audit->context->ledger;
    GArray *ids = audit->suspects;
    for (guint first = 0; first < ids->len; first += BATCH) {
        g_autoptr(GPtrArray) intents =
            ledger_read(ledger, &g_array_index(ids, int64_t, first), MIN(ids->len - first, BATCH));
        Millis now = db_now(ledger->db);
        for (guint i = 0; i < intents->len && !db_failed(ledger->db); i++)
            judge(audit, intents->pdata[i], now);
    }
    g_array_set_size(ids, 0);
}

static void check_page(Audit *audit, const GPtrArray *page)
{
    for (guint i = 0; i < page->len; i++) {
        const Intent *intent = page->pdata[i];
        int64_t copies = copies_of(audit, intent->id);
        bool several_routes = audit->filter->routes && intent->attempt_count > 1;
        if (copies < intent->copies_min || copies > intent->copies_max || several_routes)
            g_array_append_val(audit->suspects, intent->id);
    }
    judge_suspects(audit);
    for (guint i = 0; i < page->len; i++)
        g_hash_table_remove(audit->seen, &((const Intent *)page->pdata[i])->id);
    progress_show("intents", audit->intents += page->len);
}

/* The filters say which intents the log must have. Too many copies are wrong whatever they say. */
static bool check_ledger(Audit *audit, GError **error)
{
    g_autoptr(Search) search = search_new(audit->context->ledger, audit->filter);
    for (GPtrArray *page; (page = search_next(search));)
        check_page(audit, page);
    if (!audit->intents)
        filter_doubt_event(audit->filter, audit->context->config);

    GHashTableIter rest;
    g_hash_table_iter_init(&rest, audit->seen);
    for (void *seen; g_hash_table_iter_next(&rest, &seen, NULL); audit->intents++)
        g_array_append_val(audit->suspects, ((Seen *)seen)->id);
    judge_suspects(audit);
    progress_clear();
    return db_check(audit->context->ledger->db, error);
}

static void print_total(const Audit *audit)
{
    g_autofree char *messages = prose_count(audit->lines, "message");
    g_autofree char *intents = prose_count(audit->intents, "intent");
    g_autofree char *problems = prose_count(audit->discrepancies, "problem");
    g_autofree char *text =
        g_strdup_printf("%s in the log, %s in the ledger: %s.", messages, intents,
                        audit->discrepancies ? problems : "they agree");
    prose_print(TONE_PLAIN, "", 0, text);
}

static bool run_audit(const Invocation *invocation, GError **error)
{
    if (invocation->argument_count != 1)
        return fail(error, EX_USAGE, "name the receiver's log, or - for stdin");
    g_auto(Filter) filter = {0};
    if (!filter_from_options(&filter, error))
        return false;
    g_autoptr(Lines) lines = lines_open(invocation->arguments[0], error);
    g_autoptr(Context) context = lines ? context_open(invocation, NEED_KEY, error) : NULL;
    if (!context)
        return false;

    g_autoptr(Output) output = output_new(invocation->format, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GArray) suspects = g_array_new(false, false, sizeof(int64_t));
    Audit audit = {.context = context,
                   .filter = &filter,
                   .output = output,
                   .began = db_now(context->ledger->db),
                   .seen = seen,
                   .suspects = suspects};
    if (!count_log(&audit, lines, error) || !check_ledger(&audit, error) ||
        !output_flush(output, error))
        return false;
    if (invocation->format == FORMAT_TABLE)
        print_total(&audit);
    return lines_finish(lines, error) &&
           (!audit.discrepancies || fail_quietly(error, EX_DISCREPANCY));
}

const Command audit_command = {
    .name = "audit",
    .arguments = "FILE|-",
    .summary = "Hold the ledger against a receiver's own log.",
    .example = "notify-reconcile audit received.jsonl --route mail --since 2026-12-01",
    .options = {scope_options, detail_options},
    .run = run_audit,
};
