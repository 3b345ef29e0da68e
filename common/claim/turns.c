#include "claim/turns.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    FIRST_SHARE = 8,
    SLICES = 16,        /* of a share, so that this many tenants get a turn in each batch */
    MOST_SERVED = 64,   /* tenants that may join a stream while its sender has enough */
    MOST_PIPELINES = 4, /* that cron runs add to one backlog */
    FILTER_DIGITS = 8,
};
enum { FILES_SOUGHT = 1000 };

/* What is remembered of one DueQueue for as long as surveys find it. */
typedef struct {
    const DueQueue *queue;
    int64_t last_turn;
    int64_t share; /* doubles with each batch, until a sender says what it wants */
    char *last_tenant;
    GHashTable *served; /* the tenants that have had a turn since the sender last had room */
    bool full;          /* as its feed last said */
    bool drained;       /* until the next survey */
    int64_t drawn;

    /* Of a polled hold, in the pass that began at `pass`. */
    Millis pass;
    int64_t returns_before;
    bool passed;
} Turn;

/* What the feeds say of one stream. */
typedef struct {
    const Feed *own;
    int64_t seniors; /* older pipelines that have it in hand */
} Demand;

struct Turns {
    Ledger *ledger;
    GPtrArray *events, *tenants; /* as queues spell them; empty for any */
    bool service, feeding;
    char *claimer;
    GArray *queues;
    GHashTable *known; /* "SORT_KEY QUEUE" -> Turn */
    GPtrArray *order;  /* of the same */
    int64_t count;     /* of turns taken */
    Millis pass;
};

static void turn_free(void *data)
{
    Turn *turn = data;
    g_free(turn->last_tenant);
    g_hash_table_unref(turn->served);
    g_free(turn);
}

static GHashTable *known_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, turn_free);
}

static GPtrArray *read_filter(char **names, const char *suffix, guint *hash)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    for (; names && *names; names++) {
        g_autofree char *word = queue_word(*names);
        g_ptr_array_add(words, g_strconcat(word, suffix, NULL));
        *hash += g_str_hash(words->pdata[words->len - 1]);
    }
    return words;
}

Turns *turns_new(Ledger *ledger, const ClaimFilter *filter, bool service)
{
    Turns *turns = g_new0(Turns, 1);
    guint hash = 0;
    turns->ledger = ledger;
    turns->events = read_filter(filter->events, "\t", &hash);
    turns->tenants = read_filter(filter->tenants, "", &hash);
    turns->service = service;
    turns->pass = ledger_now(ledger);
    turns->claimer = g_strdup_printf("%08x%011" PRIx64 "%x", hash, turns->pass, (unsigned)getpid());
    turns->queues = g_array_new(false, false, sizeof(DueQueue));
    turns->known = known_new();
    turns->order = g_ptr_array_new();
    return turns;
}

void turns_free(Turns *turns)
{
    g_ptr_array_unref(turns->events);
    g_ptr_array_unref(turns->tenants);
    g_ptr_array_unref(turns->order);
    g_hash_table_unref(turns->known);
    g_array_unref(turns->queues);
    g_free(turns->claimer);
    g_free(turns);
}

const char *turns_claimer(const Turns *turns)
{
    return turns->claimer;
}

bool turns_feeding(const Turns *turns)
{
    return turns->feeding;
}

void turns_poll_holds(Turns *turns, Millis now)
{
    turns->pass = now;
}

static bool event_wanted(const Turns *turns, const char *stream)
{
    for (guint i = 0; i < turns->events->len; i++)
        if (g_str_has_prefix(stream, turns->events->pdata[i]))
            return true;
    return turns->events->len == 0;
}

static void begin_pass(const Turns *turns, Turn *turn)
{
    turn->pass = turns->pass;
    turn->returns_before = ledger_hold_returns(turns->ledger, turn->queue);
    turn->drawn = 0;
    turn->share = FIRST_SHARE;
    turn->passed = false;
}

/*
 * How many more a pass over a polled hold may draw. Each one drawn earns one, and each that comes
 * back costs four, so the batches shrink even while the sender has yet to answer for the last.
 */
static int64_t pass_allowance(const Turns *turns, const Turn *turn)
{
    int64_t returned = ledger_hold_returns(turns->ledger, turn->queue) - turn->returns_before;
    /* That one file is missing says little of the next. */
    int64_t tries = turn->queue->held_for == REASON_NO_ATTACHMENT ? FILES_SOUGHT : FIRST_SHARE;
    return 3 * tries + turn->drawn - 4 * returned;
}

