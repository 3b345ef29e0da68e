/* The loop that joins intake, outlets, slots and rounds. */
#include "dispatch/sending.h"

#include "ledger/evidence.h"
#include "ledger/lanes.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#define TICK (SECOND / 10) /* while any route is in use, for its many small timers */

enum { WATCH_STOP, WATCH_INPUT, WATCH_SLOTS };

/* A pause that other settings caused is over, even if nothing is waiting to prove it. */
static void lift_outdated_pauses(Sender *sender)
{
    Ledger *ledger = sender->context->ledger;
    g_autoptr(GHashTable) routes = ledger_read_routes(ledger);
    g_autofree const char **ids = table_names(routes);
    for (const char **id = ids; *id && !db_failed(ledger->db); id++) {
        const Health *seen = g_hash_table_lookup(routes, *id);
        const Route *route = config_route(sender->context->config, *id);
        if (seen->pause != PAUSE_AUTOMATIC || (route && !health_open(seen, &route->digest)))
            continue;
        do {
            db_begin(ledger->db);
            Health health = ledger_lock_route(ledger, *id);
            if (health.pause == PAUSE_AUTOMATIC &&
                g_str_equal(health.settings.text, seen->settings.text))
                health_resume(&health);
            ledger_save_route(ledger, *id, &health);
        } while (db_commit_or_retry(ledger->db));
    }
    db_check(ledger->db, &sender->failure);
}

static void unqueue_all(Sender *sender)
{
    for (guint i = 0; i < sender->outlets->len; i++) {
        Outlet *outlet = sender->outlets->pdata[i];
        while (outlet->queue.head) {
            Job *job = outlet->queue.head->data;
            outlet_take(job);
            g_ptr_array_add(sender->unplanned, job);
        }
    }
}

static void keep_configured(Sender *sender)
{
    if (context_refresh(sender->context) || !sender->templates) {
        g_clear_pointer(&sender->templates, templates_free);
        sender->templates = templates_new(sender->context->config->template_dir);
    }
    const Digest *digest = &sender->context->config->digest;
    if (g_str_equal(sender->configured.text, digest->text))
        return;
    sender->configured = *digest;
    unqueue_all(sender);
    lift_outdated_pauses(sender);
}

static void match_strays(Sender *sender)
{
    sender->strays_at = NEVER;
    ledger_match_evidence(sender->context->ledger, sender->context->key, &sender->failure);
}

/* A run that lasts may have seen trouble that is long over, and should not end by reporting it. */
static void forgive_mended(Sender *sender)
{
    Ledger *ledger = sender->context->ledger;
    bool paused = false;
    bool unanswered = false;
    if (results_troubled(sender->results, TROUBLE_ROUTE)) {
        g_autoptr(GHashTable) routes = ledger_read_routes(ledger);
        g_autoptr(GList) healths = g_hash_table_get_values(routes);
        for (const GList *at = healths; at; at = at->next)
            paused |= ((const Health *)at->data)->pause != PAUSE_NONE;
    }
    if (results_troubled(sender->results, TROUBLE_QUERY)) {
        g_autoptr(GArray) heads = lanes_heads(ledger, NEVER);
        for (guint i = 0; i < heads->len; i++)
            unanswered |= g_str_equal(g_array_index(heads, Place, i).lane, LANE_QUERY);
    }
    if (!db_check(ledger->db, &sender->failure))
        return;
    if (!paused)
        results_mended(sender->results, TROUBLE_ROUTE);
    if (!unanswered)
        results_mended(sender->results, TROUBLE_QUERY);
}

static guint count_slots(const Sender *sender, SlotState state)
{
    guint count = 0;
    for (guint i = 0; i < sender->outlets->len; i++)
        count += outlet_count(sender->outlets->pdata[i], state);
    return count;
}

