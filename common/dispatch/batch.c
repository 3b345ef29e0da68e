#include "dispatch/batch.h"

#include "base/worker.h"
#include "ledger/internal.h"

enum { MOST_LANES = 32 }; /* in one batch */

static int by_age(const void *a, const void *b)
{
    const LaneEntry *left = a;
    const LaneEntry *right = b;
    if (left->due_at != right->due_at)
        return left->due_at < right->due_at ? -1 : 1;
    return (left->id > right->id) - (left->id < right->id);
}

static int by_urgency(const void *a, const void *b)
{
    const Intent *left = *(Intent *const *)a;
    const Intent *right = *(Intent *const *)b;
    if (left->priority != right->priority)
        return left->priority > right->priority ? -1 : 1;
    return by_age(&(LaneEntry){left->id, left->next_at}, &(LaneEntry){right->id, right->next_at});
}

/*
 * Adds about `room` entries, and no more than `most`, from sources of one rank, and says whether
 * they have more to give. Oldest first; but no lane may fill more than its share, so a backlog in
 * one delays no other.
 */
static bool take_rank(const Survey *survey, const Source *sources, guint count, int64_t room,
                      int64_t most, bool lock, GArray *taken)
{
    enum { SMALLEST_SHARE = 4 };
    guint lanes = MIN(count, MOST_LANES);
    int64_t share = MIN(room, MAX((room + lanes - 1) / lanes, SMALLEST_SHARE));
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(LaneEntry));
    bool more = false;
    for (guint i = 0, giving = 0; i < count && giving < lanes; i++) {
        int64_t got = lanes_take(survey->context->ledger, &sources[i].from, survey->filter,
                                 MIN(share, sources[i].most), lock, entries);
        giving += got > 0;
        more |= got == share || (giving == lanes && i + 1 < count);
    }
    g_array_sort(entries, by_age);
    g_array_append_vals(taken, entries->data, (guint)MIN(entries->len, most));
    return more || entries->len >= room;
}

static GArray *take_due(const Survey *survey, int64_t size, int64_t limit, bool lock)
{
    GArray *taken = g_array_new(false, false, sizeof(LaneEntry));
    const Source *sources = (const Source *)survey->sources->data;
    bool more = false;
    for (guint first = 0, last = 0; first < survey->sources->len && !more; first = last) {
        while (last < survey->sources->len && sources[last].from.rank == sources[first].from.rank)
            last++;
        more = take_rank(survey, sources + first, last - first, size - taken->len,
                         limit - taken->len, lock, taken);
    }
    return taken;
}

static GPtrArray *lock_entries(Ledger *ledger, const GArray *entries)
{
    g_autofree int64_t *ids = g_new(int64_t, entries->len);
    for (guint i = 0; i < entries->len; i++)
        ids[i] = g_array_index(entries, LaneEntry, i).id;
    return ledger_lock(ledger, ids, entries->len);
}

static void hand_back(Ledger *ledger, const GPtrArray *claimed)
{
    g_autofree int64_t *ids = g_new(int64_t, claimed->len);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < claimed->len; i++) {
        Intent *intent = claimed->pdata[i];
        ids[i] = intent->id;
        g_hash_table_insert(by_id, &intent->id, intent);
    }
    g_autoptr(GPtrArray) intents = ledger_lock(ledger, ids, claimed->len);
    for (guint i = 0; i < intents->len; i++) {
        Intent *intent = intents->pdata[i];
        const Intent *ours = g_hash_table_lookup(by_id, &intent->id);
        if (intent_holds(intent, ours->claim) && intent->claimed_at == ours->claimed_at)
            intent_hand_back(intent, db_now(ledger->db));
        ledger_save(ledger, intent);
    }
}

void batch_hand_back(Ledger *ledger, const GPtrArray *claimed)
{
    do {
        db_begin(ledger->db);
        hand_back(ledger, claimed);
        db_announce(ledger->db);
    } while (db_commit_or_retry(ledger->db));
}

static void charge_paces(Survey *survey, const GPtrArray *intents, Millis now)
{
    for (guint i = 0; i < survey->sources->len; i++) {
        const Source *source = &g_array_index(survey->sources, Source, i);
        int64_t count = 0;
        for (guint j = 0; source->most != INT64_MAX && j < intents->len; j++) {
            const Intent *intent = intents->pdata[j];
            count += -intent->priority == source->from.rank &&
                     g_strcmp0(intent->held_for, lane_route(source->from.lane)) == 0;
        }
        survey_charge(survey, source, count, now);
    }
}

static GPtrArray *claim(Survey *survey, int64_t size, int64_t limit, Millis lease)
{
    Ledger *ledger = survey->context->ledger;
    g_autoptr(GArray) entries = take_due(survey, MIN(size, limit), limit, true);
    GPtrArray *intents = lock_entries(ledger, entries);
    Millis now = db_now(ledger->db);
    charge_paces(survey, intents, now);
    for (guint i = intents->len; i-- > 0;)
        if (((Intent *)intents->pdata[i])->state != STATE_PENDING)
            g_ptr_array_remove_index(intents, i);
    for (guint i = 0; i < intents->len; i++) {
        intent_claim(intents->pdata[i], lease, now);
        ledger_save(ledger, intents->pdata[i]);
    }
    return intents;
}

/* With a filter, a lane's head does not show whether anything in it is wanted. */
static bool anything_wanted(const Survey *survey)
{
    if (!survey->filter->event && !survey->filter->tenant)
        return survey->sources->len > 0;
    g_autoptr(GArray) entries = take_due(survey, 1, 1, false);
    return entries->len > 0;
}

GPtrArray *batch_claim(Survey *survey, int64_t size, int64_t limit, Millis lease)
{
    Ledger *ledger = survey->context->ledger;
    GPtrArray *claimed = g_ptr_array_new();
    if (!anything_wanted(survey))
        return claimed;
    do {
        db_begin(ledger->db);
        /* A commit that seemed to fail may have leased them, and nobody has been told. */
        hand_back(ledger, claimed);
        if (!db_failed(ledger->db)) {
            g_ptr_array_unref(claimed);
            claimed = claim(survey, size, limit, lease);
        }
    } while (db_commit_or_retry(ledger->db));
    g_ptr_array_sort(claimed, by_urgency);
    return claimed;
}

int64_t batch_recover(const Survey *survey, int64_t *to_review)
{
    Ledger *ledger = survey->context->ledger;
    int64_t recovered;
    int64_t doubtful;
    do {
        db_begin(ledger->db);
        Millis now = db_now(ledger->db);
        g_autoptr(GArray) entries = g_array_new(false, false, sizeof(LaneEntry));
        recovered = lanes_take(
            ledger, &(Place){.lane = LANE_LEASED, .due_at = MIN(now, survey->recover_by)},
            &(LaneFilter){0}, LARGEST_BATCH, true, entries);
        g_autoptr(GPtrArray) intents = lock_entries(ledger, entries);
        doubtful = 0;
        for (guint i = 0; i < intents->len; i++) {
            Intent *intent = intents->pdata[i];
            const Attempt *open = intent_open_attempt(intent);
            intent_lapse(intent, open && worker_alive(open->worker), now);
            doubtful += intent->state == STATE_REVIEW;
            ledger_save(ledger, intent);
        }
    } while (db_commit_or_retry(ledger->db));
    *to_review += db_failed(ledger->db) ? 0 : doubtful;
    return recovered;
}
