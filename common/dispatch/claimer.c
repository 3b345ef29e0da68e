/* The loop of notify-claim, which keeps about one batch ahead of its reader. */
#include "dispatch/claimer.h"

#include "base/file.h"
#include "dispatch/batch.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BATCH_LASTS_US 100000        /* so that an urgent intent never has long to wait */
#define READER_PATIENCE (2 * SECOND) /* before leaving the last lines to a slow reader */
#define REVISIT_EVERY (10 * SECOND)

enum { FIRST_BATCH = 8, SHORTEST_NAP_US = 300, LONGEST_NAP_US = 20000 };

typedef struct {
    const ClaimOptions *options;
    Ledger *ledger;
    Survey survey;
    Output *output;
    int stop_fd;
    bool piped;
    int64_t left;       /* of --limit */
    int64_t size;       /* of the next batch */
    guint earlier_size; /* of the batch that the reader is working through */
    GPtrArray *batch;   /* the last one printed, until it is known to be read */
    bool ledger_away;
} Claimer;

static bool unread(const Claimer *claimer)
{
    int bytes = 0;
    return claimer->piped && ioctl(STDOUT_FILENO, FIONREAD, &bytes) == 0 && bytes > 0;
}

/* Sleeps, unless a signal comes. False as soon as the reader is gone. */
static bool nap(const Claimer *claimer, int64_t micros)
{
    struct pollfd watch[] = {{claimer->piped ? STDOUT_FILENO : -1, 0, 0},
                             {claimer->stop_fd, POLLIN, 0}};
    struct timespec timeout = {micros / G_USEC_PER_SEC, micros % G_USEC_PER_SEC * 1000};
    return ppoll(watch, G_N_ELEMENTS(watch), &timeout, NULL) <= 0 || !watch[0].revents;
}

static bool nothing_left(Claimer *claimer)
{
    const Survey *survey = &claimer->survey;
    return !claimer->options->follow &&
           (claimer->left == 0 || (survey_take(&claimer->survey, NULL) && !survey->sources->len &&
                                   survey->soon == NEVER));
}

/* Takes back what nobody will read. Lines that were read as well are then merely stale. */
static bool take_back(Claimer *claimer, GError **error)
{
    batch_hand_back(claimer->ledger, claimer->batch);
    return db_check(claimer->ledger->db, error);
}

/* The reader takes a batch when it is nearly through the one before, which shows its speed. */
static void resize(Claimer *claimer, int64_t waited_us)
{
    int64_t lasting = claimer->earlier_size * (int64_t)BATCH_LASTS_US / MAX(waited_us, 1);
    if (!claimer->earlier_size || waited_us < BATCH_LASTS_US / 2)
        lasting = MAX(claimer->size, 2 * (int64_t)claimer->batch->len);
    claimer->size = CLAMP(lasting, 1, MIN(2 * claimer->size, LARGEST_BATCH));
    claimer->earlier_size = claimer->batch->len;
}

/* Waits until the batch has been read. *done says that the run is over instead. */
static bool await_reader(Claimer *claimer, bool *done, GError **error)
{
    int64_t began = g_get_monotonic_time();
    Millis look_at = clock_steady() + READER_PATIENCE;
    while (unread(claimer)) {
        int64_t waited = g_get_monotonic_time() - began;
        bool heard = nap(claimer, CLAMP(waited / 4, SHORTEST_NAP_US, LONGEST_NAP_US));
        if ((!heard || stop_requested()) && unread(claimer)) {
            *done = true;
            return take_back(claimer, error) && (stop_requested() || fail_quietly(error, EX_IOERR));
        }
        if (clock_steady() >= look_at) {
            look_at = clock_steady() + READER_PATIENCE;
            *done = nothing_left(claimer);
            if (*done)
                return true;
        }
    }
    resize(claimer, g_get_monotonic_time() - began);
    return true;
}

