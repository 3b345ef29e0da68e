/*
 * Where no trigger can be had, notify_enqueue is a plain table, and the programs move its rows into
 * the ledger. Rows commit in any order, so there is no mark: what has been moved is deleted.
 *
 * The application only ever inserts. We read without locks and delete by primary key, so neither
 * side waits for the other.
 */
#include "ledger/enqueue.h"

#include "base/limits.h"
#include "ledger/internal.h"

/* The columns of queries/read_inbox.sql. */
enum {
    IN_SEQ,
    IN_AT,
    IN_OFFSET,
    IN_DEFECT,
    IN_TENANT,
    IN_EVENT,
    IN_OBJECT,
    IN_VERSION,
    IN_RECIPIENT,
    IN_SITE,
    IN_DATA,
    IN_PRIORITY,
    IN_TEMPLATE_VERSION,
    IN_NOT_BEFORE,
    IN_EXPIRES_AT,
};

static char *text_or(Rows *rows, int column, const char *fallback)
{
    const char *text = rows_text(rows, column);
    return g_strdup(text && *text ? text : fallback);
}

static bool read_integer(Rows *rows, int column, int64_t least, int64_t *integer)
{
    g_autofree char *text = text_or(rows, column, NULL);
    if (!text)
        return true;
    char *point = strchr(g_strstrip(text), '.');
    if (point && !point[1 + strspn(point + 1, "0")])
        *point = '\0';
    return g_ascii_string_to_signed(text, 10, least, 999999999, integer, NULL);
}

/* A time without a zone is in that of the session that wrote it, as NOW() is. */
static bool read_time(Rows *rows, int column, Millis *time)
{
    g_autofree char *text = text_or(rows, column, NULL);
    if (!text)
        return true;
    g_autoptr(GTimeZone) zone = g_time_zone_new_offset((int32_t)rows_integer(rows, IN_OFFSET));
    Millis parsed;
    if (!time_parse(text, zone, &parsed) || parsed > NEVER)
        return false;
    *time = MAX(parsed, 1);
    return true;
}

/* As the triggers of the other databases do, it keeps a bad value as the intent's defect. */
static EnqueueRequest *read_request(Rows *rows)
{
    EnqueueRequest *request = g_new(EnqueueRequest, 1);
    *request = (EnqueueRequest){.key = {.tenant = text_or(rows, IN_TENANT, "default"),
                                        .event = text_or(rows, IN_EVENT, ""),
                                        .object = text_or(rows, IN_OBJECT, ""),
                                        .version = text_or(rows, IN_VERSION, "1"),
                                        .recipient = text_or(rows, IN_RECIPIENT, "")},
                                .site = text_or(rows, IN_SITE, NULL),
                                .data = text_or(rows, IN_DATA, NULL),
                                .seq = rows_integer(rows, IN_SEQ),
                                .asked_at = rows_integer(rows, IN_AT),
                                .defect = g_intern_string(rows_text(rows, IN_DEFECT))};
    if (!read_time(rows, IN_EXPIRES_AT, &request->expires_at))
        request->defect = "expires_at is not a time";
    if (!read_time(rows, IN_NOT_BEFORE, &request->not_before))
        request->defect = "not_before is not a time";
    if (!read_integer(rows, IN_TEMPLATE_VERSION, 1, &request->template_version))
        request->defect = "template_version is not a whole number from 1";
    if (!read_integer(rows, IN_PRIORITY, -999999999, &request->priority))
        request->defect = "priority is not a whole number of at most nine digits";
    const char *priority = rows_text(rows, IN_PRIORITY);
    request->zero_priority = priority && *priority && !request->priority;
    return request;
}

/* Moves the first rows up to `last`, and says how many. */
static size_t move_some(Ledger *ledger, int64_t last)
{
    Db *db = ledger->db;
    keys_lock(db);
    g_autoptr(Rows) rows =
        db_query(db, schema_query(db_dialect(db), "read_inbox"),
                 DB_ARGS(DB_INT(last), DB_INT(ENQUEUE_BATCH), DB_INT(LIMIT_DATA)));
    g_autoptr(GPtrArray) requests = enqueue_requests_new();
    g_autoptr(GString) seqs = g_string_new(NULL);
    while (rows_next(rows)) {
        g_ptr_array_add(requests, read_request(rows));
        g_string_append(g_string_append_c(seqs, ','), rows_text(rows, IN_SEQ));
    }
    if (requests->len) {
        enqueue_write(ledger, requests);
        seqs->str[0] = '[';
        db_exec(db, schema_query(db_dialect(db), "delete_from_inbox"),
                DB_ARGS(DB_STR(g_string_append_c(seqs, ']')->str)));
    }
    return requests->len;
}

bool inbox_drain(Ledger *ledger)
{
    Db *db = ledger->db;
    const char *find_last = schema_query(db_dialect(db), "last_in_inbox");
    g_autoptr(Rows) last = find_last ? db_query(db, find_last, DB_NO_ARGS) : NULL;
    if (!last || !rows_next(last) || !rows_text(last, 0))
        return false;
    for (size_t moved = ENQUEUE_BATCH; moved == ENQUEUE_BATCH && !db_failed(db);) {
        do {
            db_begin(db);
            moved = move_some(ledger, rows_integer(last, 0));
        } while (db_commit_or_retry(db));
    }
    return true;
}
