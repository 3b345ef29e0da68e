/* list and show. */
#include "reconcile.h"

#include "base/file.h"
#include "base/progress.h"
#include "ledger/digests.h"
#include "policy/words.h"
#include "report/advice.h"
#include "report/prose.h"
#include "report/record.h"
#include "report/timeline.h"

#include <inttypes.h>
#include <unistd.h>

enum { FIELD_INDENT = 13, DATE_LENGTH = 10, CLOCK_LENGTH = 8, OFFSET_AT = 19, KIND_WIDTH = 9 };

static bool run_list(const Invocation *invocation, GError **error)
{
    g_autoptr(Selection) selection = selection_open(invocation, OPEN_ANYWAY, error);
    if (!selection)
        return false;
    Millis now = ledger_now(selection->context->ledger);
    g_autoptr(Output) output = listing_new(invocation->format);
    bool progress = !fd_is_pipe(STDOUT_FILENO); /* else a pager may own the screen */
    int64_t found = 0;
    for (GPtrArray *page; !output_failed(output) && (page = selection_next(selection));) {
        for (guint i = 0; i < page->len; i++)
            output_record(output, listing_record(page->pdata[i], invocation->format, now));
        if (progress)
            progress_show("intents found", found += page->len);
    }
    return selection_finish(selection, error) && output_flush(output, error);
}

static void print_field(const char *name, const char *value, const char *usual)
{
    g_autofree char *lead = g_strconcat("  ", name, NULL);
    if (g_strcmp0(value, usual) != 0)
        prose_print(TONE_PLAIN, lead, FIELD_INDENT, value);
}

static void print_head(const Intent *intent)
{
    g_autofree char *title = g_strdup_printf("Intent %" PRId64, intent->id);
    prose_print(TONE_HEADING, title, FIELD_INDENT, intent->key.event);
    print_field("object", intent->key.object, NULL);
    print_field("version", intent->key.version, "1");
    print_field("recipient", intent->key.recipient, NULL);
    print_field("tenant", intent->key.tenant, "default");
    print_field("site", intent->site, NULL);
    print_field("message", last_message_id(intent), NULL);
}

static void print_timeline(const GArray *timeline)
{
    int kind_width = KIND_WIDTH;
    for (guint i = 0; i < timeline->len; i++)
        kind_width = MAX(kind_width, (int)strlen(g_array_index(timeline, TimelineEntry, i).kind));

    TimeText previous = {""};
    for (guint i = 0; i < timeline->len; i++) {
        const TimelineEntry *entry = &g_array_index(timeline, TimelineEntry, i);
        TimeText time = local_time_text(entry->at);
        const char *offset = time.text + OFFSET_AT;
        if (strncmp(time.text, previous.text, DATE_LENGTH) != 0 ||
            !g_str_equal(offset, previous.text + OFFSET_AT))
            printf("%.*s UTC%s\n", DATE_LENGTH, time.text, *offset == 'Z' ? "" : offset);
        previous = time;
        g_autofree char *lead =
            g_strdup_printf("  %.*s  %s", CLOCK_LENGTH, time.text + DATE_LENGTH + 1, entry->kind);
        prose_print(terminal_tone(entry->kind), lead, CLOCK_LENGTH + kind_width + 6, entry->text);
    }
}

static void print_advice(const Intent *intent, const Advice *advice)
{
    const char *state = state_word(intent->state);
    const char *detail = detail_word(intent->state, intent->reason, intent->delivery);
    g_autoptr(GString) rest = g_string_new(NULL);
    if (detail)
        g_string_printf(rest, "(%s) ", detail);
    if (intent->merged_into)
        g_string_append_printf(rest, "into %" PRId64, intent->merged_into);
    else
        g_string_append_printf(rest, "- copies accepted: %" PRId64, intent->copies_min);
    if (intent->copies_max != intent->copies_min)
        g_string_append_printf(rest, " to %" PRId64, intent->copies_max);
    Tone tone = terminal_tone(intent->delivery ? detail : state);
    prose_print(tone ? tone : TONE_HEADING, state, 0, rest->str);

    prose_print(TONE_PLAIN, "", 2, advice->meaning->str);
    for (guint i = 0; i < advice->commands->len; i++) {
        printf("  %s:\n", (const char *)advice->purposes->pdata[i]);
        prose_print_command(advice->commands->pdata[i]);
    }
}

