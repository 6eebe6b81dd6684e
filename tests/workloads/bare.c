/* bare: spins with no libc, from an entry point written in C. Builds for 32-bit x86 too. */
#include <asm/unistd.h>

__attribute__((noinline)) static void spinner(void)
{
    for (int round = 0; round < 500000000; round++)
        __asm__ volatile("");
}

void _start(void)
{
    spinner();
#if defined(__i386__)
    __asm__ volatile("int $0x80" ::"a"(__NR_exit), "b"(0));
#elif defined(__x86_64__)
    __asm__ volatile("syscall" ::"a"(__NR_exit), "D"(0));
#else
    __asm__ volatile("mov x0, #0; mov x8, %0; svc #0" ::"i"(__NR_exit));
#endif
}
