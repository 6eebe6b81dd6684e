/* shapes SECONDS SHAPE [DEPTH]: spins under one of the kinds of stack that unwinders get wrong. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "spin.h"

static double seconds;
static int depth;
static volatile int sink, *volatile nowhere;

/* Long enough that reading the clock takes no samples to speak of. */
#define REPEAT(count)                                                                              \
    for (double stop = cpu_seconds() + seconds; cpu_seconds() < stop;)                             \
        for (int i = 0; i < (count); i++)

NAMED static void spinner(void)
{
    SPIN(seconds);
}

NAMED static int compare(const void *a, const void *b)
{
    BURN(300);
    return *(const int *)a - *(const int *)b;
}

NAMED static void sort(void)
{
    REPEAT(100)
    {
        int numbers[] = {7, 2, 9, 4, 1, 8, 3, 6, 5, 0};
        qsort(numbers, 10, sizeof(*numbers), compare);
    }
}

/* All prologue and epilogue. */
NAMED static void tiny(void)
{
#ifdef __x86_64__
    __asm__ volatile("" ::: "rbx", "r12", "r13", "r14", "r15");
#else
    __asm__ volatile("" ::: "x19", "x20", "x21", "x22", "x30");
#endif
}

NAMED static void call_tiny(void)
{
    REPEAT(100000)
    tiny();
}

/* Under this name the compiler does not know the function, and so cannot inline it. */
int absolute(int number) __asm__("abs");

/* A stub is one quick jump, where hardly a sample lands. An interrupt waits for a slow instruction
 * to finish, so the call is made slow: its target has to come from memory. */
NAMED static void call_plt(void)
{
    static int (*stub)(int) = absolute;
#ifdef __x86_64__
    __asm__("lea abs@PLT(%%rip), %0" : "=r"(stub));
#endif
    REPEAT(10000)
    {
#ifdef __x86_64__
        __asm__ volatile("clflush %0; mfence" : "+m"(stub));
#endif
        sink = stub(i);
    }
}

NAMED static void read_clock(void)
{
    struct timespec now;
    REPEAT(10000)
    clock_gettime(CLOCK_MONOTONIC, &now);
}

NAMED static void handler(int number)
{
    spinner();
    _Exit(number != SIGSEGV);
}

/* Faults in its first instruction, which an unwinder must not take for a return address. */
NAMED static void interrupted(volatile int *place)
{
    *place = 0;
}

/* The handler has a stack of its own. */
NAMED static void take_signal(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted(nowhere);
}

NAMED static void recurse(void)
{
    if (--depth)
        recurse();
    else
        spinner();
}

NAMED static void *thread_main(void *unused)
{
    spinner();
    return unused;
}

NAMED static void start_thread_and_wait(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
}

static void *do_nothing(void *unused)
{
    return unused;
}

NAMED static void churn_threads(void)
{
    REPEAT(10)
    {
        pthread_t thread;
        pthread_create(&thread, NULL, do_nothing, NULL);
        pthread_join(thread, NULL);
    }
}

NAMED static void run_fiber(void)
{
#ifdef __GLIBC__
    static char stack[1 << 16];
    ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    fiber.uc_link = &home;
    makecontext(&fiber, spinner, 0);
    swapcontext(&home, &fiber);
#endif
}

static void left(int levels), right(int levels);

#define BRANCH(name)                                                                               \
    NAMED static void name(int levels)                                                             \
    {                                                                                              \
        if (levels)                                                                                \
            (random() % 2 ? left : right)(levels - 1);                                             \
        else                                                                                       \
            BURN(5000);                                                                            \
    }
BRANCH(left)
BRANCH(right)

NAMED static void climb_tree(void)
{
    REPEAT(100)
    left(16);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {
        {"sort", sort},
        {"tiny", call_tiny},
        {"plt", call_plt},
        {"clock", read_clock},
        {"signal", take_signal},
        {"recurse", recurse},
        {"thread", start_thread_and_wait},
        {"tree", climb_tree},
        {"churn", churn_threads},
        {"fiber", run_fiber},
    };
    seconds = strtod(argv[1], NULL);
    depth = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++)
        if (strcmp(argv[2], shapes[i].name) == 0)
            shapes[i].run();
    return 0;
}
