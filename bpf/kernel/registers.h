/* How each processor's kernel saves registers. With arch.h, all that is particular to one. */
#pragma once

#include <stdbool.h>

#include "bpf/arch.h"

#if defined(TARGET_x86_64)

/* Part of the ptrace ABI, and the start of a perf event's context. */
struct saved_registers {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
    __u64 pc, cs, flags, sp, ss;
};

#define ARCH_ARGUMENT_0 di
#define ARCH_ARGUMENT_1 si
#define ARCH_ARGUMENT_2 dx
#define ARCH_RESULT ax
#define ARCH_GOROUTINE r14
#define ARCH_CALL_PUSHES true
#define ARCH_LINK sp /* points at the return address */

#define USER_32_BIT_CS 0x23

static inline bool arch_in_user_mode(const struct saved_registers *saved)
{
    return saved->cs & 3;
}

static inline bool arch_is_32_bit(const struct saved_registers *saved)
{
    return (saved->cs & 0xffff) == USER_32_BIT_CS;
}

static inline void arch_dwarf_registers(const struct saved_registers *saved, __u64 *regs)
{
    regs[0] = saved->ax, regs[1] = saved->dx, regs[2] = saved->cx, regs[3] = saved->bx;
    regs[4] = saved->si, regs[5] = saved->di, regs[6] = saved->bp, regs[7] = saved->sp;
    regs[8] = saved->r8, regs[9] = saved->r9, regs[10] = saved->r10, regs[11] = saved->r11;
    regs[12] = saved->r12, regs[13] = saved->r13, regs[14] = saved->r14, regs[15] = saved->r15;
    regs[ARCH_REG_PC] = saved->pc;
}

#define arch_thread_pointer(task) READ(task, thread.fsbase)

#elif defined(TARGET_aarch64)

struct saved_registers {
    __u64 x[31];
    __u64 sp, pc, pstate;
};

#define ARCH_ARGUMENT_0 x[0]
#define ARCH_ARGUMENT_1 x[1]
#define ARCH_ARGUMENT_2 x[2]
#define ARCH_RESULT x[0]
#define ARCH_GOROUTINE x[28]
#define ARCH_CALL_PUSHES false
#define ARCH_LINK x[30]

#define PSTATE_LEVEL 0xf
#define PSTATE_32_BIT 0x10

static inline bool arch_in_user_mode(const struct saved_registers *saved)
{
    return !(saved->pstate & PSTATE_LEVEL);
}

static inline bool arch_is_32_bit(const struct saved_registers *saved)
{
    return saved->pstate & PSTATE_32_BIT;
}

static inline void arch_dwarf_registers(const struct saved_registers *saved, __u64 *regs)
{
    __builtin_memcpy(regs, saved->x, sizeof(saved->x));
    regs[ARCH_REG_SP] = saved->sp;
    regs[ARCH_REG_PC] = saved->pc;
}

/* A program sets the register by itself, and the kernel learns of that at the next switch. Until
 * then, glibc's place for the thread's id is in the same structure. */
#define arch_thread_pointer(task)                                                                  \
    (READ(task, thread.uw.tp_value) ?: (__u64)READ(task, clear_child_tid))

#endif
