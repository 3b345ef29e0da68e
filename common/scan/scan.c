#include "scan/scan.h"

#include "ledger/scans.h"
#include "policy/sendable.h"
#include "report/template_check.h"
#include "scan/stale.h"

/* Objects in one look-up, and so in one transaction. */
enum { STEP = 200 };

typedef struct {
    ScanRun *run;
    const Scan *scan;
    Db *db;
    ScanPlan plan;
    bool moves_mark;
    GPtrArray *owed; /* of StaleObject: in reach and without an intent, oldest first */
} Pass;

static const char *why_resting(const Config *config, const Event *event)
{
    if (!config->enabled)
        return "the master switch is off";
    if (!event->enabled)
        return "its event is off";
    return event_has_any_route(config, event) ? NULL : "its event has no route with a template";
}

/* An intent that was skipped for a broken file would use up its object's one reminder. */
static bool templates_serve(const Config *config, const Event *event, GError **error)
{
    g_autoptr(Templates) templates = templates_new(config->template_dir);
    g_autoptr(GPtrArray) defects = g_ptr_array_new_with_free_func(g_free);
    char *sound_steps[MAX_STEPS + 1] = {0};
    Event sound = *event;
    sound.send = sound_steps;
    for (int i = 0, count = 0; event->send[i]; i++) {
        guint before = defects->len;
        template_check_step(templates, event, config_route(config, event->send[i]),
                            event->templates, defects);
        if (defects->len == before)
            sound_steps[count++] = event->send[i];
    }
    return defects->len == 0 || event_has_route(config, &sound, "default", NULL) ||
           fail(error, EX_CONFIG, "waits until this is mended: %s", (char *)defects->pdata[0]);
}

/* Those of objects[from..until) that have no intent yet. */
static GPtrArray *without_intent(const Pass *pass, const GPtrArray *objects, guint from,
                                 guint until)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (guint i = from; i < until; i++) {
        const StaleObject *object = objects->pdata[i];
        g_ptr_array_add(keys, &((EnqueueRequest *)object->requests->pdata[0])->key);
    }
    g_autoptr(GHashTable) known = scans_known_objects(pass->db, pass->scan, keys);
    GPtrArray *rest = g_ptr_array_new();
    for (guint i = from; i < until; i++)
        if (!g_hash_table_contains(known, ((const StaleObject *)objects->pdata[i])->name))
            g_ptr_array_add(rest, objects->pdata[i]);
    return rest;
}

/* Fills pass->owed with at least one object more than a batch, if there are so many. */
static guint find_owed(Pass *pass, const GPtrArray *objects)
{
    guint out_of_reach = 0;
    for (guint at = 0; at < objects->len && pass->owed->len <= pass->scan->batch; at += STEP) {
        g_autoptr(GPtrArray) step = without_intent(pass, objects, at, MIN(at + STEP, objects->len));
        for (guint i = 0; i < step->len; i++) {
            if (((const StaleObject *)step->pdata[i])->since < pass->plan.floor)
                out_of_reach++;
            else
                g_ptr_array_add(pass->owed, step->pdata[i]);
        }
    }
    return out_of_reach;
}

/* How many objects fit in the batch. The first always does, or it would bar the way for good. */
static guint batch_size(const Pass *pass)
{
    int64_t intents = 0;
    for (guint i = 0; i < pass->owed->len; i++) {
        intents += ((const StaleObject *)pass->owed->pdata[i])->requests->len;
        if (intents > pass->scan->batch)
            return MAX(i, 1);
    }
    return pass->owed->len;
}

static ScanMark mark_before(const Pass *pass, guint next)
{
    if (next == pass->owed->len)
        return scan_finished(pass->scan, &pass->plan);
    const StaleObject *object = pass->owed->pdata[next];
    return scan_stopped_at(pass->scan, &pass->plan, object->since);
}

