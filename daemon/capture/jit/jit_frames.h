/* The frames in generated code of one epoch's stacks. An address means something only with its
 * process, so each such frame is given the number of its process. Not thread-safe. */
#pragma once

#include "bpf/shared.h"
#include "capture/jit/jit.h"
#include "profile/stack_store.h"

#define JIT_MODULE "[jit]"
#define ANONYMOUS_MODULE "[anon]"
/* What the numbered frames of one process have in common. */
#define JIT_FRAME_GROUP(frame) ((frame) >> JIT_ADDRESS_BITS << JIT_ADDRESS_BITS)

typedef struct JitFrames JitFrames;

JitFrames *jit_frames_new(Jit *jit);
void jit_frames_free(JitFrames *frames);

/* The stack with its frames numbered, valid until the next call. Once a process is known to keep no
 * frame pointers, its stacks end at their first such frame: the walk may have skipped callers. */
const Stack *jit_frames_number(JitFrames *frames, const Stack *stack, const struct count_key *key);

/* Takes the sorted, numbered frames of one process. */
JitAnswer *jit_frames_ask(JitFrames *frames, const uint64_t *numbered, size_t count);
