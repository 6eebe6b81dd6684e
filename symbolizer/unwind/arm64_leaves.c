#include "symbolizer/unwind/arm64_leaves.h"

#include <glib.h>

/* Each pass runs backwards, and follows one more backward jump on the way to a return. */
#define MAX_PASSES 8

#define SP_OR_ZERO 31
#define FOLLOWED_REGISTERS (1u << 19 | 1u << 29 | 1u << 30)
#define SETS_FLAGS (1u << 29)

static bool is(uint32_t instruction, uint32_t mask, uint32_t pattern)
{
    return (instruction & mask) == pattern;
}

static bool names(uint32_t instruction, unsigned field, uint32_t registers)
{
    return registers >> (instruction >> field & 31) & 1;
}

/* For all but jumps. An instruction that merely reads such a register may fail too. */
static bool is_harmless(uint32_t instruction)
{
    if (names(instruction, 0, FOLLOWED_REGISTERS) || is(instruction, 0x1e000000, 0)) /* udf */
        return false;
    if (is(instruction, 0x1c000000, 0x14000000)) /* calls, traps and system instructions */
        return is(instruction, 0xffc00000, 0xd5000000) || instruction == 0xd4000001; /* svc */
    if (is(instruction, 0x0a000000, 0x08000000)) /* loads and stores, which may move their base */
        return !names(instruction, 5, FOLLOWED_REGISTERS | 1u << SP_OR_ZERO) &&
               !(is(instruction, 0x38000000, 0x28000000) && /* of a pair */
                 names(instruction, 10, FOLLOWED_REGISTERS));
    return instruction & SETS_FLAGS || !names(instruction, 0, 1u << SP_OR_ZERO);
}

/* The jump's distance in instructions is a signed field of `bits` bits. */
static bool at_target(const bool *frameless, size_t count, size_t index, uint32_t field, int bits)
{
    size_t target = index + ((int32_t)(field << (32 - bits)) >> (32 - bits));
    return target < count && frameless[target];
}

static bool leads_out(const bool *frameless, size_t count, size_t index, uint32_t instruction)
{
    bool next = frameless[index + 1];
    if (is(instruction, 0xfc000000, 0x14000000)) /* b */
        return at_target(frameless, count, index, instruction, 26);
    if (is(instruction, 0xff000000, 0x54000000) || /* b.cond */
        is(instruction, 0x7e000000, 0x34000000))   /* cbz, cbnz */
        return next || at_target(frameless, count, index, instruction >> 5, 19);
    if (is(instruction, 0x7e000000, 0x36000000)) /* tbz, tbnz */
        return next || at_target(frameless, count, index, instruction >> 5, 14);
    return instruction == ARM64_RET || (next && is_harmless(instruction));
}

bool *arm64_find_frameless(Bytes code)
{
    size_t count = code.left / ARM64_INSTRUCTION_BYTES;
    bool *frameless = g_new0(bool, count + 1);
    bool grew = true;
    for (int pass = 0; pass < MAX_PASSES && grew; pass++) {
        grew = false;
        for (size_t i = count; i-- > 0;) {
            uint32_t instruction =
                bytes_uint_at(code, i * ARM64_INSTRUCTION_BYTES, ARM64_INSTRUCTION_BYTES);
            if (!frameless[i] && leads_out(frameless, count, i, instruction))
                grew = frameless[i] = true;
        }
    }
    return frameless;
}
