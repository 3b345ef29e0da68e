#include "provider/provider.h"

extern const Provider smtp_provider, aliyun_provider, tencent_provider, twilio_provider,
    dingtalk_provider, feishu_provider, slack_provider, wecom_provider, webhook_provider;

const RouteType *const PROVIDERS[] = {
    &smtp_provider.type,     &aliyun_provider.type,
    &tencent_provider.type,  &twilio_provider.type,
    &dingtalk_provider.type, &feishu_provider.type,
    &slack_provider.type,    &wecom_provider.type,
    &webhook_provider.type,  NULL,
};

const Provider *provider_of(const RouteType *type)
{
    return (const Provider *)type;
}
