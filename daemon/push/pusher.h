/* Delivers the history's windows to Pyroscope from a thread of its own. Thread-safe. */
#pragma once

#include "history/history.h"

typedef struct Pusher Pusher;

typedef struct {
    const char *url; /* NULL: nothing is pushed, and no window waits for delivery */
    int64_t interval_ns;
} PushOptions;

typedef struct {
    uint64_t sent, pending, rejected, expired; /* profiles */
    uint64_t failures, bytes_sent;
    int64_t last_success_ns; /* wall clock, or 0 */
    char url[512];           /* without secrets; "" when nothing is pushed */
    char last_error[512];    /* "" once a push succeeds */
} PushStats;

Pusher *pusher_new(const PushOptions *options, History *history, GError **error);
void pusher_free(Pusher *pusher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pusher, pusher_free)

/* On failure the old options stay in force. */
bool pusher_reconfigure(Pusher *pusher, const PushOptions *options, GError **error);
/* A window was appended. */
void pusher_wake(Pusher *pusher);
/* Before exit: sends what is pending at once, and gives up on a failure or after `timeout_ns`. */
void pusher_flush(Pusher *pusher, int64_t timeout_ns);

PushStats pusher_stats(Pusher *pusher);
void pusher_report_memory(Pusher *pusher, MemoryReport *report);

/* For `smolder check`: whether the server answers. Stores nothing there. */
bool push_probe(const PushOptions *options, GError **error);
