#include "feedback.h"

#include "base/lines.h"
#include "feedback/postfix.h"
#include "ledger/queue_lines.h"

enum { STEP = 200 };

typedef struct {
    Trails *trails;  /* of this file, in the order of its lines */
    GArray *loose;   /* of QueueLine: those that may pair with another file's or run's */
    GArray *reports; /* of Report */
} Log;

static void log_clear(Log *log)
{
    trails_free(log->trails);
    g_array_unref(log->loose);
    g_array_unref(log->reports);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Log, log_clear)

static void follow(Log *log, const QueueLine *line)
{
    Owner owner = trails_follow(log->trails, line, log->reports);
    if (owner == OWNER_UNKNOWN || line->step == QUEUE_OPENED ||
        (owner == OWNER_OURS && line->step == QUEUE_REMOVED))
        g_array_append_vals(log->loose, line, 1);
}

static bool hand_in(Intake *intake, Log *log, GError **error)
{
    const Context *context = intake->context;
    bool going = intake_dry_run() || ledger_join_queue_lines(context->ledger, context->key,
                                                             (QueueLine *)log->loose->data,
                                                             log->loose->len, log->reports, error);
    for (guint i = 0; going && i < log->reports->len; i++)
        going = intake_add(intake, &g_array_index(log->reports, Report, i), NULL, error);
    g_array_set_size(log->loose, 0);
    g_array_set_size(log->reports, 0);
    return going;
}

static bool read_log(Intake *intake, const char *path, GError **error)
{
    g_autoptr(Lines) lines = lines_open(path, error);
    if (!lines)
        return false;
    g_auto(Log) log = {trails_new(), g_array_new(false, false, sizeof(QueueLine)),
                       g_array_new(false, false, sizeof(Report))};
    for (const char *text = lines_next(lines); text; text = lines_next(lines)) {
        if (lines_number(lines) == 1 && g_str_has_prefix(text, "\x1f\x8b"))
            return fail(error, EX_DATAERR, "%s is compressed; pipe it through zcat", path);
        QueueLine line;
        if (postfix_read(text, intake->context->key, clock_wall(), &line))
            follow(&log, &line);
        bool idle = !lines_waiting(lines);
        if ((idle || log.loose->len + log.reports->len >= STEP) && !hand_in(intake, &log, error))
            return false;
        if (idle && !intake_flush(intake, error))
            return false;
    }
    return hand_in(intake, &log, error) && lines_finish(lines, error);
}

static bool run(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, error);
    return intake && intake_read_all(intake, invocation, read_log, error);
}

const Command postfix_log_command = {
    .name = "postfix-log",
    .arguments = "[FILE...]",
    .summary = "Follow our messages through Postfix's log.",
    .example = "tail -F /var/log/mail.log | notify-feedback postfix-log -q",
    .options = {intake_options},
    .run = run,
};
