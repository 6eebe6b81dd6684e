/* Delivers waiting windows, a volley of requests at each step, and records what became of each
 * part. Not thread-safe: the pusher's thread drives it. */
#pragma once

#include <stdatomic.h>

#include "push/schedule.h"
#include "push/settings.h"

typedef struct Courier Courier;

/* Takes `settings`, and finds the windows that already wait. `cancelled` ends a running request. */
Courier *courier_new(Settings *settings, History *history, const atomic_bool *cancelled);
void courier_free(Courier *courier);

/* Takes `settings`. Whatever was waiting out a failure is tried again. */
void courier_reconfigure(Courier *courier, Settings *settings);
/* Takes `window`, which saves reading it back; it may be NULL. */
void courier_add_fresh(Courier *courier, const WindowName *name, const char *notes,
                       Profile *window);
/* Makes every window due now. */
void courier_hurry(Courier *courier);

/* Returns the monotonic time of the next step, or NEVER while nothing waits. */
int64_t courier_step(Courier *courier);

PushStats courier_stats(const Courier *courier);
size_t courier_bytes(const Courier *courier);
