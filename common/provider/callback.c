#include "provider/provider.h"
#include "provider/service.h"

#include <sodium.h>

const char *call_header(const Call *call, const char *name)
{
    for (const Pair *header = call->headers; header->name; header++)
        if (g_ascii_strcasecmp(header->name, name) == 0)
            return header->value;
    return NULL;
}

const Callback *callback_of(const Route *route)
{
    const MailService *service = mail_service_of(route);
    return service ? &service->callback : provider_of(route->type)->callback;
}

GPtrArray *callbacks_all(void)
{
    GPtrArray *all = g_ptr_array_new();
    for (const RouteType *const *type = PROVIDERS; *type; type++)
        if (provider_of(*type)->callback)
            g_ptr_array_add(all, (void *)provider_of(*type)->callback);
    for (const MailService *const *service = MAIL_SERVICES; *service; service++)
        g_ptr_array_add(all, (void *)&(*service)->callback);
    return all;
}

bool secret_equal(const char *ours, const char *theirs)
{
    if (!ours || !theirs)
        return false;
    /* Digests have one length, so the secret's own is not given away. */
    Digest left = KEY_DIGEST(NULL, "secret", ours), right = KEY_DIGEST(NULL, "secret", theirs);
    return sodium_memcmp(left.text, right.text, sizeof left.text) == 0;
}
