/* The keys that each provider adds to a route. */
#include "config/parts.h"

typedef enum {
    KIND_LINE,
    KIND_URL,
    KIND_ACCOUNT, /* no secret, but may be kept like one */
    KIND_SECRET,
    KIND_SECRETS, /* one, or a list; the member is a char ** */
} Kind;

typedef struct {
    const char *name;
    size_t offset;
    Kind kind;
    const char *example;      /* if the key is required */
    const char *variables[2]; /* where a main route looks for it instead */
} ProviderKey;

typedef struct {
    const char *name;
    Channel channel;
    Endpoint endpoint;
    void (*finish)(const Node *node, Route *route); /* for rules that span keys */
    ProviderKey keys[7];
} Provider;

static void finish_smtp(const Node *node, Route *route G_GNUC_UNUSED)
{
    bool password = member_given(node, "password");
    bool token = member_given(node, "oauth2_token");
    if (password && token)
        node_defect(node, "give \"password\" or \"oauth2_token\", not both");
    if (password || token)
        node_require(node, "username", "\"outbox\", to log in with");
    else if (member_given(node, "username"))
        node_defect(node, "\"username\" needs a \"password\" or an \"oauth2_token\"");
}

static void finish_aliyun(const Node *node, Route *route)
{
    /* The SDK's token is valid only with the SDK's key. */
    const char *id = route->aliyun.access_key_id;
    const char *token = g_getenv("ALIBABA_CLOUD_SECURITY_TOKEN");
    if (node->reading->resolving && !route->site && !member_given(node, "security_token") &&
        token && *token && id && g_strcmp0(id, g_getenv("ALIBABA_CLOUD_ACCESS_KEY_ID")) == 0)
        route->aliyun.security_token = g_strdup(token);

    char *name = route->aliyun.sign_name;
    if (!name)
        return;
    if (g_str_has_prefix(g_strstrip(name), "【") && g_str_has_suffix(name, "】")) {
        size_t bracket = strlen("【");
        route->aliyun.sign_name = g_strstrip(g_strndup(name + bracket, strlen(name) - 2 * bracket));
        g_free(name);
    }
    if (!*route->aliyun.sign_name)
        secret_problem(node, route, "\"sign_name\" is empty");
}

static void finish_twilio(const Node *node, Route *route G_GNUC_UNUSED)
{
    if (!member_given(node, "from") && !member_given(node, "messaging_service_sid"))
        node_defect(node, "needs \"from\" or \"messaging_service_sid\"");
}

static const char *const SMTP_SCHEMES[] = {"smtp", "smtps", NULL};
static const char *const HTTP_SCHEMES[] = {"http", "https", NULL};

#define AT(member) .offset = offsetof(Route, member)
#define SOME_SECRET "{\"sealed\": ...} from \"notify-admin seal\""

/* clang-format off */
static const Provider PROVIDERS[] = {
    [PROVIDER_SMTP] = {"smtp", CHANNEL_MAIL,
        {SMTP_SCHEMES, .example_url = "\"smtp://relay.example.com:587\""}, finish_smtp, {
        {"from", AT(smtp.from), KIND_LINE, .example = "\"Shop <noreply@example.com>\""},
        {"reply_to", AT(smtp.reply_to), KIND_LINE},
        {"return_path", AT(smtp.return_path), KIND_LINE},
        {"username", AT(smtp.username), KIND_ACCOUNT},
        {"password", AT(smtp.password), KIND_SECRET},
        {"oauth2_token", AT(smtp.oauth2_token), KIND_SECRET}}},
    [PROVIDER_ALIYUN] = {"aliyun", CHANNEL_SMS,
        {HTTP_SCHEMES, .default_url = "https://dysmsapi.aliyuncs.com"}, finish_aliyun, {
        {"access_key_id", AT(aliyun.access_key_id), KIND_ACCOUNT, "\"LTAI...\"",
            {"ALIYUN_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_ID"}},
        {"access_key_secret", AT(aliyun.access_key_secret), KIND_SECRET, SOME_SECRET,
            {"ALIYUN_ACCESS_KEY_SECRET", "ALIBABA_CLOUD_ACCESS_KEY_SECRET"}},
        {"security_token", AT(aliyun.security_token), KIND_SECRET},
        {"sign_name", AT(aliyun.sign_name), KIND_ACCOUNT, "\"Shop\", as approved",
            {"ALIYUN_SMS_SIGN_NAME"}}}},
    [PROVIDER_TWILIO] = {"twilio", CHANNEL_SMS,
        {HTTP_SCHEMES, .default_url = "https://api.twilio.com"}, finish_twilio, {
        {"account_sid", AT(twilio.account_sid), KIND_ACCOUNT, .example = "\"AC...\""},
        {"auth_token", AT(twilio.auth_token), KIND_SECRET, .example = SOME_SECRET},
        {"from", AT(twilio.from), KIND_LINE},
        {"messaging_service_sid", AT(twilio.messaging_service_sid), KIND_LINE},
        {"status_callback", AT(twilio.status_callback), KIND_URL}}},
    [PROVIDER_WEBHOOK] = {"webhook", CHANNEL_WEBHOOK,
        {HTTP_SCHEMES, .example_url = "\"https://erp.example.com/hook\""}, NULL, {
        {"secret", AT(webhook.secrets), KIND_SECRETS, .example = SOME_SECRET}}},
};
/* clang-format on */

