/* A burst as someone asks for it: by flags, or by the query parameters of the same names. */
#pragma once

#include "base/units.h"
#include "capture/capture.h"

#define DEFAULT_BURST_HZ 997
/* For a client of the daemon; `record` goes on until it is interrupted. */
#define DEFAULT_BURST_NS (10 * NS_PER_S)
#define MAX_BURST_PIDS 256

typedef struct {
    BurstOptions burst;
    int64_t duration_ns;  /* 0 until it is set */
    bool given;           /* whether anything was set */
    GArray *pids;         /* what burst.pids points into */
    GPtrArray *functions; /* and burst.functions */
} BurstRequest;

/* `name` is duration, frequency, pid (one, or a list with commas), min-wait or a kind's flag, of
 * which `time` has a function as its value. Errors are ERROR_USAGE. */
bool burst_request_set(BurstRequest *request, const char *name, const char *value, GError **error);
/* Turns on all the kinds that have the same flag. */
void burst_request_add_kind(BurstRequest *request, const Kind *kind);
/* Checks that the settings go together, and fills in the default rate. `has_targets` says that
 * something else than its PIDs limits the capture to chosen processes. */
bool burst_request_finish(BurstRequest *request, bool has_targets, GError **error);
/* The kind that it is shown by, if it has asked for one by its flag; else NULL. */
const Kind *burst_request_kind(const BurstRequest *request);
void burst_request_clear(BurstRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BurstRequest, burst_request_clear)
