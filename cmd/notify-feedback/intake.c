#include "feedback.h"

#include "policy/words.h"

enum { BATCH = 100 };

static gboolean dry_run, quiet;

const GOptionEntry intake_options[] = {
    FLAG_OPTION("dry-run", &dry_run, "Print all that is read, and record nothing"),
    QUIET_OPTION(&quiet, "Do not print what was recorded"),
    G_OPTION_ENTRY_NULL,
};

bool intake_dry_run(void)
{
    return dry_run;
}

static Intake *intake_new(const Invocation *invocation, Context *context)
{
    Intake *intake = g_new(Intake, 1);
    *intake =
        (Intake){context, output_new(invocation->format, NULL),
                 g_array_new(false, false, sizeof(Report)), g_ptr_array_new_with_free_func(g_free)};
    return intake;
}

Intake *intake_open(const Invocation *invocation, ContextNeeds needs, GError **error)
{
    Context *context = context_open(invocation, needs, error);
    return context ? intake_new(invocation, context) : NULL;
}

Intake *intake_open_or_try(const Invocation *invocation, GError **error)
{
    if (!dry_run || invocation->config || invocation->db)
        return intake_open(invocation, NEED_KEY, error);
    g_autoptr(GError) cause = NULL;
    Context *context = context_open(invocation, NEED_KEY, &cause);
    if (!context)
        complain("going on without a ledger, so nothing will match: %s", cause->message);
    return intake_new(invocation, context);
}

void intake_free(Intake *intake)
{
    if (intake->context)
        context_close(intake->context);
    output_free(intake->output);
    g_array_unref(intake->reports);
    g_ptr_array_unref(intake->files);
    g_free(intake);
}

void intake_print(Intake *intake, const char *kind, const Report *report, const Filing *filing,
                  const char *file)
{
    static const char *const results[] = {
        [FILED_ADDED] = "added", [FILED_KEPT] = "kept", [FILED_KNOWN] = "known"};
    if (!dry_run && (quiet || filing->result == FILED_KNOWN))
        return;
    bool matched = filing->intent_id != 0;
    json_t *record = json_pack(
        "{so ss ss? sb ss? ss? ss?}", "id", matched ? json_integer(filing->intent_id) : json_null(),
        "kind", kind ? kind : "none", "status", *report->code ? report->code : NULL, "dead",
        report->dead, "result", kind && intake->context ? results[filing->result] : NULL, "state",
        matched ? state_word(filing->state) : NULL, "delivery", delivery_word(filing->delivery));
    if (file)
        json_object_set_new(record, "file", json_text_or_null(file));
    output_record(intake->output, record);
}

static bool file_batch(Intake *intake, GError **error)
{
    const Report *reports = (const Report *)intake->reports->data;
    guint count = intake->reports->len;
    Filing filings[BATCH] = {0};
    Context *context = intake->context;
    bool filed = !context || (dry_run ? ledger_try_reports : ledger_file_reports)(
                                 context->ledger, context->key, reports, filings, count, error);
    for (guint i = 0; filed && i < count; i++)
        intake_print(intake, evidence_word(reports[i].kind), &reports[i], &filings[i],
                     intake->files->pdata[i]);
    g_array_set_size(intake->reports, 0);
    g_ptr_array_set_size(intake->files, 0);
    return filed;
}

bool intake_add(Intake *intake, const Report *report, const char *file, GError **error)
{
    g_array_append_vals(intake->reports, report, 1);
    g_ptr_array_add(intake->files, g_strdup(file));
    return intake->reports->len < BATCH || file_batch(intake, error);
}

bool intake_flush(Intake *intake, GError **error)
{
    const Context *context = intake->context;
    return file_batch(intake, error) &&
           (dry_run || ledger_match_strays(context->ledger, context->key, error)) &&
           output_flush(intake->output, error);
}

bool intake_read_all(Intake *intake, const Invocation *invocation, InputReader *reader,
                     GError **error)
{
    int status = EX_OK;
    for (int i = 0; i < MAX(invocation->argument_count, 1); i++) {
        g_autoptr(GError) cause = NULL;
        if (reader(intake, invocation->argument_count ? invocation->arguments[i] : "-", &cause))
            continue;
        if (*cause->message)
            complain("%s", cause->message);
        status = cause->code;
        if (status == EX_TEMPFAIL)
            return fail_quietly(error, status);
    }
    return intake_flush(intake, error) && (status == EX_OK || fail_quietly(error, status));
}
