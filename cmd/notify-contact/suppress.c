/* suppress and unsuppress: of a person's addresses, or of addresses as such. */
#include "commands.h"

#include "base/address.h"
#include "base/lines.h"
#include "base/redact.h"

enum { BATCH = 200 };

typedef struct {
    Context *context;
    bool suppress;
    GArray *addresses; /* of ListedAddress, not yet committed */
    Output *output;
} Batch;

static const char *result_word(bool suppress, const Suppression *before)
{
    if (suppress)
        return g_str_equal(before->cause, "manual") ? "unchanged" : "suppressed";
    return before->attempt_at ? "unsuppressed" : "unchanged";
}

static bool commit(const Batch *batch, GError **error)
{
    if (!ledger_suppress(batch->context->ledger, batch->addresses, batch->suppress, error))
        return false;
    for (guint i = 0; i < batch->addresses->len; i++) {
        const ListedAddress *listed = &g_array_index(batch->addresses, ListedAddress, i);
        output_record(batch->output,
                      json_pack("{so so so ss}", "tenant", json_text_or_null(listed->tenant),
                                "recipient", json_text_or_null(listed->recipient), "address",
                                json_text_or_null(listed->address), "result",
                                result_word(batch->suppress, &listed->suppression)));
    }
    g_array_set_size(batch->addresses, 0);
    return true;
}

static void add(GArray *addresses, const Person *person, const Digest *fingerprint, char *masked)
{
    ListedAddress listed = {*fingerprint, g_strdup(person->tenant), g_strdup(person->recipient),
                            .address = masked};
    g_array_append_val(addresses, listed);
}

static void add_contact(GArray *addresses, const Person *person, const Contact *contact)
{
    const Address *both[] = {&contact->email, &contact->phone};
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
        if (both[i]->text)
            add(addresses, person, &both[i]->fingerprint, mask_address(both[i]->text));
}

static bool add_address(const Batch *batch, const Person *person, const char *text, GError **error)
{
    const Context *context = batch->context;
    g_autofree char *address = strchr(text, '@')
                                   ? email_normalise(text, error)
                                   : phone_normalise(text, context->config->country_code, error);
    if (!address)
        return false;
    g_autofree char *folded = g_utf8_strdown(address, -1);
    Digest fingerprint = key_fingerprint(context->key, person->tenant, folded);
    add(batch->addresses, person, &fingerprint, mask_address(address));
    return true;
}

/* A line of either program's list, or one that gives addresses. The most exact member counts. */
static bool add_record(const Batch *batch, const json_t *record, GError **error)
{
    g_autofree char *tenant = json_id_text(json_object_get(record, "tenant"));
    g_autofree char *recipient = json_id_text(json_object_get(record, "recipient"));
    Person person = {tenant && *tenant ? tenant : asked_tenant(), recipient};
    if (asked.tenant && !g_str_equal(person.tenant, asked_tenant()))
        return fail(error, EX_DATAERR, "it is of another tenant than --tenant names");
    const char *known = json_string_value(json_object_get(record, "fingerprint"));
    if (known) {
        Digest fingerprint;
        if (g_strlcpy(fingerprint.text, known, sizeof fingerprint.text) !=
                sizeof fingerprint.text - 1 ||
            known[strspn(known, "0123456789abcdef")])
            return fail(error, EX_DATAERR, "its fingerprint is not one that list printed");
        const char *shown = json_string_value(json_object_get(record, "address"));
        add(batch->addresses, &person, &fingerprint,
            shown && !strchr(shown, '*') ? mask_address(shown) : g_strdup(shown));
        return true;
    }
    guint before = batch->addresses->len;
    for (const char *const *name = (const char *const[]){"address", "email", "phone", NULL}; *name;
         name++) {
        g_autofree char *text = json_id_text(json_object_get(record, *name));
        if (text && *text && !add_address(batch, &person, text, error))
            return false;
    }
    if (batch->addresses->len > before)
        return true;
    if (!recipient)
        return fail(error, EX_DATAERR, "it has no address, email, phone or recipient");
    g_auto(Contact) contact = {0};
    if (!look_up(batch->context, &person, &contact, error))
        return false;
    add_contact(batch->addresses, &person, &contact);
    return contact.lookup == LOOKUP_FOUND || fail_unknown(&person, contact.lookup, error);
}

/*
 * An address alone, or a row of an export. There the first cell that is a mail address or begins
 * with a plus counts: other digits may be an id, and later cells may quote the sender.
 */
static bool add_row(const Batch *batch, const char *line, GError **error)
{
    Person person = {asked_tenant(), NULL};
    g_auto(GStrv) cells = g_strsplit_set(line, ",;\t<>", -1);
    char *only = NULL;
    int filled = 0;
    for (char **each = cells; *each; each++) {
        char *cell = g_strstrip(*each);
        size_t length = strlen(cell);
        if (length > 1 && *cell == '"' && cell[length - 1] == '"') {
            cell[length - 1] = '\0';
            cell++;
        }
        if (strchr(cell, '@') || *cell == '+')
            return add_address(batch, &person, cell, error);
        filled += *cell != '\0';
        only = *cell ? cell : only;
    }
    if (filled > 1)
        return fail(error, EX_DATAERR,
                    "no cell has a mail address, or a number that begins with +");
    return !only || add_address(batch, &person, only, error);
}

