/* The processes that run generated code, and its names. Their files are touched only by threads
 * that nobody has to wait for. Thread-safe. */
#pragma once

#include "capture/budget.h"
#include "capture/jit/source.h"

typedef struct Jit Jit;

/* `timeout_ns` is how long one process may keep jit_ask waiting. */
Jit *jit_new(const Budget *budget, bool may_attach, int64_t timeout_ns);
void jit_free(Jit *jit);

/* A PROCESS_ID has been sampled in generated code. Never waits. */
void jit_notice(Jit *jit, uint64_t process, uint32_t epoch);

typedef struct {
    size_t count;
    uint64_t *addresses;
    char **names; /* for each address, or NULL; one piece of code has one pointer */
    SourceReport report;
} JitAnswer;

/* The addresses are sorted. Past `deadline_ns`, on the monotonic clock, the answer has no names. */
JitAnswer *jit_ask(Jit *jit, uint64_t process, const uint64_t *addresses, size_t count,
                   int64_t deadline_ns);
void jit_answer_unref(JitAnswer *answer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitAnswer, jit_answer_unref)
/* A deadline for all the questions about one epoch. */
int64_t jit_deadline_ns(const Jit *jit);

/* The epoch has been named. */
void jit_finish_epoch(Jit *jit, uint32_t epoch);
/* Closes the files of the processes that have no samples waiting for names. */
void jit_close_unused(Jit *jit);

typedef struct {
    size_t processes, bytes;
} JitUse;

JitUse jit_use(Jit *jit);
