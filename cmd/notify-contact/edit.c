/* set, import, disable, enable and erase: the changes to the built-in contacts. */
#include "commands.h"
#include "import.h"

#include "base/progress.h"
#include "ledger/prune.h"

enum { IMPORT_BATCH = 500 };

static const char *const RESULTS[] = {
    [CHANGE_NONE] = "unchanged", [CHANGE_CREATED] = "created", [CHANGE_UPDATED] = "updated"};

static char *fields[FIELD_COUNT], *encoding;
static gboolean whole_tenant;

static const GOptionEntry field_options[] = {
    TEXT_OPTION("email", &fields[FIELD_EMAIL], "ADDRESS", "Their mail address; '' removes it"),
    TEXT_OPTION("phone", &fields[FIELD_PHONE], "NUMBER", "With + and its country, or national"),
    TEXT_OPTION("locale", &fields[FIELD_LOCALE], "TAG", "For mail templates, such as zh-CN"),
    TEXT_OPTION("timezone", &fields[FIELD_TIMEZONE], "ZONE", "For quiet hours, such as Asia/Tokyo"),
    G_OPTION_ENTRY_NULL,
};

#define CONTACTS_UNUSED                                                                            \
    "the configuration has a \"directory\" query, so the built-in contacts are not used"

static bool check_ids(const Ledger *ledger, const ContactChange *change, GError **error)
{
    return ledger_check_person(ledger, &(Person){change->tenant, change->recipient}, NULL, error);
}

static bool commit_one(Context *context, ContactChange *change, GError **error)
{
    return check_ids(context->ledger, change, error) &&
           ledger_change_contacts(context->ledger, change, 1, error) &&
           print_person(context->invocation, &(Person){change->tenant, change->recipient},
                        json_pack("{s:s}", "result", RESULTS[change->result]), error);
}

static bool run_set(const Invocation *invocation, GError **error)
{
    Person person;
    g_autoptr(Context) context = open_for_person(invocation, NEED_LEDGER, &person, error);
    if (!context)
        return false;
    if (context->config->directory)
        complain("warning: " CONTACTS_UNUSED);
    const char *texts[HEADING_COUNT] = {
        [HEADING_RECIPIENT] = person.recipient, [HEADING_TENANT] = person.tenant};
    memcpy(texts, fields, sizeof fields);
    ContactChange change;
    if (!change_parse(texts, context->config->country_code, &change, NULL, error))
        return false;
    bool done = commit_one(context, &change, error);
    contact_change_clear(&change);
    return done;
}

static bool commit_batch(Ledger *ledger, GArray *batch, int64_t *counts, GError **error)
{
    ContactChange *changes = (void *)batch->data;
    if (!ledger_change_contacts(ledger, changes, batch->len, error))
        return false;
    for (guint i = 0; i < batch->len; i++)
        counts[changes[i].result]++;
    g_array_set_size(batch, 0);
    return true;
}

static bool import_all(Ledger *ledger, Lines *lines, Roster *roster, int64_t *counts,
                       GError **error)
{
    g_autoptr(GArray) batch = g_array_new(FALSE, FALSE, sizeof(ContactChange));
    g_array_set_clear_func(batch, (GDestroyNotify)contact_change_clear);
    ContactChange change;
    for (int64_t done = 1; roster_next(roster, &change); done++) {
        g_autoptr(GError) unfit = NULL;
        if (check_ids(ledger, &change, &unfit)) {
            g_array_append_val(batch, change);
        } else {
            roster_reject(roster, unfit->message);
            contact_change_clear(&change);
        }
        if (batch->len < IMPORT_BATCH && lines_waiting(lines))
            continue;
        if (!commit_batch(ledger, batch, counts, error))
            return false;
        progress_show("contacts", done);
    }
    return commit_batch(ledger, batch, counts, error);
}

static bool print_counts(Format format, const int64_t *counts, int64_t rejected, GError **error)
{
    if (counts[CHANGE_CREATED] + counts[CHANGE_UPDATED] + counts[CHANGE_NONE] + rejected == 0)
        return true;
    g_autoptr(Output) output = output_new(format, NULL);
    output_record(output,
                  json_pack("{s:I, s:I, s:I, s:I}", "created", (json_int_t)counts[CHANGE_CREATED],
                            "updated", (json_int_t)counts[CHANGE_UPDATED], "unchanged",
                            (json_int_t)counts[CHANGE_NONE], "rejected", (json_int_t)rejected));
    return output_flush(output, error);
}

