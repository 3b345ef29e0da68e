/* The loop of notify-claim, which keeps one batch ahead of its reader. */
#include "claim/claimer.h"

#include "base/file.h"
#include "ledger/digests.h"
#include "ledger/requests.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define POLL_HOLDS_EVERY (10 * SECOND)
#define SENDER_CATCHES_UP (2 * SECOND) /* with a change of configuration */

enum {
    FIRST_BATCH = 8,
    BATCH_BYTES = 1024 * 1024, /* of data, which both programs hold in memory */
    SHORTEST_NAP_US = 300,
    LONGEST_NAP_US = 40000,
    SURVEY_REST =
        4, /* times as long as a survey took, so that many queues cannot slow the claims */
};

typedef struct {
    Context *context;
    const ClaimOptions *options;
    Ledger *ledger;
    Turns *turns;
    Output *output;
    int stop_fd;
    bool piped, done, ledger_away, claimed_any;
    int64_t left, size;            /* of --limit, and of the next batch */
    GPtrArray *batch;              /* the last one printed */
    Millis started_at, next_at;    /* on the ledger's clock */
    Millis poll_at;                /* on clock_steady */
    int64_t survey_at, idle_since; /* likewise, in microseconds */
    Digest configured;
} Claimer;

/* Sleeps for a part of the time since `since`, unless a signal comes. False if the reader is gone.
 */
static bool nap(const Claimer *claimer, int64_t since)
{
    int64_t micros = CLAMP((g_get_monotonic_time() - since) / 4, SHORTEST_NAP_US, LONGEST_NAP_US);
    struct pollfd watch[] = {{claimer->piped ? STDOUT_FILENO : -1, 0, 0},
                             {claimer->stop_fd, POLLIN, 0}};
    struct timespec timeout = {0, micros * 1000};
    return ppoll(watch, G_N_ELEMENTS(watch), &timeout, NULL) <= 0 || !watch[0].revents;
}

static bool unread(const Claimer *claimer)
{
    int bytes = 0;
    return claimer->piped && ioctl(STDOUT_FILENO, FIONREAD, &bytes) == 0 && bytes > 0;
}

/* A defect may be a name that no reader would take on one line. */
static json_t *name_json(const Intent *intent, const char *name)
{
    g_autofree char *cut = intent->defect ? queue_word(name) : NULL;
    return json_text_or_null(cut ? cut : name);
}

/* Twice the last, unless intents like the last ones would be too large for that. */
static int64_t next_size(const Claimer *claimer)
{
    int64_t bytes = 1;
    for (guint i = 0; i < claimer->batch->len; i++) {
        const Intent *intent = claimer->batch->pdata[i];
        bytes += intent->data ? (int64_t)strlen(intent->data) : 0;
    }
    int64_t fitting = (int64_t)claimer->batch->len * BATCH_BYTES / bytes;
    return CLAMP(MIN(2 * claimer->size, fitting), FIRST_BATCH, LARGEST_BATCH);
}

/* Prints the batch and waits until it has been read. What nobody will read is taken back. */
static bool deliver(Claimer *claimer, const GArray *order, GError **error)
{
    for (guint i = 0; i < order->len; i++) {
        Intent *intent = intents_find(claimer->batch, g_array_index(order, Candidate, i).id);
        if (intent && (i == 0 || intent->id != g_array_index(order, Candidate, i - 1).id))
            output_record(claimer->output,
                          json_pack("{sI sI so so so}", "id", (json_int_t)intent->id, "claim",
                                    (json_int_t)intent->claim, "event",
                                    name_json(intent, intent->key.event), "tenant",
                                    name_json(intent, intent->key.tenant), "lease_until",
                                    json_time_or_null(intent->lease_until)));
    }
    claimer->left -= claimer->batch->len;
    claimer->size = next_size(claimer);
    claimer->claimed_any = true;

    g_autoptr(GError) unheard = NULL;
    bool heard = output_flush(claimer->output, &unheard);
    for (int64_t began = g_get_monotonic_time(); heard && unread(claimer);)
        heard = (nap(claimer, began) && !stop_requested()) || !unread(claimer);
    claimer->idle_since = g_get_monotonic_time();
    if (heard)
        return true;
    claimer->done = true;
    ledger_hand_back(claimer->ledger, claimer->batch);
    if (!ledger_check(claimer->ledger, error))
        return false;
    if (stop_requested())
        return true;
    return unheard ? fail(error, unheard->code, "%s", unheard->message)
                   : fail_quietly(error, EX_IOERR);
}

/* A run from cron leaves its own leases alone: with short ones it might never end. */
static void recover(Claimer *claimer, Millis now, Millis first_lapse)
{
    Millis until = claimer->options->follow ? now : claimer->started_at;
    int64_t to_review = 0;
    while (first_lapse <= until &&
           ledger_recover(claimer->ledger, until, &to_review) == LARGEST_BATCH)
        continue;
    if (to_review)
        complain("%" PRId64 " in review after a lease lapsed; see notify-reconcile status",
                 to_review);
}

