/* books, missing and unexpected compare the ledger with "expect"; audit, with a receiver's log. */
#include "reconcile.h"

#include "ledger/home.h"
#include "policy/words.h"
#include "report/audit.h"
#include "report/books.h"
#include "report/prose.h"
#include "report/record.h"

#include <inttypes.h>

enum { LABEL_WIDTH = 14 };

static gboolean all_option;

static const char *attempt_word(Outcome outcome)
{
    return outcome == OUTCOME_OPEN ? "open" : outcome_word(outcome);
}

static int64_t pruned_attempts(const Book *book)
{
    int64_t rest = book->attempts;
    for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        rest -= book->outcomes[outcome];
    return MAX(rest, 0);
}

static json_t *if_compared(const Book *book, int64_t count)
{
    return book->compared ? json_integer(count) : json_null();
}

static json_t *book_record(const Book *book)
{
    json_t *record =
        json_pack("{so so so so so sI}", "event", json_text_or_null(book->event), "objects",
                  if_compared(book, book->objects), "expected", if_compared(book, book->expected),
                  "missing", if_compared(book, book->missing), "unexpected",
                  if_compared(book, book->unexpected), "intents", (json_int_t)book->intents);
    for (State state = 0; state < STATE_COUNT; state++)
        json_object_set_new(record, state_word(state), json_integer(book->states[state]));
    json_object_set_new(record, "attempts", json_integer(book->attempts));
    for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        g_autofree char *name = g_strconcat("attempts_", attempt_word(outcome), NULL);
        json_object_set_new(record, name, json_integer(book->outcomes[outcome]));
    }
    json_object_set_new(record, "attempts_pruned", json_integer(pruned_attempts(book)));
    return record;
}

static void print_figure(Tone tone, const char *label, int64_t count, const char *remark)
{
    g_autofree char *lead = g_strdup_printf("  %-*s%7" PRId64, LABEL_WIDTH - 2, label, count);
    prose_print(tone, lead, LABEL_WIDTH + 9, remark);
}

static void print_remedy(const Invocation *invocation, const Book *book, const char *command)
{
    g_autofree char *event = prose_word(book->event);
    g_autofree char *period = filter_period_words();
    g_autofree char *plain =
        g_strdup_printf("notify-reconcile %s --event %s%s", command, event, period);
    g_autofree char *line = prose_command(invocation, plain);
    prose_print_command(line);
}

static void print_book(const Invocation *invocation, const Book *book)
{
    g_autoptr(GString) states = g_string_new(NULL);
    for (State state = 0; state < STATE_COUNT; state++)
        prose_list_count(states, book->states[state], state_word(state));
    g_autoptr(GString) outcomes = g_string_new(NULL);
    for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        prose_list_count(outcomes, book->outcomes[outcome], attempt_word(outcome));
    prose_list_count(outcomes, pruned_attempts(book), "pruned");

    prose_print(TONE_HEADING, book->event, 0, book->compared ? "" : "(no \"expect\" to go by)");
    if (book->compared) {
        print_figure(TONE_PLAIN, "objects", book->objects, "");
        print_figure(TONE_PLAIN, "expected", book->expected, "");
    }
    print_figure(TONE_PLAIN, "intents", book->intents, states->str);
    print_figure(TONE_PLAIN, "attempts", book->attempts, outcomes->str);
    if (book->compared && !book->missing && !book->unexpected)
        prose_print(TONE_GOOD, "  Balanced:", 0, "none missing, none unexpected.");
    if (book->missing) {
        print_figure(TONE_BAD, "missing", book->missing, "pipe them to notify-enqueue to mend it");
        print_remedy(invocation, book, filter_since_given() ? "missing" : "missing --all");
    }
    if (book->unexpected) {
        print_figure(TONE_BAD, "unexpected", book->unexpected,
                     "no row of \"expect\" has their key");
        print_remedy(invocation, book, "unexpected");
    }
}

static bool print_books(Books *books, GError **error)
{
    const Invocation *invocation = books->context->invocation;
    if (!books_finish(books, error))
        return false;
    g_autoptr(Output) output = output_new(invocation->format, NULL);
    bool balanced = true;
    int shown = 0;
    for (guint i = 0; i < books->books->len; i++) {
        const Book *book = books->books->pdata[i];
        if (!book->intents && !config_event(books->context->config, book->event))
            continue;
        balanced &= !book->missing && !book->unexpected;
        if (invocation->format != FORMAT_TABLE) {
            output_record(output, book_record(book));
        } else {
            printf("%s", shown++ ? "\n" : "");
            print_book(invocation, book);
        }
    }
    if (!balanced && !books->trouble)
        books->trouble = EX_DISCREPANCY;
    return output_flush(output, error);
}

/* With nothing to compare, silence would say that all is well. */
static bool require_expect(const Books *books, GError **error)
{
    for (guint i = 0; i < books->books->len; i++)
        if (((const Book *)books->books->pdata[i])->compared)
            return true;
    return books->trouble ||
           fail(error, EX_CONFIG,
                "there is no \"expect\" query to compare with; see notify.json(5)");
}

/*
 * JSON has just what notify-enqueue takes, or is NULL if the data is bad. The other formats are for
 * people, and leave the data out.
 */
static json_t *missing_record(const Expectation *row, Format format, Millis adopted_at)
{
    g_autoptr(json_t) record = json_object();
    record_set_key(record, &row->key);
    if (row->site || format != FORMAT_JSON)
        json_object_set_new(record, "site", json_text_or_null(row->site));
    if (format == FORMAT_JSON && adopted_at && row->at <= adopted_at)
        json_object_set_new(record, "adopted", json_true());
    if (format != FORMAT_JSON) {
        json_object_set_new(record, "at", json_time_or_null(row->at));
    } else if (row->data) {
        json_object_set_new(record, "data", json_parse_data(row->data, NULL, NULL));
        if (!json_is_object(json_object_get(record, "data")))
            return NULL;
    }
    return g_steal_pointer(&record);
}

