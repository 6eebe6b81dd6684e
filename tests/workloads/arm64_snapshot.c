/* An arm64 program without libc. Traps in a leaf function, and from the signal handler writes out
 * its registers, the addresses that it will return to, and its stack. */
#include "arm64_snapshot.h"

#ifdef __aarch64__

#define FUNCTION __attribute__((noinline)) static
#define NOTE_CALLER(depth) (snapshot.callers[depth] = (unsigned long)__builtin_return_address(0))

enum {
    WRITE = 64,
    EXIT = 93,
    SIGACTION = 134,
    SIGTRAP = 5,
    SA_RESTORER = 0x04000000
};

static Snapshot snapshot;
__attribute__((visibility("hidden"))) extern char trap[], restorer[];

/* As in the vDSO, there is no unwind entry for this. */
__asm__(".text; nop; restorer: mov x8, #139; svc #0");

static inline __attribute__((always_inline)) void call(long number, long a, const void *b, long c)
{
    __asm__ volatile("mov x8, %0; mov x0, %1; mov x1, %2; mov x2, %3; mov x3, #8; svc #0"
                     :
                     : "r"(number), "r"(a), "r"(b), "r"(c)
                     : "x0", "x1", "x2", "x3", "x8", "memory");
}

FUNCTION void handler(void)
{
    NOTE_CALLER(0);
    __asm__ volatile("mov %0, sp; mov %1, x29; adr %2, ."
                     : "=r"(snapshot.sp), "=r"(snapshot.fp), "=r"(snapshot.pc)
                     :
                     : "x30");
    call(WRITE, 1, &snapshot, sizeof(snapshot));
    call(WRITE, 1, (void *)snapshot.sp, (long)(snapshot.stack_end - snapshot.sp));
    call(EXIT, 0, 0, 0);
}

/* Its return address is in the link register alone. */
FUNCTION void leaf(void)
{
    snapshot.callers[1] = (unsigned long)trap;
    __asm__ volatile("str x30, %0; trap: brk #0" : "=m"(snapshot.callers[2]));
}

FUNCTION void with_alloca(unsigned long size)
{
    NOTE_CALLER(3);
    __asm__ volatile("" : : "r"(__builtin_alloca(size)));
    leaf();
}

FUNCTION void outer(void)
{
    NOTE_CALLER(4);
    with_alloca(snapshot.stack_end % 64 + 100);
}

void _start(void)
{
    const unsigned long action[] = {(unsigned long)handler, SA_RESTORER, (unsigned long)restorer,
                                    0};
    __asm__ volatile("mov %0, sp" : "=r"(snapshot.stack_end));
    call(SIGACTION, SIGTRAP, action, 0);
    outer();
}

#endif
