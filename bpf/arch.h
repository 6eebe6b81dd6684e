/* Everything that the unwind step knows about a processor. Compiles for BPF and for user space. */
#pragma once

#include <linux/types.h>

#if defined(TARGET_x86_64) || defined(__x86_64__)

/* DWARF register numbers. */
#define ARCH_REG_AUX 3
#define ARCH_REG_FP 6
#define ARCH_REG_SP 7
#define ARCH_REG_PC 16
#define ARCH_REG_COUNT 17

/* A signal handler returns with SP at a ucontext, whose registers start at this byte. */
#define ARCH_SIGNAL_REGS_AT 40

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

#else
#error "smolder does not know this processor"
#endif
