/* timed CASE [N] [wait]: makes calls whose number and lengths are known. It prints "INSIDE OUTSIDE"
 * for each call of `known`: its length by its own clock, and by its caller's. With "wait" it says
 * "ready" and reads a line before each time that it does so. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define OWN __attribute__((noinline, weak))
#else
#define OWN __attribute__((noipa))
#endif
#define US 1000L

static volatile long sink;
static int count = 100;

static inline __attribute__((always_inline)) long now()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static inline __attribute__((always_inline)) long always_inlined(long ns)
{
    long began = now(), length;
    while ((length = now() - began) < ns)
        continue;
    return length;
}

OWN long known(long ns)
{
    return always_inlined(ns);
}

static inline __attribute__((always_inline)) void measure(long ns)
{
    long began = now(), inside = known(ns), outside = now() - began;
    printf("%ld %ld\n", inside, outside);
}

OWN void usual_caller(long ns)
{
    measure(ns);
    sink = 1;
}

OWN void rare_caller()
{
    measure(30000 * US);
    sink = 2;
}

static void lengths()
{
    for (int i = 0; i < count; i++)
        if (i % 50 == 49)
            rare_caller();
        else
            usual_caller(i % 5 ? 300 * US : 1500 * US);
}

namespace shop
{
struct Cart {
    OWN void price(int)
    {
        sink = always_inlined(200 * US);
    }
    OWN void price(double)
    {
        sink = always_inlined(200 * US);
    }
    OWN void checkout()
    {
        price(1);
        price(1.0);
        sink = always_inlined(600 * US);
    }
};
} // namespace shop

static void *shopper(void *)
{
    pthread_setname_np(pthread_self(), "shopper");
    shop::Cart cart;
    for (int i = 0; i < count; i++) {
        cart.checkout();
        cart.price(2);
    }
    return nullptr;
}

static void nested()
{
    pthread_t threads[2];
    for (pthread_t &thread : threads)
        pthread_create(&thread, nullptr, shopper, nullptr);
    for (pthread_t thread : threads)
        pthread_join(thread, nullptr);
}

OWN void recurses(int depth)
{
    always_inlined(100 * US);
    if (depth > 1)
        recurses(depth - 1);
    sink = depth;
}

OWN void tail_end()
{
    sink = always_inlined(200 * US);
}

OWN void tail_unseen()
{
    sink = 1;
    tail_end();
}

OWN void tail_start()
{
    always_inlined(100 * US);
    tail_unseen();
}

OWN void tail_only()
{
    tail_start();
}

OWN void tail_to_library()
{
    usleep(100);
}

static void (*volatile last_step)() = tail_end;

OWN void tail_by_pointer()
{
    last_step();
}

/* Neither its caller nor its end can be told from the code. */
static void by_pointers()
{
    static void (*volatile first_step)() = tail_by_pointer;
    for (int i = 0; i < count; i++) {
        first_step();
        usleep(i == 1 ? 1000000 : 1000);
    }
}

/* Its loop starts at its first instruction. */
extern "C" void loops(long turns);
__asm__(".text\n.globl loops\n.type loops, %function\nloops:\n.cfi_startproc\n"
#ifdef __x86_64__
        "dec %rdi\njnz loops\nret\n"
#else
        "subs x0, x0, 1\nb.ne loops\nret\n"
#endif
        ".cfi_endproc\n.size loops, . - loops\n");

/* Its data lies inside it, and looks like returns. */
extern "C" unsigned holds_data();
__asm__(".text\n.globl holds_data\n.type holds_data, %function\nholds_data:\n.cfi_startproc\n"
#ifdef __x86_64__
        "mov 1f(%rip), %eax\nret\n1: .long 0xc3c3c3c3\n"
#define DATA 0xc3c3c3c3
#else
        "ldr w0, 1f\nret\n1: .long 0xd65f03c0\n"
#define DATA 0xd65f03c0
#endif
        ".cfi_endproc\n.size holds_data, . - holds_data\n");

OWN void does_nothing()
{
}

OWN int switches(int which)
{
    switch (which) {
    case 0:
        return sink = 7;
    case 1:
        return sink += 2;
    case 2:
        return sink *= 3;
    case 3:
        return sink -= 9;
    case 4:
        return sink ^= 5;
    case 5:
        return sink |= 8;
    }
    return 0;
}