void turns_survey(Turns *turns, Millis now)
{
    g_array_unref(turns->queues);
    turns->queues = ledger_due_queues(turns->ledger, now);
    g_autoptr(GHashTable) before = turns->known;
    turns->known = known_new();
    g_ptr_array_set_size(turns->order, 0);
    for (guint i = 0; i < turns->queues->len; i++) {
        const DueQueue *queue = &g_array_index(turns->queues, DueQueue, i);
        if (!event_wanted(turns, queue->stream))
            continue;
        char *name = g_strdup_printf("%" PRId64 " %s", queue->stored_key, queue->queue);
        g_autofree void *old_name = NULL;
        void *found = NULL;
        g_hash_table_steal_extended(before, name, &old_name, &found);
        Turn *turn = found ? found : g_new0(Turn, 1);
        if (!found) {
            turn->share = FIRST_SHARE;
            turn->last_tenant = g_strdup("");
            turn->served = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        }
        turn->queue = queue;
        if (queue->polled && turn->pass != turns->pass)
            begin_pass(turns, turn);
        turn->drained = turn->passed;
        g_hash_table_insert(turns->known, name, turn);
        g_ptr_array_add(turns->order, turn);
    }
}

/* Stream -> Demand. A pipeline yields only to older ones that claim by the same filter. */
static GHashTable *read_demand(Turns *turns, const GArray *feeds)
{
    GHashTable *demands = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    turns->feeding = false;
    for (guint i = 0; i < feeds->len; i++) {
        const Feed *feed = &g_array_index(feeds, Feed, i);
        int order = strcmp(feed->claimer, turns->claimer);
        if (order > 0 || strncmp(feed->claimer, turns->claimer, FILTER_DIGITS) != 0)
            continue;
        Demand *demand = g_hash_table_lookup(demands, feed->stream);
        if (!demand)
            g_hash_table_insert(demands, feed->stream, demand = g_new0(Demand, 1));
        if (order == 0 && feed->limit != FEED_DECLINED) {
            demand->own = feed;
            turns->feeding = true;
        } else {
            demand->seniors += feed->limit == FEED_UNLIMITED ? !turns->service : MOST_PIPELINES;
        }
    }
    return demands;
}

static const char *last_turn_of(const GArray *chosen)
{
    return g_array_index(chosen, Candidate, chosen->len - 1).turn;
}

/* Takes up to `peek.limit` from each of the tenants, beyond `taken[i]` if that is given. */
static void draw_tenants(Turns *turns, const Turn *turn, Peek peek, const GPtrArray *tenants,
                         const GArray *taken, GArray *chosen)
{
    for (guint i = 0; i < tenants->len; i++) {
        peek.only = tenants->pdata[i];
        peek.offset = taken ? g_array_index(taken, int64_t, i) : 0;
        ledger_peek(turns->ledger, turn->queue, &peek, chosen);
    }
}

/*
 * Goes round the tenants once, from where the last batch stopped, a slice at a time. What is left
 * of the share is divided among those that had more.
 */
static void draw_round(Turns *turns, Turn *turn, Peek peek, int64_t share, GArray *chosen)
{
    int64_t end = chosen->len + share;
    g_autofree char *start = g_strdup(turn->last_tenant);
    g_autoptr(GPtrArray) cut = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) taken = g_array_new(false, false, sizeof(int64_t));
    for (bool wrapped = false; chosen->len < end;) {
        guint first = chosen->len;
        peek.after = turn->last_tenant;
        peek.limit = MIN(MAX(share / SLICES, 1), end - first);
        bool more = ledger_peek(turns->ledger, turn->queue, &peek, chosen) == peek.limit;
        while (wrapped && chosen->len > first && strcmp(last_turn_of(chosen), start) > 0) {
            g_array_set_size(chosen, chosen->len - 1);
            more = false;
        }
        if (more) {
            int64_t count = 0;
            for (guint i = first; i < chosen->len; i++)
                count +=
                    g_str_equal(g_array_index(chosen, Candidate, i).turn, last_turn_of(chosen));
            g_ptr_array_add(cut, g_strdup(last_turn_of(chosen)));
            g_array_append_val(taken, count);
        }
        g_free(turn->last_tenant);
        turn->last_tenant = g_strdup(more ? last_turn_of(chosen) : "");
        if (!more && (wrapped || !*start))
            break;
        wrapped |= !more;
    }
    peek.limit = cut->len ? (end - chosen->len + cut->len - 1) / cut->len : 0;
    if (peek.limit > 0)
        draw_tenants(turns, turn, peek, cut, taken, chosen);
}

/* While the sender has enough of a stream, a tenant that it has none of still gets a turn. */
static void draw_newcomers(Turns *turns, Turn *turn, Peek peek, GArray *chosen)
{
    g_autoptr(GArray) heads = candidates_new();
    peek.limit = 1;
    if (turns->tenants->len)
        draw_tenants(turns, turn, peek, turns->tenants, NULL, heads);
    for (peek.after = ""; !turns->tenants->len && heads->len < MOST_SERVED &&
                          ledger_peek(turns->ledger, turn->queue, &peek, heads);)
        peek.after = last_turn_of(heads);
    for (guint i = 0; i < heads->len; i++) {
        Candidate head = g_array_index(heads, Candidate, i);
        if (g_hash_table_contains(turn->served, head.turn))
            continue;
        head.turn = g_strdup(head.turn);
        g_array_append_val(chosen, head);
    }
}

