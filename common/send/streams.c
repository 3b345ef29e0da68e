/*
 * A sender reads every claim as it comes, so that no slow stream holds up another. To keep that
 * bounded, it tells notify-claim through the ledger when it has enough of a stream.
 */
#include "send/job.h"

#include "ledger/claims.h"

#define PERIOD (SECOND / 10)
#define LIMIT_LASTS (SECOND / 2) /* unless the route confirms it */
#define DECLINE_LASTS (5 * SECOND)

enum {
    STOCK_PERIODS = 3, /* of work, beyond what is under way and as much again */
    MOST_STOCK = 1024,
    STOCK_BYTES = 2 * 1024 * 1024, /* of data */
    MOST_ASIDE = 2048,
    UNHEEDED = 2 * MOST_STOCK, /* so the claims come from a file, and must wait there */
};

struct Stream {
    Streams *all;
    char *name, *claimer;
    GHashTable *priorities; /* of its jobs: priority -> how many */
    int64_t count;          /* of its jobs */
    int64_t aside;          /* jobs that are not in that count */
    int64_t done[2];        /* jobs in this period, and in the one before */
    int64_t data_size;      /* of its last intent */
    int64_t burst;          /* what its route's rate may allow at once */
    FeedLimit limit;
    Millis limited_since, limited_until;
    bool full;
    Feed told; /* what the ledger has, or is about to; no claimer if nothing */
    Millis told_at;
    bool has_news;
};

struct Streams {
    int64_t most_busy;
    GHashTable *by_name;
    GPtrArray *news; /* the streams whose feeds have changed */
    bool telling;    /* news is being committed */
    bool fed;
    guint unheeded;
};

static void stream_free(void *data)
{
    Stream *stream = data;
    g_hash_table_unref(stream->priorities);
    g_free(stream->name);
    g_free(stream->claimer);
    g_free(stream);
}

Streams *streams_new(guint most_busy)
{
    Streams *streams = g_new0(Streams, 1);
    streams->most_busy = most_busy;
    streams->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, stream_free);
    streams->news = g_ptr_array_new();
    streams->fed = true;
    return streams;
}

void streams_free(Streams *streams)
{
    g_hash_table_unref(streams->by_name);
    g_ptr_array_unref(streams->news);
    g_free(streams);
}

static int64_t stock(const Stream *stream)
{
    int64_t flow = MAX(stream->done[0], stream->done[1]) * STOCK_PERIODS;
    if (stream->limit && stream->burst)
        flow = 2 * stream->burst;
    flow = MIN(flow, STOCK_BYTES / (stream->data_size + 1));
    return MIN(2 * stream->all->most_busy + flow, MOST_STOCK);
}

/* What the stream's feed should say, but for its priority. It borrows the strings. */
static Feed wanted_feed(const Stream *stream)
{
    bool needed = stream->limit == FEED_DECLINED ||
                  (stream->count && (stream->full || stream->limit || stream->told.claimer));
    int64_t room = CLAMP((stock(stream) - stream->count + 1) / 2, 1, LARGEST_BATCH);
    FeedLimit limit = stream->limit;
    /* A stream that is slow to prepare must not pile up on its way to the hold. */
    if (limit == FEED_HOLDING && stream->count > MOST_STOCK)
        limit = FEED_LIMITED;
    return (Feed){stream->name, needed && stream->all->fed ? stream->claimer : NULL,
                  stream->full ? 0 : room, stream->told.priority, limit};
}

static void review(Stream *stream, bool changed)
{
    int64_t most = stock(stream);
    if (stream->count > most)
        stream->full = true;
    else if (stream->count <= (most + stream->all->most_busy) / 2)
        stream->full = false;
    Feed feed = wanted_feed(stream);
    const Feed *told = &stream->told;
    changed = feed.claimer ? changed || !told->claimer || !feed.room != !told->room ||
                                 feed.limit != told->limit
                           : told->claimer != NULL;
    if (changed && !stream->has_news)
        g_ptr_array_add(stream->all->news, stream);
    stream->has_news |= changed;
}

/* Says whether the priority has thereby appeared or vanished. */
static bool count_priority(Stream *stream, int64_t priority, int change)
{
    void *key = GINT_TO_POINTER((int)priority);
    int count = GPOINTER_TO_INT(g_hash_table_lookup(stream->priorities, key)) + change;
    stream->all->unheeded -= stream->count > UNHEEDED;
    stream->count += change;
    stream->all->unheeded += stream->count > UNHEEDED;
    return count ? g_hash_table_insert(stream->priorities, key, GINT_TO_POINTER(count))
                 : g_hash_table_remove(stream->priorities, key);
}