static bool deliver(Claimer *claimer, bool *done, GError **error)
{
    for (guint i = 0; i < claimer->batch->len; i++) {
        const Intent *intent = claimer->batch->pdata[i];
        output_record(claimer->output,
                      json_pack("{sI sI so so so}", "id", (json_int_t)intent->id, "claim",
                                (json_int_t)intent->claim, "event",
                                json_text_or_null(intent->key.event), "tenant",
                                json_text_or_null(intent->key.tenant), "lease_until",
                                json_time_or_null(intent->lease_until)));
    }
    claimer->left -= claimer->batch->len;
    claimer->survey.claimed_any = true;
    g_autoptr(GError) unheard = NULL;
    if (output_flush(claimer->output, &unheard))
        return await_reader(claimer, done, error);
    return take_back(claimer, error) &&
           (stop_requested() || fail(error, unheard->code, "%s", unheard->message));
}

/* Says whether any lease was ended. */
static bool recover(Claimer *claimer)
{
    int64_t to_review = 0;
    int64_t total = 0;
    for (int64_t count = LARGEST_BATCH; count == LARGEST_BATCH; total += count)
        count = batch_recover(&claimer->survey, &to_review);
    if (to_review)
        complain("%" PRId64 " in review after a lease lapsed; see notify-reconcile status",
                 to_review);
    return total > 0;
}

static bool rest(Claimer *claimer, bool *done, GError **error)
{
    Survey *survey = &claimer->survey;
    Db *db = claimer->ledger->db;
    *done = !claimer->options->follow && survey->soon == NEVER;
    if (*done)
        return true;
    Millis until = claimer->options->follow ? MIN(survey->next, survey->soon) : survey->soon;
    Millis left = until - db_now(db);
    Millis wait = CLAMP(left, 1, SECOND);
    if (claimer->options->follow) {
        db_wait(db, claimer->stop_fd, wait);
        if (survey->now - survey->revisit_before >= REVISIT_EVERY)
            survey->revisit_before = survey->now;
        wait = 0;
    }
    return nap(claimer, wait * 1000) || stop_requested() || fail_quietly(error, EX_IOERR);
}

static bool step(Claimer *claimer, bool *done, GError **error)
{
    Db *db = claimer->ledger->db;
    if (!survey_take(&claimer->survey, error))
        return false;
    claimer->ledger_away = false;
    if (claimer->survey.lapsed && recover(claimer))
        return db_check(db, error);
    *done = claimer->left == 0;
    if (*done)
        return db_check(db, error);
    g_clear_pointer(&claimer->batch, g_ptr_array_unref);
    claimer->batch =
        batch_claim(&claimer->survey, claimer->size, claimer->left, claimer->options->lease);
    if (!db_check(db, error))
        return false;
    return claimer->batch->len ? deliver(claimer, done, error) : rest(claimer, done, error);
}

/* A service outlasts a database that is away for longer than db_timeout. */
static bool outlast(Claimer *claimer, const GError *problem)
{
    if (!claimer->options->follow || problem->code != EX_TEMPFAIL)
        return false;
    if (!claimer->ledger_away)
        complain("%s; still trying", problem->message);
    claimer->ledger_away = true;
    return nap(claimer, SECOND * 1000 / 10);
}

bool claimer_run(Context *context, const ClaimOptions *options, GError **error)
{
    g_autoptr(Output) output = output_new(context->invocation->format, NULL);
    Claimer claimer = {.options = options,
                       .ledger = context->ledger,
                       .output = output,
                       .stop_fd = stop_signals_catch(error),
                       .piped = fd_is_pipe(STDOUT_FILENO),
                       .left = options->limit};
    if (claimer.stop_fd < 0)
        return false;
    claimer.size = claimer.piped ? FIRST_BATCH : LARGEST_BATCH;
    context->quiet = true;
    survey_init(&claimer.survey, context, &options->filter);
    /* A run that recovered its own short leases might never end. */
    if (!options->follow)
        claimer.survey.recover_by = db_now(context->ledger->db);

    GError *problem = NULL;
    for (bool done = false; !done && !problem && !stop_requested();)
        if (!step(&claimer, &done, &problem) && outlast(&claimer, problem))
            g_clear_error(&problem);
    if (claimer.survey.claimed_any && isatty(STDOUT_FILENO))
        complain("nothing was sent, and these wait for %s; to send, pipe this into notify-send",
                 duration_text(options->lease).text);
    g_clear_pointer(&claimer.batch, g_ptr_array_unref);
    survey_clear(&claimer.survey);
    if (problem)
        g_propagate_error(error, problem);
    return !problem;
}
