#include "policy/words.h"

#include "base/text.h"

// NOLINTBEGIN(bugprone-macro-parentheses): a type takes none
#define WORDS(name, Type, ...)                                                                     \
    const char *const name##_words[] = {__VA_ARGS__};                                              \
    const char *name##_word(Type value)                                                            \
    {                                                                                              \
        return name##_words[value];                                                                \
    }                                                                                              \
    bool name##_parse(const char *word, Type *value)                                               \
    {                                                                                              \
        int index = word_index(name##_words, G_N_ELEMENTS(name##_words), word);                    \
        if (index >= 0)                                                                            \
            *value = (Type)index;                                                                  \
        return index >= 0;                                                                         \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
WORDS(state, State,
    [STATE_PENDING] = "pending",
    [STATE_CLAIMED] = "claimed",
    [STATE_ACCEPTED] = "accepted",
    [STATE_FAILED] = "failed",
    [STATE_REVIEW] = "review",
    [STATE_SKIPPED] = "skipped",
    [STATE_EXPIRED] = "expired",
    [STATE_CANCELLED] = "cancelled",
    [STATE_MERGED] = "merged")

WORDS(reason, Reason,
    [REASON_NOT_BEFORE] = "not_before",
    [REASON_DEFERRED] = "deferred",
    [REASON_NEXT_STEP] = "next_step",
    [REASON_ROUTE_PAUSED] = "route_paused",
    [REASON_RATE] = "rate",
    [REASON_PER_RECIPIENT] = "per_recipient",
    [REASON_QUIET_HOURS] = "quiet_hours",
    [REASON_QUERY_FAILED] = "query_failed",
    [REASON_NO_ATTACHMENT] = "no_attachment",
    [REASON_NO_MEMORY] = "no_memory",
    [REASON_BAD_SWITCH] = "bad_switch",
    [REASON_RETRIED] = "retried",
    [REASON_DIGEST] = "digest",
    [REASON_REJECTED] = "rejected",
    [REASON_OUT_OF_ATTEMPTS] = "out_of_attempts",
    [REASON_NOT_ACCEPTED] = "not_accepted",
    [REASON_UNKNOWN] = "unknown",
    [REASON_WORKER_ALIVE] = "worker_alive",
    [REASON_ADOPTED] = "adopted",
    [REASON_EXPIRED] = "expired",
    [REASON_CANCELLED] = "cancelled",
    [REASON_DISABLED] = "disabled",
    [REASON_EVENT_DISABLED] = "event_disabled",
    [REASON_UNKNOWN_EVENT] = "unknown_event",
    [REASON_NO_TEMPLATE] = "no_template",
    [REASON_NO_ROUTE] = "no_route",
    [REASON_NO_CONTACT] = "no_contact",
    [REASON_CONTACT_DISABLED] = "contact_disabled",
    [REASON_NO_ADDRESS] = "no_address",
    [REASON_BAD_ADDRESS] = "bad_address",
    [REASON_UNSUBSCRIBED] = "unsubscribed",
    [REASON_SUPPRESSED] = "suppressed",
    [REASON_NOT_ALLOWED] = "not_allowed",
    [REASON_BAD_DATA] = "bad_data",
    [REASON_NO_LONGER_DUE] = "no_longer_due")

WORDS(delivery, Delivery,
    [DELIVERY_DELIVERED] = "delivered",
    [DELIVERY_BOUNCED] = "bounced",
    [DELIVERY_CONFIRMED] = "confirmed",
    [DELIVERY_COMPLAINED] = "complained")

WORDS(outcome, Outcome,
    [OUTCOME_ACCEPTED] = "accepted",
    [OUTCOME_REJECTED] = "rejected",
    [OUTCOME_DEFERRED] = "deferred",
    [OUTCOME_UNKNOWN] = "unknown")

WORDS(stage, Stage,
    [STAGE_CONNECT] = "connect",
    [STAGE_TLS] = "tls",
    [STAGE_AUTH] = "auth",
    [STAGE_MAIL] = "mail",
    [STAGE_RCPT] = "rcpt",
    [STAGE_DATA] = "data",
    [STAGE_BODY] = "body",
    [STAGE_FINAL] = "final",
    [STAGE_REQUEST] = "request",
    [STAGE_RESPONSE] = "response")

WORDS(blame, Blame,
    [BLAME_MESSAGE] = "message",
    [BLAME_ADDRESS] = "address",
    [BLAME_DEAD_ADDRESS] = "dead_address",
    [BLAME_THROTTLE] = "throttle",
    [BLAME_ROUTE] = "route")

WORDS(evidence, EvidenceKind,
    [EVIDENCE_ACCEPTED] = "accepted",
    [EVIDENCE_DELAYED] = "delayed",
    [EVIDENCE_DELIVERED] = "delivered",
    [EVIDENCE_BOUNCED] = "bounced",
    [EVIDENCE_COMPLAINED] = "complained",
    [EVIDENCE_CONFIRMED] = "confirmed")

WORDS(fact, FactKind,
    [FACT_LAPSED] = "lapsed",
    [FACT_RETURNED] = "returned",
    [FACT_HELD] = "held",
    [FACT_CLOSED] = "closed",
    [FACT_LATE_RESULT] = "late_result",
    [FACT_EVIDENCE] = "evidence",
    [FACT_EXCUSED] = "excused",
    [FACT_RETRY] = "retry",
    [FACT_CANCEL] = "cancel",
    [FACT_SETTLE_ACCEPTED] = "settle_accepted",
    [FACT_SETTLE_NOT_ACCEPTED] = "settle_not_accepted",
    [FACT_ADOPT] = "adopt")
