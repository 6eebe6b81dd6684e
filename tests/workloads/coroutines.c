/* coroutines ROUNDS KIND: runs a coroutine that has been started in one of the ways that libraries
 * have, and switches to it and back very often. For x86-64. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define STACK_WORDS 8192
#define SAVED_REGISTERS 6

void switch_stacks(void **from, void *to), calls_bx(void), jumps_to_bx(void), finish(void);
void spin_with_wrong_rule(void);
__asm__(".text; .type switch_stacks, @function; switch_stacks:"
        "push %rbp; push %r12; push %r13; push %r14; push %r15; push %rbx;"
        "mov %rsp, (%rdi); mov %rsi, %rsp;"
        "pop %rbx; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; ret;"
        ".type calls_bx, @function; calls_bx: xor %edi, %edi; call *%rbx; ud2;"
        ".type jumps_to_bx, @function; jumps_to_bx: push %rbp; jmp *%rbx;"
        "finish: xor %edi, %edi; call _exit; hlt;"
        ".type spin_with_wrong_rule, @function; spin_with_wrong_rule: .cfi_startproc;"
        "push $0; push $0; .cfi_adjust_cfa_offset 8; mov $1000, %ecx; 1: dec %ecx; jnz 1b;"
        "call count;"
        "pop %rax; pop %rax; .cfi_adjust_cfa_offset -8; ret; .cfi_endproc");

static void *scheduler, *coroutine;
static void (*work)(void);
static volatile unsigned total;

__attribute__((noinline, used)) static void count(void)
{
    for (unsigned i = 0; i < 20; i++)
        total += i;
}

static void body(void)
{
    for (;;) {
        work();
        for (unsigned i = 0; i < 20; i++)
            total += i;
        switch_stacks(&coroutine, scheduler);
    }
}

static void never_called(void)
{
    abort();
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*first)(void);
        uintptr_t return_address;
    } kinds[] = {{"zero", body, 0},
                 {"poison", body, 0xdeaddeaddeaddead},
                 {"function", body, (uintptr_t)never_called},
                 {"wrong_rule", body, 0},
                 {"called", calls_bx, 0},
                 {"planted", jumps_to_bx, 0}};
    size_t kind = 0;
    while (kind + 1 < sizeof(kinds) / sizeof(*kinds) &&
           strcmp(kinds[kind].name, argv[argc - 1]) != 0)
        kind++;
    work = strcmp(kinds[kind].name, "wrong_rule") == 0 ? spin_with_wrong_rule : count;

    uintptr_t *stack = calloc(STACK_WORDS, sizeof(*stack)), *top = stack + STACK_WORDS / 2;
    if (kinds[kind].first == body)
        *--top = kinds[kind].return_address;
    *--top = (uintptr_t)kinds[kind].first;
    top[-1] = (uintptr_t)finish;
    top[-SAVED_REGISTERS] = (uintptr_t)body;
    coroutine = top - SAVED_REGISTERS;
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--)
        switch_stacks(&scheduler, coroutine);
    free(stack);
    return 0;
}
