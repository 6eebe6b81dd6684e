/* Unwinds other processes through ptrace, with the product's rows and its unwind step.
 *
 *   walk TID             prints the addresses of a thread's stack, then how the walk ended
 *   walk -- COMMAND...   single-steps a command and unwinds at every instruction. Compares each
 *                        stack with the calls seen so far, and prints the counts
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#if defined(__x86_64__)
#define TARGET_x86_64
#else
#define TARGET_aarch64
#endif
#include "bpf/kernel/registers.h"
#include "symbolizer/unwind/x86_decode.h"
#include "tests/unit/unwind_rig.h"

#define MAX_FRAMES 512
#define BLOCK_BYTES 4096

typedef struct {
    uint64_t start, end, offset;
    GBytes *table;
} Mapping;

typedef struct {
    pid_t pid;
    GArray *mappings;
    GHashTable *tables; /* by path */
    uint64_t block_address;
    uint64_t block[BLOCK_BYTES / 8];
} Process;

typedef struct {
    uint64_t frames[MAX_FRAMES];
    size_t depth;
    bool complete;
} Stack;

static bool read_memory(const Process *process, uint64_t address, void *to, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)address, size};
    return process_vm_readv(process->pid, &local, 1, &remote, 1, 0) > 0;
}

static bool read_word(UnwindContext *context, __u64 address, __u64 *word)
{
    Process *process = context->data;
    uint64_t block = address & -BLOCK_BYTES;
    if (block != process->block_address &&
        !read_memory(process, block, process->block, BLOCK_BYTES))
        return false;
    process->block_address = block;
    *word = process->block[address % BLOCK_BYTES / 8];
    return true;
}

static GBytes *find_table(Process *process, const char *path, const Mapping *mapping)
{
    if (!g_hash_table_contains(process->tables, path)) {
        size_t size = mapping->end - mapping->start;
        g_autofree char *vdso =
            *path == '[' ? g_memdup2((void *)getauxval(AT_SYSINFO_EHDR), size) : NULL;
        Elf *elf = vdso ? elf_memory(vdso, size) : rig_open(path);
        g_hash_table_insert(process->tables, g_strdup(path), rig_build(elf));
        elf_end(elf);
    }
    return g_hash_table_lookup(process->tables, path);
}

static void read_mappings(Process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", process->pid), *text = NULL;
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_array_set_size(process->mappings, 0);
    for (char *line, *rest = text; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, '/') ?: strstr(line, "[vdso]");
        if (!name || !strstr(line, " r-xp "))
            continue;
        Mapping mapping = {.start = strtoull(line, &line, 16)};
        mapping.end = strtoull(line + 1, &line, 16);
        mapping.offset = strtoull(line + strlen(" r-xp "), NULL, 16);
        mapping.table = find_table(process, name, &mapping);
        g_array_append_val(process->mappings, mapping);
    }
}

static const Mapping *find_mapping(Process *process, uint64_t address)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        for (size_t i = 0; i < process->mappings->len; i++) {
            const Mapping *mapping = &g_array_index(process->mappings, Mapping, i);
            if (address >= mapping->start && address < mapping->end)
                return mapping;
        }
        read_mappings(process);
    }
    return NULL;
}

static struct unwind_cursor read_cursor(const Process *process)
{
    struct saved_registers saved;
    struct iovec to = {&saved, sizeof(saved)};
    g_assert_cmpint(ptrace(PTRACE_GETREGSET, process->pid, NT_PRSTATUS, &to), ==, 0);
    struct unwind_cursor cursor;
    arch_dwarf_registers(&saved, cursor.regs);
    unwind_begin(&cursor);
    return cursor;
}

static void walk(Process *process, struct unwind_cursor cursor, Stack *stack)
{
    enum unwind_result result = UNWIND_MOVED;
    process->block_address = 1;
    stack->depth = 0;
    for (const Mapping *mapping; result == UNWIND_MOVED && stack->depth < MAX_FRAMES &&
                                 (mapping = find_mapping(process, unwind_address(&cursor)));) {
        UnwindContext context = {mapping->table, read_word, process};
        stack->frames[stack->depth++] = cursor.pc;
        struct unwind_rule rule =
            rig_rule(&context, unwind_address(&cursor) - mapping->start + mapping->offset);
        result = unwind_step(&context, &cursor, &rule);
    }
    stack->complete = result == UNWIND_AT_ROOT;
}

