/* Delivers waiting windows, a volley of requests at each step, and records what became of each
 * part. Not thread-safe: the pusher's thread drives it. */
#pragma once

#include <stdatomic.h>

#include "history/history.h"
#include "push/schedule.h"
#include "push/settings.h"
#include "push/stats.h"

typedef struct Sender Sender;

/* Takes `settings`, and finds the windows that already wait. `cancelled` ends a running request. */
Sender *sender_new(Settings *settings, History *history, const atomic_bool *cancelled);
void sender_free(Sender *sender);

/* Takes `settings`. Whatever was waiting out a failure is tried again. */
void sender_reconfigure(Sender *sender, Settings *settings);
/* Takes `delivery`. */
void sender_add_fresh(Sender *sender, Delivery *delivery);
/* Makes every window due now. */
void sender_hurry(Sender *sender);

/* Returns the monotonic time of the next step, or NEVER while nothing waits. */
int64_t sender_step(Sender *sender);

PushStats sender_stats(const Sender *sender);
size_t sender_bytes(const Sender *sender);
