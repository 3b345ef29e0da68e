#include "commands.h"
#include "filters.h"
#include "records.h"

#include "dispatch/outbox.h"

static bool run_list(const Invocation *invocation, GError **error)
{
    g_auto(Filter) filter = {0};
    if (!filter_from_options(&filter, error))
        return false;
    g_autoptr(Outbox) outbox = outbox_open(invocation, NEED_LEDGER, error);
    if (!outbox)
        return false;

    Millis now = db_now(outbox->ledger->db);
    g_autoptr(Output) output = listing_new(invocation->format);
    g_autoptr(Search) search = search_new(outbox->ledger, &filter);
    for (GPtrArray *page; !output_failed(output) && (page = search_next(search));)
        for (guint i = 0; i < page->len; i++)
            output_record(output, listing_record(page->pdata[i], invocation->format, now));
    return db_check(outbox->ledger->db, error) && output_flush(output, error);
}

const Command list_command = {
    .name = "list",
    .summary = "Print the intents that pass every filter, oldest first.",
    .example = "notify-reconcile list --state failed,expired --since 24h",
    .options = {scope_options, detail_options},
    .run = run_list,
};
