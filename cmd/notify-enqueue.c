/* Records intents, from flags or from JSON Lines, and reports each once it is committed. */
#include "base/lines.h"
#include "base/program.h"
#include "ledger/enqueue.h"
#include "ledger/schema.h"

#include <inttypes.h>
#include <unistd.h>

enum { BATCH_BYTES = 1024 * 1024 };

static struct {
    char *tenant, *event, *object, *version, *recipient, *site, *data;
    char *priority, *not_before, *expires_at, *template_version;
    gboolean quiet;
} given;

static const GOptionEntry field_options[] = {
    TEXT_OPTION("event", &given.event, "NAME", "An event from the configuration"),
    TEXT_OPTION("object", &given.object, "ID", "The business object that it is about"),
    TEXT_OPTION("recipient", &given.recipient, "ID", "Who is told: an identity, not an address"),
    TEXT_OPTION("data", &given.data, "JSON", "An object with the message's values"),
    TEXT_OPTION("tenant", &given.tenant, "NAME", "Where the recipient is looked up (default)"),
    TEXT_OPTION("version", &given.version, "V", "Which decision about the object this is (1)"),
    TEXT_OPTION("site", &given.site, "NAME", "Whose credentials and templates to prefer"),
    TEXT_OPTION("priority", &given.priority, "N", "Higher goes first (0)"),
    TEXT_OPTION("not-before", &given.not_before, "TIME", "Hold it until then"),
    TEXT_OPTION("expires-at", &given.expires_at, "TIME", "Do not send it after then"),
    TEXT_OPTION("template-version", &given.template_version, "N", "Use the template NAME.vN"),
    G_OPTION_ENTRY_NULL,
};

static const GOptionEntry other_options[] = {
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &given.quiet, "Print no results", NULL},
    G_OPTION_ENTRY_NULL,
};

typedef struct {
    Db *db;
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
    if (!given.quiet)
        output_record(batch->output, json_pack("{sIss}", "id", (json_int_t)request->id, "result",
                                               request->created ? "created" : "duplicate"));
}

static bool commit(Batch *batch, GError **error)
{
    if (!enqueue_commit(batch->db, batch->requests, error))
        return false;
    for (guint i = 0; i < batch->requests->len; i++)
        report(batch, batch->requests->pdata[i], batch->lines[i]);
    batch->done += batch->requests->len;
    batch->bytes = 0;
    g_ptr_array_set_size(batch->requests, 0);
    return output_flush(batch->output, error);
}

static void add_line(Batch *batch, Lines *lines, const json_t *object, const Config *config)
{
    g_autoptr(GError) problem = NULL;
    EnqueueRequest *request = enqueue_request_parse(object, config, &problem);
    if (!request) {
        lines_reject(lines, "%s", problem->message);
        return;
    }
    batch->lines[batch->requests->len] = lines_number(lines);
    batch->bytes += enqueue_request_size(request);
    g_ptr_array_add(batch->requests, request);
}

static bool enqueue_lines(Batch *batch, Lines *lines, const Config *config, GError **error)
{
    for (;;) {
        g_autoptr(json_t) object = lines_take_object(lines);
        if (object)
            add_line(batch, lines, object, config);
        bool full = batch->requests->len == ENQUEUE_BATCH || batch->bytes >= BATCH_BYTES;
        bool paused = !object && !lines_waiting(lines);
        if (full || paused) {
            if (!commit(batch, error))
                return false;
            if (given.quiet || !isatty(STDOUT_FILENO))
                progress_show("recorded", batch->done);
        }
        if (!object && lines_ended(lines))
            return lines_finish(lines, error);
        if (!object)
            lines_fill(lines);
    }
}

/* The flags as a line would have them: --not-before is the member not_before. */
static json_t *flags_object(void)
{
    json_t *object = json_object();
    for (const GOptionEntry *entry = field_options; entry->long_name; entry++) {
        const char *value = *(char **)entry->arg_data;
        g_autofree char *name = g_strdelimit(g_strdup(entry->long_name), "-", '_');
        if (value)
            json_object_set_new(object, name, json_string(value));
    }
    return object;
}

static bool add_flags(Batch *batch, json_t *flags, const Config *config, GError **error)
{
    if (given.data) {
        json_t *data = json_parse(given.data, strlen(given.data), error);
        if (!data) {
            g_prefix_error(error, "--data: ");
            return false;
        }
        json_object_set_new(flags, "data", data);
    }
    EnqueueRequest *request = enqueue_request_parse(flags, config, error);
    if (request)
        g_ptr_array_add(batch->requests, request);
    return request != NULL;
}

static bool check_usage(const Invocation *invocation, bool by_flags, GError **error)
{
    if (invocation->argument_count > (by_flags ? 0 : 1))
        return fail(error, EX_USAGE, "give either flags or one file; see --help");
    if (by_flags && (!given.event || !given.object))
        return fail(error, EX_USAGE, "--event and --object are required; see --help");
    if (!by_flags && invocation->argument_count == 0 && isatty(STDIN_FILENO))
        return fail(error, EX_USAGE, "give --event and --object, or JSON Lines; see --help");
    return true;
}

static bool run(const Invocation *invocation, GError **error)
{
    g_autoptr(json_t) flags = flags_object();
    bool by_flags = json_object_size(flags) > 0;
    if (!check_usage(invocation, by_flags, error))
        return false;
    g_autoptr(Config) config = config_load(invocation->config, invocation->db, error);
    if (!config)
        return false;
    g_autoptr(Db) db =
        db_open(config->db, config->app_db ? DB_OWNER : DB_GUEST, config->db_timeout, error);
    if (!db || !schema_verify(db, error))
        return false;

    g_autoptr(Output) output = output_new(invocation->format, NULL);
    g_autoptr(GPtrArray) requests = enqueue_requests_new();
    Batch batch = {.db = db, .output = output, .requests = requests};
    if (by_flags)
        return add_flags(&batch, flags, config, error) && commit(&batch, error);
    g_autoptr(Lines) lines =
        lines_open(invocation->argument_count ? invocation->arguments[0] : "-", error);
    return lines && enqueue_lines(&batch, lines, config, error);
}

int main(int argc, char **argv)
{
    static const Command command = {
        .arguments = "[FILE]",
        .summary =
            "Record an intent from the flags, or one for each line of JSON in FILE or stdin.",
        .example = "notify-enqueue --event order_created --object order:1001 --recipient u42 \\\n"
                   "    --data '{\"order_no\":\"PO-1001\"}'",
        .options = {field_options, other_options},
        .run = run,
    };
    /* With a value, --version is part of the key. Without one, it is the usual option. */
    static const Command plain = {.options = {other_options}};
    const Command *const commands[] = {
        argc == 2 && g_str_equal(argv[1], "--version") ? &plain : &command, NULL};
    return program_main(&(Program){.name = "notify-enqueue", .commands = commands}, argc, argv);
}
