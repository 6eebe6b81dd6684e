/* Reduces x86-64 instructions to what they do to the stack and to the flow of control. */
#pragma once

#include "symbolizer/unwind/bytes.h"

typedef enum {
    OP_OTHER,
    OP_PADDING,
    OP_PUSH,
    OP_PUSH_GLOBAL, /* push [rip + n], with which a PLT enters the loader */
    OP_POP,
    OP_GROW,       /* SP -= value */
    OP_SP_FROM_FP, /* SP = FP + value */
    OP_FP_FROM_SP, /* FP = SP + value */
    OP_LEAVE,
    OP_LOSE_SP, /* any other write to SP */
    OP_CLEAR_FP,
    OP_CALL,
    OP_LAST_CALL, /* a call that is known not to return: not from the decoder */
    OP_CALL_INDIRECT,
    OP_BRANCH,
    OP_JUMP,        /* from here on, the next instruction does not follow */
    OP_JUMP_GLOBAL, /* jmp [rip + n] */
    OP_JUMP_INDIRECT,
    OP_RETURN,
    OP_TRAP,
    OP_INVALID,
} Operation;

/* The registers that the walk follows, besides SP. */
typedef enum {
    FOLLOWED_FP,
    FOLLOWED_AUX,
    FOLLOWED_COUNT,
} Followed;

typedef struct {
    int32_t value; /* for a direct call, branch or jump: its target, from the next instruction */
    uint8_t operation;
    uint8_t length;
    uint8_t registers;   /* a bit for each Followed that it pushes or writes */
    bool opens_function; /* it is typical of a prologue */
} Instruction;

/* Bytes that are no instruction come back one at a time, as OP_INVALID. */
Instruction x86_decode(Bytes code);
