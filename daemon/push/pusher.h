/* Delivers the history's windows to Pyroscope from a thread of its own. Thread-safe. */
#pragma once

#include "history/history.h"
#include "push/settings.h"
#include "push/stats.h"

typedef struct Pusher Pusher;

/* Call it before the first history_append, and free it before the history. */
Pusher *pusher_new(const PushOptions *options, History *history, GError **error);
void pusher_free(Pusher *pusher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pusher, pusher_free)

/* Takes `settings`. */
void pusher_reconfigure(Pusher *pusher, Settings *settings);
/* A window was appended. */
void pusher_wake(Pusher *pusher);
/* Before exit: sends what is pending at once, and gives up on a failure or after `timeout_ns`. */
void pusher_flush(Pusher *pusher, int64_t timeout_ns);

PushStats pusher_stats(Pusher *pusher);
void pusher_report_memory(Pusher *pusher, MemoryReport *report);

/* For `smolder check`: whether the server answers. Stores nothing there. */
bool push_probe(const PushOptions *options, GError **error);
