/* Single-steps a command, and unwinds at every instruction. Compares each stack with the calls
 * under way, and prints the counts. For x86-64.
 *
 *   single_step --all COMMAND...      its one thread, from the first instruction to the last
 *   single_step --bursts COMMAND...   the threads of its descendants, each time for a short while
 *
 * A burst has not seen the outer calls. It takes them from its first walk, which every later one
 * must agree with, and so must the returns. */
#include "symbolizer/unwind/code/instruction.h"
#include "tests/tools/traced.h"

#define BURST_STEPS 300
#define PAUSE_US 2000
/* No function here takes more stack at once by loading SP. */
#define MAX_GROWTH_BYTES 4096
#define MAX_FRAME_BYTES (1 << 20)

/* The outermost is first. */
typedef struct {
    uint64_t returns_to[MAX_FRAMES], sp[MAX_FRAMES];
    size_t depth;
    size_t unseen; /* how many were taken from a walk */
    bool has_root;
    bool is_switching; /* between two coroutines, where neither's calls hold */
    Instruction last;
    uint64_t last_sp;
} Calls;

static struct {
    size_t steps, inferred, incomplete, wrong;
} counts;

/* A stack may stop short of the calls only if it says so. */
static bool stack_is_true(const Stack *stack, const Calls *calls)
{
    if ((calls->has_root && stack->depth > calls->depth + 1) ||
        (stack->complete && stack->depth < calls->depth + 1))
        return false;
    for (size_t i = 1; i < stack->depth && i <= calls->depth; i++)
        if (stack->frames[i] != calls->returns_to[calls->depth - i])
            return false;
    return true;
}

static void adopt_outer_calls(Calls *calls, const Stack *stack)
{
    calls->has_root |= stack->complete;
    if (stack->depth <= calls->depth + 1)
        return;
    calls->unseen += stack->depth - 1 - calls->depth;
    calls->depth = stack->depth - 1;
    for (size_t i = 0; i < calls->depth; i++) {
        calls->returns_to[i] = stack->frames[calls->depth - i];
        calls->sp[i] = stack->sp[calls->depth - i];
    }
}

static void forget_calls(Calls *calls)
{
    calls->depth = calls->unseen = calls->has_root = 0;
}

static bool has_left_its_frame(const Calls *calls, uint64_t sp)
{
    const Instruction *last = &calls->last;
    bool loads_sp =
        last->registers[0] == ARCH_REG_SP &&
        (last->operation == OP_LOAD || (last->operation == OP_COPY && last->base != ARCH_REG_SP));
    if (!calls->depth)
        return loads_sp;
    uint64_t top = calls->sp[calls->depth - 1];
    if (loads_sp)
        return sp >= top || sp + MAX_GROWTH_BYTES < calls->last_sp;
    /* A burst may have begun in the middle of a switch. */
    return calls->depth == calls->unseen && last->operation != OP_RETURN &&
           top - sp > MAX_FRAME_BYTES;
}

/* Returns false if a function has returned to another caller than a walk had named. */
static bool end_calls(Calls *calls, const struct unwind_cursor *cursor)
{
    if (has_left_its_frame(calls, cursor->sp)) {
        forget_calls(calls);
        calls->is_switching = true;
    }
    calls->is_switching &= calls->last.operation < OP_JUMP_INDIRECT;
    bool returns = calls->last.operation == OP_RETURN && calls->depth;
    bool is_expected = returns && calls->returns_to[calls->depth - 1] == cursor->pc;
    bool is_misled = returns && !is_expected && calls->depth == calls->unseen;
    calls->depth -= is_expected;
    /* A function may pop its return address, and go on. */
    while (!is_expected && calls->depth &&
           calls->sp[calls->depth - 1] < cursor->sp + ends_flow(calls->last.operation))
        calls->depth--;
    calls->unseen = MIN(calls->unseen, calls->depth);
    return !is_misled;
}

static void note_instruction(const Process *process, const struct unwind_cursor *cursor,
                             Calls *calls)
{
    uint8_t code[16] = {0};
    read_memory(process, cursor->pc, code, sizeof(code));
    calls->last = x86_decode((Bytes){code, sizeof(code), false});
    calls->last_sp = cursor->sp;
    if (calls->depth == MAX_FRAMES - 1)
        forget_calls(calls);
    if (is_call(calls->last.operation) && !calls->is_switching) {
        calls->returns_to[calls->depth] = cursor->pc + calls->last.length;
        calls->sp[calls->depth++] = cursor->sp;
    }
}

