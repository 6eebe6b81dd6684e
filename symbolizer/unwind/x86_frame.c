#include "symbolizer/unwind/x86_frame.h"

static bool is_in_slot(int16_t saved)
{
    return saved < 0;
}

static bool set_height(Frame *frame, int64_t height)
{
    frame->height = height;
    /* A slot is given up only when its register has the caller's value again. */
    for (int i = 0; i < FOLLOWED_COUNT; i++)
        if (is_in_slot(frame->saved[i]) && -frame->saved[i] > height)
            frame->saved[i] = UNWIND_SAME;
    return height >= HEIGHT_AT_ENTRY && height <= INT32_MAX;
}

static bool grow(Frame *frame, int64_t bytes)
{
    return frame->height == HEIGHT_UNKNOWN || set_height(frame, frame->height + bytes);
}

static bool set_sp_from_fp(Frame *frame, int64_t offset)
{
    frame->height = HEIGHT_UNKNOWN;
    return !frame->fp_height || set_height(frame, frame->fp_height - offset);
}

static bool push(Frame *frame, uint8_t registers)
{
    if (!grow(frame, 8))
        return false;
    for (int i = 0; i < FOLLOWED_COUNT; i++)
        if (registers & 1 << i && frame->saved[i] == UNWIND_SAME &&
            frame->height != HEIGHT_UNKNOWN && frame->height < INT16_MAX)
            frame->saved[i] = -frame->height;
    return true;
}

static void overwrite(Frame *frame, uint8_t registers)
{
    for (int i = 0; i < FOLLOWED_COUNT; i++)
        if (registers & 1 << i && frame->saved[i] == UNWIND_SAME)
            frame->saved[i] = UNWIND_LOST;
    if (registers & 1 << FOLLOWED_FP)
        frame->fp_height = 0;
}

bool frame_apply(Frame *frame, const Instruction *instruction)
{
    /* The ABI has the outermost frame clear FP. Any other function would have saved it first. */
    if (instruction->operation == OP_CLEAR_FP && frame->saved[FOLLOWED_FP] == UNWIND_SAME &&
        frame->height == HEIGHT_AT_ENTRY)
        *frame = FRAME_OF_ROOT;
    if (frame->is_root)
        return instruction->operation != OP_RETURN && instruction->operation != OP_INVALID;

    if (instruction->operation == OP_PUSH || instruction->operation == OP_PUSH_GLOBAL)
        return push(frame, instruction->registers);
    if (instruction->operation == OP_LEAVE && !set_sp_from_fp(frame, 0))
        return false;
    overwrite(frame, instruction->registers);

    switch (instruction->operation) {
    case OP_POP:
    case OP_LEAVE:
        return grow(frame, -8);
    case OP_GROW:
        return grow(frame, instruction->value);
    case OP_SP_FROM_FP:
        return set_sp_from_fp(frame, instruction->value);
    case OP_FP_FROM_SP:
        /* FP is a frame pointer if it points at its own slot; else it is just a pointer. */
        if (frame->height != HEIGHT_UNKNOWN && is_in_slot(frame->saved[FOLLOWED_FP]) &&
            (int64_t)instruction->value - frame->height == frame->saved[FOLLOWED_FP])
            frame->fp_height = -frame->saved[FOLLOWED_FP];
        return true;
    case OP_LOSE_SP:
        frame->height = HEIGHT_UNKNOWN;
        return true;
    case OP_RETURN:
        return frame->height == HEIGHT_AT_ENTRY || frame->height == HEIGHT_UNKNOWN;
    default:
        return instruction->operation != OP_INVALID;
    }
}

bool frames_agree(const Frame *a, const Frame *b)
{
    return a->is_root == b->is_root && a->fp_height == b->fp_height &&
           (a->fp_height || a->height == b->height);
}

struct unwind_rule frame_rule(const Machine *machine, const Frame *frame)
{
    if (frame->is_root)
        return RULE_OF_KIND(UNWIND_ROOT);
    if (!frame->fp_height && frame->height == HEIGHT_UNKNOWN)
        return RULE_OF_KIND(UNWIND_UNSUPPORTED);

    struct unwind_rule rule = machine_entry_rule(machine);
    rule.cfa_reg = frame->fp_height ? machine->fp : machine->sp;
    rule.cfa_offset = frame->fp_height ? frame->fp_height : frame->height;
    rule.fp_offset = frame->saved[FOLLOWED_FP];
    rule.aux_offset = frame->saved[FOLLOWED_AUX];
    return rule;
}
