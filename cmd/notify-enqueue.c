/* Records intents, from flags or from JSON Lines, and reports each once it is committed. */
#include "base/lines.h"
#include "base/program.h"
#include "base/progress.h"
#include "ledger/enqueue.h"
#include "provider/provider.h"

#include <inttypes.h>
#include <unistd.h>

enum { BATCH_BYTES = 1024 * 1024 };

static gboolean quiet;

typedef struct {
    Ledger *ledger;
    Output *output;
    GPtrArray *requests;
    int64_t lines[ENQUEUE_BATCH]; /* where each request came from; 0 for the flags */
    size_t bytes;
    int64_t done;
} Batch;

static void report(const Batch *batch, const EnqueueRequest *request, int64_t line)
{
    if (request->data_differs) {
        g_autofree char *place = line ? g_strdup_printf("line %" PRId64 ": ", line) : g_strdup("");
        complain("%swarning: intent %" PRId64 " has this key and other data, which it keeps; "
                 "a new message needs a new object or version",
                 place, request->id);
    }
    if (!quiet)
        output_record(batch->output, json_pack("{sIss}", "id", (json_int_t)request->id, "result",
                                               request->created ? "created" : "duplicate"));
}

static bool commit(Batch *batch, GError **error)
{
    if (!ledger_enqueue(batch->ledger, batch->requests, error))
        return false;
    for (guint i = 0; i < batch->requests->len; i++)
        report(batch, batch->requests->pdata[i], batch->lines[i]);
    batch->done += batch->requests->len;
    batch->bytes = 0;
    g_ptr_array_set_size(batch->requests, 0);
    return output_flush(batch->output, error);
}

static void add_line(Batch *batch, Lines *lines, const json_t *object)
{
    g_autoptr(GError) problem = NULL;
    EnqueueRequest *request = ledger_parse_request(batch->ledger, object, &problem);
    if (!request) {
        lines_reject(lines, "%s", problem->message);
        return;
    }
    batch->lines[batch->requests->len] = lines_number(lines);
    batch->bytes += enqueue_request_size(request);
    g_ptr_array_add(batch->requests, request);
}

static bool enqueue_lines(Batch *batch, Lines *lines, GError **error)
{
    for (;;) {
        g_autoptr(json_t) object = lines_take_object(lines);
        if (object)
            add_line(batch, lines, object);
        bool full = batch->requests->len == ENQUEUE_BATCH || batch->bytes >= BATCH_BYTES;
        bool paused = !object && !lines_waiting(lines);
        if (full || paused) {
            if (!commit(batch, error))
                return false;
            if (quiet || !isatty(STDOUT_FILENO))
                progress_show("recorded", batch->done);
        }
        if (!object && lines_ended(lines))
            return lines_finish(lines, error);
        if (!object)
            lines_fill(lines);
    }
}

static bool check_usage(const Invocation *invocation, const json_t *flags, GError **error)
{
    bool by_flags = json_object_size(flags) > 0;
    if (invocation->argument_count > (by_flags ? 0 : 1))
        return fail(error, EX_USAGE, "give either flags or one file; see --help");
    if (by_flags && !(json_object_get(flags, "event") && json_object_get(flags, "object")))
        return fail(error, EX_USAGE, "--event and --object are required; see --help");
    if (!by_flags && invocation->argument_count == 0 && isatty(STDIN_FILENO))
        return fail(error, EX_USAGE, "give --event and --object, or JSON Lines; see --help");
    return true;
}

static bool run(const Invocation *invocation, GError **error)
{
    g_autoptr(json_t) flags = enqueue_flags_object(error);
    if (!flags || !check_usage(invocation, flags, error))
        return false;
    g_autoptr(Config) config = config_load(PROVIDERS, invocation->config, invocation->db, error);
    g_autoptr(Ledger) ledger = config ? ledger_open(config, error) : NULL;
    if (!ledger)
        return false;

    g_autoptr(Output) output = output_new(invocation->format, NULL);
    g_autoptr(GPtrArray) requests = enqueue_requests_new();
    Batch batch = {.ledger = ledger, .output = output, .requests = requests};
    if (json_object_size(flags) > 0) {
        EnqueueRequest *request = ledger_parse_request(ledger, flags, error);
        if (!request)
            return false;
        g_ptr_array_add(requests, request);
        return commit(&batch, error);
    }
    g_autoptr(Lines) lines =
        lines_open(invocation->argument_count ? invocation->arguments[0] : "-", error);
    return lines && enqueue_lines(&batch, lines, error);
}

static const Command command = {
    .arguments = "[FILE]",
    .summary = "Record an intent from the flags, or one for each line of JSON in FILE or stdin.",
    .example = "notify-enqueue --event order_created --object order:1001 --recipient u42 \\\n"
               "    --data '{\"order_no\":\"PO-1001\"}'",
    .options = {enqueue_flags, OPTIONS(QUIET_OPTION(&quiet, "Print no results"))},
    .run = run,
};

int main(int argc, char **argv)
{
    const Command *const commands[] = {&command, NULL};
    return program_main(&(Program){.name = "notify-enqueue", .commands = commands}, argc, argv);
}