static int print_stack(Process *process)
{
    g_assert_cmpint(ptrace(PTRACE_SEIZE, process->pid, 0, 0), ==, 0);
    g_assert_cmpint(ptrace(PTRACE_INTERRUPT, process->pid, 0, 0), ==, 0);
    g_assert_cmpint(waitpid(process->pid, NULL, __WALL), ==, process->pid);
    Stack stack;
    walk(process, read_cursor(process), &stack);
    for (size_t i = 0; i < stack.depth; i++)
        printf("%#lx\n", stack.frames[i]);
    puts(stack.complete ? "complete" : "incomplete");
    return 0;
}

/* The calls under way, outermost first. */
typedef struct {
    uint64_t returns_to[MAX_FRAMES], sp[MAX_FRAMES];
    size_t depth;
} Calls;

/* A stack may stop short of the calls only if it says so. */
static bool stack_is_true(const Stack *stack, const Calls *calls)
{
    if (stack->depth > calls->depth + 1 || (stack->complete && stack->depth < calls->depth + 1))
        return false;
    for (size_t i = 1; i < stack->depth; i++)
        if (stack->frames[i] != calls->returns_to[calls->depth - i])
            return false;
    return true;
}

static void note_call(const Process *process, const struct unwind_cursor *cursor, Calls *calls)
{
    uint8_t code[16];
    g_assert_true(read_memory(process, cursor->pc, code, sizeof(code)));
    Instruction instruction = x86_decode((Bytes){code, sizeof(code), false});
    if (instruction.operation != OP_CALL && instruction.operation != OP_CALL_INDIRECT)
        return;
    g_assert_cmpuint(calls->depth, <, MAX_FRAMES);
    calls->returns_to[calls->depth] = cursor->pc + instruction.length;
    calls->sp[calls->depth++] = cursor->sp;
}

static void complain(Process *process, const char *what, const Stack *stack)
{
    fputs(what, stderr);
    for (size_t i = 0; i < stack->depth; i++) {
        const Mapping *mapping = find_mapping(process, stack->frames[i] - (i > 0));
        fprintf(stderr, " %#lx", mapping ? stack->frames[i] - mapping->start + mapping->offset : 0);
    }
    fputc('\n', stderr);
}

static int step_through(Process *process, char **command)
{
    process->pid = fork();
    if (process->pid == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(command[0], command);
        _exit(127);
    }
    size_t steps = 0, incomplete = 0, wrong = 0;
    Calls calls = {0};
    int status;
    for (; waitpid(process->pid, &status, 0) > 0 && WIFSTOPPED(status); steps++) {
        g_assert_cmpint(WSTOPSIG(status), ==, SIGTRAP);
        struct unwind_cursor cursor = read_cursor(process);
        while (calls.depth && calls.sp[calls.depth - 1] <= cursor.sp)
            calls.depth--;
        Stack stack;
        walk(process, cursor, &stack);
        bool is_true = stack_is_true(&stack, &calls);
        if (!is_true || !stack.complete)
            complain(process, is_true ? "incomplete:" : "wrong:", &stack);
        wrong += !is_true;
        incomplete += is_true && !stack.complete;
        note_call(process, &cursor, &calls);
        ptrace(PTRACE_SINGLESTEP, process->pid, 0, 0);
    }
    printf("{\"steps\": %zu, \"incomplete\": %zu, \"wrong\": %zu}\n", steps, incomplete, wrong);
    return WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, >, 1);
    elf_version(EV_CURRENT);
    Process process = {
        .pid = (pid_t)strtol(argv[1], NULL, 10),
        .mappings = g_array_new(false, false, sizeof(Mapping)),
        .tables = g_hash_table_new(g_str_hash, g_str_equal),
    };
    return argc > 2 ? step_through(&process, argv + 2) : print_stack(&process);
}
