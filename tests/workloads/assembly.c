/* assembly TURNS ROUNDS [NAME]: calls each function of assembly.s, or one. Its own keep frame
 * pointers, so a walk that has lost FP on the way goes no further. */
#include <stdlib.h>
#include <string.h>

#define FUNCTIONS(X)                                                                               \
    X(sp_in_bx)                                                                                    \
    X(pops_sp)                                                                                     \
    X(sp_in_r11)                                                                                   \
    X(sp_on_stack)                                                                                 \
    X(distance_on_stack)                                                                           \
    X(sp_in_r12)                                                                                   \
    X(moves_a_pointer)                                                                             \
    X(jumps_through_table)                                                                         \
    X(jumps_to_neighbour)                                                                          \
    X(neighbour)                                                                                   \
    X(falls_into_helper)                                                                           \
    X(empty_entry)                                                                                 \
    X(marked_as_signal)                                                                            \
    X(switches_upwards)                                                                            \
    X(realigned_by_gcc)

typedef void Function(long turns, void (*callback)(void), void *spare_stack);
#define DECLARE(name) Function name;
#define LIST(name) {#name, name},
FUNCTIONS(DECLARE)

static const struct {
    const char *name;
    Function *function;
} ALL[] = {FUNCTIONS(LIST)};

static long turns;
static void *volatile escaped;

static void callback(void)
{
    for (volatile long i = 0; i < turns * 4;)
        i++;
}

/* With both of these, gcc keeps the old SP in memory. */
void realigned_by_gcc(long size, void (*call)(void), void *unused)
{
    char aligned[64] __attribute__((aligned(64)));
    escaped = unused;
    escaped = aligned;
    escaped = __builtin_alloca(size % 64 + 1);
    call();
    escaped = NULL;
}

__attribute__((noinline)) static void run(const char *name, long round, void *spare_stack)
{
    for (size_t i = 0; i < sizeof(ALL) / sizeof(*ALL); i++)
        if (!name || strcmp(name, ALL[i].name) == 0)
            ALL[i].function(turns + round % 2, callback, spare_stack);
}

int main(int argc, char **argv)
{
    char spare_stack[4096] __attribute__((aligned(16)));
    turns = strtol(argv[1], NULL, 10);
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--)
        run(argc > 3 ? argv[3] : NULL, round, spare_stack + sizeof(spare_stack));
    return 0;
}
