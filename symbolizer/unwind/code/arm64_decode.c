/* The masks follow the encoding index of the A64 instruction set. */
#include "symbolizer/unwind/code/instruction.h"

enum {
    FP = 29,
    LINK = 30,
    SP = 31, /* or zero, by the instruction */
};

static bool is(uint32_t word, uint32_t mask, uint32_t pattern)
{
    return (word & mask) == pattern;
}

static uint32_t field(uint32_t word, int low, int bits)
{
    return word >> low & ((1u << bits) - 1);
}

static int32_t signed_field(uint32_t word, int low, int bits)
{
    return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

/* For a field in which 31 stands for zero. */
static uint8_t general_register(uint32_t word, int low)
{
    return field(word, low, 5) == SP ? NO_REGISTER : field(word, low, 5);
}

static Operation to_target(Instruction *instruction, Operation operation, int32_t words)
{
    instruction->value = (words - 1) * ARM64_INSTRUCTION_BYTES;
    return operation;
}

static Operation classify_control(uint32_t word, Instruction *instruction)
{
    if (is(word, 0x7c000000, 0x14000000)) { /* b, bl */
        instruction->written = word >> 31 ? register_bit(LINK) : 0;
        return to_target(instruction, word >> 31 ? OP_CALL : OP_JUMP, signed_field(word, 0, 26));
    }
    if (is(word, 0xff000000, 0x54000000) || is(word, 0x7e000000, 0x34000000)) /* b.cond, cbz */
        return to_target(instruction, OP_BRANCH, signed_field(word, 5, 19));
    if (is(word, 0x7e000000, 0x36000000)) /* tbz */
        return to_target(instruction, OP_BRANCH, signed_field(word, 5, 14));
    if (is(word, 0xfe000000, 0xd6000000)) { /* br, blr and ret, signed or not */
        static const Operation BY_OPCODE[] = {OP_JUMP_INDIRECT, OP_CALL_INDIRECT, OP_RETURN,
                                              OP_INVALID};
        Operation operation = BY_OPCODE[field(word, 21, 2)];
        instruction->base = general_register(word, 5) == NO_REGISTER ? LINK : field(word, 5, 5);
        instruction->written = operation == OP_CALL_INDIRECT ? register_bit(LINK) : 0;
        return operation;
    }
    if (is(word, 0xff000000, 0xd4000000)) { /* svc, and traps */
        instruction->written = register_bit(0);
        return is(word, 0xffe0001f, 0xd4000001) ? OP_SYSTEM_CALL : OP_TRAP;
    }
    if (is(word, 0xffe00000, 0xd5200000)) /* mrs */
        instruction->written = register_bit(general_register(word, 0));
    /* paciasp or pacibsp; bti c or bti jc */
    instruction->opens_function =
        is(word, 0xffffffbf, 0xd503233f) || is(word, 0xffffff7f, 0xd503245f);
    return word == 0xd503201f ? OP_PADDING : OP_OTHER;
}

static Operation with_operands(Instruction *instruction, Operation operation, uint8_t to,
                               uint8_t base, int32_t value)
{
    instruction->registers[0] = to;
    instruction->base = base;
    instruction->value = value;
    instruction->written = register_bit(to);
    return to == NO_REGISTER || base == NO_REGISTER ? OP_OTHER : operation;
}

static Operation classify_arithmetic(uint32_t word, Instruction *instruction)
{
    uint8_t to = field(word, 0, 5), from = field(word, 5, 5);
    if (is(word, 0xbf800000, 0x91000000)) { /* add and sub, with a constant */
        int32_t value = field(word, 10, 12) << 12 * field(word, 22, 1);
        return with_operands(instruction, OP_COPY, to, from, field(word, 30, 1) ? -value : value);
    }
    if (word == (0xd2800000 | FP) || word == (0xaa1f03e0 | FP)) { /* mov, of zero */
        instruction->written = register_bit(FP);
        return OP_CLEAR_FP;
    }
    if (is(word, 0xffc00000, 0x92400000) && field(word, 16, 6) == field(word, 10, 6) + 1) /* and */
        return with_operands(instruction, OP_ALIGN, to, general_register(word, 5), 0);
    if (is(word, 0xffe0ffe0, 0xaa0003e0)) /* mov */
        return with_operands(instruction, OP_COPY, general_register(word, 0),
                             general_register(word, 16), 0);
    bool may_write_sp = is(word, 0x3fe00000, 0x0b200000) || /* add and sub, extended */
                        (is(word, 0x1f800000, 0x12000000) && field(word, 29, 2) != 3); /* logic */
    bool only_compares = is(word, 0x1fe00000, 0x1a400000);
    if (!only_compares)
        instruction->written = register_bit(may_write_sp ? to : general_register(word, 0));
    return OP_OTHER;
}

/* `indexing` is 1 if the base moves after the access, and 3 if before it. */
static Operation access(uint32_t word, Instruction *instruction, int32_t offset, unsigned indexing,
                        int count, bool is_whole, bool loads)
{
    instruction->base = field(word, 5, 5);
    instruction->value = indexing == 1 ? 0 : offset;
    instruction->step = indexing % 2 ? offset : 0;
    instruction->written = instruction->step ? register_bit(instruction->base) : 0;
    for (int i = 0; i < count && !field(word, 26, 1); i++) {
        uint8_t reg = general_register(word, 10 * i);
        instruction->written |= loads ? register_bit(reg) : 0;
        instruction->registers[i] = is_whole ? reg : NO_REGISTER;
    }
    instruction->opens_function =
        !loads && instruction->base == SP && instruction->step < 0 && field(word, 0, 5) >= 19;
    return loads ? OP_LOAD : OP_STORE;
}

/* ld1, st1 and their like, which move their base by the size of their registers, or by another. */
static Operation access_vectors(uint32_t word, Instruction *instruction)
{
    static const uint8_t COUNTS[16] = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    if (!field(word, 23, 1))
        return OP_OTHER;
    if (!field(word, 24, 1) && field(word, 16, 5) == SP)
        return access(word, instruction, COUNTS[field(word, 12, 4)] * (8 << field(word, 30, 1)), 1,
                      0, false, field(word, 22, 1));
    instruction->written = register_bit(field(word, 5, 5));
    return OP_OTHER;
}

static Operation classify_memory(uint32_t word, Instruction *instruction)
{
    unsigned size = field(word, 30, 2), opcode = field(word, 22, 2);
    bool is_vector = field(word, 26, 1);
    if (is(word, 0xbe000000, 0x0c000000))
        return access_vectors(word, instruction);
    if (is(word, 0x3a000000, 0x28000000)) /* a pair */
        return access(word, instruction,
                      signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2)),
                      field(word, 23, 2), 2, size == 2, opcode % 2);

    bool is_atomic = is(word, 0x3b200c00, 0x38200000);
    bool prefetches = !is_vector && !is_atomic && size == 3 && opcode == 2;
    unsigned scale = is_vector && opcode >= 2 ? 4 : size;
    bool loads = is_vector ? opcode % 2 : opcode != 0;
    if (is(word, 0x3b000000, 0x39000000) && !prefetches)
        return access(word, instruction, field(word, 10, 12) << scale, 0, 1, size == 3, loads);
    if (is(word, 0x3b200000, 0x38000000) && !prefetches)
        return access(word, instruction, signed_field(word, 12, 9), field(word, 10, 2), 1,
                      size == 3, loads);

    bool is_indexed = is(word, 0x3b200c00, 0x38200800);
    bool is_exclusive = is(word, 0x3f000000, 0x08000000);
    if (!is_vector && !prefetches && (loads || (!is_indexed && !is_exclusive)))
        instruction->written = register_bit(general_register(word, 0));
    if (is_exclusive)
        instruction->written |=
            register_bit(general_register(word, 16)) | register_bit(general_register(word, 10));
    return OP_OTHER;
}

