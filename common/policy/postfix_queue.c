#include "policy/postfix_queue.h"

#include <string.h>

/* A message that the relay refuses is never removed, so an endless log needs a bound. */
enum { MAX_TRAILS = 100000, MAX_DEFERRED = 16 };

/* One message under one queue id. */
typedef struct {
    char *instance;
    Millis opened_at;
    Token token;
    GArray *deferred; /* of Report, in the present round; NULL if none */
} Trail;

struct Trails {
    GHashTable *by_queue; /* -> GPtrArray of Trail, one for each instance */
};

static void forget_deferred(Trail *trail)
{
    if (trail->deferred)
        g_array_unref(trail->deferred);
    trail->deferred = NULL;
}

static void trail_free(void *data)
{
    Trail *trail = data;
    forget_deferred(trail);
    g_free(trail->instance);
    g_free(trail);
}

Trails *trails_new(void)
{
    Trails *trails = g_new(Trails, 1);
    trails->by_queue =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    return trails;
}

void trails_free(Trails *trails)
{
    g_hash_table_unref(trails->by_queue);
    g_free(trails);
}

static Trail *of_instance(const GPtrArray *open, const char *instance)
{
    for (guint i = 0; open && i < open->len; i++) {
        Trail *trail = open->pdata[i];
        if (strcmp(trail->instance, instance) == 0)
            return trail;
    }
    return NULL;
}

static void close_trail(Trails *trails, const QueueLine *line)
{
    GPtrArray *open = g_hash_table_lookup(trails->by_queue, line->queue);
    if (open && g_ptr_array_remove(open, of_instance(open, line->instance)) && open->len == 0)
        g_hash_table_remove(trails->by_queue, line->queue);
}

static void open_trail(Trails *trails, const QueueLine *line)
{
    close_trail(trails, line);
    if (g_hash_table_size(trails->by_queue) >= MAX_TRAILS)
        g_hash_table_remove_all(trails->by_queue);
    GPtrArray *open = g_hash_table_lookup(trails->by_queue, line->queue);
    if (!open) {
        open = g_ptr_array_new_with_free_func(trail_free);
        g_hash_table_insert(trails->by_queue, g_strdup(line->queue), open);
    }
    Trail *trail = g_new(Trail, 1);
    *trail = (Trail){g_strdup(line->instance), line->at, line->report.token, NULL};
    g_ptr_array_add(open, trail);
}

static Trail *find_trail(const Trails *trails, const QueueLine *line)
{
    const GPtrArray *open = g_hash_table_lookup(trails->by_queue, line->queue);
    Trail *trail = of_instance(open, line->instance);
    /* A transport may log under a name of its own. */
    if (!trail && open && line->step == QUEUE_DELIVERY)
        trail = open->pdata[0];
    return trail && line->at >= trail->opened_at ? trail : NULL;
}

/* Much later, the id may have passed to a message whose opening line was not seen. */
static bool surely_of(const Trail *trail, const QueueLine *line)
{
    return strcmp(trail->instance, line->instance) == 0 && line->at - trail->opened_at <= HOUR;
}

static void note_delivery(Trail *trail, const QueueLine *line, GArray *reports)
{
    Report report = line->report;
    report.token = trail->token;
    report.needs_recipient = !surely_of(trail, line);
    g_array_append_val(reports, report);
    if (report.kind != EVIDENCE_DELAYED)
        return;
    if (!trail->deferred)
        trail->deferred = g_array_new(false, false, sizeof(Report));
    if (trail->deferred->len < MAX_DEFERRED)
        g_array_append_val(trail->deferred, report);
}

static void note_expiry(const Trail *trail, const QueueLine *line, GArray *reports)
{
    for (guint i = 0; trail->deferred && i < trail->deferred->len; i++) {
        Report report = g_array_index(trail->deferred, Report, i);
        report.kind = EVIDENCE_BOUNCED;
        g_array_append_val(reports, report);
    }
    if (!trail->deferred) {
        Report report = line->report;
        report.token = trail->token;
        g_array_append_val(reports, report);
    }
}

static void note_activity(Trail *trail, const QueueLine *line, GArray *reports)
{
    forget_deferred(trail);
    if (surely_of(trail, line))
        note_delivery(trail, line, reports);
}

Owner trails_follow(Trails *trails, const QueueLine *line, GArray *reports)
{
    if (line->step == QUEUE_OPENED)
        open_trail(trails, line);
    Trail *trail = find_trail(trails, line);
    if (!trail)
        return OWNER_UNKNOWN;

    Owner owner = trail->token.id ? OWNER_OURS : OWNER_FOREIGN;
    if (line->step == QUEUE_REMOVED)
        close_trail(trails, line);
    else if (owner == OWNER_OURS && line->step == QUEUE_ACTIVE)
        note_activity(trail, line, reports);
    else if (owner == OWNER_OURS && line->step == QUEUE_DELIVERY)
        note_delivery(trail, line, reports);
    else if (owner == OWNER_OURS && line->step == QUEUE_EXPIRED)
        note_expiry(trail, line, reports);
    return owner;
}
