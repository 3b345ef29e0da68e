/* The subcommands, and the options by which they name a person. */
#pragma once

#include "app/context.h"
#include "ledger/contacts.h"

extern const Command set_command, import_command, show_command, disable_command, enable_command,
    unsubscribe_command, resubscribe_command, list_command, suppress_command, unsuppress_command,
    erase_command;

typedef struct {
    char *recipient, *tenant, *event;
} PersonOptions;

extern PersonOptions asked;
extern const GOptionEntry person_options[], event_options[], query_options[];

/* That of --tenant, or the default one. */
const char *asked_tenant(void);

/* Opens the context for the person that the options name. Checks --recipient and --event. */
Context *open_for_person(const Invocation *invocation, ContextNeeds needs, Person *person,
                         GError **error);

/* The directory's view of the person, who need not be in it. Fails if the query does. */
bool look_up(Context *context, const Person *person, Contact *contact, GError **error);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Contact, contact_clear)

/* Says why the directory has no such person, and fails with EX_DATAERR. */
bool fail_unknown(const Person *person, Lookup lookup, GError **error);

/* Opens the context and finds the person asked for, who must be in the directory. */
Context *open_for_contact(const Invocation *invocation, Person *person, Contact *contact,
                          GError **error);

/* Prints one record: the person's tenant and recipient, then `members`, which it takes. */
bool print_person(const Invocation *invocation, const Person *person, json_t *members,
                  GError **error);
