/* Everything that the unwind step knows about a processor. Compiles for BPF and for user space. */
#pragma once

#include <linux/types.h>

/* TARGET_ names the processor where the compiler's own is another: in BPF, and in tests. */
#if defined(TARGET_x86_64) || (defined(__x86_64__) && !defined(TARGET_aarch64))

/* DWARF register numbers. */
#define ARCH_REG_RESULT 0
#define ARCH_REG_AUX 3
#define ARCH_REG_GO 14 /* where Go keeps the running goroutine */
#define ARCH_REG_FP 6
#define ARCH_REG_SP 7
#define ARCH_REG_PC 16
#define ARCH_REG_COUNT 17
#define ARCH_CONTEXT_REGS_AT 40 /* in a ucontext */

/* The place of a DWARF register among those of a signal frame. */
static inline __u32 arch_signal_slot(__u32 reg)
{
    /* One digit for each of AX DX CX BX SI DI BP SP R8 ... R15, the lowest first. */
    return reg == ARCH_REG_PC ? 16 : (0x76543210fa89becdULL >> (reg * 4)) & 15;
}

/* A return address as a plain address. */
static inline __u64 arch_code_address(__u64 word)
{
    return word;
}

#elif defined(TARGET_aarch64) || defined(__aarch64__)

/* DWARF has no number for the PC; 32 is free. The link register is 30. */
#define ARCH_REG_RESULT 0
#define ARCH_REG_AUX 19
#define ARCH_REG_GO 28
#define ARCH_REG_FP 29
#define ARCH_REG_SP 31
#define ARCH_REG_PC 32
#define ARCH_REG_COUNT 33
#define ARCH_CONTEXT_REGS_AT 184

static inline __u32 arch_signal_slot(__u32 reg)
{
    return reg;
}

/* Pointer authentication signs the bits above the address, which has 48 unless a program asks
 * the kernel for more. */
static inline __u64 arch_code_address(__u64 word)
{
    return word & ((1ULL << 48) - 1);
}

#else
#error "smolder does not know this processor"
#endif
