#include "report/timeline.h"

#include "policy/words.h"

#include <inttypes.h>

static void entry_clear(void *data)
{
    TimelineEntry *entry = data;
    g_free(entry->text);
    json_decref(entry->details);
}

/* Appends `before` and the value, if there is a value. No text begins with punctuation. */
static void mention(GString *text, const char *before, const char *value)
{
    if (value && *value)
        g_string_append_printf(text, "%s%s", text->len ? before : before + strspn(before, ",:; "),
                               value);
}

static void set_text(json_t *details, const char *name, const char *value)
{
    json_object_set_new(details, name, json_text_or_null(value && *value ? value : NULL));
}

/* Takes the text and the details. */
static void add(GArray *timeline, Millis at, int64_t claim, const char *kind, GString *text,
                json_t *details)
{
    TimelineEntry entry = {at, kind, g_string_free(text, false), details, claim};
    g_array_append_val(timeline, entry);
}

static void add_commit(GArray *timeline, const Intent *intent)
{
    GString *text = g_string_new(NULL);
    if (intent->priority)
        g_string_printf(text, "priority %" PRId64, intent->priority);
    if (intent->not_before)
        mention(text, ", not before ", local_time_text(intent->not_before).text);
    if (intent->expires_at)
        mention(text, ", expires ", local_time_text(intent->expires_at).text);
    add(timeline, intent->created_at, 0, "committed", text, json_object());
}

/* An attempt and a fact may both name a claim; `seen` holds those that have their entry. */
static void add_claim(GArray *timeline, GHashTable *seen, const int64_t *claim, Millis at)
{
    if (!*claim || !at || !g_hash_table_add(seen, (void *)claim))
        return;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "claim %" PRId64, *claim);
    add(timeline, at, *claim, "claimed", text, json_pack("{sI}", "claim", (json_int_t)*claim));
}

static void add_start(GArray *timeline, const Intent *intent, const Attempt *attempt)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "#%" PRId64 " by %s", attempt->n, attempt->route);
    mention(text, " to ", attempt->address);
    mention(text, ", template ", attempt->template);
    mention(text, ", signed ", attempt->sign_name);
    if (attempt->site)
        g_string_append_printf(text, "; site %s served", attempt->site);
    else if (intent->site)
        g_string_append(text, "; main served");
    mention(text, ": ", attempt->why_main);

    json_t *details = json_pack("{sI sI}", "attempt", (json_int_t)attempt->n, "claim",
                                (json_int_t)attempt->claim);
    set_text(details, "worker", attempt->worker);
    set_text(details, "route", attempt->route);
    set_text(details, "site", attempt->site);
    set_text(details, "why_main", attempt->why_main);
    set_text(details, "provider", attempt->provider);
    set_text(details, "template", attempt->template);
    set_text(details, "sign_name", attempt->sign_name);
    set_text(details, "directory_version", attempt->directory_version);
    set_text(details, "address", attempt->address);
    set_text(details, "message_id", attempt->message_id);
    add(timeline, attempt->started_at, attempt->claim, "attempt", text, details);
}

static const char *blame_phrase(Blame blame)
{
    if (blame == BLAME_ROUTE)
        return "the route's fault, not the message's";
    return blame == BLAME_DEAD_ADDRESS ? "the address is dead" : NULL;
}

static void add_end(GArray *timeline, const Attempt *attempt)
{
    const Verdict *verdict = &attempt->verdict;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "#%" PRId64, attempt->n);
    mention(text, " at ", verdict->outcome == OUTCOME_ACCEPTED ? NULL : stage_word(verdict->stage));
    bool coded = *verdict->code && !g_str_has_prefix(verdict->reply, verdict->code);
    mention(text, ": ", coded ? verdict->code : NULL);
    mention(text, coded ? " " : ": ", verdict->reply);
    mention(text, ", id ", strstr(verdict->reply, verdict->remote_id) ? NULL : verdict->remote_id);
    mention(text, "; ", blame_phrase(verdict->blame));

    json_t *details = json_pack("{sI}", "attempt", (json_int_t)attempt->n);
    set_text(details, "outcome", outcome_word(verdict->outcome));
    set_text(details, "stage", stage_word(verdict->stage));
    set_text(details, "code", verdict->code);
    set_text(details, "reply", verdict->reply);
    set_text(details, "remote_id", verdict->remote_id);
    add(timeline, attempt->ended_at, attempt->claim, outcome_word(verdict->outcome), text, details);
}

