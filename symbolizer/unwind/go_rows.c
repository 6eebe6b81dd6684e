#include "symbolizer/unwind/go_rows.h"

#define MAX_MARKS 6
/* What a rule can hold, with the return address and FP beside the frame. */
#define MAX_FRAME_BYTES (INT32_MAX - 16)
#define X86_REG_G 14
/* On both processors, the instruction that gives a small frame back. */
#define RELEASE_BYTES 4

typedef enum {
    BY_SIZE,       /* the table's frame size holds */
    AFTER_CLONE,   /* likewise, but not in the new thread */
    SWITCHED,      /* SP is on another stack than the frame */
    IN_C_CALL,     /* switched, with the goroutine and its stack's depth saved at `slot` */
    SP_SAVED,      /* SP has been aligned, and its old value is at `slot` */
    WITHOUT_CALLER /* the goroutine is left behind, and may already run on another thread */
} Mode;

/* From the end of the next instance of `code` on, `mode` holds. */
typedef struct {
    Bytes code;
    Mode mode;
    uint8_t slot;
} Mark;

typedef struct {
    uint16_t machine;
    const char *function;
    Mark marks[MAX_MARKS];
} Script;

#define CODE(text)                                                                                 \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1, false                                           \
    }
#define SP_FROM_RSI CODE("\x48\x89\xf4")
#define SP_FROM_X0 CODE("\x1f\x00\x00\x91")

/* The runtime's assembly that moves SP. The first script whose marks are all found applies. */
static const Script scripts[] = {
    {EM_X86_64, "runtime.mcall", {{CODE("\x49\x8b\x66\x38"), WITHOUT_CALLER, 0}}},
    {EM_X86_64, "runtime.morestack", {{CODE("\x48\x8b\x63\x38"), WITHOUT_CALLER, 0}}},
    {EM_X86_64, "gogo", {{CODE("\x48\x8b\x23"), WITHOUT_CALLER, 0}}},
    {EM_X86_64,
     "runtime.clone",
     {{CODE("\x0f\x05"), AFTER_CLONE, 0}, {SP_FROM_RSI, WITHOUT_CALLER, 0}}},
    {EM_X86_64,
     "runtime.systemstack",
     {{CODE("\x48\x89\xdc"), SWITCHED, 0}, {CODE("\x48\x8b\x60\x38"), BY_SIZE, 0}}},
    {EM_X86_64,
     "runtime.asmcgocall",
     {{CODE("\x48\x8b\x66\x38"), SWITCHED, 0},
      {CODE("\x48\x29\xd7\x48\x89\x7c\x24\x28"), IN_C_CALL, 40},
      {SP_FROM_RSI, BY_SIZE, 0},
      {CODE("\x48\x83\xec\x40"), SWITCHED, 0},
      {CODE("\x48\x89\x54\x24\x28"), SP_SAVED, 40},
      {SP_FROM_RSI, BY_SIZE, 0}}},
    {EM_X86_64,
     "runtime.asmcgocall",
     {{CODE("\x48\x8b\x66\x38"), SWITCHED, 0},
      {CODE("\x48\x29\xd7\x48\x89\x3c\x24"), IN_C_CALL, 0},
      {SP_FROM_RSI, BY_SIZE, 0},
      {CODE("\x48\x83\xec\x10"), SWITCHED, 0},
      {SP_FROM_RSI, BY_SIZE, 0}}},
    {EM_AARCH64, "runtime.mcall", {{SP_FROM_X0, WITHOUT_CALLER, 0}}},
    {EM_AARCH64, "runtime.morestack", {{SP_FROM_X0, WITHOUT_CALLER, 0}}},
    {EM_AARCH64, "gogo", {{SP_FROM_X0, WITHOUT_CALLER, 0}}},
    {EM_AARCH64, "runtime.clone", {{CODE("\x01\x00\x00\xd4"), AFTER_CLONE, 0}}},
};

