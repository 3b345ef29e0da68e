#include "feedback/intake.h"

#include "policy/words.h"

enum { BATCH = 100 };

Intake *intake_new(Context *context, Format format, bool dry_run, bool quiet)
{
    Intake *intake = g_new(Intake, 1);
    *intake = (Intake){.context = context, .dry_run = dry_run, .quiet = quiet};
    intake->output = output_new(format, NULL);
    intake->batch = g_array_new(false, false, sizeof(Evidence));
    intake->files = g_ptr_array_new_with_free_func(g_free);
    return intake;
}

void intake_free(Intake *intake)
{
    if (intake->context)
        context_close(intake->context);
    output_free(intake->output);
    g_array_unref(intake->batch);
    g_ptr_array_unref(intake->files);
    g_free(intake);
}

void intake_print(Intake *intake, const char *kind, const Evidence *evidence, const Match *match,
                  const char *file)
{
    static const char *const results[] = {
        [MATCH_ADDED] = "added", [MATCH_KEPT] = "kept", [MATCH_KNOWN] = "known"};
    if (!intake->dry_run && (intake->quiet || match->result == MATCH_KNOWN))
        return;
    bool matched = match->intent_id != 0;
    json_t *record = json_pack(
        "{so ss ss? sb ss? ss? ss?}", "id", matched ? json_integer(match->intent_id) : json_null(),
        "kind", kind ? kind : "none", "status", *evidence->code ? evidence->code : NULL, "dead",
        evidence->dead, "result", kind && intake->context ? results[match->result] : NULL, "state",
        matched ? state_word(match->state) : NULL, "delivery", delivery_word(match->delivery));
    if (file)
        json_object_set_new(record, "file", json_text_or_null(file));
    output_record(intake->output, record);
}

static bool record_batch(Intake *intake, GError **error)
{
    const Context *context = intake->context;
    const Evidence *batch = (const Evidence *)intake->batch->data;
    guint count = intake->batch->len;
    Match matches[BATCH] = {0};
    bool recorded = !context || ledger_add_evidence(context->ledger, context->key, batch, matches,
                                                    count, intake->dry_run, error);
    for (guint i = 0; recorded && i < count; i++)
        intake_print(intake, evidence_word(batch[i].kind), &batch[i], &matches[i],
                     intake->files->pdata[i]);
    g_array_set_size(intake->batch, 0);
    g_ptr_array_set_size(intake->files, 0);
    return recorded;
}

bool intake_add(Intake *intake, const Evidence *evidence, const char *file, GError **error)
{
    g_array_append_vals(intake->batch, evidence, 1);
    g_ptr_array_add(intake->files, g_strdup(file));
    return intake->batch->len < BATCH || record_batch(intake, error);
}

bool intake_record(Intake *intake, GError **error)
{
    const Context *context = intake->context;
    return record_batch(intake, error) &&
           (intake->dry_run || ledger_match_evidence(context->ledger, context->key, error));
}

bool intake_flush(Intake *intake, GError **error)
{
    return intake_record(intake, error) && output_flush(intake->output, error);
}
