#include "scan/scan.h"

#include "ledger/home.h"
#include "ledger/scans.h"
#include "message/templates.h"
#include "policy/plan.h"

#include <unistd.h>

enum { STEP = 200 /* objects in one look-up or transaction */, MOST_ROWS_NAMED = 100 };

/* One run of one scan. The query may give a row twice, so all that it fills are sets. */
typedef struct {
    ScanRun *run;
    const Scan *scan;
    const Event *event;
    ScanPlan plan;
    Millis adopted_at;
    GHashTable *objects;    /* tenant and object -> StaleObject */
    GHashTable *recipients; /* tenant, object and recipient */
    GHashTable *complaints;
} Pass;

static void stale_object_free(void *data)
{
    StaleObject *object = data;
    g_ptr_array_unref(object->requests);
    g_free(object);
}

static void reject_row(Pass *pass, const json_t *row, const char *cause)
{
    guint named = g_hash_table_size(pass->complaints);
    if (named > MOST_ROWS_NAMED)
        return;
    g_autofree char *object = json_id_text(json_object_get(row, "object"));
    char *line = g_strdup_printf("%.200s: %s", object ? object : "a row", cause);
    if (g_hash_table_add(pass->complaints, line))
        complain("scan %s: %s", pass->scan->name,
                 named < MOST_ROWS_NAMED ? line : "and more rows that cannot be used");
}

static bool read_since(Pass *pass, const json_t *row, Millis *since)
{
    g_autofree char *text = json_scalar_text(json_object_get(row, "since"));
    if (text && time_parse(text, pass->scan->timezone, since))
        return true;
    g_autofree char *cause =
        text ? g_strdup_printf("since \"%.40s\" is not a date and time, or epoch seconds", text)
             : g_strdup("since is NULL; give it a time, or leave the row out of the query");
    reject_row(pass, row, cause);
    return false;
}

/* The data column, under the columns that are named for the event's fields. NULL if faulty. */
static json_t *row_data(const Event *event, const json_t *row, GError **error)
{
    json_t *given = json_object_get(row, "data");
    g_autofree char *text =
        !given || json_is_string(given) ? json_scalar_text(given) : json_text(given);
    g_autoptr(json_t) data = json_parse_data(text && *text ? text : NULL, NULL, NULL);
    if (!data) {
        fail(error, EX_DATAERR, "data must be a JSON object");
        return NULL;
    }
    for (char **field = event->fields; *field; field++)
        if (json_object_get(row, *field))
            json_object_set(data, *field, json_object_get(row, *field));
    return g_steal_pointer(&data);
}

