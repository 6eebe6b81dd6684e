/* The processes that run generated code, and its names. Their files are touched only by threads
 * that nobody has to wait for. Thread-safe. */
#pragma once

#include "capture/runtimes/perf_map/source.h"
#include "capture/sampler/budget.h"

typedef struct Jit Jit;

/* `timeout_ns` is how long one process may keep jit_ask waiting. */
Jit *jit_new(Sampler *sampler, const Budget *budget, bool may_attach, int64_t timeout_ns);
void jit_free(Jit *jit);

/* A PROCESS_ID has been sampled in generated code, and may have news. Never waits. */
void jit_notice(Jit *jit, uint64_t process, uint32_t epoch);

/* The two steps of an inquiry about the epoch that is being named; see source.h. Past
 * `deadline_ns`, on the monotonic clock, they put in its place one without names, whose report says
 * why. */
Inquiry *jit_prepare(Jit *jit, uint64_t process, int64_t deadline_ns);
void jit_ask(Jit *jit, uint64_t process, Inquiry **inquiry, int64_t deadline_ns);
void jit_inquiry_unref(Inquiry *inquiry);
/* Counts what the caller holds for inquiries, `*held` so far, against the limit. Only if
 * `may_refuse` does it fail, where there is no room. */
bool jit_hold(Jit *jit, size_t *held, size_t bytes, bool may_refuse);
/* How long all the inquiries about one epoch may take. */
int64_t jit_patience_ns(const Jit *jit);

/* Whether the epoch should end, so that overwritten maps can be forgotten. */
bool jit_is_crowded(Jit *jit);
/* The epoch has been named. */
void jit_finish_epoch(Jit *jit, uint32_t epoch);
/* Closes the files of the processes that have no samples waiting for names. */
void jit_close_unused(Jit *jit);

typedef struct {
    size_t processes, bytes;
} JitUse;

JitUse jit_use(Jit *jit);
