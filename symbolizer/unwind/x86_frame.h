/* What is known about a stack frame at one x86-64 instruction, and how instructions change it. */
#pragma once

#include "symbolizer/unwind/machine.h"
#include "symbolizer/unwind/x86_decode.h"

/* The return address alone is on the stack. */
#define HEIGHT_AT_ENTRY 8
#define HEIGHT_UNKNOWN 0

typedef struct {
    int32_t height;                /* CFA - SP */
    int16_t fp_height;             /* CFA - FP while FP is the frame pointer, else 0 */
    int16_t saved[FOLLOWED_COUNT]; /* as in a rule */
    bool is_root;
} Frame;

#define FRAME_AT_ENTRY ((Frame){.height = HEIGHT_AT_ENTRY, .saved = {UNWIND_SAME, UNWIND_SAME}})
#define FRAME_OF_ROOT ((Frame){.is_root = true})

/* False if no function could do this in such a frame. */
bool frame_apply(Frame *frame, const Instruction *instruction);

/* Whether two paths may meet with these frames. */
bool frames_agree(const Frame *a, const Frame *b);

struct unwind_rule frame_rule(const Machine *machine, const Frame *frame);