void streams_join(Streams *streams, Job *job)
{
    const Intent *intent = job->work.change.intent;
    g_autofree char *name = stream_name(intent);
    Stream *stream = g_hash_table_lookup(streams->by_name, name);
    if (!stream) {
        stream = g_new0(Stream, 1);
        stream->all = streams;
        stream->name = g_steal_pointer(&name);
        stream->priorities = g_hash_table_new(NULL, NULL);
        g_hash_table_insert(streams->by_name, stream->name, stream);
    }
    if (!stream->claimer)
        stream->claimer = g_strdup(intent->claimer);
    stream->data_size = intent->data ? (int64_t)strlen(intent->data) : 0;
    job->stream = stream;
    review(stream, count_priority(stream, job->priority, 1) && stream->full);
}

void streams_leave(Job *job)
{
    if (job->aside) {
        job->stream->aside--;
        return;
    }
    job->stream->done[0]++;
    review(job->stream, count_priority(job->stream, job->priority, -1) && job->stream->full);
}

bool stream_set_aside(Job *job)
{
    if (!job->aside) {
        streams_leave(job);
        job->aside = true;
        job->stream->aside++;
    }
    return job->stream->aside <= MOST_ASIDE;
}

void stream_limit(Stream *stream, FeedLimit limit, int64_t burst)
{
    Millis now = clock_steady();
    if (stream->limit == FEED_DECLINED)
        return;
    if (!stream->limit)
        stream->limited_since = now;
    /* What is held needs notify-claim to stay, so first see that it does. */
    if (limit == FEED_HOLDING && now - stream->limited_since < 2 * PERIOD)
        limit = FEED_LIMITED;
    stream->limit = limit;
    stream->burst = burst;
    stream->limited_until = now + (limit == FEED_DECLINED ? DECLINE_LASTS : LIMIT_LASTS);
    review(stream, false);
}

bool stream_overflows(const Stream *stream, guint queued)
{
    return stream->limit == FEED_HOLDING && stream->all->fed &&
           MIN(stream->count, queued) > stock(stream);
}

void streams_tick(Streams *streams, bool fed)
{
    Millis now = clock_steady();
    streams->fed = fed;
    GHashTableIter each;
    g_hash_table_iter_init(&each, streams->by_name);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        Stream *stream = value;
        stream->done[1] = stream->done[0];
        stream->done[0] = 0;
        if (now >= stream->limited_until)
            stream->limit = FEED_UNLIMITED;
        review(stream, now - stream->told_at > PRESENCE_LEASE / 3);
        if (!stream->count && !stream->aside && !stream->done[1] && !stream->has_news &&
            !stream->told.claimer)
            g_hash_table_iter_remove(&each);
    }
}

bool streams_can_take_more(const Streams *streams)
{
    return !streams->news->len && !streams->telling && !streams->unheeded;
}

bool streams_have_news(const Streams *streams)
{
    return streams->news->len > 0;
}

static int64_t highest_priority(const Stream *stream)
{
    int highest = G_MININT;
    GHashTableIter each;
    g_hash_table_iter_init(&each, stream->priorities);
    for (void *priority; g_hash_table_iter_next(&each, &priority, NULL);)
        highest = MAX(highest, GPOINTER_TO_INT(priority));
    return highest;
}

void streams_take_news(Streams *streams, GArray *feeds)
{
    for (guint i = 0; i < streams->news->len; i++) {
        Stream *stream = streams->news->pdata[i];
        stream->told = wanted_feed(stream);
        stream->told.priority = highest_priority(stream);
        stream->told_at = clock_steady();
        stream->has_news = false;
        Feed feed = stream->told;
        feed.stream = g_strdup(feed.stream);
        feed.claimer = g_strdup(feed.claimer);
        g_array_append_val(feeds, feed);
    }
    streams->telling = streams->news->len > 0;
    g_ptr_array_set_size(streams->news, 0);
}

void streams_news_recorded(Streams *streams)
{
    streams->telling = false;
}

bool streams_idle(const Streams *streams)
{
    return g_hash_table_size(streams->by_name) == 0;
}