static GString *fact_text(const Fact *fact)
{
    GString *text = g_string_new(NULL);
    switch (fact->kind) {
    case FACT_LAPSED:
        g_string_append(text, "the lease ran out before anything was sent");
        break;
    case FACT_RETURNED:
        g_string_append(text, "handed back with nothing sent");
        break;
    case FACT_HELD:
    case FACT_CLOSED:
        mention(text, "", reason_word(fact->reason));
        break;
    case FACT_EXCUSED:
        if (fact->attempt)
            g_string_printf(text, "#%" PRId64, fact->attempt);
        break;
    case FACT_LATE_RESULT:
    case FACT_EVIDENCE:
        if (fact->attempt)
            g_string_printf(text, "#%" PRId64, fact->attempt);
        mention(text, " ",
                fact->kind == FACT_EVIDENCE ? evidence_word(fact->evidence)
                                            : outcome_word(fact->outcome));
        mention(text, " ", fact->code);
        mention(text, ", from ", fact->kind == FACT_EVIDENCE ? fact->source : NULL);
        mention(text, ", id ", fact->remote_id);
        mention(text, "; ", blame_phrase(fact->blame));
        break;
    default:
        mention(text, " by ", fact->source);
    }
    mention(text, ": ", fact->note);
    return text;
}

static void add_fact(GArray *timeline, const Fact *fact, int64_t claim)
{
    json_t *details =
        json_pack("{so}", "attempt", fact->attempt ? json_integer(fact->attempt) : json_null());
    set_text(details, "reason", reason_word(fact->reason));
    set_text(details, "outcome", outcome_word(fact->outcome));
    set_text(details, "evidence", evidence_word(fact->evidence));
    set_text(details, "source", fact->source);
    set_text(details, "code", fact->code);
    set_text(details, "remote_id", fact->remote_id);
    set_text(details, "note", fact->note);
    add(timeline, fact->at, claim, fact_word(fact->kind), fact_text(fact), details);
}

static int by_time(const void *first, const void *second)
{
    const TimelineEntry *a = first;
    const TimelineEntry *b = second;
    if (a->at != b->at)
        return a->at < b->at ? -1 : 1;
    return (a->claim > b->claim) - (a->claim < b->claim);
}

GArray *timeline_new(const Intent *intent)
{
    GArray *timeline = g_array_new(false, false, sizeof(TimelineEntry));
    g_array_set_clear_func(timeline, entry_clear);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    add_commit(timeline, intent);
    for (guint i = 0; i < intent->attempts->len; i++) {
        const Attempt *attempt = intent->attempts->pdata[i];
        add_claim(timeline, seen, &attempt->claim, attempt->claimed_at);
        add_start(timeline, intent, attempt);
        if (attempt->verdict.outcome != OUTCOME_OPEN)
            add_end(timeline, attempt);
    }
    int64_t claim = 0;
    for (guint i = 0; i < intent->facts->len; i++) {
        const Fact *fact = intent->facts->pdata[i];
        const Attempt *attempt = intent_attempt(intent, fact->attempt);
        claim = MAX(claim, MAX(fact->claim, attempt ? attempt->claim : 0));
        add_claim(timeline, seen, &fact->claim, fact->claimed_at);
        add_fact(timeline, fact, claim);
    }
    if (intent->state == STATE_CLAIMED)
        add_claim(timeline, seen, &intent->claim, intent->claimed_at);
    g_array_sort(timeline, by_time); /* which is stable */
    return timeline;
}
