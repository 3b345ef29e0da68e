#include "ledger/queue_lines.h"

#include "base/text.h"
#include "ledger/evidence.h"
#include "ledger/internal.h"

#include <string.h>

typedef struct {
    QueueLine line;
    Digest digest;
    bool stored;
} Entry;

static Digest digest_of(const Key *key, const QueueLine *line)
{
    g_autofree char *place = g_strdup_printf("%d %" G_GINT64_FORMAT, line->step, line->at);
    g_autofree char *report = report_text(&line->report);
    return KEY_DIGEST(key, "queue line", line->queue, line->instance, place, report);
}

static void add_stored(Db *db, const QueueLine *lines, size_t count, GArray *entries)
{
    g_autofree DbValue *queues = g_new(DbValue, count);
    for (size_t i = 0; i < count; i++)
        queues[i] = DB_STR(lines[i].queue);
    g_autoptr(Rows) rows = db_query_in(db,
                                       "SELECT queue, digest, instance, step, at, report"
                                       " FROM notify_queue_lines WHERE queue",
                                       (DbArgs){queues, count}, NULL);
    while (rows_next(rows)) {
        Entry entry = {.stored = true};
        text_copy(entry.line.queue, sizeof entry.line.queue, rows_text(rows, 0));
        text_copy(entry.digest.text, sizeof entry.digest.text, rows_text(rows, 1));
        text_copy(entry.line.instance, sizeof entry.line.instance, rows_text(rows, 2));
        entry.line.step = (QueueStep)rows_integer(rows, 3);
        entry.line.at = rows_integer(rows, 4);
        if (report_parse(rows_text(rows, 5), &entry.line.report))
            g_array_append_val(entries, entry);
    }
}

/* By queue id, then as things happened. Of equal lines, a stored one comes first. */
static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    int order = strcmp(a->line.queue, b->line.queue);
    if (order == 0)
        order = (a->line.at > b->line.at) - (a->line.at < b->line.at);
    if (order == 0)
        order = (int)a->line.step - (int)b->line.step;
    if (order == 0)
        order = strcmp(a->digest.text, b->digest.text);
    return order ? order : b->stored - a->stored;
}

static bool opens_foreign(const Entry *entry)
{
    return entry->line.step == QUEUE_OPENED && !entry->line.report.token.id;
}

/* Replays the lines of one queue id, and adds the new ones to `fresh`. */
static void replay(Entry *entries, size_t count, GArray *reports, GPtrArray *fresh)
{
    g_autoptr(Trails) trails = trails_new();
    bool follows_ours = false;
    for (Entry *entry = entries; entry < entries + count; entry++) {
        if (entry > entries && strcmp(entry->digest.text, entry[-1].digest.text) == 0)
            continue;
        Owner owner = trails_follow(trails, &entry->line, reports);
        bool needed = owner != OWNER_FOREIGN || (opens_foreign(entry) && follows_ours);
        if (needed && !entry->stored)
            g_ptr_array_add(fresh, entry);
        follows_ours |= owner == OWNER_OURS;
    }
}

static void store(Db *db, const GPtrArray *fresh)
{
    Millis now = db_now(db);
    for (guint i = 0; i < fresh->len; i++) {
        const Entry *entry = fresh->pdata[i];
        const QueueLine *line = &entry->line;
        g_autofree char *report = report_text(&line->report);
        db_upsert(db,
                  "INSERT INTO notify_queue_lines (queue, digest, received_at, instance, step, at,"
                  " report) VALUES (?, ?, ?, ?, ?, ?, ?)",
                  "queue, digest", NULL,
                  DB_ARGS(DB_STR(line->queue), DB_STR(entry->digest.text), DB_INT(now),
                          DB_STR(line->instance), DB_INT(line->step), DB_INT(line->at),
                          DB_STR(report)));
    }
    /* Each step clears more than it adds, so the table holds about a week. */
    db_delete(db, "notify_queue_lines", "queue, digest", "received_at < ?",
              DB_ARGS(DB_INT(now - STRAY_LIFETIME)), fresh->len + 500);
}

/* Returns whether it stored any line. */
static bool join(Db *db, const Key *key, const QueueLine *lines, size_t count, GArray *reports)
{
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Entry));
    for (size_t i = 0; i < count; i++) {
        Entry entry = {lines[i], digest_of(key, &lines[i]), false};
        g_array_append_val(entries, entry);
    }
    add_stored(db, lines, count, entries);
    g_array_sort(entries, compare_entries);

    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    Entry *all = &g_array_index(entries, Entry, 0);
    for (size_t start = 0, end = 0; start < entries->len; start = end) {
        while (end < entries->len && strcmp(all[end].line.queue, all[start].line.queue) == 0)
            end++;
        replay(all + start, end - start, reports, fresh);
    }
    if (fresh->len == 0 || db_failed(db))
        return false;
    do {
        db_begin(db);
        store(db, fresh);
    } while (db_commit_or_retry(db));
    return true;
}

bool ledger_join_queue_lines(Ledger *ledger, const Key *key, const QueueLine *lines, size_t count,
                             GArray *reports, GError **error)
{
    /* Read again after storing: an overlapping run may have stored the other half meanwhile. */
    guint before = reports->len;
    while (count && join(ledger->db, key, lines, count, reports))
        g_array_set_size(reports, before);
    return db_check(ledger->db, error);
}
