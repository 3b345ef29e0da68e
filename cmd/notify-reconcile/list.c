#include "commands.h"
#include "filters.h"
#include "records.h"

#include "app/context.h"
#include "base/file.h"
#include "base/progress.h"

#include <unistd.h>

static bool run_list(const Invocation *invocation, GError **error)
{
    g_auto(Filter) filter = {0};
    if (!filter_from_options(&filter, error))
        return false;
    g_autoptr(Context) context = context_open(invocation, NEED_LEDGER, error);
    if (!context)
        return false;

    Millis now = db_now(context->ledger->db);
    g_autoptr(Output) output = listing_new(invocation->format);
    g_autoptr(Search) search = search_new(context->ledger, &filter);
    bool progress = !fd_is_pipe(STDOUT_FILENO); /* else a pager may own the screen */
    int64_t found = 0;
    for (GPtrArray *page; !output_failed(output) && (page = search_next(search));) {
        for (guint i = 0; i < page->len; i++)
            output_record(output, listing_record(page->pdata[i], invocation->format, now));
        found += page->len;
        if (progress)
            progress_show("intents found", found);
    }
    if (!db_check(context->ledger->db, error))
        return false;
    if (!found)
        filter_doubt_event(&filter, context->config);
    return output_flush(output, error);
}

const Command list_command = {
    .name = "list",
    .summary = "Print the intents that pass every filter, oldest first.",
    .example = "notify-reconcile list --state failed,expired --since 24h",
    .options = {scope_options, detail_options},
    .run = run_list,
};
