#include "policy/contact.h"

static void address_clear(Address *address)
{
    g_free(address->text);
    g_free(address->folded);
}

void contact_clear(Contact *contact)
{
    g_clear_error(&contact->error);
    address_clear(&contact->email);
    address_clear(&contact->phone);
    g_free(contact->locale);
    g_free(contact->timezone);
    g_free(contact->version);
    *contact = (Contact){0};
}
