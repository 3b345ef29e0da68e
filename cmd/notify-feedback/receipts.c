/* The commands that take what a provider pushes to the user's web server. */
#include "feedback.h"

#include "base/file.h"
#include "base/lines.h"
#include "provider/provider.h"

#include <string.h>
#include <unistd.h>

enum { LIMIT_PUSH = 8 * 1024 * 1024, MOST_NAMED = 100 };

static const Callback *callback; /* of the command that runs */
static char *query;

static const GOptionEntry form_options[] = {
    TEXT_OPTION("query", &query, "QUERY", "The callback's URL or its query (or $QUERY_STRING)"),
    G_OPTION_ENTRY_NULL,
};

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
        Evidence report;
        if (callback->read_json(json_is_array(value) ? json_array_get(value, i) : value, &report,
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
static bool read_json(Intake *intake, const char *path, GError **error)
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

static bool read_forms(Intake *intake, const char *path, GError **error)
{
    g_autoptr(Lines) lines = lines_open(path, error);
    if (!lines)
        return false;
    for (const char *form = lines_next(lines); form; form = lines_next(lines)) {
        g_autoptr(GError) defect = NULL;
        Evidence report;
        if (!callback->read_form(form, query ? query : g_getenv("QUERY_STRING"), &report, &defect))
            lines_reject(lines, "%s", defect->message);
        else if (!intake_add(intake, &report, NULL, error))
            return false;
        if (!lines_waiting(lines) && !intake_flush(intake, error))
            return false;
    }
    return lines_finish(lines, error);
}

static bool run(const Invocation *invocation, GError **error)
{
    for (const RouteType *const *type = PROVIDERS; *type; type++)
        if (g_str_equal((*type)->name, invocation->command))
            callback = provider_of(*type)->callback;
    g_autoptr(Intake) intake = intake_open(invocation, NEED_KEY, error);
    return intake &&
           intake_read_all(intake, invocation, callback->read_json ? read_json : read_forms, error);
}

void callback_commands_add(GPtrArray *commands)
{
    for (const RouteType *const *type = PROVIDERS; *type; type++) {
        const Callback *its = provider_of(*type)->callback;
        if (!its)
            continue;
        Command command = {(*type)->name, "[FILE...]",      its->summary,
                           its->example,  {intake_options}, .run = run};
        if (its->read_form) {
            command.options[0] = form_options;
            command.options[1] = intake_options;
        }
        g_ptr_array_add(commands, g_memdup2(&command, sizeof command));
    }
}