static bool run_import(const Invocation *invocation, GError **error)
{
    if (invocation->argument_count != 1)
        return fail(error, EX_USAGE, "name one file, or - for standard input");
    g_autofree char *tenant = value_id("tenant", asked_tenant(), error);
    g_autoptr(Context) context = tenant ? context_open(invocation, NEED_LEDGER, error) : NULL;
    if (!context)
        return false;
    if (context->config->directory)
        complain("warning: " CONTACTS_UNUSED);
    g_autoptr(Lines) lines = lines_open_sheet(invocation->arguments[0], encoding, error);
    if (!lines)
        return false;
    g_autoptr(Roster) roster = roster_new(lines, tenant, context->config->country_code);
    int64_t counts[G_N_ELEMENTS(RESULTS)] = {0};
    return import_all(context->ledger, lines, roster, counts, error) &&
           print_counts(invocation->format, counts, roster_rejected(roster), error) &&
           roster_finish(roster, error);
}

static bool switch_contact(const Invocation *invocation, Switch state, GError **error)
{
    Person person;
    g_autoptr(Context) context = open_for_person(invocation, NEED_LEDGER, &person, error);
    if (!context)
        return false;
    if (context->config->directory)
        return fail(error, EX_CONFIG,
                    CONTACTS_UNUSED "; change what it returns as \"disabled\", or use unsubscribe");
    g_auto(ContactRow) row = {0};
    ledger_read_contacts(context->ledger, &person, &row, 1);
    if (!ledger_check(context->ledger, error))
        return false;
    if (row.version == 0)
        return fail_unknown(&person, LOOKUP_NONE, error);
    g_auto(ContactChange) change = {g_strdup(person.tenant), g_strdup(person.recipient),
                                    .state = state};
    return commit_one(context, &change, error);
}

static bool run_disable(const Invocation *invocation, GError **error)
{
    return switch_contact(invocation, SWITCH_DISABLE, error);
}

static bool run_enable(const Invocation *invocation, GError **error)
{
    return switch_contact(invocation, SWITCH_ENABLE, error);
}

static bool check_whole_tenant(GError **error)
{
    if (asked.recipient)
        return fail(error, EX_USAGE, "give --recipient or --all, not both");
    if (!asked.tenant || !*asked.tenant)
        return fail(error, EX_USAGE, "--all erases a whole tenant; name it with --tenant");
    return true;
}

static bool run_erase(const Invocation *invocation, GError **error)
{
    if (whole_tenant && !check_whole_tenant(error))
        return false;
    Person person = {asked.tenant, NULL};
    g_autoptr(Context) context = whole_tenant
                                     ? context_open(invocation, NEED_LEDGER, error)
                                     : open_for_person(invocation, NEED_LEDGER, &person, error);
    g_autofree char *who = operator_name();
    Erasure erasure;
    if (!context || !ledger_erase(context->ledger, &person, who, &erasure, error))
        return false;
    if (context->config->directory)
        complain(
            "the application's own tables, which the \"directory\" query reads, are unchanged");
    else if (!erasure.removed && erasure.erased + erasure.cancelled == 0)
        complain("there was nothing to erase%s%s%s in the tenant \"%s\"",
                 whole_tenant ? "" : " of \"", whole_tenant ? "" : person.recipient,
                 whole_tenant ? "" : "\"", person.tenant);
    return print_person(invocation, &person,
                        json_pack("{s:b, s:I, s:I}", "removed", erasure.removed, "erased",
                                  (json_int_t)erasure.erased, "cancelled",
                                  (json_int_t)erasure.cancelled),
                        error);
}

const Command set_command = {
    .name = "set",
    .summary = "Add a contact, or change the given parts of one.",
    .example = "notify-contact set --recipient u42 --email ann@example.com --locale zh-CN",
    .options = {person_options, field_options},
    .run = run_set,
};

const Command import_command = {
    .name = "import",
    .arguments = "FILE|-",
    .summary = "Add or change many contacts, from CSV or JSON Lines.",
    .example = "notify-contact import --encoding gbk staff.csv",
    .options = {OPTIONS(
        TEXT_OPTION("tenant", &asked.tenant, "TENANT", "For rows that name none (default)"),
        TEXT_OPTION("encoding", &encoding, "NAME",
                    "If it is not UTF-8: gbk, cp1252, utf-16, ..."))},
    .run = run_import,
};

const Command disable_command = {
    .name = "disable",
    .summary = "Send a contact nothing, not even essential events.",
    .example = "notify-contact disable --recipient u42",
    .options = {person_options},
    .run = run_disable,
};

const Command enable_command = {
    .name = "enable",
    .summary = "Undo disable.",
    .example = "notify-contact enable --recipient u42",
    .options = {person_options},
    .run = run_enable,
};

const Command erase_command = {
    .name = "erase",
    .summary = "Remove a person's addresses and data, and cancel what waits.",
    .example = "notify-contact erase --recipient u42 --tenant acme\n"
               "notify-contact erase --tenant acme --all",
    .options = {person_options,
                OPTIONS(FLAG_OPTION("all", &whole_tenant, "Everybody in the tenant"))},
    .run = run_erase,
};
