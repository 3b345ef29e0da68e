#include "ledger/queues.h"

char *queue_word(const char *name)
{
    enum { LONGEST = 100 };
    char *word = g_utf8_make_valid(name ? name : "", -1);
    if (strlen(word) > LONGEST && g_utf8_strlen(word, -1) > LONGEST)
        *g_utf8_offset_to_pointer(word, LONGEST) = '\0';
    return word;
}

char *stream_name(const Intent *intent)
{
    g_autofree char *event = queue_word(intent->key.event);
    g_autofree char *site = queue_word(intent->site);
    return g_strconcat(event, "\t", site, NULL);
}

static QueuePosition plain(const char *queue, Millis due_at)
{
    return (QueuePosition){.queue = g_strdup(queue), .turn = g_strdup(""), .due_at = due_at};
}

static QueuePosition pending(const Intent *intent)
{
    Millis deadline = intent->deadline ? intent->deadline : intent->expires_at;
    if (!intent->due && !intent->hold) {
        QueuePosition later = plain(QUEUE_LATER, intent->next_at);
        if (intent->reason == REASON_DIGEST)
            deadline = 0; /* its digest's sender looks at that */
        later.wake_at = deadline ? MIN(deadline, intent->next_at) : intent->next_at;
        return later;
    }
    g_autofree char *stream = intent->hold ? NULL : stream_name(intent);
    return (QueuePosition){.queue = stream ? g_strconcat(QUEUE_DUE, stream, NULL)
                                           : g_strdup(intent->hold),
                           .sort_key = intent->zero_priority ? SORT_KEY_ZERO : -intent->priority,
                           .turn = queue_word(intent->key.tenant),
                           .due_at = intent->next_at,
                           .wake_at = intent->hold ? intent->deadline : 0};
}

static QueuePosition ended(const Intent *intent)
{
    if (intent->state == STATE_REVIEW)
        return plain(QUEUE_REVIEW, intent->changed_at);
    if (intent->troubled)
        return plain(QUEUE_TROUBLED, intent->changed_at);
    if (intent->confirm_by || intent->delivery != DELIVERY_BOUNCED || !intent->facts->len)
        return plain(intent->confirm_by ? QUEUE_WATCHED : NULL, intent->confirm_by);
    const Fact *last = intent->facts->pdata[intent->facts->len - 1];
    if (last->kind == FACT_SETTLE_ACCEPTED)
        return plain(NULL, 0); /* someone has followed it up */
    return plain(QUEUE_BOUNCED, MAX(intent->changed_at, last->at));
}

QueuePosition queue_position(const Intent *intent)
{
    if (intent->state == STATE_CLAIMED || intent_open_attempt(intent))
        return plain(QUEUE_LEASED, intent->lease_until);
    if (intent->state == STATE_PENDING)
        return pending(intent);
    QueuePosition position = ended(intent);
    position.wake_at = intent->data ? intent->erase_at : 0;
    return position;
}

void queue_position_clear(QueuePosition *position)
{
    g_free(position->queue);
    g_free(position->turn);
}

void feed_clear(Feed *feed)
{
    g_free(feed->stream);
    g_free(feed->claimer);
}
