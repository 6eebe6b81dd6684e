/* The processes that run generated code, and its names. Their files are touched only by threads
 * that nobody has to wait for. Thread-safe. */
#pragma once

#include "capture/runtimes/perf_map/source.h"
#include "capture/runtimes/runtime.h"

typedef struct Jit Jit;

/* For a ProcessFollower. A message's id is a PROCESS_ID that has been sampled in generated code,
 * and may have news. An epoch is crowded when overwritten maps should be forgotten. */
void *jit_new(const RuntimeSetup *setup);
void jit_free(void *jit);
void jit_notice(void *jit, const struct message *message);
bool jit_is_crowded(void *jit);
void jit_finish_epoch(void *jit, uint32_t epoch);
void jit_close_unused(void *jit);
void jit_list_tables(void *jit, GArray *tables);
bool jit_has_processes(void *jit);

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