/* Few of them write a general register. */
static uint32_t written_by_vector_code(uint32_t word)
{
    if (is(word, 0xffa0f800, 0x04205000)) /* addvl, addpl */
        return register_bit(field(word, 0, 5));
    bool converts = is(word, 0x5f20fc00, 0x1e200000) || is(word, 0x5f200000, 0x1e000000);
    bool writes = (converts && 0x73 >> field(word, 16, 3) & 1) ||
                  is(word, 0xbfe0ec00, 0x0e002c00) || /* smov, umov */
                  is(word, 0xff20e000, 0x0420e000);   /* cnt, inc, dec */
    return writes ? register_bit(general_register(word, 0)) : 0;
}

static Operation classify(uint32_t word, Instruction *instruction)
{
    if (is(word, 0xffff0000, 0)) /* udf, and what linkers fill with */
        return OP_TRAP;
    if (is(word, 0x1c000000, 0x14000000))
        return classify_control(word, instruction);
    if (is(word, 0x0a000000, 0x08000000))
        return classify_memory(word, instruction);
    if (is(word, 0x1c000000, 0x10000000) || is(word, 0x0e000000, 0x0a000000))
        return classify_arithmetic(word, instruction);
    instruction->written = written_by_vector_code(word);
    return OP_OTHER;
}

Instruction arm64_decode(Bytes code)
{
    if (code.left < ARM64_INSTRUCTION_BYTES)
        return INSTRUCTION(OP_INVALID, 1);
    Instruction instruction = INSTRUCTION(OP_OTHER, ARM64_INSTRUCTION_BYTES);
    instruction.operation = classify(bytes_uint(&code, ARM64_INSTRUCTION_BYTES), &instruction);
    return instruction;
}
