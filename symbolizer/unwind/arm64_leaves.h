/* Finds the arm64 instructions that run without a frame, as most of the vDSO does, which has no
 * unwind entries. A frame-pointer step from there would skip the caller. */
#pragma once

#include "symbolizer/unwind/image.h"

#define ARM64_INSTRUCTION_BYTES 4
#define ARM64_RET 0xd65f03c0

/* One flag for each instruction, and one more. It is set where some path reaches a return with no
 * call and no change to the registers that a walk follows. Free with g_free(). */
bool *arm64_find_frameless(Bytes code);
