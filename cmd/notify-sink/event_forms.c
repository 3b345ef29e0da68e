/* What each service's calls look like. In a body, ' stands for ". */
#include "events.h"

#include <openssl/pem.h>

static char *now_in_seconds(void)
{
    return g_strdup_printf("%" PRId64, clock_wall() / SECOND);
}

static void wrap_for_sns(Post *post)
{
    g_autoptr(json_t) envelope =
        json_pack("{ss ss ss}", "Type", "Notification", "TopicArn",
                  "arn:aws:sns:us-east-1:111122223333:notify", "Message", post->body->str);
    g_autofree char *text = json_text(envelope);
    g_string_assign(post->body, text);
}

/* The key is the name of a PEM file. */
static void sign_for_sendgrid(Post *post)
{
    g_autofree char *time = now_in_seconds();
    g_autofree char *text = g_strconcat(time, post->body->str, NULL);
    BIO *file = BIO_new_file(post->key, "r");
    EVP_PKEY *key = file ? PEM_read_bio_PrivateKey(file, NULL, NULL, "") : NULL;
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    guchar bytes[128];
    size_t size = sizeof bytes;
    if (key && signer && EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
        EVP_DigestSign(signer, bytes, &size, (const guchar *)text, strlen(text)) == 1) {
        g_autofree char *signature = g_base64_encode(bytes, size);
        g_string_append_printf(post->headers,
                               "X-Twilio-Email-Event-Webhook-Timestamp: %s\r\n"
                               "X-Twilio-Email-Event-Webhook-Signature: %s\r\n",
                               time, signature);
    } else {
        complain("%s: not a PEM file with a private P-256 key", post->key);
    }
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(key);
    BIO_free(file);
    OPENSSL_thread_stop(); /* a pool's thread may outlast libcrypto's clean-up at exit */
}

static void sign_for_mailgun(Post *post)
{
    g_autofree char *time = now_in_seconds(), *nonce = g_uuid_string_random();
    g_autofree char *text = g_strconcat(time, nonce, NULL);
    g_autofree char *signature = g_compute_hmac_for_string(
        G_CHECKSUM_SHA256, (const guchar *)post->key, strlen(post->key), text, -1);
    g_autofree char *member = g_strdup_printf(
        "\"signature\":{\"timestamp\":\"%s\",\"token\":\"%s\",\"signature\":\"%s\"},", time, nonce,
        signature);
    g_string_insert(post->body, 1, member);
}

static void sign_for_resend(Post *post)
{
    gsize size = 0;
    const char *mark = strchr(post->key, '_');
    g_autofree guchar *key = g_base64_decode(mark ? mark + 1 : post->key, &size);
    g_autofree char *time = now_in_seconds(), *id = g_uuid_string_random();
    g_autofree char *text = g_strjoin(".", id, time, post->body->str, NULL);
    g_autofree char *signature = hmac_base64(G_CHECKSUM_SHA256, key, size, text);
    g_string_append_printf(post->headers,
                           "svix-id: %s\r\nsvix-timestamp: %s\r\nsvix-signature: v1,%s\r\n", id,
                           time, signature);
}

/* The form's fields are in order already. */
static void sign_for_twilio(Post *post)
{
    g_autoptr(GString) fields = g_string_new(post->body->str);
    g_string_replace(fields, "&", "", 0);
    g_string_replace(fields, "=", "", 0);
    g_autofree char *plain = g_uri_unescape_string(fields->str, NULL);
    g_autofree char *text = g_strconcat(post->url, plain, NULL);
    g_autofree char *signature = hmac_base64(G_CHECKSUM_SHA1, post->key, strlen(post->key), text);
    g_string_append_printf(post->headers, "X-Twilio-Signature: %s\r\n", signature);
}

const EventForm event_forms[] = {
    {"ses", "X-SES-MESSAGE-TAGS:",
     "{$NEWS,'mail':{'messageId':'$ID','destination':['$TO'],'tags':{'notify':['$TOKEN']}}}",
     "'eventType':'Send'", "'eventType':'Delivery'",
     "'eventType':'Bounce','bounce':{'bounceType':'Permanent','bounceSubType':'General',"
     "'bouncedRecipients':[{'emailAddress':'$TO','diagnosticCode':'smtp; $WORDS'}]}",
     .wrap = wrap_for_sns},
    {"sendgrid",
     "X-SMTPAPI:", "[{$NEWS,'email':'$TO','sg_message_id':'$ID.recvd-1.0','notify':'$TOKEN'}]\r\n",
     "'event':'processed'", "'event':'delivered'",
     "'event':'bounce','type':'bounce','reason':'$WORDS'", .sign = sign_for_sendgrid},
    {"mailgun", "X-Mailgun-Variables:",
     "{'event-data':{$NEWS,'recipient':'$TO','message':{'headers':{'message-id':'$MESSAGE'}},"
     "'user-variables':{'notify':'$TOKEN'}}}",
     "'event':'accepted'", "'event':'delivered'",
     "'event':'failed','severity':'permanent','reason':'bounce',"
     "'delivery-status':{'message':'$WORDS'}",
     .sign = sign_for_mailgun},
    {"postmark",
     "X-PM-Metadata-notify:", "{$NEWS,'MessageID':'$ID','Metadata':{'notify':'$TOKEN'}}", NULL,
     "'RecordType':'Delivery','Recipient':'$TO'",
     "'RecordType':'Bounce','Type':'HardBounce','Email':'$TO','Details':'smtp;$WORDS'",
     .sign = NULL},
    {"resend",
     "Resend-Idempotency-Key:", "{$NEWS'email_id':'$ID','message_id':'<$MESSAGE>','to':['$TO']}}",
     "'type':'email.sent','data':{", "'type':'email.delivered','data':{",
     "'type':'email.bounced','data':{'bounce':{'type':'Permanent','diagnosticCode':['$WORDS']},",
     .sign = sign_for_resend},
    {"twilio", NULL, "$NEWS&SmsSid=$ID&To=$TO", "MessageSid=$ID&MessageStatus=sent",
     "MessageSid=$ID&MessageStatus=delivered",
     "ErrorCode=30003&MessageSid=$ID&MessageStatus=undelivered", .is_form = true,
     .sign = sign_for_twilio},
    {"aliyun", NULL, "[{$NEWS,'phone_number':'$TO','biz_id':'$ID','out_id':'$TOKEN'}]", NULL,
     "'success':true,'err_code':'DELIVERED'", "'success':false,'err_code':'UNDELIV'", .sign = NULL},
    {"tencent", NULL, "[{$NEWS,'mobile':'$TO','sid':'$ID'}]", NULL,
     "'report_status':'SUCCESS','errmsg':'DELIVRD'", "'report_status':'FAIL','errmsg':'UNDELIV'",
     .sign = NULL},
    {0},
};