static EnqueueRequest *row_request(const Pass *pass, const json_t *row, GError **error)
{
    static const char *const columns[] = {"tenant", "object", "version", "recipient", "site"};
    g_autoptr(json_t) data = row_data(pass->event, row, error);
    if (!data)
        return NULL;
    g_autoptr(json_t) fields = json_pack("{sssO?}", "event", pass->event->name, "data",
                                         json_object_size(data) ? data : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        if (json_object_get(row, columns[i]))
            json_object_set(fields, columns[i], json_object_get(row, columns[i]));
    return ledger_parse_request(pass->run->context->ledger, fields, error);
}

/* Takes the request. */
static void add_request(Pass *pass, EnqueueRequest *request, Millis since)
{
    const IntentKey *key = &request->key;
    request->adopted = pass->adopted_at && since + pass->scan->after <= pass->adopted_at;
    g_autofree char *name =
        g_strdup_printf("%zu:%s%s", strlen(key->tenant), key->tenant, key->object);
    StaleObject *object = g_hash_table_lookup(pass->objects, name);
    if (!object) {
        object = g_new(StaleObject, 1);
        *object = (StaleObject){.since = since, .requests = enqueue_requests_new()};
        g_hash_table_insert(pass->objects, g_strdup(name), object);
    }
    /* An object is as old as its oldest row, but out of reach only if all its rows are. */
    Millis oldest = MIN(since, object->since);
    object->since = oldest >= pass->plan.floor ? oldest : MAX(since, object->since);
    if (g_hash_table_add(pass->recipients,
                         g_strdup_printf("%zu:%s%s", strlen(name), name, key->recipient)))
        g_ptr_array_add(object->requests, request);
    else
        enqueue_request_free(request);
}

static void take_row(const json_t *row, void *data)
{
    Pass *pass = data;
    Millis since = 0;
    if (!read_since(pass, row, &since) || !scan_owes(&pass->plan, since))
        return;
    g_autoptr(GError) problem = NULL;
    g_autoptr(EnqueueRequest) request = row_request(pass, row, &problem);
    if (!request)
        reject_row(pass, row, problem->message);
    else if (event_has_route(pass->run->context->config, pass->event, request->key.tenant,
                             request->site))
        add_request(pass, g_steal_pointer(&request), since);
}

static int oldest_first(const void *one, const void *other)
{
    const StaleObject *a = *(StaleObject *const *)one, *b = *(StaleObject *const *)other;
    if (a->since != b->since)
        return a->since < b->since ? -1 : 1;
    int order = strcmp(stale_object_key(a)->tenant, stale_object_key(b)->tenant);
    return order ? order : strcmp(stale_object_key(a)->object, stale_object_key(b)->object);
}

/*
 * Fills `owed` with the objects that are in reach and not yet reminded, oldest first: more than a
 * batch of them, if there are so many. Returns how many were out of reach.
 */
static guint find_owed(const Pass *pass, GPtrArray *owed)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, pass->objects);
    for (void *object = NULL; g_hash_table_iter_next(&each, NULL, &object);)
        g_ptr_array_add(all, object);
    g_ptr_array_sort(all, oldest_first);

    StaleObject **objects = (StaleObject **)all->pdata;
    guint out_of_reach = 0;
    for (guint i = 0; i < all->len && owed->len <= pass->scan->batch; i++) {
        if (i % STEP == 0)
            ledger_find_reminded(pass->run->context->ledger, objects + i, MIN(STEP, all->len - i));
        if (!objects[i]->reminded && objects[i]->since < pass->plan.floor)
            out_of_reach++;
        else if (!objects[i]->reminded)
            g_ptr_array_add(owed, objects[i]);
    }
    return out_of_reach;
}

/* How many objects fit in the batch. The first always does, or it would block all later ones. */
static guint batch_size(const GPtrArray *owed, int64_t room)
{
    for (guint i = 0; i < owed->len; i++) {
        room -= ((const StaleObject *)owed->pdata[i])->requests->len;
        if (room < 0)
            return MAX(i, 1);
    }
    return owed->len;
}

static void print_request(Output *output, const EnqueueRequest *request)
{
    const IntentKey *key = &request->key;
    const char *data = request->data;
    output_record(output, json_pack("{ss ss ss ss ss ss? so? so*}", "tenant", key->tenant, "event",
                                    key->event, "object", key->object, "version", key->version,
                                    "recipient", key->recipient, "site", request->site, "data",
                                    data ? json_parse(data, strlen(data), NULL) : NULL, "adopted",
                                    request->adopted ? json_true() : NULL));
}

static void print_intent(Output *output, const Scan *scan, const EnqueueRequest *request)
{
    const IntentKey *key = &request->key;
    output_record(output,
                  json_pack("{sI ss ss ss ss ss ss}", "id", (json_int_t)request->id, "result",
                            "created", "scan", scan->name, "tenant", key->tenant, "event",
                            key->event, "object", key->object, "recipient", key->recipient));
}

/* Enqueues and prints owed[from..until), with a mark that leaves the rest to a later run. */
static bool remind(const Pass *pass, const GPtrArray *owed, guint from, guint until,
                   bool moves_mark, GError **error)
{
    const ScanRun *run = pass->run;
    StaleObject **objects = (StaleObject **)owed->pdata;
    ScanMark mark = until == owed->len
                        ? scan_finished(pass->scan, &pass->plan)
                        : scan_stopped_at(pass->scan, &pass->plan, objects[until]->since);
    if (!run->dry_run && !ledger_remind(run->context->ledger, pass->scan, moves_mark ? &mark : NULL,
                                        objects + from, until - from, error))
        return false;
    for (guint i = from; i < until; i++)
        for (guint k = 0; !objects[i]->reminded && k < objects[i]->requests->len; k++) {
            const EnqueueRequest *request = objects[i]->requests->pdata[k];
            if (run->dry_run)
                print_request(run->output, request);
            else if (request->created && !run->quiet)
                print_intent(run->output, pass->scan, request);
        }
    return true;
}

