#include "capture/sampler/usercopy.h"

#include <string.h>

/* A call may skip the landing pad at the start of its target, or go to code in the padding before
 * it, as with retbleed=stuff. */
#define LANDING_BYTES 4
#define PADDING_BYTES 16

#define X86_CALL 0xe8
#define X86_LOAD 0x8b
#define X86_COMPARE_WITH_BYTE 0x83
#define X86_HAS_32_BIT_OFFSET(modrm) ((modrm) >> 6 == 2)
#define X86_HAS_SIB(modrm) (((modrm)&7) == 4)

#define ARM64_IS_CALL(word) ((word) >> 26 == 0x25)
#define ARM64_LOAD(offset) (0xb9400000 | (offset) / 4 << 10) /* ldr w0, [x0, #offset] */
#define ARM64_REGISTERS 0x3ff

static uint32_t word_at(const MachineCode *code, size_t at)
{
    uint32_t word = 0;
    if (at + sizeof(word) <= code->size)
        memcpy(&word, code->bytes + at, sizeof(word));
    return word;
}

/* 0 if there is no call. */
static uint64_t call_target(const MachineCode *code, size_t at)
{
    uint64_t address = code->address + at;
    if (!code->is_arm64)
        return code->bytes[at] == X86_CALL ? address + 5 + (int32_t)word_at(code, at + 1) : 0;
    uint32_t word = word_at(code, at);
    return address % 4 == 0 && ARM64_IS_CALL(word) ? address + ((int32_t)(word << 6) >> 4) : 0;
}

size_t usercopy_find_call(const MachineCode *code, uint64_t target)
{
    size_t at = 0;
    while (at < code->size &&
           call_target(code, at) - (target - PADDING_BYTES) > PADDING_BYTES + LANDING_BYTES)
        at++;
    return at;
}

static bool reads_field_at(const MachineCode *code, size_t at, uint32_t offset)
{
    uint32_t word = word_at(code, at);
    if (code->is_arm64)
        return (code->address + at) % 4 == 0 && (word & ~ARM64_REGISTERS) == ARM64_LOAD(offset);
    uint8_t opcode = word, modrm = word >> 8;
    return (opcode == X86_LOAD || opcode == X86_COMPARE_WITH_BYTE) &&
           X86_HAS_32_BIT_OFFSET(modrm) && word_at(code, at + 2 + X86_HAS_SIB(modrm)) == offset;
}

bool usercopy_reads_field(const MachineCode *code, uint32_t offset)
{
    for (size_t at = 0; at < code->size; at++)
        if (reads_field_at(code, at, offset))
            return true;
    return false;
}