static bool add_line(const Batch *batch, char *line, GError **error)
{
    if (*g_strstrip(line) != '{')
        return *line == '#' || add_row(batch, line, error);
    g_autoptr(json_t) record = json_parse(line, strlen(line), error);
    return record && add_record(batch, record, error);
}

static bool take_file(const Batch *batch, const char *path, GError **error)
{
    g_autoptr(Lines) lines = lines_open_sheet(path, NULL, error);
    if (!lines)
        return false;
    bool first = true;
    for (char *line; (line = lines_next(lines)); first = false) {
        g_autoptr(GError) problem = NULL;
        bool header = first && !strpbrk(line, "{@" G_CSET_DIGITS);
        if (!header && !add_line(batch, line, &problem) && problem->code != EX_DATAERR)
            return fail(error, problem->code, "%s", problem->message);
        if (problem)
            lines_reject(lines, "%s", problem->message);
        if ((batch->addresses->len >= BATCH || !lines_waiting(lines)) && !commit(batch, error))
            return false;
    }
    return commit(batch, error) && lines_finish(lines, error);
}

/* Anything but a mail address or a phone number is the name of a file. */
static bool take_argument(const Batch *batch, const char *word, GError **error)
{
    bool like_address = strchr(word, '@') || !word[strspn(word, "+-() " G_CSET_DIGITS)];
    if (!like_address || g_str_equal(word, "-") || g_file_test(word, G_FILE_TEST_EXISTS))
        return take_file(batch, word, error);
    return add_address(batch, &(Person){asked_tenant(), NULL}, word, error) && commit(batch, error);
}

static bool change_person(const Invocation *invocation, bool suppress, GError **error)
{
    Person person;
    g_auto(Contact) contact = {0};
    g_autoptr(Context) context = open_for_contact(invocation, &person, &contact, error);
    if (!context)
        return false;
    g_autoptr(GArray) addresses = listed_addresses_new();
    add_contact(addresses, &person, &contact);
    if (!ledger_suppress(context->ledger, addresses, suppress, error))
        return false;
    const char *result = "unchanged";
    for (guint i = 0; i < addresses->len && g_str_equal(result, "unchanged"); i++)
        result = result_word(suppress, &g_array_index(addresses, ListedAddress, i).suppression);
    return print_person(invocation, &person, json_pack("{ss}", "result", result), error);
}

static bool run(const Invocation *invocation, bool suppress, GError **error)
{
    if ((asked.recipient != NULL) == (invocation->argument_count > 0))
        return fail(error, EX_USAGE,
                    "name either addresses, or a file of them, or - for stdin; "
                    "or a person, with --recipient ID");
    if (asked.recipient)
        return change_person(invocation, suppress, error);
    g_autoptr(Context) context = context_open(invocation, NEED_KEY, error);
    if (!context)
        return false;
    g_autoptr(GArray) addresses = listed_addresses_new();
    g_autoptr(Output) output = output_new(invocation->format, NULL);
    Batch batch = {context, suppress, addresses, output};
    int status = EX_OK;
    for (char **word = invocation->arguments; *word; word++) {
        g_autoptr(GError) problem = NULL;
        if (take_argument(&batch, *word, &problem))
            continue;
        if (problem->code != EX_DATAERR)
            return fail(error, problem->code, "%s", problem->message);
        if (*problem->message)
            complain("argument %d: %s", (int)(word - invocation->arguments) + 1, problem->message);
        status = EX_DATAERR;
    }
    return output_flush(output, error) && (!status || fail_quietly(error, status));
}

static bool run_suppress(const Invocation *invocation, GError **error)
{
    return run(invocation, true, error);
}

static bool run_unsuppress(const Invocation *invocation, GError **error)
{
    return run(invocation, false, error);
}

const Command suppress_command = {
    .name = "suppress",
    .arguments = "[ADDRESS|FILE|-]...",
    .summary = "Send nothing to these addresses, whoever has them.",
    .example = "notify-contact suppress ann@example.com\nnotify-contact suppress bounces.csv",
    .options = {person_options, query_options},
    .run = run_suppress,
};

const Command unsuppress_command = {
    .name = "unsuppress",
    .arguments = "[ADDRESS|FILE|-]...",
    .summary = "Use addresses again after a bounce, a complaint or suppress.",
    .example = "notify-contact unsuppress --recipient u42\n"
               "notify-contact list --suppressed --since 2h | notify-contact unsuppress -",
    .options = {person_options, query_options},
    .run = run_unsuppress,
};
