/* The commands that take what a provider pushes to the user's web server. */
#include "feedback.h"

#include "base/file.h"
#include "base/lines.h"
#include "provider/receipts.h"

#include <string.h>
#include <unistd.h>

enum { LIMIT_PUSH = 8 * 1024 * 1024, MOST_NAMED = 100 };

typedef struct {
    Intake *intake;
    const char *name;
    size_t line;
    size_t rejected;
} Push;

/* Anyone can push, so what a push makes us write is bounded. `report` is 0 for a whole line. */
static void reject(Push *push, size_t report, const GError *defect)
{
    if (push->rejected == MOST_NAMED)
        complain("%s: and more that cannot be used", push->name);
    if (push->rejected++ >= MOST_NAMED)
        return;
    if (report)
        complain("%s: line %zu: report %zu: %s", push->name, push->line, report, defect->message);
    else
        complain("%s: line %zu: %s", push->name, push->line, defect->message);
}

/* An array of reports, or one. */
static bool take_push(Push *push, const json_t *value, GError **error)
{
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GError) defect = NULL;
        Report report;
        if (aliyun_read_receipt(json_is_array(value) ? json_array_get(value, i) : value, &report,
                                &defect)) {
            if (!intake_add(push->intake, &report, NULL, error))
                return false;
            continue;
        }
        reject(push, i + 1, defect);
    }
    return true;
}

static bool take_push_lines(Push *push, const char *text, GError **error)
{
    for (; *text; push->line++) {
        size_t length = strcspn(text, "\n");
        g_autoptr(GError) defect = NULL;
        g_autoptr(json_t) value =
            strspn(text, " \t\r") < length ? json_parse(text, length, &defect) : NULL;
        if (defect)
            reject(push, 0, defect);
        if (value && !take_push(push, value, error))
            return false;
        text += length + (text[length] == '\n');
    }
    return true;
}

/* One push, laid out in any way, or a log with one on each line. */
static bool read_aliyun(Intake *intake, const char *path, GError **error)
{
    bool standard = g_str_equal(path, "-");
    Push push = {intake, standard ? "stdin" : path, 1, 0};
    g_autoptr(GString) text = standard ? fd_read(STDIN_FILENO, push.name, LIMIT_PUSH, error)
                                       : file_read(path, LIMIT_PUSH, error);
    if (!text)
        return false;
    const char *start = text->str + (g_str_has_prefix(text->str, BOM) ? strlen(BOM) : 0);
    g_autoptr(json_t) whole = json_parse(start, strlen(start), NULL);
    return (whole ? take_push(&push, whole, error) : take_push_lines(&push, start, error)) &&
           (!push.rejected || fail_quietly(error, EX_DATAERR));
}

static bool run_aliyun(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, error);
    return intake && intake_read_all(intake, invocation, read_aliyun, error);
}

const Command aliyun_command = {
    .name = "aliyun",
    .arguments = "[FILE...]",
    .summary = "Read Aliyun's SmsReport pushes.",
    .example = "notify-feedback aliyun < report.json",
    .options = {intake_options},
    .run = run_aliyun,
};

static char *query;

static const GOptionEntry twilio_options[] = {
    TEXT_OPTION("query", &query, "QUERY", "The callback's URL or its query (or $QUERY_STRING)"),
    G_OPTION_ENTRY_NULL,
};

static bool read_twilio(Intake *intake, const char *path, GError **error)
{
    g_autoptr(Lines) lines = lines_open(path, error);
    if (!lines)
        return false;
    for (const char *form = lines_next(lines); form; form = lines_next(lines)) {
        g_autoptr(GError) defect = NULL;
        Report report;
        if (!twilio_read_callback(form, query ? query : g_getenv("QUERY_STRING"), &report, &defect))
            lines_reject(lines, "%s", defect->message);
        else if (!intake_add(intake, &report, NULL, error))
            return false;
        if (!lines_waiting(lines) && !intake_flush(intake, error))
            return false;
    }
    return lines_finish(lines, error);
}

static bool run_twilio(const Invocation *invocation, GError **error)
{
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, error);
    return intake && intake_read_all(intake, invocation, read_twilio, error);
}

const Command twilio_command = {
    .name = "twilio",
    .arguments = "[FILE...]",
    .summary = "Read Twilio's status callbacks.",
    .example = "notify-feedback twilio --query \"$QUERY_STRING\" < form",
    .options = {twilio_options, intake_options},
    .run = run_twilio,
};
