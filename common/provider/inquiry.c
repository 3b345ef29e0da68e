#include "provider/inquiry.h"

#include "provider/aliyun.h"
#include "provider/receipts.h"
#include "provider/twilio.h"

enum { PAGE_SIZE = 50, MAX_PAGES = 1000 };

/* Aliyun refuses a request whose time is further than this from its own. */
#define CLOCK_SKEW (15 * MINUTE)

/* Aliyun files a message under its date in UTC+8. */
static int64_t china_day(Millis time)
{
    return (time + 8 * HOUR) / DAY;
}

static const json_t *find_record(const json_t *records, const Inquiry *inquiry)
{
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        const char *out_id = json_member_text(record, "OutId");
        /* A listing by BizId holds our message alone, and may leave the OutId out. */
        if (out_id && *out_id ? g_str_equal(out_id, inquiry->attempt_token)
                              : inquiry->remote_id != NULL)
            return record;
    }
    return NULL;
}

static json_t *fetch_page(Http *http, const Inquiry *inquiry, int64_t day, int page, GError **error)
{
    g_autoptr(GDateTime) midnight = g_date_time_new_from_unix_utc(day * (DAY / SECOND));
    g_autofree char *date = g_date_time_format(midnight, "%Y%m%d");
    g_autofree char *number = aliyun_number(inquiry->number);
    g_autofree char *size = g_strdup_printf("%d", PAGE_SIZE);
    g_autofree char *place = g_strdup_printf("%d", page);
    const Pair parameters[] = {
        {"PhoneNumber", number},
        {"SendDate", date},
        {"PageSize", size},
        {"CurrentPage", place},
        {inquiry->remote_id ? "BizId" : NULL, inquiry->remote_id},
        {0},
    };
    return aliyun_call(http, "QuerySendDetails", parameters, error);
}

static bool search_day(Http *http, const Inquiry *inquiry, int64_t day, Report *report,
                       GError **error)
{
    size_t seen = 0;
    for (int page = 1; page <= MAX_PAGES; page++) {
        g_autoptr(json_t) answer = fetch_page(http, inquiry, day, page, error);
        if (!answer)
            return false;
        const json_t *records =
            json_object_get(json_object_get(answer, "SmsSendDetailDTOs"), "SmsSendDetailDTO");
        const json_t *record = find_record(records, inquiry);
        if (record)
            *report = aliyun_read_detail(record);

        /* TotalCount may promise more than there is, and a page may be short without being last. */
        const json_t *total = json_object_get(answer, "TotalCount");
        g_autofree char *promised = total ? json_scalar_text(total) : NULL;
        size_t count = json_array_size(records);
        seen += count;
        bool more = count >= PAGE_SIZE || (promised && seen < g_ascii_strtoull(promised, NULL, 10));
        if (record || count == 0 || !more)
            break;
    }
    return true;
}

bool aliyun_inquire(Http *http, const Inquiry *inquiry, Report *report, GError **error)
{
    *report = (Report){0};
    int64_t likeliest = china_day(inquiry->started_at);
    int64_t first = china_day(inquiry->started_at - CLOCK_SKEW);
    int64_t last = china_day(MIN(inquiry->ended_at + CLOCK_SKEW, inquiry->now));
    if (!search_day(http, inquiry, likeliest, report, error))
        return false;
    for (int64_t day = first; day <= last && report->kind == EVIDENCE_NONE; day++) {
        if (day != likeliest && !search_day(http, inquiry, day, report, error))
            return false;
    }
    return true;
}

bool twilio_inquire(Http *http, const Inquiry *inquiry, Report *report, GError **error)
{
    *report = (Report){0};
    g_autofree char *sid = g_uri_escape_string(inquiry->remote_id, NULL, false);
    g_autofree char *resource = g_strdup_printf("Messages/%s.json", sid);
    g_autoptr(GError) cause = NULL;
    g_autoptr(json_t) message = twilio_get(http, resource, &cause);
    if (!message)
        return cause->code == EX_NOINPUT || fail(error, cause->code, "%s", cause->message);
    if (g_strcmp0(json_member_text(message, "sid"), inquiry->remote_id) == 0)
        *report = twilio_read_message(message);
    return true;
}
