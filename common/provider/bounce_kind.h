/* What a mail is, when it has no report for machines that says so. */
#pragma once

#include "policy/verdict.h"
#include "provider/notice.h"

/* Whether a person or a vacation program wrote it, whatever it quotes or attaches. */
bool notice_is_reply(const Notice *notice);

/* Whether it says that delivery is still being tried. */
bool notice_is_warning(const Notice *notice);

EvidenceKind notice_kind(const Notice *notice);

/* The first refusal that its prose quotes from a server, for g_free, or NULL. */
char *notice_refusal(const Notice *notice);
