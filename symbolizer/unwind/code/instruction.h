/* Reduces instructions to what they do to the general registers, the stack and the flow of control.
 */
#pragma once

#include "symbolizer/unwind/bytes.h"
#include "symbolizer/unwind/machine.h"

typedef enum {
    OP_OTHER,
    OP_PADDING,
    OP_SYSTEM_CALL,
    OP_CLEAR_FP,
    OP_COPY,        /* registers[0] = base + value */
    OP_ALIGN,       /* registers[0] = base, rounded down */
    OP_ADD,         /* registers[0] += base */
    OP_SUBTRACT,    /* registers[0] -= base */
    OP_LOAD,        /* registers = the words at base + value; then base += step */
    OP_STORE,       /* the other way round */
    OP_MODIFY,      /* any other write to the word at base + value */
    OP_PUSH_GLOBAL, /* push [rip + n], with which a PLT enters the loader */
    OP_LEAVE,
    OP_CALL,
    OP_LAST_CALL, /* a call that is known not to return: not from a decoder */
    OP_CALL_INDIRECT,
    OP_BRANCH,
    OP_JUMP,          /* from here on, the next instruction does not follow */
    OP_JUMP_GLOBAL,   /* jmp [rip + n] */
    OP_JUMP_INDIRECT, /* to `base`, if that is a register */
    OP_RETURN,        /* likewise */
    OP_TRAP,
    OP_INVALID,
} Operation;

#define REGISTER_COUNT 32
#define NO_REGISTER 0xff

/* Registers carry their DWARF numbers. */
typedef struct {
    int32_t value;    /* for a direct call, branch or jump: its target, from the next instruction */
    uint32_t written; /* a bit for each register that it changes */
    int16_t step;
    uint8_t operation;
    uint8_t length;
    uint8_t base;
    uint8_t registers[2];
    bool opens_function; /* it is typical of a prologue */
} Instruction;

#define INSTRUCTION(which, bytes)                                                                  \
    ((Instruction){.operation = (which),                                                           \
                   .length = (bytes),                                                              \
                   .base = NO_REGISTER,                                                            \
                   .registers = {NO_REGISTER, NO_REGISTER}})

#define ARM64_INSTRUCTION_BYTES 4
/* Padding, unless code runs on to it. */
#define X86_INT3 0xcc

/* Bytes that are no instruction come back as OP_INVALID, as few as can be. */
Instruction x86_decode(Bytes code);
Instruction arm64_decode(Bytes code);

static inline Instruction instruction_decode(const Machine *machine, Bytes code)
{
    return machine->call_pushes ? x86_decode(code) : arm64_decode(code);
}

static inline uint32_t register_bit(uint8_t reg)
{
    return reg < REGISTER_COUNT ? 1u << reg : 0;
}

static inline bool is_call(Operation operation)
{
    return operation == OP_CALL || operation == OP_LAST_CALL || operation == OP_CALL_INDIRECT;
}

static inline bool is_direct_jump(Operation operation)
{
    return operation == OP_BRANCH || operation == OP_JUMP;
}

static inline bool ends_flow(Operation operation)
{
    return operation >= OP_JUMP;
}