static jmp_buf escape;

OWN void jumps_out(bool leaves)
{
    if (leaves)
        longjmp(escape, 1);
}

OWN void throws(bool leaves)
{
    if (leaves)
        throw 1;
}

OWN int catches(bool leaves)
{
    try {
        throws(leaves);
    } catch (int) {
        return -1;
    }
    return sink;
}

OWN void *ends_thread(void *leaves)
{
    if (leaves)
        pthread_exit(nullptr);
    return nullptr;
}

OWN void never_returns()
{
    fflush(stdout);
    _exit(0);
}

static ucontext_t contexts[2];

OWN void yields(int own)
{
    swapcontext(&contexts[own], &contexts[!own]);
    sink = own;
}

static void coroutine()
{
    for (;;)
        yields(1);
}

/* What can leave abruptly does so every other time, and the pause shows any wrong pair. */
static void odd_ways()
{
    static char stack[1 << 16];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = {stack, 0, sizeof(stack)};
    makecontext(&contexts[1], coroutine, 0);
    for (volatile int i = 0; i < count; i++) {
        recurses(5);
        tail_only();
        tail_to_library();
        loops(7);
        does_nothing();
        switches(i % 7);
        yields(0);
        if (holds_data() != DATA)
            abort();
        if (!setjmp(escape))
            jumps_out(i % 2);
        catches(i % 2);
        pthread_t thread;
        pthread_create(&thread, nullptr, ends_thread, i % 2 ? &thread : nullptr);
        pthread_join(thread, nullptr);
        usleep(5000);
    }
    never_returns();
}

/* On one of as many stacks as `path` has values. */
OWN void branches(int path, int depth, long ns)
{
    if (!depth) {
        sink = known(ns);
    } else if (path % 2) {
        branches(path / 2, depth - 1, ns);
        sink = 1;
    } else {
        branches(path / 2, depth - 1, ns);
        sink = 2;
    }
}

static void many_stacks()
{
    for (int i = 0; i < count; i++)
        branches(i, 12, 300 * US);
    recurses(300);
}

static void many_lengths()
{
    for (int i = 0; i < count; i++)
        branches(i % 32, 200, 20 * US + i % 251 * US);
}

static void hot()
{
    for (long began = now(); now() - began < count * 1000000L;)
        for (int i = 0; i < 1000; i++)
            does_nothing();
    puts("finished");
}

static void steady()
{
    for (;;) {
        known(100 * US);
        usleep(1000);
    }
}

/* Under a filter that kills it for any call but those that it needs. */
static void confined()
{
    sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    sock_fprog filter = {sizeof(rules) / sizeof(*rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        abort();
    for (int i = 0; i < count; i++)
        known(100 * US);
    _exit(0);
}

static void forks()
{
    if (fork() == 0) {
        sleep(1);
        for (int i = 0; i < count; i++)
            known(100 * US);
        _exit(0);
    }
    wait(nullptr);
    known(100 * US);
}

/* Prints the nanoseconds that a call takes. They are too few to be too hot. */
template <typename Call> static void print_cost(Call call)
{
    long total = 0;
    for (int i = 0; i < count; i++) {
        long began = now();
        call();
        total += now() - began;
        always_inlined(80 * US);
    }
    printf("%ld\n", total / count);
}

static void cost()
{
    print_cost([] { known(0); });
}

static void return_cost()
{
    print_cost(does_nothing);
}

static void malloc_cost()
{
    static void *volatile block;
    print_cost([] { free(block = malloc(100)); });
}

static bool is_asked()
{
    puts("ready");
    fflush(stdout);
    return getchar() == '\n';
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } CASES[] = {{"lengths", lengths},
                 {"nested", nested},
                 {"odd_ways", odd_ways},
                 {"hot", hot},
                 {"many_stacks", many_stacks},
                 {"steady", steady},
                 {"confined", confined},
                 {"forks", forks},
                 {"cost", cost},
                 {"return_cost", return_cost},
                 {"many_lengths", many_lengths},
                 {"malloc_cost", malloc_cost},
                 {"by_pointers", by_pointers}};
    count = argc > 2 ? atoi(argv[2]) : count;
    for (int turn = 0; argc > 3 ? is_asked() : !turn; turn++)
        for (auto each : CASES)
            if (strcmp(argv[1], each.name) == 0)
                each.run();
    return 0;
}
