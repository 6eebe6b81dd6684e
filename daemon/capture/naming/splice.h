/* Gives a chain runtime's frames their places among the native ones. Each call of the interpreter's
 * loop runs a group of them. The group takes the place of the loop's native frame, and the
 * interpreter's own frames between two groups, which only pass a call on, are left out. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "capture/runtimes/runtime.h"

typedef enum {
    ROLE_NATIVE,
    ROLE_INTERPRETER, /* native, in the interpreter's file */
    ROLE_GENERATED,
    ROLE_INNER_LOOP, /* does the work of the loop that has called it, and is not shown */
    ROLE_EVAL_LOOP,
    ROLE_SCRIPT,
    ROLE_SCRIPT_ENTRY, /* the outermost of its group */
} FrameRole;

/* The role of the code at an offset in the file of a chain runtime. */
FrameRole splice_native_role(const struct runtime_facts *facts, uint32_t offset);

/* `roles` are those of a stack's frames, leaf first, and are changed. Writes the indexes of the
 * frames to show to `order`, leaf first, and returns their number, which is at most `depth`.
 *
 * With too few loops, the native walk has skipped some or they were not recognised. It is then cut
 * where it is last sure to be below every group that is left, and is no longer complete. */
uint32_t splice_frames(FrameRole *roles, uint32_t depth, ChainHabits habits, bool *is_complete,
                       uint32_t *order);