static void complain(Process *process, const char *what, const Stack *stack)
{
    fputs(what, stderr);
    for (size_t i = 0; i < stack->depth; i++) {
        const Mapping *mapping = find_mapping(process, stack->frames[i] - (i > 0));
        if (mapping)
            fprintf(stderr, " %s+%#lx", basename(mapping->file->path),
                    stack->frames[i] - mapping->start + mapping->offset);
    }
    fputc('\n', stderr);
}

static void check_step(Process *process, Calls *calls)
{
    struct unwind_cursor cursor;
    if (!read_cursor(process, &cursor))
        return;
    bool is_true = end_calls(calls, &cursor);
    if (!calls->is_switching) {
        Stack stack;
        walk(process, cursor, &stack);
        is_true = is_true && stack_is_true(&stack, calls);
        if (!is_true || !stack.complete)
            complain(process, is_true ? "incomplete:" : "wrong:", &stack);
        counts.steps++;
        counts.inferred += stack.is_inferred;
        counts.wrong += !is_true;
        counts.incomplete += is_true && !stack.complete;
        if (is_true)
            adopt_outer_calls(calls, &stack);
        else if (calls->unseen)
            forget_calls(calls);
    }
    note_instruction(process, &cursor, calls);
}

static int step_all(Process *process)
{
    Calls calls = {.has_root = true};
    int status;
    while (waitpid(process->pid, &status, 0) > 0 && WIFSTOPPED(status)) {
        g_assert_cmpint(WSTOPSIG(status), ==, SIGTRAP);
        check_step(process, &calls);
        ptrace(PTRACE_SINGLESTEP, process->pid, 0, 0);
    }
    return status;
}

/* It ends before a system call, which might sleep, and at a signal. */
static void step_burst(Process *process)
{
    if (!stop_thread(process->pid))
        return;
    Calls calls = {0};
    read_mappings(process);
    int status;
    for (int i = 0; waitpid(process->pid, &status, __WALL) > 0 && WIFSTOPPED(status); i++) {
        long signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
        if (!signal)
            check_step(process, &calls);
        bool ends = signal || i == BURST_STEPS || calls.last.operation == OP_SYSTEM_CALL;
        if (ptrace(ends ? PTRACE_DETACH : PTRACE_SINGLESTEP, process->pid, 0, signal) == 0 && ends)
            return;
    }
}

static char *read_task_file(pid_t pid, const char *tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%s/%s", pid, tid, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

/* Each thread that is in user code gets a burst. The command's own end is for main() to see. */
static void step_family(Process *process, pid_t command)
{
    g_autoptr(GArray) family = g_array_new(false, false, sizeof(pid_t));
    g_array_append_val(family, command);
    for (guint i = 0; i < family->len; i++) {
        pid_t pid = g_array_index(family, pid_t, i);
        g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
        g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
        for (const char *tid; threads && (tid = g_dir_read_name(threads));) {
            g_autofree char *state = read_task_file(pid, tid, "syscall");
            g_autofree char *children = read_task_file(pid, tid, "children");
            process->pid = (pid_t)strtol(tid, NULL, 10);
            if (pid != command && g_str_has_prefix(state, "running"))
                step_burst(process);
            pid_t child;
            for (char *at = children; (child = (pid_t)strtol(at, &at, 10));)
                g_array_append_val(family, child);
        }
    }
}

int main(int argc, char **argv)
{
    g_assert_cmpint(argc, >, 2);
    elf_version(EV_CURRENT);
    bool is_all = g_str_equal(argv[1], "--all");
    pid_t command = fork();
    if (command == 0) {
        if (is_all)
            ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[2], argv + 2);
        _exit(127);
    }
    Process process = process_new(command);
    int status = is_all ? step_all(&process) : 0;
    for (; !is_all && waitpid(command, &status, WNOHANG) == 0; g_usleep(PAUSE_US))
        step_family(&process, command);
    printf("{\"steps\": %zu, \"inferred\": %zu, \"incomplete\": %zu, \"wrong\": %zu}\n",
           counts.steps, counts.inferred, counts.incomplete, counts.wrong);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