static bool run_pass(Pass *pass, GError **error)
{
    ScanRun *run = pass->run;
    const Scan *scan = pass->scan;
    Context *context = run->context;
    ScanMark mark = ledger_read_scan_mark(context->ledger, scan);
    Millis now = run->now ? run->now : ledger_now(context->ledger);
    /* A look at the past sees only its own window. Moving the mark back would bring a flood. */
    bool looks_back = run->now && scan_looks_back(&mark, now);
    mark.exists = mark.exists && !looks_back;
    pass->adopted_at = ledger_adopted_at(context->ledger);
    pass->plan = scan_plan(scan, &mark, now);
    Span span = scan_bounds(&pass->plan);
    if (!ledger_check(context->ledger, error) ||
        !app_check_query(context->app, context->config, QUERY_SCAN, scan->query, error) ||
        !app_each_row_between(context->app, context->config, scan->query, span.from, span.to,
                              take_row, pass, error))
        return false;
    run->bad_rows |= g_hash_table_size(pass->complaints) > 0;

    g_autoptr(GPtrArray) owed = g_ptr_array_new();
    guint out_of_reach = find_owed(pass, owed);
    if (!ledger_check(context->ledger, error))
        return false;
    if (out_of_reach)
        complain("scan %s: %u %s stale more than %s ago, out of a scan's reach, and will not be "
                 "reminded",
                 scan->name, out_of_reach, out_of_reach == 1 ? "object grew" : "objects grew",
                 duration_text(pass->plan.fresh.to - pass->plan.floor).text);

    guint size = batch_size(owed, scan->batch);
    for (guint at = 0; at < size; at += STEP)
        if (!remind(pass, owed, at, MIN(at + STEP, size), !looks_back, error))
            return false;
    /* A run that enqueued nothing writes its mark only when the old one will no longer do. */
    ScanMark finished = scan_finished(scan, &pass->plan);
    bool mark_due = out_of_reach || !scan_mark_suffices(scan, &mark, &finished);
    return size || looks_back || run->dry_run || !mark_due ||
           ledger_remind(context->ledger, scan, &finished, NULL, 0, error);
}

static const char *why_off(const Config *config, const Event *event)
{
    if (!config->enabled)
        return "the master switch is off";
    if (!event->enabled)
        return "its event is off";
    return event_has_any_route(config, event) ? NULL : "its event has no route with a template";
}

/* An intent that was skipped for a broken file would use up its object's one reminder. */
static bool check_templates(const Config *config, const Event *event, GError **error)
{
    g_autoptr(Templates) templates = templates_new(config->template_dir);
    g_autoptr(GPtrArray) defects = g_ptr_array_new_with_free_func(g_free);
    char *sound_steps[MAX_STEPS + 1] = {0};
    Event sound = *event;
    sound.send = sound_steps;
    for (int i = 0, count = 0; event->send[i]; i++) {
        guint before = defects->len;
        templates_check(templates, event, config_route(config, event->send[i]), event->templates,
                        defects);
        if (defects->len == before)
            sound_steps[count++] = event->send[i];
    }
    return defects->len == 0 || event_has_route(config, &sound, "default", NULL) ||
           fail(error, EX_CONFIG, "waits until this is mended: %s", (char *)defects->pdata[0]);
}

/* What keeps a scan from knowing what to do, or even whether it is on; else NULL. */
static const char *why_unknown(const Config *config, const Scan *scan)
{
    if (scan->incomplete)
        return scan->incomplete;
    const Event *event = config_event(config, scan->event);
    return config->bad_switch || event->bad_switch ? "an \"enabled\" cannot be read"
                                                   : event->incomplete;
}

bool scan_run(ScanRun *run, const Scan *scan, GError **error)
{
    const Config *config = run->context->config;
    const char *unknown = why_unknown(config, scan);
    if (unknown)
        return fail(error, EX_CONFIG, "waits until this is mended: %s", unknown);
    const Event *event = config_event(config, scan->event);
    const char *off = why_off(config, event);
    if (off && !run->quiet && isatty(STDERR_FILENO))
        complain("scan %s: enqueues nothing, because %s", scan->name, off);
    /* Time switched off is not downtime: the scan will start anew, with only its window. */
    if (off)
        return run->dry_run || ledger_forget_scan_mark(run->context->ledger, scan, error);

    g_autoptr(GHashTable) objects =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, stale_object_free);
    g_autoptr(GHashTable) recipients = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) complaints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Pass pass = {run, scan, event, .objects = objects, recipients, complaints};
    return check_templates(config, event, error) && run_pass(&pass, error);
}
