/* What a mail is, when it has no report for machines that says so. */
#pragma once

#include "feedback/returned_mail.h"
#include "policy/verdict.h"

/* Whether a person or a vacation program wrote it, whatever it quotes or attaches. */
bool notice_is_reply(const ReturnedMail *notice);

/* Whether it says that delivery is still being tried. */
bool notice_is_warning(const ReturnedMail *notice);

EvidenceKind notice_kind(const ReturnedMail *notice);

/* The first refusal that its prose quotes from a server, for g_free, or NULL. */
char *notice_refusal(const ReturnedMail *notice);
