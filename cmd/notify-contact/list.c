/* list: the built-in contacts, or the suppressed addresses of any directory. */
#include "commands.h"

static gboolean suppressed;
static char *since_option;

static bool in_tenant(const char *tenant)
{
    return !asked.tenant || g_strcmp0(asked.tenant, tenant) == 0;
}

static bool print_contact(const Person *person, const ContactRow *row, void *output)
{
    if (!in_tenant(person->tenant))
        return true;
    json_t *record = json_pack("{so so}", "tenant", json_text_or_null(person->tenant), "recipient",
                               json_text_or_null(person->recipient));
    for (int field = 0; field < FIELD_COUNT; field++)
        json_object_set_new(record, FIELD_NAMES[field], json_text_or_null(row->fields[field]));
    json_object_set_new(record, "disabled", json_boolean(row->disabled));
    output_record(output, record);
    return !output_failed(output);
}

static json_t *suppressed_record(const ListedAddress *listed)
{
    int64_t intent = listed->suppression.intent;
    return json_pack(
        "{so so so ss so so ss}", "tenant", json_text_or_null(listed->tenant), "recipient",
        json_text_or_null(listed->recipient), "address", json_text_or_null(listed->address),
        "cause", listed->suppression.cause, "since", json_time_or_null(listed->since), "intent",
        intent ? json_integer(intent) : json_null(), "fingerprint", listed->fingerprint.text);
}

static void print_suppressed(Ledger *ledger, Millis since, Output *output)
{
    Digest after = {""};
    for (bool more = true; more && !output_failed(output);) {
        g_autoptr(GArray) page = ledger_list_suppressed(ledger, since, &after);
        more = page->len > 0;
        for (guint i = 0; i < page->len; i++) {
            const ListedAddress *listed = &g_array_index(page, ListedAddress, i);
            after = listed->fingerprint;
            if (in_tenant(listed->tenant))
                output_record(output, suppressed_record(listed));
        }
    }
}

static bool run_list(const Invocation *invocation, GError **error)
{
    static const char *const columns[] = {"tenant", "recipient", "address", "cause",
                                          "since",  "intent",    NULL};
    Millis since = 0;
    if (since_option && !suppressed)
        return fail(error, EX_USAGE, "--since goes with --suppressed; a contact has no date");
    g_autoptr(Context) context = context_open(invocation, NEED_LEDGER, error);
    if (!context || !option_time("since", since_option, &since, error))
        return false;
    if (!suppressed && context->config->directory)
        return fail(error, EX_USAGE,
                    "the contacts are the application's, by the \"directory\" "
                    "query; only --suppressed can be listed here");
    g_autoptr(Output) output = output_new(invocation->format, suppressed ? columns : NULL);
    if (suppressed)
        print_suppressed(context->ledger, since, output);
    else
        ledger_each_contact(context->ledger, print_contact, output);
    return ledger_check(context->ledger, error) && output_flush(output, error);
}

const Command list_command = {
    .name = "list",
    .summary = "Print the contacts, or the addresses that are suppressed.",
    .example = "notify-contact list --suppressed --since 2h | notify-contact unsuppress -",
    .options = {OPTIONS(
        FLAG_OPTION("suppressed", &suppressed, "The suppressed addresses, masked"),
        TEXT_OPTION("since", &since_option, "TIME", "Only those suppressed from then on"),
        TEXT_OPTION("tenant", &asked.tenant, "TENANT", "Only this tenant's"))},
    .run = run_list,
};
