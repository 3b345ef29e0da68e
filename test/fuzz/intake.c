/* The input is a file for notify-feedback: JSON Lines, an mbox or a log, as it begins. */
#include "fuzz.h"

#include "feedback/intake.h"
#include "ledger/install.h"

#include <stdlib.h>

static Context context;
static char *folder, *file;

static void remove_ledger(void)
{
    ledger_close(context.ledger);
    g_assert(unlink(file) == 0 && rmdir(folder) == 0);
}

static void make_ledger(void)
{
    folder = g_dir_make_tmp("fuzz-XXXXXX", NULL);
    file = g_build_filename(folder, "ledger.db", NULL);
    g_autofree char *text = g_strdup_printf("{'db':'%s'}", file);
    context.config = fixed_config(text);
    context.ledger = ledger_create(context.config, NULL);
    g_assert(context.ledger && ledger_install(context.ledger, &(SchemaChange){0}, NULL));
    g_assert(atexit(remove_ledger) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!context.ledger)
        make_ledger();
    InputReader *reader = size && *data == '{'   ? intake_read_json
                          : size && *data == 'F' ? intake_read_mail
                                                 : intake_read_postfix_log;
    g_autoptr(Intake) intake = intake_new(&context, FORMAT_JSON, false, true);
    g_autoptr(GError) error = NULL;
    g_assert(reader(intake, input_file(data, size), &error) || error->code == EX_DATAERR);
    g_assert(intake_flush(intake, NULL));
    intake->context = NULL;
    return 0;
}
