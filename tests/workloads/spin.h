/* What the workloads share: burning a known amount of CPU inside the calling function. */
#pragma once

#include <time.h>

/* Keeps a function whole and under its own name. */
#ifdef __clang__
#define NAMED __attribute__((noinline, used))
#else
#define NAMED __attribute__((noipa, used))
#endif

static inline __attribute__((always_inline)) double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define BURN(rounds)                                                                               \
    for (long round = 0; round < (rounds); round++)                                                \
    __asm__ volatile("")

/* A macro, so that debug information shows no inlined frame for it. */
#define SPIN(seconds)                                                                              \
    for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;)                             \
    BURN(1000000)