typedef struct {
    const Machine *machine;
    Region code;
    uint64_t framed_from; /* from here on, FP points into the frame wherever there is one */
    const Script *script;
    uint64_t mark_addresses[MAX_MARKS];
    size_t mark_count;
    bool writes_sp, calls_vdso;
} Function;

static Bytes code_at(const Function *function, uint64_t address)
{
    return bytes_from(function->code.bytes, address - function->code.address);
}

static bool find_marks(Function *function, const Script *script)
{
    Bytes rest = function->code.bytes;
    size_t count = 0;
    for (; count < MAX_MARKS && script->marks[count].code.at; count++) {
        Bytes code = script->marks[count].code;
        rest = bytes_from(bytes_find(rest, code.at, code.left), code.left);
        if (rest.failed)
            return false;
        function->mark_addresses[count] = region_address(&function->code, rest);
    }
    function->script = script;
    function->mark_count = count;
    return true;
}

static void find_script(Function *function, const char *name)
{
    for (const Script *script = scripts; script < scripts + G_N_ELEMENTS(scripts); script++)
        if (script->machine == function->machine->elf_machine &&
            g_str_equal(script->function, name) && find_marks(function, script))
            return;
}

/* The end of the instruction that sets FP, given where the frame first has a size. */
static uint64_t find_frame_setup(const Function *function, uint64_t address)
{
    static const struct {
        Bytes code;
        uint8_t skipped, length;
    } setups[] = {
        {CODE("\x48\x89\xe5"), 0, 3},     /* mov %rsp, %rbp */
        {CODE("\x48\x8d\x2c\x24"), 4, 4}, /* after a store: lea (%rsp), %rbp */
        {CODE("\x48\x8d\x6c\x24"), 5, 5}, /* with a short offset */
        {CODE("\x48\x8d\xac\x24"), 8, 8}, /* with a long one */
        {CODE("\xfd\x23\x00\xd1"), 4, 4}, /* after a store: sub x29, sp, #8 */
        {CODE("\xfd\x23\x00\xd1"), 0, 4}, /* a large frame is stored before SP moves */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(setups); i++)
        if (bytes_start_with(code_at(function, address + setups[i].skipped), setups[i].code.at,
                             setups[i].code.left))
            return address + setups[i].skipped + setups[i].length;
    return UINT64_MAX;
}

static struct unwind_rule rule_by_size(const Machine *machine, int32_t size, bool framed)
{
    struct unwind_rule rule = machine_entry_rule(machine);
    rule.cfa_offset += size;
    rule.aux_offset = UNWIND_LOST;
    if (machine->call_pushes) {
        rule.fp_offset = framed ? -16 : UNWIND_SAME;
    } else if (size) {
        /* The return address is at SP, and the caller's FP just below it. */
        bool large = size + 8 > -INT16_MIN;
        rule.flags = large ? UNWIND_LARGE_FRAME : 0;
        rule.ra_offset = large ? 0 : -size;
        rule.fp_offset = framed ? rule.ra_offset - 8 : UNWIND_SAME;
    }
    return rule;
}

static struct unwind_rule rule_for(const Machine *machine, const Mark *mark, int32_t size,
                                   bool framed)
{
    struct unwind_rule rule = rule_by_size(machine, size, framed);
    if (mark->mode == WITHOUT_CALLER)
        return RULE_OF_KIND(UNWIND_ROOT);
    rule.flags |= mark->mode == AFTER_CLONE ? UNWIND_AFTER_CLONE : 0;
    if (mark->mode == BY_SIZE || mark->mode == AFTER_CLONE)
        return rule;
    if (rule.flags & UNWIND_LARGE_FRAME)
        return RULE_OF_KIND(UNWIND_UNSUPPORTED);

    rule.flags |= UNWIND_NEW_STACK;
    if (mark->mode != SWITCHED) {
        rule.kind = mark->mode == IN_C_CALL ? UNWIND_GO_C_CALL : UNWIND_CALL;
        rule.flags |= UNWIND_CFA_DEREF;
        rule.cfa_addend = rule.cfa_offset;
        rule.cfa_offset = mark->slot;
    } else if (framed) {
        rule.cfa_reg = machine->fp;
        rule.cfa_offset = -rule.fp_offset;
    } else {
        rule.kind = UNWIND_GO_SYSTEM_STACK;
        rule.flags |= UNWIND_KEPT_REG;
        rule.cfa_reg = X86_REG_G;
    }
    return rule;
}