static void add_requests(GPtrArray *requests, void *const *objects, guint count)
{
    for (guint i = 0; i < count; i++)
        g_ptr_array_extend(requests, ((const StaleObject *)objects[i])->requests, NULL, NULL);
}

/*
 * The mark commits with the intents that justify it, so a crash loses no row. An overlapping run
 * may have reached the same objects, so they are looked up again once the mark is locked.
 */
static bool commit_step(const Pass *pass, guint from, guint until, GPtrArray *requests,
                        GError **error)
{
    ScanMark mark = mark_before(pass, until);
    do {
        db_begin(pass->db);
        if (pass->moves_mark)
            scans_write_mark(pass->db, pass->scan, &mark);
        g_autoptr(GPtrArray) objects = without_intent(pass, pass->owed, from, until);
        g_ptr_array_set_size(requests, 0);
        add_requests(requests, objects->pdata, objects->len);
        if (requests->len)
            enqueue_write(pass->db, requests);
    } while (db_commit_or_retry(pass->db));
    return db_check(pass->db, error);
}

static bool enqueue_step(const Pass *pass, guint from, guint until, GError **error)
{
    ScanRun *run = pass->run;
    g_autoptr(GPtrArray) requests = g_ptr_array_new();
    if (run->dry_run)
        add_requests(requests, pass->owed->pdata + from, until - from);
    else if (!commit_step(pass, from, until, requests, error))
        return false;
    for (guint i = 0; i < requests->len; i++)
        run->report(run->output, pass->scan, requests->pdata[i]);
    return true;
}

static bool enqueue_owed(Pass *pass, const GPtrArray *objects, const ScanMark *mark, GError **error)
{
    guint out_of_reach = find_owed(pass, objects);
    if (!db_check(pass->db, error))
        return false;
    if (out_of_reach)
        complain("scan %s: %u %s stale more than %s ago, out of a scan's reach, and will not be "
                 "reminded",
                 pass->scan->name, out_of_reach, out_of_reach == 1 ? "object grew" : "objects grew",
                 duration_text(pass->plan.fresh.to - pass->plan.floor).text);

    guint size = batch_size(pass);
    for (guint at = 0; at < size; at += STEP)
        if (!enqueue_step(pass, at, MIN(at + STEP, size), error))
            return false;
    ScanMark finished = scan_finished(pass->scan, &pass->plan);
    if (size || !pass->moves_mark ||
        (!out_of_reach && scan_mark_suffices(pass->scan, mark, &finished)))
        return true;
    return enqueue_step(pass, 0, 0, error);
}

static bool run_pass(ScanRun *run, const Scan *scan, GError **error)
{
    Db *db = run->context->ledger->db;
    ScanMark mark = scans_read_mark(db, scan);
    Millis now = run->now ? run->now : db_now(db);
    if (!db_check(db, error))
        return false;
    /* A look at the past sees only its own window. Moving the mark back would bring a flood. */
    bool looks_back = run->now && scan_looks_back(&mark, now);
    mark.exists = mark.exists && !looks_back;

    g_autoptr(GPtrArray) owed = g_ptr_array_new();
    Pass pass = {run, scan, db, scan_plan(scan, &mark, now), !run->dry_run && !looks_back, owed};
    g_autoptr(GPtrArray) objects =
        stale_objects(run->context, scan, &pass.plan, &run->bad_rows, error);
    return objects && enqueue_owed(&pass, objects, &mark, error);
}

bool scan_run(ScanRun *run, const Scan *scan, GError **error)
{
    const Config *config = run->context->config;
    const Event *event = config_event(config, scan->event);
    const char *resting = why_resting(config, event);
    if (!resting)
        return templates_serve(config, event, error) && run_pass(run, scan, error);
    if (run->explain)
        complain("scan %s: enqueues nothing, because %s", scan->name, resting);
    /* Time switched off is not downtime: the scan will start anew, with only its window. */
    return run->dry_run || scans_forget_mark(run->context->ledger->db, scan, error);
}
