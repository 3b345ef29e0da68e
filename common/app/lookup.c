/* Makes a Contact of a built-in one, or of a row of the directory query. */
#include "app/context.h"

#include "app/columns.h"
#include "base/address.h"
#include "ledger/contacts.h"

#include <inttypes.h>

#define QUERIES_FOR (SECOND / 5)

enum { ROW_VERSION_DIGITS = 12 };

typedef struct {
    const Context *context;
    const char *query;
    bool columns_checked;
    const GError *outage; /* spares the rest of the batch the same wait */
} ContactSearch;

static Address make_address(const ContactSearch *batch, const char *tenant, char *normalised)
{
    if (!normalised)
        return (Address){.status = ADDRESS_BAD};
    char *folded = g_str_is_ascii(normalised) ? g_ascii_strdown(normalised, -1)
                                              : g_utf8_strdown(normalised, -1);
    return (Address){ADDRESS_USABLE, normalised, folded,
                     key_fingerprint(batch->context->key, tenant, folded)};
}

/* A number may have been suppressed with its trunk prefix in, as +52 1 55... or +353 085... */
static void match_old_suppression(const Context *context, const char *tenant, const char *given,
                                  Address *phone)
{
    if (!phone->text || g_str_equal(given, phone->text))
        return;
    g_autofree char *written = phone_as_written(given);
    if (!written || g_str_equal(written, phone->text))
        return;
    Digest fingerprint = key_fingerprint(context->key, tenant, written);
    if (ledger_read_suppression(context->ledger, &fingerprint).attempt_at)
        phone->fingerprint = fingerprint;
}

static void fill(const ContactSearch *batch, const char *tenant, const ContactRow *entry,
                 Contact *contact)
{
    const char *email = entry->fields[FIELD_EMAIL];
    const char *phone = entry->fields[FIELD_PHONE];
    contact->lookup = LOOKUP_FOUND;
    if (email)
        contact->email = make_address(batch, tenant, email_normalise(email, NULL));
    if (phone) {
        contact->phone = make_address(
            batch, tenant, phone_normalise(phone, batch->context->config->country_code, NULL));
        match_old_suppression(batch->context, tenant, phone, &contact->phone);
    }
    contact->locale = g_strdup(entry->fields[FIELD_LOCALE]);
    contact->timezone = g_strdup(entry->fields[FIELD_TIMEZONE]);
    contact->disabled = entry->disabled;
}

static void find_built_in(const ContactSearch *batch, const IntentKey *const *keys,
                          Contact *contacts, size_t count)
{
    g_autofree Person *people = g_new(Person, count);
    g_autofree ContactRow *rows = g_new(ContactRow, count);
    for (size_t i = 0; i < count; i++)
        people[i] = (Person){keys[i]->tenant, keys[i]->recipient};
    ledger_read_contacts(batch->context->ledger, people, rows, count);
    for (size_t i = 0; i < count; i++) {
        if (rows[i].version > 0) {
            fill(batch, keys[i]->tenant, &rows[i], &contacts[i]);
            contacts[i].version = g_strdup_printf("%" PRId64, rows[i].version);
        }
        contact_row_clear(&rows[i]);
    }
}

/* Applications keep a flag or the time of disabling, so whatever does not say no says yes. */
static bool says_yes(const char *text)
{
    static const char *const NO[] = {"0", "false", "f", "no", "n", "off"};
    for (size_t i = 0; text && i < G_N_ELEMENTS(NO); i++)
        if (g_ascii_strcasecmp(text, NO[i]) == 0)
            return false;
    return text != NULL;
}

static void fill_from_row(const ContactSearch *batch, const char *tenant, json_t *row,
                          Contact *contact)
{
    g_autofree char *disabled = column_text(row, "disabled");
    g_auto(ContactRow) entry = {.disabled = says_yes(disabled)};
    const char *parts[FIELD_COUNT + 2] = {"entry"};
    for (int field = 0; field < FIELD_COUNT; field++) {
        entry.fields[field] = column_text(row, FIELD_NAMES[field]);
        parts[field + 1] = entry.fields[field] ? entry.fields[field] : "";
    }
    fill(batch, tenant, &entry, contact);
    contact->version = g_strndup(key_digest(batch->context->key, parts).text, ROW_VERSION_DIGITS);
}

static bool check_columns(ContactSearch *batch, json_t *row, GError **error)
{
    if (batch->columns_checked)
        return true;
    g_autofree const char **columns = json_names(row);
    batch->columns_checked = columns_check_directory(columns, batch->context->config, error);
    return batch->columns_checked;
}

static void find_by_query(ContactSearch *batch, const IntentKey *key, json_t *answer,
                          Contact *contact)
{
    const Config *config = batch->context->config;
    /* SQLite casts '' to 0, which may be somebody's id. */
    if (!*key->recipient && db_sql_binds(batch->query, "recipient"))
        return;
    if (batch->outage) {
        *contact = (Contact){.lookup = LOOKUP_FAILED, .error = g_error_copy(batch->outage)};
        return;
    }
    g_autoptr(json_t) row = NULL;
    GError **error = &contact->error;
    contact->lookup = app_row(batch->context->app, config, batch->query, key, answer, &row, error);
    if (row && check_columns(batch, row, error))
        fill_from_row(batch, key->tenant, row, contact);
    if (!contact->error)
        return;
    /* "u42" is nobody in a table of integers. */
    bool mistyped = contact->error->code == EX_DATAERR;
    contact->lookup = mistyped ? LOOKUP_NONE : LOOKUP_FAILED;
    g_prefix_error(error, "the directory query%s: ",
                   mistyped ? " finds nobody by an id of the wrong type" : "");
    if (!mistyped && contact->error->code != EX_CONFIG)
        batch->outage = contact->error;
}

bool context_lookup(const Context *context, const IntentKey *const *keys, Contact *contacts,
                    size_t count, GError **error)
{
    if (count == 0)
        return true;
    memset(contacts, 0, count * sizeof *contacts);
    const Config *config = context->config;
    const Event *event = config_event(config, keys[0]->event);
    if (event && event->incomplete) {
        for (size_t i = 0; i < count; i++) {
            contacts[i].lookup = LOOKUP_FAILED;
            fail(&contacts[i].error, EX_CONFIG, "%s", event->incomplete);
        }
        return true;
    }
    ContactSearch batch = {context, .query = config_directory(config, keys[0]->event)};
    if (batch.query) {
        g_autoptr(json_t) answers = app_ask_ahead(context->app, config, batch.query, keys, count);
        Millis began = clock_steady();
        for (size_t i = 0; i < count; i++) {
            contacts[i].unasked =
                i > 0 && !answers && !batch.outage && clock_steady() - began > QUERIES_FOR;
            if (!contacts[i].unasked)
                find_by_query(&batch, keys[i], json_array_get(answers, i), &contacts[i]);
        }
    } else {
        find_built_in(&batch, keys, contacts, count);
    }
    ledger_read_consent(context->ledger, keys, contacts, count);
    if (ledger_check(context->ledger, error))
        return true;
    for (size_t i = 0; i < count; i++)
        contact_clear(&contacts[i]);
    return false;
}