static struct unwind_rule rule_at(const Function *function, const GoRun *run, uint64_t address)
{
    if (run->value < 0 || run->value > MAX_FRAME_BYTES)
        return RULE_OF_KIND(UNWIND_UNSUPPORTED);
    bool framed = run->value && address >= function->framed_from;
    Mark mark = {.mode = BY_SIZE};
    for (size_t i = 0; i < function->mark_count && function->mark_addresses[i] <= address; i++)
        mark = function->script->marks[i];

    /* Without a script, only the frame pointer can be trusted, until the epilogue restores it. */
    if (function->writes_sp && !function->script) {
        if (function->framed_from == UINT64_MAX)
            return RULE_OF_KIND(UNWIND_UNSUPPORTED);
        bool releases = address + RELEASE_BYTES == run->end &&
                        (!function->machine->call_pushes ||
                         bytes_start_with(code_at(function, address), "\x48\x83\xc4", 3));
        mark.mode = framed && !releases ? SWITCHED : BY_SIZE;
    }
    struct unwind_rule rule = rule_for(function->machine, &mark, run->value, framed);
    rule.flags |= function->calls_vdso && mark.mode == SWITCHED ? UNWIND_GO_VDSO_CALL : 0;
    rule.flags |= UNWIND_MARKS_ROOTS;
    return rule;
}

/* The next address of the run at which the rule may change. */
static uint64_t next_change(const Function *function, const GoRun *run, uint64_t address)
{
    uint64_t changes[MAX_MARKS + 2] = {function->framed_from, run->end - RELEASE_BYTES};
    memcpy(changes + 2, function->mark_addresses, sizeof(function->mark_addresses));
    uint64_t next = run->end;
    for (size_t i = 0; i < 2 + function->mark_count; i++)
        if (changes[i] > address)
            next = MIN(next, changes[i]);
    return next;
}

static bool calls_vdso(const Machine *machine, const char *name)
{
    static const char *const CALLERS[] = {"runtime.nanotime1", "time.now", NULL};
    return machine->elf_machine == EM_X86_64 && g_strv_contains(CALLERS, name);
}

static bool is_root(const GoFunction *function)
{
    /* Go's own tracebacks stop in the signal handler; ours go on into the interrupted code. */
    if (function->is_top_frame)
        return !g_str_equal(function->name, "runtime.sigtramp");
    return g_str_equal(function->name, "_rt0_amd64"); /* the entry point jumps here */
}

void go_add_rows(Table *table, const Machine *machine, const GoTable *go,
                 const GoFunction *function, Bytes code)
{
    if (g_str_has_prefix(function->name, "runtime.sigreturn")) {
        /* A handler's return address is looked up one byte early, like any other. */
        table_add(table, function->start - 1, machine_signal_rule(machine));
        return;
    }
    if (is_root(function)) {
        table_add(table, function->start, RULE_OF_KIND(UNWIND_ROOT));
        return;
    }

    Function state = {
        .machine = machine,
        .code = {function->start, code},
        .framed_from = UINT64_MAX,
        .writes_sp = function->writes_sp,
        .calls_vdso = calls_vdso(machine, function->name),
    };
    if (function->writes_sp)
        find_script(&state, function->name);
    GoRun run = go_table_frame_sizes(go, function);
    while (go_run_next(&run) && run.start < function->end && !run.value)
        ;
    if (run.value > 0)
        state.framed_from = find_frame_setup(&state, run.start);

    for (run = go_table_frame_sizes(go, function); go_run_next(&run) && run.end <= function->end;)
        for (uint64_t at = run.start; at < run.end; at = next_change(&state, &run, at))
            table_add(table, at, rule_at(&state, &run, at));
}