/* Bad messages come in runs, so a paused route's probe is also picked from far behind the first. */
static void draw_from_deep(Turns *turns, const Turn *turn, Peek peek, GArray *chosen)
{
    enum { DEEPEST = 16384 };
    peek.only = last_turn_of(chosen);
    peek.limit = 1;
    for (peek.offset = 16;
         peek.offset <= DEEPEST && ledger_peek(turns->ledger, turn->queue, &peek, chosen);)
        peek.offset *= 4;
}

/* Takes the queue's turn, of no more than `most`. Says whether it has more to give. */
static bool draw(Turns *turns, Turn *turn, const Feed *feed, int64_t most, Millis now,
                 GArray *chosen)
{
    const DueQueue *queue = turn->queue;
    bool fed = feed && (feed->limit != FEED_HOLDING || queue->held_for);
    bool full = fed && feed->room == 0 && -queue->sort_key <= feed->priority;
    if (turn->full && !full)
        g_hash_table_remove_all(turn->served);
    turn->full = full;
    if (fed)
        turn->share = MAX(feed->room, FIRST_SHARE / 2);
    int64_t allowance = queue->polled ? pass_allowance(turns, turn) : most;
    if (allowance <= 0) {
        turn->passed = turn->drained = true;
        return false;
    }
    int64_t share = MIN(turn->share, MIN(most, allowance));
    /* What this pass has tried is back in the hold, as of when it failed. */
    Peek peek = {.skip_from = queue->polled ? turn->pass : 1,
                 .skip_to = queue->polled ? now + MINUTE : 0};

    guint first = chosen->len;
    if (full && g_hash_table_size(turn->served) < MOST_SERVED) {
        draw_newcomers(turns, turn, peek, chosen);
    } else if (!full && turns->tenants->len) {
        peek.limit = (share + turns->tenants->len - 1) / turns->tenants->len;
        draw_tenants(turns, turn, peek, turns->tenants, NULL, chosen);
    } else if (!full) {
        draw_round(turns, turn, peek, share, chosen);
    }
    if (queue->held_for == REASON_ROUTE_PAUSED && !turn->drawn &&
        chosen->len - first == FIRST_SHARE)
        draw_from_deep(turns, turn, peek, chosen);
    for (guint i = first; i < chosen->len && g_hash_table_size(turn->served) < MOST_SERVED; i++)
        if (!g_hash_table_contains(turn->served, g_array_index(chosen, Candidate, i).turn))
            g_hash_table_add(turn->served, g_strdup(g_array_index(chosen, Candidate, i).turn));

    int64_t got = chosen->len - first;
    turn->drawn += got;
    turn->last_turn = ++turns->count;
    turn->share = MIN(2 * turn->share, LARGEST_BATCH);
    turn->drained = full || got < share;
    turn->passed |= queue->polled && !full && got == 0;
    return !turn->drained;
}

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int by_turn(const void *first, const void *second)
{
    const Turn *a = *(Turn *const *)first;
    const Turn *b = *(Turn *const *)second;
    int order = compare(a->queue->sort_key, b->queue->sort_key);
    return order ? order : compare(a->last_turn, b->last_turn);
}

static int by_urgency(const void *first, const void *second)
{
    const Candidate *a = first;
    const Candidate *b = second;
    int order = compare(a->sort_key, b->sort_key);
    order = order ? order : compare(a->due_at, b->due_at);
    return order ? order : compare(a->id, b->id);
}

GArray *turns_choose(Turns *turns, int64_t size, Millis now)
{
    g_autoptr(GArray) feeds = ledger_read_feeds(turns->ledger, now);
    g_autoptr(GHashTable) demands = read_demand(turns, feeds);
    for (guint i = turns->order->len; i-- > 0;) {
        const Turn *turn = turns->order->pdata[i];
        const Demand *demand = g_hash_table_lookup(demands, turn->queue->stream);
        if (turn->drained || (demand && demand->seniors >= MOST_PIPELINES))
            g_ptr_array_remove_index_fast(turns->order, i);
    }
    g_ptr_array_sort(turns->order, by_turn);

    GArray *chosen = candidates_new();
    Turn **order = (Turn **)turns->order->pdata;
    int64_t unfinished = INT64_MAX; /* the sort key of a queue that has more to give */
    for (guint i = 0, end = 0; i < turns->order->len; i++) {
        const DueQueue *queue = order[i]->queue;
        while (end < turns->order->len && order[end]->queue->sort_key == queue->sort_key)
            end++;
        int64_t most = (size - chosen->len + (end - i) - 1) / (end - i);
        if (queue->sort_key > unfinished || chosen->len >= size) {
            /* A paused route's probe is picked from every priority, since the urgent may be at
             * fault. */
            if (queue->held_for != REASON_ROUTE_PAUSED || order[i]->drawn || size < FIRST_SHARE ||
                chosen->len >= LARGEST_BATCH || queue->sort_key == order[0]->queue->sort_key)
                continue;
            most = 1;
        }
        const Demand *demand = g_hash_table_lookup(demands, queue->stream);
        if (draw(turns, order[i], demand ? demand->own : NULL, most, now, chosen))
            unfinished = MIN(unfinished, queue->sort_key);
    }
    g_array_sort(chosen, by_urgency);
    return chosen;
}
