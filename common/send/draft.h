/* From a plan to the message that it calls for, and the attempt that will record it. */
#pragma once

#include "send/preparation.h"

typedef struct {
    Context *context;
    Templates *templates;
    Millis now;
} Drafter;

/* Does nothing unless the intent is going and lacks a message. If none can be made, decides what
 * becomes of the intent instead. It may run the event's queries. */
void draft_message(const Drafter *drafter, Preparation *work);