typedef struct {
    Books *books;
    const Book *book;
    Output *output;
    Millis adopted_at;
} MissingList;

static void print_missing_row(const Expectation *row, void *data)
{
    const MissingList *list = data;
    bool ageless = list->book->bounded && !row->at;
    json_t *record =
        ageless ? NULL
                : missing_record(row, list->books->context->invocation->format, list->adopted_at);
    if (record) {
        output_record(list->output, record);
        return;
    }
    g_autofree char *why = g_strdup_printf("%s is missing, but %s", row->key.object,
                                           ageless ? "it has no time, so only --all prints it"
                                                   : "its data is not a JSON object");
    books_add_trouble(list->books, list->book, EX_DATAERR, why);
}

static bool print_missing(Books *books, GError **error)
{
    static const char *const columns[] = {"tenant", "event", "object", "recipient", "at", NULL};
    Millis adopted_at = ledger_adopted_at(books->context->ledger);
    if (!require_expect(books, error) || !books_finish(books, error))
        return false;
    g_autoptr(Output) output = output_new(books->context->invocation->format, columns);
    for (guint i = 0; i < books->books->len; i++) {
        MissingList list = {books, books->books->pdata[i], output, adopted_at};
        if (!books_each_missing(books, list.book, print_missing_row, &list, error))
            return false;
    }
    return output_flush(output, error);
}

static bool print_unexpected(Books *books, GError **error)
{
    if (!require_expect(books, error))
        return false;
    Format format = books->context->invocation->format;
    Millis now = ledger_now(books->context->ledger);
    g_autoptr(Output) output = listing_new(format);
    for (GPtrArray *page; (page = books_next(books));)
        for (guint i = 0; i < page->len; i++)
            output_record(output, listing_record(page->pdata[i], format, now));
    return books_finish(books, error) && output_flush(output, error);
}

static bool run(const Invocation *invocation, PeriodRule rule, bool (*print)(Books *, GError **),
                GError **error)
{
    g_autoptr(Selection) selection = selection_open(invocation, OPEN_SOUND, error);
    if (!selection)
        return false;
    if (selection_warn_unknown_event(selection))
        return fail_quietly(error, EX_USAGE);
    g_autoptr(Books) books = books_open(selection->context, &selection->filter, rule, error);
    return books && print(books, error) && (!books->trouble || fail_quietly(error, books->trouble));
}

static bool run_books(const Invocation *invocation, GError **error)
{
    return run(invocation, PERIOD_EXACT, print_books, error);
}

static bool run_missing(const Invocation *invocation, GError **error)
{
    if (all_option && filter_since_given())
        return fail(error, EX_USAGE, "--all goes back without end, so it cannot go with --since");
    return run(invocation, all_option || filter_since_given() ? PERIOD_EXACT : PERIOD_UNEXPIRED,
               print_missing, error);
}

static bool run_unexpected(const Invocation *invocation, GError **error)
{
    return run(invocation, PERIOD_LOOSE, print_unexpected, error);
}

const Command books_command = {
    .name = "books",
    .summary = "Count each event's intents against its \"expect\" query.",
    .example = "notify-reconcile books --since 2026-11-01 --until 2026-12-01",
    .options = {scope_options},
    .run = run_books,
};

const Command missing_command = {
    .name = "missing",
    .summary = "Print the intents that should exist, for notify-enqueue.",
    .example = "notify-reconcile missing --since 3d | notify-enqueue",
    .options = {scope_options,
                OPTIONS(FLAG_OPTION("all", &all_option,
                                    "Rows of any age, even past the event's expires"))},
    .run = run_missing,
};

const Command unexpected_command = {
    .name = "unexpected",
    .summary = "List the intents that \"expect\" does not account for.",
    .example = "notify-reconcile unexpected --since 2026-11-01 --until 2026-12-01",
    .options = {scope_options},
    .run = run_unexpected,
};

static bool run_audit(const Invocation *invocation, GError **error)
{
    if (invocation->argument_count != 1)
        return fail(error, EX_USAGE, "name the receiver's log, or - for stdin");
    g_autoptr(Selection) selection = selection_open(invocation, OPEN_SOUND, error);
    if (!selection || !context_require(selection->context, NEED_KEY, error) ||
        !(selection->lines = lines_open(invocation->arguments[0], error)))
        return false;
    AuditTotals totals = {0};
    if (!audit_run(selection->context, &selection->filter, selection->lines, &totals, error))
        return false;
    if (invocation->format == FORMAT_TABLE) {
        Phrase problems = prose_count(totals.discrepancies, "problem");
        g_autofree char *text = g_strdup_printf(
            "%s in the log, %s in the ledger: %s.", prose_count(totals.messages, "message").text,
            prose_count(totals.intents, "intent").text,
            totals.discrepancies ? problems.text : "they agree");
        prose_print(TONE_PLAIN, "", 0, text);
    }
    selection->matched = totals.matched;
    return selection_finish(selection, error) &&
           (!totals.discrepancies || fail_quietly(error, EX_DISCREPANCY));
}

const Command audit_command = {
    .name = "audit",
    .arguments = "FILE|-",
    .summary = "Hold the ledger against a receiver's own log.",
    .example = "notify-reconcile audit received.jsonl --route mail --since 2026-12-01",
    .options = {scope_options, detail_options},
    .run = run_audit,
};
