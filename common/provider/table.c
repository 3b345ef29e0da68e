#include "provider/provider.h"

extern const Provider smtp_provider, aliyun_provider, twilio_provider, webhook_provider;

const RouteType *const PROVIDERS[] = {
    &smtp_provider.type, &aliyun_provider.type, &twilio_provider.type, &webhook_provider.type, NULL,
};

const Provider *provider_of(const RouteType *type)
{
    return (const Provider *)type;
}
