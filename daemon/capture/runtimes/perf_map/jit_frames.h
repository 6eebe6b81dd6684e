/* The frames in generated code of one epoch's stacks. An address means something only with its
 * process and the moment of its sample, so each such frame is given in its place the number of its
 * process and that of its name. Not thread-safe. */
#pragma once

#include "bpf/shared.h"
#include "capture/runtimes/perf_map/jit.h"
#include "capture/sampler/stack_store.h"

typedef struct JitFrames JitFrames;

JitFrames *jit_frames_new(Jit *jit);
void jit_frames_free(JitFrames *frames);

/* Every user stack must be noted before any is numbered. */
void jit_frames_note(JitFrames *frames, const Stack *stack, const struct count_key *key);
/* The stack with its frames numbered, valid until the next call. The stacks of a process that is
 * known to keep no frame pointers end at their first such frame: the walk may have skipped callers.
 */
const Stack *jit_frames_number(JitFrames *frames, const Stack *stack, const struct count_key *key);

/* Of a numbered frame: its name or NULL, and what can be told of its process. */
const char *jit_frames_name(const JitFrames *frames, uint64_t frame);
const SourceReport *jit_frames_report(const JitFrames *frames, uint64_t frame);
