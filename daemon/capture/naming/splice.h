/* Gives a chain runtime's frames their places among the native ones. Each call of the interpreter's
 * loop runs a group of them. The group takes the place of the loop's native frame, and the
 * interpreter's own frames between two groups, which only pass a call on, are left out. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "symbolizer/runtime.h"

typedef enum {
    ROLE_NATIVE,
    ROLE_INTERPRETER, /* native, in the interpreter's file */
    ROLE_EVAL_LOOP,
    ROLE_SCRIPT,
    ROLE_SCRIPT_ENTRY, /* the outermost of its group */
} FrameRole;

/* The role of the code at an offset in the file of a chain runtime. */
FrameRole splice_native_role(const struct runtime_facts *facts, uint32_t offset);

/* `roles` are those of a stack's frames, leaf first. Writes the indexes of the frames to show to
 * `order`, leaf first, and returns their number, which is at most `depth`. */
uint32_t splice_frames(const FrameRole *roles, uint32_t depth, bool is_complete, uint32_t *order);