/* For how many more microseconds verdicts should wait for others to share their commit. */
static int64_t linger(const Sender *sender)
{
    if (!sender->settling->len || !count_slots(sender, SLOT_SENDING))
        return 0;
    int64_t left = sender->settling_since + sender->round_cost - g_get_monotonic_time();
    return MAX(left, 0);
}

static void forget_unused_outlets(Sender *sender)
{
    for (guint i = sender->outlets->len; !sender->settling->len && i-- > 0;) {
        const Outlet *outlet = sender->outlets->pdata[i];
        if (!outlet->queue.length && !outlet->slots->len && !outlet->probing && !outlet->faulted &&
            !(outlet->sharing && outlet->route->connections))
            g_ptr_array_remove_index(sender->outlets, i);
    }
}

static void work(Sender *sender)
{
    bool has_jobs = sender->arrivals->len || g_hash_table_size(sender->jobs);
    if (has_jobs && !sender->stopping)
        keep_configured(sender);
    if (!sender->failure && sender->unplanned->len == 0)
        sender->unsettled |= intake_load(sender);
    if (sender->failure || (!has_jobs && !sender->outlets->len))
        return;
    Millis now = db_now(sender->context->ledger->db);
    if (sender->stopping)
        unqueue_all(sender);
    intake_plan(sender, now);
    sender->unsettled |= sender->unplanned->len > 0;
    if (sender->failure || linger(sender))
        return;
    slots_pair(sender, now);
    if (!sender->failure)
        sender->unsettled |= round_run(sender, now);
    forget_unused_outlets(sender);
}

/* Once the ledger has failed, unstarted claims are left to lapse, and verdicts are printed. */
static void salvage(Sender *sender)
{
    for (guint i = 0; i < sender->settling->len; i++) {
        const Job *job = sender->settling->pdata[i];
        if (job->ruling.kind == RULING_FINISH)
            results_unrecorded(sender->results, job);
    }
    g_ptr_array_set_size(sender->settling, 0);
    unqueue_all(sender);
}

/* While notify-claim waits out a database that is away, so does a sender that has lost nothing. */
static bool start_over(Sender *sender)
{
    if (!sender->failure || sender->failure->code != EX_TEMPFAIL || sender->stopping ||
        results_lost(sender->results) || !intake_followed(sender))
        return false;
    results_trouble(sender->results, TROUBLE_QUERY, EX_OK, "%s; still trying",
                    sender->failure->message);
    g_clear_error(&sender->failure);
    /* A failed commit may have left the intents in hand wrong, so they are read again. */
    g_autoptr(GList) jobs = g_hash_table_get_values(sender->jobs);
    for (const GList *at = jobs; at; at = at->next)
        g_array_append_vals(sender->arrivals,
                            &(Claim){((Job *)at->data)->id, ((Job *)at->data)->claim}, 1);
    g_ptr_array_set_size(sender->outlets, 0);
    g_ptr_array_set_size(sender->unplanned, 0);
    g_ptr_array_set_size(sender->sleeping, 0);
    g_hash_table_remove_all(sender->jobs);
    sender->unsettled = true;
    return true;
}

static bool finished(const Sender *sender)
{
    if (sender->failure)
        return !count_slots(sender, SLOT_SENDING);
    return !sender->input && !sender->arrivals->len && !g_hash_table_size(sender->jobs) &&
           !sender->outlets->len;
}

/* Milliseconds until one of the timers that go by the database's clock. */
static Millis ledger_timeout(const Sender *sender, Millis now)
{
    Millis next = MIN(sender->renew_at, now + TICK);
    for (guint i = 0; i < sender->sleeping->len; i++)
        next = MIN(next, ((Job *)sender->sleeping->pdata[i])->sleep_until);
    for (guint i = 0; i < sender->outlets->len; i++) {
        const Outlet *outlet = sender->outlets->pdata[i];
        if (outlet->queue.length && outlet->throttled_until > sender->paired_at)
            next = MIN(next, outlet->throttled_until);
    }
    return next - now;
}

