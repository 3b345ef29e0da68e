/* Claim lines become jobs, no faster than they can be sent. */
#include "dispatch/sending.h"

#include "base/file.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define READ_EVERY (SECOND / 5)

enum {
    MOST_JOBS = 4096,
    LOAD_BATCH = 256,
    PLAN_BATCH = 128,
    BULK_INPUT = 48 * 1024, /* more unread bytes than one batch from notify-claim */
    BULK_PATIENCE = 200,
};

static void read_claims(Sender *sender)
{
    lines_fill(sender->input);
    for (json_t *line; (line = lines_take_object(sender->input)); json_decref(line)) {
        Claim claim = {json_integer_value(json_object_get(line, "id")),
                       json_integer_value(json_object_get(line, "claim"))};
        if (claim.id > 0 && claim.claim > 0)
            g_array_append_val(sender->arrivals, claim);
        else
            lines_reject(sender->input, "not a claim: it needs the numbers \"id\" and \"claim\"");
    }
}

static void end_input(Sender *sender)
{
    g_autoptr(GError) error = NULL;
    if (!lines_finish(sender->input, &error))
        results_trouble(sender->results, TROUBLE_INPUT, error->code, "%s", error->message);
    g_clear_pointer(&sender->input, lines_close);
}

/* Whether stdin comes straight from a running notify-claim, as far as that can be told. */
static bool claimer_present(void)
{
    int unread = 0;
    struct pollfd watch = {.fd = STDIN_FILENO};
    return fd_is_pipe(STDIN_FILENO) && poll(&watch, 1, 0) == 0 &&
           ioctl(STDIN_FILENO, FIONREAD, &unread) == 0 && unread < BULK_INPUT;
}

bool intake_followed(const Sender *sender)
{
    return sender->input && claimer_present();
}

bool intake_hungry(const Sender *sender, Millis now)
{
    if (!sender->input || sender->failure || g_hash_table_size(sender->jobs) >= MOST_JOBS)
        return false;
    guint runnable = sender->arrivals->len + sender->unplanned->len + sender->settling->len;
    bool placed = runnable == 0;
    for (guint i = 0; i < sender->outlets->len; i++) {
        const Outlet *outlet = sender->outlets->pdata[i];
        runnable += outlet_waiting(outlet, now) ? 0 : outlet->queue.length;
    }
    /* However slow the routes, the next lines may be urgent, or for another. */
    return runnable < 2 * sender->most_busy ||
           (placed && clock_steady() - sender->read_at >= READ_EVERY && claimer_present());
}

void intake_read(Sender *sender, Millis now)
{
    /*
     * Jobs that only wait go back to the ledger to make room, and before the read: notify-claim
     * looks again only once its lines are read, so it cannot leave without seeing them.
     */
    bool shed = false;
    bool overdue = clock_steady() - sender->read_at >= READ_EVERY;
    for (guint i = 0; i < sender->outlets->len; i++) {
        Outlet *outlet = sender->outlets->pdata[i];
        if ((overdue || outlet_waiting(outlet, now)) && claimer_present())
            shed |= outlet_shed(sender, outlet, now);
    }
    if (shed)
        return;
    read_claims(sender);
    sender->read_at = clock_steady();
    if (lines_ended(sender->input))
        end_input(sender);
}

void intake_stop(Sender *sender)
{
    if (!sender->input)
        return;
    /* A file, or a writer with more behind it, is read to its end; notify-claim would never end. */
    int unread = 0;
    bool bulk = ioctl(STDIN_FILENO, FIONREAD, &unread) == 0 && unread >= BULK_INPUT;
    GPollFD watch = {.fd = STDIN_FILENO, .events = G_IO_IN};
    for (bool more = unread > 0; more && !lines_ended(sender->input);) {
        read_claims(sender);
        more = bulk && g_poll(&watch, 1, BULK_PATIENCE) > 0;
    }
    end_input(sender);
    /* This tells notify-claim to take back whatever it writes from now on. */
    if (!freopen("/dev/null", "r", stdin))
        results_trouble(sender->results, TROUBLE_INPUT, EX_IOERR, "cannot close stdin");
}

/* Takes the next arrivals, but leaves a later claim of an intent until the earlier is done with. */
static GArray *take_arrivals(Sender *sender)
{
    GArray *taken = g_array_new(false, false, sizeof(Claim));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autofree Claim *next =
        g_memdup2(sender->arrivals->data, MIN(sender->arrivals->len, LOAD_BATCH) * sizeof(Claim));
    guint count = MIN(sender->arrivals->len, LOAD_BATCH);
    g_array_remove_range(sender->arrivals, 0, count);
    for (Claim *claim = next; claim < next + count; claim++) {
        const Job *job = g_hash_table_lookup(sender->jobs, &claim->id);
        if (job && job->claim == claim->claim)
            continue;
        g_array_append_vals(!job && g_hash_table_add(seen, &claim->id) ? taken : sender->arrivals,
                            claim, 1);
    }
    return taken;
}

bool intake_load(Sender *sender)
{
    if (!sender->arrivals->len)
        return false;
    g_autoptr(GArray) claims = take_arrivals(sender);
    g_autofree int64_t *ids = g_new(int64_t, claims->len);
    for (guint i = 0; i < claims->len; i++)
        ids[i] = g_array_index(claims, Claim, i).id;
    g_autoptr(GPtrArray) intents = ledger_read(sender->context->ledger, ids, claims->len);
    if (!db_check(sender->context->ledger->db, &sender->failure)) {
        g_array_append_vals(sender->arrivals, claims->data, claims->len);
        return true;
    }

    g_ptr_array_set_free_func(intents, NULL);
    for (guint i = 0; i < claims->len; i++) {
        Intent *found = intents_find(intents, ids[i]);
        if (!found) {
            results_trouble(sender->results, TROUBLE_INPUT, EX_DATAERR,
                            "this ledger has no intent %" PRId64, ids[i]);
            continue;
        }
        Job *job = job_new(found, g_array_index(claims, Claim, i).claim);
        job->sequence = sender->arrived++;
        g_hash_table_insert(sender->jobs, &job->id, job);
        g_ptr_array_add(sender->unplanned, job);
        sender->renew_at = MIN(sender->renew_at, lease_renewal_due(job));
    }
    return claims->len > 0;
}

void intake_plan(Sender *sender, Millis now)
{
    for (guint i = sender->sleeping->len; i-- > 0;)
        if (sender->stopping || ((Job *)sender->sleeping->pdata[i])->sleep_until <= now)
            g_ptr_array_add(sender->unplanned, g_ptr_array_remove_index(sender->sleeping, i));

    Job **jobs = (Job **)sender->unplanned->pdata;
    guint count = MIN(sender->unplanned->len, PLAN_BATCH);
    if (!count || (!sender->stopping && !jobs_plan(sender->context, jobs, count, &sender->failure)))
        return;
    for (guint i = 0; i < count; i++) {
        if (sender->stopping)
            job_rule(jobs[i], RULING_RETURN, REASON_NONE, 0);
        outlets_place(sender, jobs[i]);
    }
    g_ptr_array_remove_range(sender->unplanned, 0, count);
}
