/* The network loop of notify-send. notify-internals(7) has the states and the order of commits. */
#include "send/sender.h"

#include "base/file.h"
#include "base/lines.h"
#include "ledger/claims.h"
#include "ledger/evidence.h"
#include "ledger/routes.h"
#include "send/job.h"

#include <sys/eventfd.h>
#include <unistd.h>

#define TICK (SECOND / 10)
#define STUCK_CHECK (SECOND / 50) /* whether a preparer needs another beside it */
#define BULK_PATIENCE (SECOND / 5)

typedef struct {
    Sender sender;
    Lines *input; /* NULL once it has ended */
    int stop_fd;
    Millis tick_at;
} Loop;

bool sender_outlasts(Sender *sender, const GError *error)
{
    bool outlasts = error->code == EX_TEMPFAIL && sender->fed && fd_is_pipe(STDIN_FILENO) &&
                    !sender->failure && !recorder_has_verdicts(sender->recorder);
    if (outlasts)
        results_trouble(sender->results, NULL, EX_OK, "%s; still trying", error->message);
    else if (!sender->failure)
        sender->failure = g_error_copy(error);
    return outlasts;
}

static void end_input(Loop *loop)
{
    g_autoptr(GError) error = NULL;
    if (!lines_finish(loop->input, &error))
        results_trouble(loop->sender.results, NULL, error->code, "%s", error->message);
    g_clear_pointer(&loop->input, lines_close);
    loop->sender.fed = false;
    loop->tick_at = 0;
}

/* One read. Says how many lines it brought. */
static int read_claims(Loop *loop)
{
    int count = 0;
    lines_fill(loop->input);
    for (json_t *line; (line = lines_take_object(loop->input)); json_decref(line), count++) {
        Claim claim = {json_integer_value(json_object_get(line, "id")),
                       json_integer_value(json_object_get(line, "claim"))};
        if (claim.id > 0 && claim.claim > 0)
            job_admit(&loop->sender, claim);
        else
            lines_reject(loop->input, "not a claim: it needs the numbers \"id\" and \"claim\"");
    }
    if (lines_ended(loop->input))
        end_input(loop);
    return count;
}

/* Reads the claims that have been made, to hand them back. notify-claim takes back any later ones.
 */
static void stop(Loop *loop)
{
    loop->sender.stopping = true;
    loop->tick_at = 0;
    /* More than a batch at once is no notify-claim's, and will end. */
    for (int patience = 0; loop->input && fd_readable(STDIN_FILENO, patience);
         patience = BULK_PATIENCE)
        if (read_claims(loop) <= LARGEST_BATCH)
            break;
    if (loop->input)
        end_input(loop);
    if (!freopen("/dev/null", "r", stdin))
        results_trouble(loop->sender.results, NULL, EX_IOERR, "cannot close stdin");
}

static bool at_rest(const Sender *sender)
{
    return !g_hash_table_size(sender->jobs) && routes_idle(sender->routes) &&
           streams_idle(sender->streams);
}

static bool finished(const Sender *sender)
{
    if (preparers_busy(sender->preparers) || recorder_busy(sender->recorder))
        return false;
    if (sender->failure)
        return !routes_sending(sender->routes);
    return !sender->fed && at_rest(sender);
}

/* Runs the slow timers. When the last job has gone, nothing is left for them to wait for. */
static void tick(Loop *loop)
{
    Sender *sender = &loop->sender;
    bool ending = !sender->fed && !g_hash_table_size(sender->jobs);
    if (clock_steady() < loop->tick_at && !ending)
        return;
    loop->tick_at = clock_steady() + TICK;
    streams_tick(sender->streams, sender->fed);
    routes_tick(sender);
}

static void wait_for_events(Loop *loop, Millis until, int64_t most_micros)
{
    Sender *sender = &loop->sender;
    Millis now = clock_steady();
    until = MIN(until, MIN(results_due(sender->results), now + DAY));
    if (!at_rest(sender) && !sender->failure)
        until = MIN(until, loop->tick_at);
    if (preparers_busy(sender->preparers))
        until = MIN(until, now + STUCK_CHECK);
    else if (!sender->fed && !g_hash_table_size(sender->jobs) && !recorder_busy(sender->recorder))
        until = now;
    /* The next lines wait only until notify-claim has heard what came of the last. */
    bool hungry = loop->input && !sender->failure && !preparers_reading(sender->preparers) &&
                  streams_can_take_more(sender->streams);
    struct pollfd watch[] = {{sender->wake_fd, POLLIN, 0},
                             {hungry ? STDIN_FILENO : -1, POLLIN, 0},
                             {sender->stopping ? -1 : loop->stop_fd, POLLIN, 0}};
    routes_wait(sender, watch, G_N_ELEMENTS(watch), CLAMP((until - now) * 1000, 0, most_micros));
    eventfd_t count;
    if (watch[0].revents)
        eventfd_read(sender->wake_fd, &count);
    if (watch[1].revents && !stop_requested())
        read_claims(loop);
}

/* The whole product: prepare, open the attempt, commit, send, record. */
static void run(Loop *loop)
{
    Sender *sender = &loop->sender;
    for (;;) {
        if ((!results_flush(sender->results) || stop_requested()) && !sender->stopping)
            stop(loop);
        preparers_collect(sender); /* PREPARING -> QUEUED, with a message */
        recorder_collect(sender);  /* committed: OPENING -> SENDING, RECORDING -> DONE */
        Millis until = NEVER;
        if (!sender->failure) {
            tick(loop);
            until = routes_assign(sender); /* QUEUED -> OPENING, with a connection */
            preparers_start(sender);       /* queries and rendering, on a thread */
        }
        int64_t linger = recorder_start(sender); /* one commit, on a thread */
        if (finished(sender))
            return;
        wait_for_events(loop, until, linger); /* SENDING -> RECORDING, with a verdict */
    }
}

bool sender_run(Context *context, const SendOptions *options, GError **error)
{
    int stop_fd = stop_signals_catch(error);
    ledger_lift_outdated_pauses(context->ledger);
    if (stop_fd < 0 || !ledger_check(context->ledger, error))
        return false;
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return fail_errno(error, "cannot make an eventfd");
    Loop loop = {
        .sender = {.most_busy = (guint)options->jobs,
                   .wake_fd = wake_fd,
                   .jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL,
                                                 (GDestroyNotify)job_free),
                   .streams = streams_new((guint)options->jobs),
                   .preparers = preparers_new(context),
                   .routes = routes_new(context->key, (guint)options->jobs),
                   .recorder = recorder_new(context),
                   .results = results_new(context->invocation->format, options->quiet),
                   .fed = true},
        .input = lines_open("-", NULL),
        .stop_fd = stop_fd,
    };
    Sender *sender = &loop.sender;
    run(&loop);
    if (!sender->failure)
        ledger_match_evidence(context->ledger, context->key, &sender->failure);
    if (sender->failure)
        fail(error, sender->failure->code,
             "%s\nnothing more was started; give any \"recorded\":false line to notify-feedback "
             "json",
             sender->failure->message);
    bool clean = results_finish(sender->results, error) && !sender->failure;

    recorder_free(sender->recorder);
    preparers_free(sender->preparers);
    routes_free(sender->routes);
    g_hash_table_unref(sender->jobs);
    streams_free(sender->streams);
    results_free(sender->results);
    g_clear_pointer(&loop.input, lines_close);
    g_clear_error(&sender->failure);
    close(wake_fd);
    return clean;
}
