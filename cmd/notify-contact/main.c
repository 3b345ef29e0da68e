/* The table of subcommands, and how they all find the person that the options name. */
#include "commands.h"

#include "base/text.h"

PersonOptions asked;

const GOptionEntry person_options[] = {
    TEXT_OPTION("recipient", &asked.recipient, "ID", "The person, as intents name them"),
    TEXT_OPTION("tenant", &asked.tenant, "TENANT", "Their tenant (default)"),
    G_OPTION_ENTRY_NULL,
};

const GOptionEntry event_options[] = {
    TEXT_OPTION("event", &asked.event, "EVENT", "For this event alone"),
    G_OPTION_ENTRY_NULL,
};

const GOptionEntry query_options[] = {
    TEXT_OPTION("event", &asked.event, "EVENT", "For a directory query that binds :event"),
    G_OPTION_ENTRY_NULL,
};

const char *asked_tenant(void)
{
    return asked.tenant && *asked.tenant ? asked.tenant : "default";
}

static bool check_asked_event(const Config *config, GError **error)
{
    if (!asked.event || config_event(config, asked.event))
        return true;
    g_autofree const char **names = table_names(config->events);
    const char *likely = word_nearest(names, asked.event);
    if (likely)
        return fail(error, EX_DATAERR, "--event: unknown event \"%s\"; did you mean \"%s\"?",
                    asked.event, likely);
    return fail(error, EX_DATAERR, "--event: the configuration has no event \"%s\"", asked.event);
}

bool look_up(Context *context, const Person *person, Contact *contact, GError **error)
{
    IntentKey key = {.tenant = (char *)person->tenant,
                     .event = asked.event ? asked.event : "",
                     .object = "",
                     .version = "1",
                     .recipient = (char *)person->recipient};
    const IntentKey *keys[] = {&key};
    if (!context_lookup(context, keys, contact, 1, error))
        return false;
    return !contact->error || fail(error, contact->error->code, "%s", contact->error->message);
}

bool fail_unknown(const Person *person, Lookup lookup, GError **error)
{
    const char *why = "";
    if (lookup == LOOKUP_OTHER_TENANT)
        why = ": the directory query does not bind :tenant, so it serves \"default\" alone";
    if (lookup == LOOKUP_AMBIGUOUS)
        why = ": the directory query returns more than one row for it";
    return fail(error, EX_DATAERR, "no contact \"%s\" in the tenant \"%s\"%s", person->recipient,
                person->tenant, why);
}

Context *open_for_person(const Invocation *invocation, ContextNeeds needs, Person *person,
                         GError **error)
{
    *person = (Person){asked_tenant(), asked.recipient};
    if (!asked.recipient || !*asked.recipient) {
        fail(error, EX_USAGE, "name the person with --recipient ID");
        return NULL;
    }
    g_autoptr(Context) context = context_open(invocation, needs, error);
    return context && check_asked_event(context->config, error) ? g_steal_pointer(&context) : NULL;
}

Context *open_for_contact(const Invocation *invocation, Person *person, Contact *contact,
                          GError **error)
{
    g_autoptr(Context) context = open_for_person(invocation, NEED_KEY, person, error);
    bool found = context && look_up(context, person, contact, error) &&
                 (contact->lookup == LOOKUP_FOUND || fail_unknown(person, contact->lookup, error));
    return found ? g_steal_pointer(&context) : NULL;
}

bool print_person(const Invocation *invocation, const Person *person, json_t *members,
                  GError **error)
{
    json_t *record = json_pack("{s:o, s:o}", "tenant", json_text_or_null(person->tenant),
                               "recipient", json_text_or_null(person->recipient));
    json_object_update_new(record, members);
    g_autoptr(Output) output = output_new(invocation->format, NULL);
    output_record(output, record);
    return output_flush(output, error);
}

int main(int argc, char **argv)
{
    static const Command *const commands[] = {
        &set_command,      &import_command,      &show_command,        &disable_command,
        &enable_command,   &unsubscribe_command, &resubscribe_command, &list_command,
        &suppress_command, &unsuppress_command,  &erase_command,       NULL};
    static const Program program = {
        .name = "notify-contact",
        .summary = "Keep the directory: who has which address, and who must not be written to.",
        .commands = commands,
    };
    return program_main(&program, argc, argv);
}
