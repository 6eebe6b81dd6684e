/* broken_stacks SECONDS CASE...: spins by turns in functions that no walk can leave, each for a
 * reason of its own, and in one that is in order. For x86-64. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FUNCTION(name, before, after)                                                              \
    void name(void);                                                                               \
    __asm__(".text; .globl " #name "; .type " #name ", @function\n" #name ":\n" before             \
            "\nmov $3000000, %ecx; 1: dec %ecx; jnz 1b\n" after "\n.size " #name ", . - " #name)

/* It tells of one push in two. */
#define WRONG_START ".cfi_startproc; push $1234; push $1234; .cfi_adjust_cfa_offset 8"
#define WRONG_END "pop %rax; pop %rax; ret; .cfi_endproc"

FUNCTION(whole, ".cfi_startproc", "ret; .cfi_endproc");
FUNCTION(no_rule, "push %rbp; xor %ebp, %ebp; movq %rsp, %xmm0; and $-4096, %rsp",
         "movq %xmm0, %rsp; pop %rbp; ret");
/* DW_CFA_def_cfa_expression: DW_OP_breg7 (SP) 4, DW_OP_lit2, DW_OP_lit2, DW_OP_mul, DW_OP_plus */
FUNCTION(unsupported, ".cfi_startproc; .cfi_escape 0x0f, 6, 0x77, 4, 0x32, 0x32, 0x1e, 0x22",
         "ret; .cfi_endproc");
FUNCTION(wrong_rule, WRONG_START, WRONG_END);
FUNCTION(unreadable, ".cfi_startproc; movabs $1 << 47, %rdx; .cfi_def_cfa %rdx, 8",
         "ret; .cfi_endproc");

/* Waits for ever in pause(2). */
FUNCTION(wrong_wait, WRONG_START, "mov $34, %eax; syscall;" WRONG_END);

static const struct {
    const char *name;
    void (*spin)(void);
} CASES[] = {{"whole", whole},           {"no_rule", no_rule},       {"unsupported", unsupported},
             {"wrong_rule", wrong_rule}, {"unreadable", unreadable}, {"wrong_wait", wrong_wait}};

int main(int argc, char **argv)
{
    while ((double)clock() / CLOCKS_PER_SEC < strtod(argv[1], NULL))
        for (int word = 2; word < argc; word++)
            for (size_t i = 0; i < sizeof(CASES) / sizeof(*CASES); i++)
                if (strcmp(argv[word], CASES[i].name) == 0)
                    CASES[i].spin();
    return 0;
}