/* Only this needs the key and the secrets. Trouble with them is for the sender to report. */
static void review_holds(Claimer *claimer, Millis now, bool any_closed)
{
    Context *context = claimer->context;
    bool due = clock_steady() >= claimer->poll_at;
    if (due && claimer->poll_at && claimer->options->follow)
        turns_poll_holds(claimer->turns, now);
    if (due)
        claimer->poll_at = clock_steady() + POLL_HOLDS_EVERY;
    if (!any_closed || ledger_failed(claimer->ledger) ||
        !context_require(context, NEED_SETTINGS, NULL))
        return;
    bool changed = !g_str_equal(claimer->configured.text, context->config->digest.text);
    if (changed)
        claimer->poll_at = clock_steady() + SENDER_CATCHES_UP;
    claimer->configured = context->config->digest;
    if (changed || (due && claimer->options->follow))
        ledger_open_outdated_holds(claimer->ledger, context->config);
}

static void survey(Claimer *claimer, Millis now)
{
    context_refresh(claimer->context);
    Millis asked_at = ledger_carry_out(claimer->ledger, now);
    NextTimes next = ledger_next_times(claimer->ledger, now);
    recover(claimer, now, next.lapse_at);
    bool woke = claimer->left > 0 && next.wake_at <= now && ledger_wake(claimer->ledger);
    /* A digest is made only once all that are due have been woken and gathered. */
    bool gathered = claimer->left > 0 && ledger_gather(claimer->ledger);
    bool folded = claimer->left > 0 && !woke && (gathered || next.wake_at <= now) &&
                  ledger_fold(claimer->ledger, now);
    claimer->next_at = woke || gathered || folded
                           ? 0
                           : MIN(MIN(next.lapse_at, next.wake_at), MIN(next.open_at, asked_at));
    if (claimer->left == 0)
        return;
    review_holds(claimer, now, next.any_closed);
    turns_survey(claimer->turns, now);
}

/* With nothing to claim: ends the run, or waits for the sender, a commit or a time. */
static bool rest(Claimer *claimer, Millis now, bool contended, GError **error)
{
    bool waiting = contended || turns_feeding(claimer->turns);
    if (claimer->next_at == 0)
        return true;
    if (!waiting && !claimer->options->follow) {
        claimer->done = true;
        return true;
    }
    if (!waiting)
        ledger_wait(claimer->ledger, claimer->stop_fd, CLAMP(claimer->next_at - now, 10, SECOND));
    bool heard;
    do
        heard = nap(claimer, waiting ? claimer->idle_since : g_get_monotonic_time());
    while (heard && !stop_requested() && g_get_monotonic_time() < claimer->survey_at);
    return heard || stop_requested() || fail_quietly(error, EX_IOERR);
}

static bool step(Claimer *claimer, GError **error)
{
    Ledger *ledger = claimer->ledger;
    int64_t began = g_get_monotonic_time();
    Millis now = ledger_now(ledger);
    bool surveyed = began >= claimer->survey_at;
    if (surveyed)
        survey(claimer, now);
    claimer->done = claimer->left == 0 && (claimer->claimed_any || claimer->next_at != 0);
    if (claimer->left == 0)
        return ledger_check(ledger, error);
    g_autoptr(GArray) chosen = turns_choose(claimer->turns, claimer->size, now);
    g_array_set_size(chosen, (guint)MIN(chosen->len, claimer->left));
    if (surveyed)
        claimer->survey_at = began + (g_get_monotonic_time() - began) * SURVEY_REST;
    if (!ledger_check(ledger, error))
        return false;
    claimer->ledger_away = false;

    g_clear_pointer(&claimer->batch, g_ptr_array_unref);
    if (chosen->len)
        claimer->batch =
            ledger_claim(ledger, chosen, turns_claimer(claimer->turns), claimer->options->lease);
    if (!ledger_check(ledger, error))
        return false;
    if (claimer->batch && claimer->batch->len)
        return deliver(claimer, chosen, error);
    if (surveyed)
        return rest(claimer, now, chosen->len > 0, error);
    claimer->survey_at = 0;
    return true;
}

/* A service outlasts a database that is away for longer than db_timeout. */
static bool outlast(Claimer *claimer, const GError *problem)
{
    if (!claimer->options->follow || problem->code != EX_TEMPFAIL)
        return false;
    if (!claimer->ledger_away)
        complain("%s; still trying", problem->message);
    claimer->ledger_away = true;
    claimer->survey_at = 0;
    return nap(claimer, 0);
}

bool claimer_run(Context *context, const ClaimOptions *options, GError **error)
{
    g_autoptr(Output) output = output_new(context->invocation->format, NULL);
    g_autoptr(Turns) turns = turns_new(context->ledger, &options->filter, options->follow);
    Claimer claimer = {.context = context,
                       .options = options,
                       .ledger = context->ledger,
                       .turns = turns,
                       .output = output,
                       .stop_fd = stop_signals_catch(error),
                       .piped = fd_is_pipe(STDOUT_FILENO),
                       .left = options->limit,
                       .started_at = ledger_now(context->ledger),
                       .idle_since = g_get_monotonic_time()};
    if (claimer.stop_fd < 0)
        return false;
    claimer.size = claimer.piped ? FIRST_BATCH : LARGEST_BATCH;
    context->quiet = true;

    GError *problem = NULL;
    while (!claimer.done && !problem && !stop_requested())
        if (!step(&claimer, &problem) && outlast(&claimer, problem))
            g_clear_error(&problem);
    if (claimer.claimed_any && isatty(STDOUT_FILENO))
        complain("nothing was sent, and these wait for %s; to send, pipe this into notify-send",
                 duration_text(options->lease).text);
    g_clear_pointer(&claimer.batch, g_ptr_array_unref);
    if (problem)
        g_propagate_error(error, problem);
    return !problem;
}
