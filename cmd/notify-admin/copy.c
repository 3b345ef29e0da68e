#include "ledger/copy.h"
#include "app/context.h"
#include "base/progress.h"
#include "ledger/install.h"
#include "provider/provider.h"

static char *to_option;

static void report(const Invocation *invocation, const Copying *copying, Ledger *target,
                   GError **error)
{
    if (!copying->moved && !copying->late && !copying->requests)
        return;
    g_autoptr(Output) output = output_new(invocation->format, NULL);
    output_record(output,
                  json_pack("{ss so sI sI sI sI}", "result", copying->moved ? "moved" : "forwarded",
                            "to", json_text_or_null(ledger_name(target)), "intents",
                            (json_int_t)copying->intents, "rows", (json_int_t)copying->rows, "late",
                            (json_int_t)copying->late, "requests", (json_int_t)copying->requests));
    if (output_flush(output, error) && copying->moved && invocation->format == FORMAT_TABLE)
        printf("\nThe two were compared, and only the copy can send. Next, change \"db\" and point "
               "the\napplication at the copy. Then run this again, with --db naming the old "
               "ledger: it\nbrings over whatever the application has enqueued there meanwhile.\n");
    if (copying->escaped)
        complain("note: %" PRId64 " texts were not UTF-8; each stray byte is now written as \\xNN",
                 copying->escaped);
}

static bool run(const Invocation *invocation, GError **error)
{
    if (!to_option || !*to_option)
        return fail(error, EX_USAGE, "say where to, as in --to postgresql://notify@db/shop");
    if (!dialect_for(to_option))
        return fail(error, EX_USAGE, "--to " NOT_A_DATABASE);
    g_autoptr(Context) context = context_open(invocation, NEED_LEDGER, error);
    g_autoptr(Config) config =
        context ? config_load(PROVIDERS, invocation->config, to_option, error) : NULL;
    if (!config)
        return false;
    if (g_str_equal(config->db, context->config->db))
        return fail(error, EX_USAGE, "--to names the ledger itself; name the old one with --db");
    /* After the move the target may have had a rekey, and then the source's key is gone. */
    if (!context_require(context, NEED_KEY, ledger_in_move(context->ledger) ? NULL : error) &&
        *error)
        return false;
    g_autoptr(Ledger) target = ledger_create(config, error);
    Copying copying = {0};
    bool copied = target && ledger_copy(context->ledger, target, context->key, &copying, error);
    progress_clear();
    if (copied)
        report(invocation, &copying, target, error);
    return !*error;
}

const Command copy_command = {
    .name = "copy",
    .summary = "Move the ledger to another database; run again, bring over what came late.",
    .example = "notify-admin copy --to postgresql://notify@db/shop",
    .options = {OPTIONS(TEXT_OPTION("to", &to_option, "URL|PATH", "The database to move to"))},
    .run = run,
};
