/*
 * The rows of an intent, each described once for load.c and save.c: X(FORM, column, member).
 *
 *     INT    an integer or a flag          TEXT   an owned string, or NULL
 *     OPT    likewise, but 0 is NULL       CHARS  an array of char; "" is NULL
 *     WORD   an enum, by COLUMN_word() and COLUMN_parse() in policy/words.h
 */
#pragma once

#include "policy/words.h"

#define kind_word fact_word
#define kind_parse fact_parse

// clang-format off
#define KEY_ROW(X) \
    X(TEXT, tenant, key.tenant) X(TEXT, event, key.event) X(TEXT, object, key.object) \
    X(TEXT, version, key.version) X(TEXT, recipient, key.recipient)

/* notify_work, in three parts. A save leaves the first alone. */
#define WORK_FIXED(X) \
    X(TEXT, site, site) X(TEXT, data, data) X(TEXT, defect, defect) X(INT, priority, priority) \
    X(OPT, template_version, template_version) X(INT, created_at, created_at) \
    X(OPT, not_before, not_before) X(OPT, expires_at, expires_at) X(INT, pruned, pruned)

/* All that opening an attempt changes. None of it is indexed. */
#define WORK_OPENED(X) \
    X(INT, revision, revision) X(OPT, deadline, deadline) X(INT, attempts, attempt_count) \
    X(INT, copies_max, copies_max)

#define WORK_STATE(X) \
    X(WORD, state, state) X(WORD, reason, reason) \
    X(WORD, delivery, delivery) X(OPT, next_at, next_at) X(OPT, changed_at, changed_at) \
    X(TEXT, held_for, held_for) X(INT, cancelling, cancelling) X(INT, claim, claim) \
    X(OPT, claimed_at, claimed_at) X(OPT, lease, lease) X(INT, retried_after, retried_after) \
    X(OPT, retried_at, retried_at) X(INT, copies_min, copies_min)

/* notify_attempt_log: what is written as an attempt opens, and as it ends. */
#define ATTEMPT_OPENING(X) \
    X(INT, claim, claim) X(OPT, claimed_at, claimed_at) X(INT, started_at, started_at) \
    X(TEXT, worker, worker) X(TEXT, route, route) X(TEXT, site, site) X(TEXT, why_main, why_main) \
    X(TEXT, provider, provider) X(TEXT, template, template) X(TEXT, sign_name, sign_name) \
    X(TEXT, directory_version, directory_version) X(TEXT, address, address) \
    X(TEXT, fingerprint, fingerprint) X(TEXT, message_id, message_id) \
    X(INT, retry_after, retry.retry_after) X(INT, resend_after, retry.resend_after) \
    X(INT, next_step, retry.next_step)

#define ATTEMPT_ENDING(X) \
    X(INT, n, n) X(OPT, ended_at, ended_at) X(WORD, outcome, verdict.outcome) \
    X(WORD, stage, verdict.stage) X(WORD, blame, verdict.blame) \
    X(CHARS, code, verdict.code) X(CHARS, reply, verdict.reply) \
    X(CHARS, remote_id, verdict.remote_id) X(INT, lapsed, lapsed)

#define FACT_ROW(X) \
    X(WORD, kind, kind) X(INT, at, at) X(OPT, attempt, attempt) X(OPT, claim, claim) \
    X(OPT, claimed_at, claimed_at) X(WORD, reason, reason) \
    X(WORD, outcome, outcome) X(WORD, blame, blame) \
    X(WORD, evidence, evidence) X(TEXT, source, source) X(TEXT, code, code) \
    X(TEXT, remote_id, remote_id) X(TEXT, note, note)
// clang-format on
