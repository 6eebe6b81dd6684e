/* The capture's one door to the runtimes, and their state. As thread-safe as runtime.h says. */
#pragma once

#include "capture/runtimes/runtime.h"

/* Each has a row but RUNTIME_NONE. */
extern const Runtime *const RUNTIMES[RUNTIME_COUNT];

/* NULL for a native or a kernel frame. */
static inline const Runtime *runtime_of_frame(uint64_t frame)
{
    return FRAME_TAG(frame) < RUNTIME_COUNT ? RUNTIMES[FRAME_TAG(frame)] : NULL;
}

bool runtime_is_likely_in(const char *path);
bool runtime_generates_code_in(const char *path, bool is_read);
/* A sentence on why the frames of the runtime in a file are not read. */
char *runtime_explain_refusal(const char *path, const struct runtime_facts *facts);

typedef struct Runtimes Runtimes;

Runtimes *runtimes_new(const RuntimeSetup *setup);
void runtimes_free(Runtimes *runtimes);

void runtimes_take_message(Runtimes *runtimes, const struct message *message, size_t size);
/* Keeps what it takes to name a runtime's frame of a stack of this epoch. */
void runtimes_keep_frame(Runtimes *runtimes, uint64_t frame, uint32_t epoch);
bool runtimes_are_crowded(Runtimes *runtimes);
void runtimes_finish_epoch(Runtimes *runtimes, uint32_t epoch);
void runtimes_close_unused(Runtimes *runtimes);
void runtimes_list_tables(Runtimes *runtimes, GArray *tables);

/* A pass of naming. Returns whether any process is followed, so that the stacks must be noted. */
bool runtimes_begin_pass(Runtimes *runtimes);
void runtimes_note_stack(Runtimes *runtimes, const Stack *stack, const struct count_key *key);
const Stack *runtimes_rewrite_stack(Runtimes *runtimes, const Stack *stack,
                                    const struct count_key *key);
void runtimes_name(Runtimes *runtimes, const uint64_t *frames, size_t count, FrameSink *sink);
void runtimes_end_pass(Runtimes *runtimes);