static json_t *entry_record(const TimelineEntry *entry)
{
    return json_pack("{so ss so}", "at", json_time_or_null(entry->at), "kind", entry->kind, "text",
                     json_text_or_null(entry->text));
}

static json_t *show_record(const Intent *intent, const GArray *timeline, const Advice *advice)
{
    json_t *entries = json_array();
    for (guint i = 0; i < timeline->len; i++) {
        const TimelineEntry *entry = &g_array_index(timeline, TimelineEntry, i);
        json_t *record = entry_record(entry);
        json_object_update(record, entry->details);
        json_array_append_new(entries, record);
    }
    json_t *commands = json_array();
    for (guint i = 0; i < advice->commands->len; i++)
        json_array_append_new(commands, json_text_or_null(advice->commands->pdata[i]));

    json_t *record = intent_record(intent);
    json_object_set_new(record, "message_id", json_text_or_null(last_message_id(intent)));
    json_object_set_new(record, "timeline", entries);
    json_object_set_new(record, "summary", json_text_or_null(advice->meaning->str));
    json_object_set_new(record, "next", commands);
    return record;
}

static json_t *member_ids(Ledger *ledger, const Intent *digest)
{
    g_autoptr(GPtrArray) members = ledger_members(ledger, digest);
    json_t *ids = json_array();
    for (guint i = 0; i < members->len; i++)
        json_array_append_new(ids, json_integer(((const Intent *)members->pdata[i])->id));
    return ids;
}

static void output_entries(Output *output, const Intent *intent, const GArray *timeline)
{
    for (guint i = 0; i < timeline->len; i++) {
        json_t *record = json_pack("{sI}", "id", (json_int_t)intent->id);
        json_object_update_new(record, entry_record(&g_array_index(timeline, TimelineEntry, i)));
        output_record(output, record);
    }
}

static void show_intent(const Context *context, Output *output, const Intent *intent, Millis now)
{
    const Invocation *invocation = context->invocation;
    g_autoptr(GArray) timeline = timeline_new(intent);
    g_auto(Advice) advice = advice_for(context, intent, now);
    if (ledger_failed(context->ledger))
        return;
    if (invocation->format == FORMAT_JSON) {
        json_t *record = show_record(intent, timeline, &advice);
        if (intent->members)
            json_object_set_new(record, "members", member_ids(context->ledger, intent));
        output_record(output, record);
    } else if (invocation->format == FORMAT_CSV) {
        output_entries(output, intent, timeline);
    } else {
        print_head(intent);
        printf("\n");
        print_timeline(timeline);
        printf("\n");
        print_advice(intent, &advice);
    }
}

static bool run_show(const Invocation *invocation, GError **error)
{
    g_autoptr(Selection) selection = selection_open_named(invocation, OPEN_ANYWAY, error);
    if (!selection)
        return false;
    g_autoptr(Output) output = output_new(invocation->format, NULL);
    int64_t shown = 0;
    for (GPtrArray *page; !ferror(stdout) && (page = selection_next(selection));) {
        Millis now = ledger_now(selection->context->ledger);
        for (guint i = 0; i < page->len; i++) {
            if (shown++ && invocation->format == FORMAT_TABLE)
                printf("\n\n");
            show_intent(selection->context, output, page->pdata[i], now);
        }
    }
    if (!output_flush(output, error) || !selection_finish(selection, error))
        return false;
    return shown || !filter_given() ||
           fail(error, EX_DATAERR,
                "no intent matches; if one should, try notify-reconcile missing");
}

const Command list_command = {
    .name = "list",
    .summary = "Print the intents that pass every filter, oldest first.",
    .example = "notify-reconcile list --state failed,expired --since 24h",
    .options = {scope_options, detail_options},
    .run = run_list,
};

const Command show_command = {
    .name = "show",
    .arguments = "[ID|MESSAGE-ID...|-]",
    .summary = "Tell an intent's whole story, and what to do about it.",
    .example = "notify-reconcile show 17\nnotify-reconcile show --object order:1001",
    .options = {scope_options, detail_options},
    .run = run_show,
};
