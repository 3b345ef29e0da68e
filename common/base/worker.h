/* Names a process so that another can tell whether it still lives. */
#pragma once

#include <stdbool.h>

/* "HOST:PID:START:PID_NAMESPACE:BOOT_ID" for this process. */
const char *worker_self(void);

/* True only with proof: the same boot and namespace, and that PID with that start time. */
bool worker_alive(const char *worker);

/* True only with proof, likewise. A worker on another machine is neither alive nor dead. */
bool worker_dead(const char *worker);