const char *provider_name(ProviderKind provider)
{
    return PROVIDERS[provider].name;
}

bool provider_parse(const char *name, ProviderKind *provider)
{
    for (size_t i = 0; i < G_N_ELEMENTS(PROVIDERS); i++)
        if (g_strcmp0(name, PROVIDERS[i].name) == 0) {
            *provider = (ProviderKind)i;
            return true;
        }
    return false;
}

Channel provider_channel(ProviderKind provider)
{
    return PROVIDERS[provider].channel;
}

const Endpoint *provider_endpoint(ProviderKind provider)
{
    return &PROVIDERS[provider].endpoint;
}

bool provider_read(const Node *route_node, Route *route)
{
    Node node = node_member(route_node, "provider");
    const char *name = node_require(route_node, "provider", "\"smtp\"") ? node_line(&node) : NULL;
    if (provider_parse(name, &route->provider)) {
        route->channel = provider_channel(route->provider);
        return true;
    }
    const char *names[G_N_ELEMENTS(PROVIDERS) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(PROVIDERS); i++)
        names[i] = PROVIDERS[i].name;
    if (name)
        node_unknown(&node, "provider", name, names);
    return false;
}

void provider_add_keys(ProviderKind provider, GPtrArray *known)
{
    for (const ProviderKey *key = PROVIDERS[provider].keys; key->name; key++)
        g_ptr_array_add(known, (char *)key->name);
}

static char **text_of(Route *route, const ProviderKey *key)
{
    return &G_STRUCT_MEMBER(char *, route, key->offset);
}

static char ***list_of(Route *route, const ProviderKey *key)
{
    return &G_STRUCT_MEMBER(char **, route, key->offset);
}

static char *from_environment(const Node *node, Route *route, const ProviderKey *key)
{
    if (!node->reading->resolving)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(key->variables) && key->variables[i]; i++) {
        const char *value = g_getenv(key->variables[i]);
        if (value && !text_is_blank(value))
            return g_strstrip(g_strdup(value));
    }
    g_autofree char *cause =
        g_strdup_printf("not given, and the environment variable %s is not set", key->variables[0]);
    secret_problem(node, route, cause);
    return NULL;
}

static char **read_secrets(const Node *list, Route *route)
{
    g_autoptr(GStrvBuilder) secrets = g_strv_builder_new();
    if (json_is_array(list->value) && node_item_count(list) == 0)
        node_defect(list, "the list needs at least one secret");
    for (size_t i = 0; i < node_item_count(list); i++) {
        Node item = node_item(list, i);
        g_autofree char *secret = secret_read(&item, route);
        if (secret)
            g_strv_builder_add(secrets, secret);
        else if (json_is_array(list->value) && json_is_string(item.value) &&
                 text_is_blank(json_string_value(item.value)))
            node_defect(&item, "is blank");
    }
    return g_strv_builder_end(secrets);
}

static void read_key(const Node *route_node, Route *route, const ProviderKey *key)
{
    Node node = node_member(route_node, key->name);
    if (key->variables[0] && !route->site && !member_given(route_node, key->name)) {
        *text_of(route, key) = from_environment(&node, route, key);
        return;
    }
    if (key->example)
        node_require(route_node, key->name, key->example);
    switch (key->kind) {
    case KIND_LINE:
        *text_of(route, key) = member_line(route_node, key->name);
        break;
    case KIND_URL: {
        g_autoptr(GUri) url = url_read(&node, HTTP_SCHEMES, !node.reading->in_settings);
        *text_of(route, key) = url ? member_line(route_node, key->name) : NULL;
        break;
    }
    case KIND_ACCOUNT:
        *text_of(route, key) = account_read(&node, route);
        break;
    case KIND_SECRET:
        *text_of(route, key) = secret_read(&node, route);
        break;
    case KIND_SECRETS:
        *list_of(route, key) = read_secrets(&node, route);
        break;
    }
}

void provider_read_keys(const Node *route_node, Route *route, GStrvBuilder *hidden)
{
    const Provider *provider = &PROVIDERS[route->provider];
    for (const ProviderKey *key = provider->keys; key->name; key++)
        read_key(route_node, route, key);
    if (provider->finish)
        provider->finish(route_node, route);
    for (const ProviderKey *key = provider->keys; key->name; key++)
        if (key->kind == KIND_SECRETS)
            g_strv_builder_addv(hidden, (const char **)*list_of(route, key));
        else if (key->kind == KIND_SECRET && *text_of(route, key))
            g_strv_builder_add(hidden, *text_of(route, key));
}

void provider_add_accounts(Route *route, GPtrArray *values)
{
    for (const ProviderKey *key = PROVIDERS[route->provider].keys; key->name; key++)
        if (key->kind == KIND_ACCOUNT)
            g_ptr_array_add(values, *text_of(route, key) ? *text_of(route, key) : "");
}

void provider_clear_keys(Route *route)
{
    for (const ProviderKey *key = PROVIDERS[route->provider].keys; key->name; key++)
        if (key->kind == KIND_SECRETS)
            g_strfreev(*list_of(route, key));
        else
            g_free(*text_of(route, key));
}