static void take_events(Sender *sender)
{
    for (ConnectionEvent event; network_next(sender->network, &event);)
        slot_advance(sender, &event);
}

static void wait_for_events(Sender *sender, int stop_fd)
{
    bool engaged = !sender->failure && (sender->outlets->len || g_hash_table_size(sender->jobs));
    Millis now = engaged ? db_now(sender->context->ledger->db) : 0;
    Millis steady = clock_steady();
    Millis deadline = MIN(results_due(sender->results), steady + DAY);
    if (!sender->failure)
        deadline = MIN(deadline, sender->strays_at);
    if (engaged)
        deadline = MIN(deadline, steady + ledger_timeout(sender, now));

    struct pollfd watch[WATCH_SLOTS];
    watch[WATCH_STOP] = (struct pollfd){sender->stopping ? -1 : stop_fd, POLLIN, 0};
    watch[WATCH_INPUT] = (struct pollfd){intake_hungry(sender, now) ? STDIN_FILENO : -1, POLLIN, 0};
    int64_t micros = sender->unsettled ? 0 : MAX(deadline - steady, 0) * 1000;
    if (sender->settling->len)
        micros = sender->unplanned->len ? 0 : linger(sender);
    network_wait(sender->network, watch, WATCH_SLOTS, micros);
    sender->unsettled = false;
    take_events(sender);
    if (watch[WATCH_INPUT].revents && !stop_requested())
        intake_read(sender, now);
}

static void loop(Sender *sender, int stop_fd)
{
    keep_configured(sender);
    for (;;) {
        bool heard = results_flush(sender->results);
        if ((stop_requested() || !heard) && !sender->stopping) {
            sender->stopping = true;
            intake_stop(sender);
        }
        if (!sender->failure)
            work(sender);
        take_events(sender);
        if (!sender->failure && sender->strays_at <= clock_steady())
            match_strays(sender);
        if (sender->failure)
            salvage(sender);
        if (finished(sender) && !start_over(sender))
            break;
        wait_for_events(sender, stop_fd);
    }
    if (!sender->failure)
        match_strays(sender);
    if (!sender->failure)
        forgive_mended(sender);
}

bool sender_run(Context *context, const SendOptions *options, GError **error)
{
    int stop_fd = stop_signals_catch(error);
    Lines *input = stop_fd < 0 ? NULL : lines_open("-", error);
    if (!input)
        return false;
    Sender sender = {
        .context = context,
        .most_busy = (guint)options->jobs,
        .results = results_new(context->invocation->format, options->quiet),
        .network = network_new(),
        .input = input,
        .arrivals = g_array_new(false, false, sizeof(Claim)),
        .jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)job_free),
        .unplanned = g_ptr_array_new(),
        .sleeping = g_ptr_array_new(),
        .settling = g_ptr_array_new(),
        .outlets = g_ptr_array_new_with_free_func((GDestroyNotify)outlet_free),
        .lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .renew_at = NEVER,
        .strays_at = NEVER,
    };
    loop(&sender, stop_fd);
    if (sender.failure)
        fail(error, sender.failure->code,
             "%s\nnothing more was started; give any \"recorded\":false line to notify-feedback "
             "json",
             sender.failure->message);
    bool clean = results_finish(sender.results, error) && !sender.failure;

    g_ptr_array_unref(sender.outlets);
    network_free(sender.network);
    g_ptr_array_unref(sender.settling);
    g_ptr_array_unref(sender.sleeping);
    g_ptr_array_unref(sender.unplanned);
    g_hash_table_unref(sender.jobs);
    g_array_unref(sender.arrivals);
    g_hash_table_unref(sender.lines);
    g_clear_pointer(&sender.input, lines_close);
    g_clear_pointer(&sender.templates, templates_free);
    g_clear_error(&sender.failure);
    results_free(sender.results);
    return clean;
}
