#include "provider/driver.h"

#include "net/smtp_session.h"

bool provider_probe(Config *config G_GNUC_UNUSED, const Route *route, GError **error)
{
    const Provider *provider = provider_of(route->type);
    if (!provider->probe)
        return provider->request ? http_reach(route, error) : smtp_probe(route, error);
    g_autoptr(Http) http = http_new(route);
    return provider->probe(&(Caller){route, http, http_call}, error);
}

Link *link_open(Config *config, const Route *route)
{
    const LinkType *type = provider_of(route->type)->request ? &http_link : &smtp_link;
    Link *link = type->open(route);
    *link = (Link){type, config_ref(config)};
    return link;
}

void link_send(Link *link, const Message *message)
{
    link->type->send(link, message);
}

LinkStatus link_advance(Link *link, Verdict *verdict)
{
    return link->type->advance(link, verdict);
}

LinkWait link_wait(const Link *link)
{
    return link->type->wait(link);
}

bool link_usable(const Link *link)
{
    return link->type->usable(link);
}

void link_close(Link *link)
{
    if (!link)
        return;
    Config *config = link->config;
    link->type->close(link);
    config_unref(config);
}
