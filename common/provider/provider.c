#include "provider/driver.h"

const Driver *driver_of(const Route *route)
{
    static const Driver *const drivers[] = {
        [PROVIDER_SMTP] = &smtp_driver,
        [PROVIDER_ALIYUN] = &aliyun_driver,
        [PROVIDER_TWILIO] = &twilio_driver,
        [PROVIDER_WEBHOOK] = &webhook_driver,
    };
    return drivers[route->provider];
}

Message *message_compose(const Draft *draft, GError **error)
{
    g_autoptr(Message) message = g_new0(Message, 1);
    if (!driver_of(draft->route)->compose(draft, message, error))
        return NULL;
    message->address = g_strdup(draft->address);
    message->attempt_token = g_strdup(draft->attempt_token);
    message->data = json_incref((json_t *)draft->data);
    if (!message->message_id)
        message->message_id = g_strdup(draft->token);
    return g_steal_pointer(&message);
}

void message_free(Message *message)
{
    if (!message)
        return;
    g_free(message->address);
    g_free(message->message_id);
    g_free(message->attempt_token);
    g_free(message->template);
    g_free(message->sender);
    g_free(message->subject);
    if (message->body)
        g_string_free(message->body, true);
    json_decref(message->data);
    g_free(message);
}

void provider_check(const Route *route, GPtrArray *defects)
{
    if (driver_of(route)->check)
        driver_of(route)->check(route, defects);
}

bool provider_probe(Config *config G_GNUC_UNUSED, const Route *route, GError **error)
{
    return driver_of(route)->probe(route, error);
}

Link *link_open(Config *config, const Route *route)
{
    const LinkType *type = driver_of(route)->link;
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
