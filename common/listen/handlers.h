/* What is served. Each runs on its connection's thread, and `rest` is the path after its prefix. */
#pragma once

#include "listen/clerk.h"
#include "provider/callback.h"

/* /callback/ROUTE (calls.c) */
Answer callback_serve(Clerk *clerk, Request *request, const char *rest);

/* /unsubscribe/TOKEN and /confirm/TOKEN (pages.c) */
Answer page_serve(Clerk *clerk, Request *request, TokenUse use, const char *rest);

/* With libcrypto (calls.c). */
Verifier verify_signature;
