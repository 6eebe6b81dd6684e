/* Gives Python's frames their places among the native ones. Each call of the eval loop runs a group
 * of them: one up to 3.10, any number since. The group takes the place of the loop's native frame,
 * and the interpreter's own frames between two groups, which only pass a call on, are left out. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "symbolizer/runtime.h"

typedef enum {
    ROLE_NATIVE,
    ROLE_INTERPRETER, /* native, in the interpreter's file */
    ROLE_EVAL_LOOP,
    ROLE_PYTHON,
    ROLE_PYTHON_ENTRY, /* the outermost of its group */
} FrameRole;

/* The role of the code at an offset in the file that `python` tells of. */
FrameRole python_native_role(const PythonInterpreter *python, uint32_t offset);

/* `roles` are those of a stack's frames, leaf first. Writes the indexes of the frames to show to
 * `order`, leaf first, and returns their number, which is at most `depth`. */
uint32_t python_splice(const FrameRole *roles, uint32_t depth, bool is_complete, uint32_t *order);
