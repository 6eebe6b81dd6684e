/* A stripped file does not say where its functions start. So each instruction that no path has
 * reached yet begins a trial: assume a frame there, and follow every path. The trial's frames are
 * kept only if nothing contradicts them and something confirms them. */
#include "symbolizer/bisect.h"
#include "symbolizer/unwind/gaps.h"
#include "symbolizer/unwind/x86_frame.h"

/* Failed trials may cover the same code again and again. This keeps the time linear. */
#define VISITS_PER_INSTRUCTION 16
#define MIN_FRAME_SETUPS 8
#define RETURNS_PER_FRAME_SETUP 4
#define FIRST_NODES 64
#define NO_NODE UINT32_MAX
#define MAX_CLONE_BRANCHES 2
/* V8 fills the space before a built-in with this instruction. */
#define INT3 0xcc
#define V8_ALIGNMENT 32

typedef struct {
    uint32_t offset : 28;
    bool reached : 1;
    bool kept : 1;
    bool is_called : 1;
    bool starts_function : 1; /* so it seems: no call returns to it */
    Instruction instruction;
    Frame frame; /* before the instruction, once it is reached */
    uint32_t last_call;
} Node;

typedef struct {
    uint32_t node;
    Frame frame;
    uint32_t last_call; /* the latest one that the path came through, or NO_NODE */
    bool has_grown;
} Path;

typedef struct {
    Node *nodes;
    uint32_t count;
    int64_t visits_left;
    /* Such code may be a JIT's, like V8's built-ins, and keep no other rule of the ABI. */
    bool keeps_frame_pointers;
    /* The trial under way. */
    Path path;
    GArray *reached;     /* node numbers */
    GArray *jumps;       /* paths to follow */
    GArray *after_calls; /* likewise, but later: the call may never return */
    bool confirmed;
} Analysis;

static Operation operation_at(const Analysis *analysis, uint32_t index)
{
    return index < analysis->count ? analysis->nodes[index].instruction.operation : OP_INVALID;
}

/* The first instruction at or after an offset; NO_NODE outside the gap. */
static uint32_t find_node(const Analysis *analysis, int64_t offset)
{
    uint32_t index = COUNT_WHILE(i, analysis->count, analysis->nodes[i].offset < offset);
    return offset < 0 || index == analysis->count ? NO_NODE : index;
}

static int64_t target_of(const Node *node)
{
    return (int64_t)node->offset + node->instruction.length + node->instruction.value;
}

static uint32_t skip_padding(Analysis *analysis, uint32_t index)
{
    while (operation_at(analysis, index) == OP_PADDING && --analysis->visits_left > 0)
        index++;
    return index;
}

static void add_path(GArray *paths, Path path, uint32_t node)
{
    path.node = node;
    g_array_append_val(paths, path);
}

/* Notes where the path goes from its instruction. Returns whether it goes on to the next one. */
static bool follow_flow(Analysis *analysis, Path path)
{
    const Node *node = &analysis->nodes[path.node];
    Operation previous = operation_at(analysis, path.node - 1);
    bool leaves_cleanly = path.frame.height == HEIGHT_AT_ENTRY;
    switch (node->instruction.operation) {
    case OP_CALL:
    case OP_LAST_CALL:
    case OP_CALL_INDIRECT:
        /* The ABI aligns SP at a call. A wrong guess of an entry is off by one word. */
        analysis->confirmed |= path.frame.height != HEIGHT_UNKNOWN && path.frame.height % 16 == 0;
        path.last_call = path.node;
        if (node->instruction.operation != OP_LAST_CALL)
            add_path(analysis->after_calls, path, path.node + 1);
        return false;
    case OP_BRANCH:
    case OP_JUMP: {
        uint32_t target = find_node(analysis, target_of(node));
        if (target == NO_NODE)
            analysis->confirmed |= leaves_cleanly;
        else if (!path.frame.is_root || !analysis->nodes[target].starts_function)
            add_path(analysis->jumps, path, target);
        return node->instruction.operation == OP_BRANCH;
    }
    case OP_JUMP_GLOBAL:
        analysis->confirmed |= leaves_cleanly || previous == OP_PUSH_GLOBAL;
        return false;
    case OP_RETURN:
        analysis->confirmed |= leaves_cleanly;
        return false;
    case OP_JUMP_INDIRECT:
        /* A tail call: after an epilogue, or as all that a function does. */
        analysis->confirmed |=
            leaves_cleanly && !analysis->keeps_frame_pointers &&
            (path.has_grown || (analysis->reached->len == 1 && previous == OP_PADDING));
        return false;
    default:
        return node->instruction.operation != OP_TRAP;
    }
}

static bool calls_without_frame(const Node *node)
{
    Operation operation = node->instruction.operation;
    return (operation == OP_CALL || operation == OP_LAST_CALL || operation == OP_CALL_INDIRECT) &&
           node->frame.fp_height != HEIGHT_AT_ENTRY + 8 && !node->frame.is_root;
}

static bool follow_path(Analysis *analysis)
{
    for (Path *path = &analysis->path; path->node < analysis->count; path->node++) {
        Node *node = &analysis->nodes[path->node];
        if (node->reached) {
            analysis->confirmed |= node->kept;
            return frames_agree(&node->frame, &path->frame);
        }
        node->frame = path->frame;
        node->last_call = path->last_call;
        node->reached = true;
        g_array_append_val(analysis->reached, path->node);
        if (--analysis->visits_left < 0 || !frame_apply(&path->frame, &node->instruction))
            return false;
        if (analysis->keeps_frame_pointers && calls_without_frame(node))
            return false;
        path->has_grown |= path->frame.height > HEIGHT_AT_ENTRY;
        if (!follow_flow(analysis, *path))
            break;
    }
    return true;
}

/* After a call that never returns comes other code: often the next function. */
static bool may_return_to(Analysis *analysis, uint32_t index)
{
    uint32_t next = skip_padding(analysis, index);
    return next < analysis->count && !analysis->nodes[next].reached &&
           !analysis->nodes[next].starts_function;
}

static Path take_path(GArray *paths)
{
    Path path = g_array_index(paths, Path, paths->len - 1);
    g_array_set_size(paths, paths->len - 1);
    return path;
}

static bool follow_all_paths(Analysis *analysis)
{
    while (analysis->jumps->len || analysis->after_calls->len) {
        bool is_jump = analysis->jumps->len;
        analysis->path = take_path(is_jump ? analysis->jumps : analysis->after_calls);
        if ((is_jump || may_return_to(analysis, analysis->path.node)) && !follow_path(analysis))
            return false;
    }
    return true;
}

static Node *reached_node(const Analysis *analysis, uint32_t number)
{
    return &analysis->nodes[g_array_index(analysis->reached, uint32_t, number)];
}

/* A path that runs through a call into the next function fails with the height of that call.
 * Looks for such a call on the last path, and marks the function. */
static bool blame_a_call(Analysis *analysis)
{
    const Path *failed = &analysis->path;
    for (uint32_t call = failed->last_call; call != NO_NODE; call = analysis->nodes[call].last_call)
        if (analysis->nodes[call].frame.height == failed->frame.height)
            return analysis->nodes[skip_padding(analysis, call + 1)].starts_function = true;
    return false;
}

static bool try_frame(Analysis *analysis, uint32_t start, Frame frame)
{
    bool kept, again;
    do {
        g_array_set_size(analysis->reached, 0);
        g_array_set_size(analysis->jumps, 0);
        g_array_set_size(analysis->after_calls, 0);
        analysis->confirmed = frame.is_root || analysis->nodes[start].is_called;
        add_path(analysis->jumps, (Path){.frame = frame, .last_call = NO_NODE}, start);

        bool consistent = follow_all_paths(analysis);
        kept = consistent && analysis->confirmed;
        again = !consistent && analysis->visits_left > 0 && blame_a_call(analysis);
        for (uint32_t i = 0; i < analysis->reached->len; i++)
            reached_node(analysis, i)->reached = reached_node(analysis, i)->kept = kept;
    } while (again);
    return kept;
}

static void try_all(Analysis *analysis)
{
    /* The cases of a switch are reached through a table, with the frame of the jump. */
    const Frame *at_switch = NULL;
    for (uint32_t i = 0; i < analysis->count && analysis->visits_left > 0; i++) {
        Node *node = &analysis->nodes[i];
        Operation operation = node->instruction.operation;
        /* The head of a PLT is reached from its stubs, which have pushed a word. */
        bool may_start = !node->reached && operation != OP_PADDING && operation != OP_PUSH_GLOBAL &&
                         operation_at(analysis, i - 1) != OP_PUSH_GLOBAL;
        if (may_start && try_frame(analysis, i, FRAME_AT_ENTRY))
            at_switch = NULL;
        else if (may_start && at_switch && !node->starts_function &&
                 !analysis->keeps_frame_pointers)
            try_frame(analysis, i, *at_switch);
        if (node->kept && operation == OP_JUMP_INDIRECT && node->frame.height != HEIGHT_AT_ENTRY &&
            !node->frame.is_root)
            at_switch = &node->frame;
    }
}

/* This array is most of the memory that a table takes to build, so it does not grow by doubling. */
static Node *decode_all(Bytes code, uint32_t *count)
{
    Node *nodes = NULL;
    uint32_t capacity = *count = 0;
    bool flows_on = false;
    for (uint32_t offset = 0; offset < code.left;) {
        /* Linkers fill with zeros. As an instruction, one would swallow what follows it. */
        Node node = {.offset = offset, .instruction = {.operation = OP_PADDING, .length = 1}};
        if (flows_on || code.at[offset])
            node.instruction = x86_decode(bytes_from(code, offset));
        if (node.instruction.operation != OP_PADDING)
            flows_on = node.instruction.operation < OP_JUMP;
        if (*count == capacity)
            nodes = g_renew(Node, nodes, capacity += capacity / 16 + FIRST_NODES);
        nodes[(*count)++] = node;
        offset += node.instruction.length;
    }
    return nodes;
}

static bool is_call(const Node *node)
{
    return node->instruction.operation == OP_CALL;
}

/* What is called is a function. A call that is followed by a function does not return, and then no
 * call of the same target does. */
static void mark_functions(Analysis *analysis)
{
    Node *nodes = analysis->nodes;
    for (uint32_t i = 0; i < analysis->count; i++) {
        uint32_t target = is_call(&nodes[i]) ? find_node(analysis, target_of(&nodes[i])) : NO_NODE;
        if (target != NO_NODE)
            nodes[target].is_called = true;
    }
    g_autoptr(GHashTable) never_return = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < analysis->count; i++) {
        uint32_t next = is_call(&nodes[i]) ? skip_padding(analysis, i + 1) : NO_NODE;
        if (next < analysis->count && nodes[next].is_called)
            g_hash_table_add(never_return, GSIZE_TO_POINTER(target_of(&nodes[i])));
    }
    for (Node *node = nodes; node < nodes + analysis->count; node++) {
        if (is_call(node) && g_hash_table_contains(never_return, GSIZE_TO_POINTER(target_of(node))))
            node->instruction.operation = OP_LAST_CALL;
        node->starts_function = node->is_called || node->instruction.opens_function;
    }
}

/* Whether enough of the functions start with "push %rbp; mov %rsp, %rbp". */
static bool keeps_frame_pointers(const Analysis *analysis)
{
    size_t setups = 0, returns = 0;
    for (uint32_t i = 0; i < analysis->count; i++) {
        setups += operation_at(analysis, i) == OP_FP_FROM_SP &&
                  operation_at(analysis, i - 1) == OP_PUSH &&
                  analysis->nodes[i - 1].instruction.registers & 1 << FOLLOWED_FP;
        returns += operation_at(analysis, i) == OP_RETURN;
    }
    return setups >= MIN_FRAME_SETUPS && setups * RETURNS_PER_FRAME_SETUP >= returns;
}

/* Both threads return from clone to the same instruction. glibc ends its unwind entry just before
 * the system call for that reason; musl tests the result and clears FP. */
static bool tests_clone(const Analysis *analysis, const Region *gap, uint32_t index)
{
    if (!index || index >= analysis->count ||
        !bytes_start_with(bytes_from(gap->bytes, analysis->nodes[index - 1].offset), "\x0f\x05", 2))
        return false;
    return operation_at(analysis, index + 1) == OP_BRANCH &&
           (index == 1 || operation_at(analysis, index + 2) == OP_CLEAR_FP);
}

/* The new thread runs the test and its branches, and then clears FP, in glibc after the return. */
static bool follows_clone(const Analysis *analysis, const Region *gap, uint32_t index)
{
    if (operation_at(analysis, index) == OP_CLEAR_FP)
        index -= operation_at(analysis, index - 1) == OP_RETURN ? 2 : 1;
    for (int i = 0; i < MAX_CLONE_BRANCHES && operation_at(analysis, index) == OP_BRANCH; i++)
        index--;
    return tests_clone(analysis, gap, index);
}

static bool touches_fp(const Node *node)
{
    return node->instruction.registers & 1 << FOLLOWED_FP;
}

static bool starts_built_in(const Region *gap, const Node *node)
{
    return node->offset && (gap->address + node->offset) % V8_ALIGNMENT == 0 &&
           gap->bytes.at[node->offset - 1] == INT3 && gap->bytes.at[node->offset] != INT3;
}

/* Marks what follows `start` in its built-in until FP changes; without a frame, until SP does too.
 * Returns whether that code takes down a frame. */
static bool flood(Analysis *analysis, const Region *gap, uint32_t start, bool is_frameless)
{
    bool leaves_frame = false;
    g_array_set_size(analysis->reached, 0);
    add_path(analysis->jumps, (Path){0}, start);
    while (analysis->jumps->len) {
        uint32_t i = take_path(analysis->jumps).node;
        for (; i < analysis->count && !analysis->nodes[i].reached; i++) {
            Node *node = &analysis->nodes[i];
            Operation operation = node->instruction.operation;
            if (i != start && starts_built_in(gap, node))
                break;
            node->reached = true;
            g_array_append_val(analysis->reached, i);
            leaves_frame |= operation == OP_SP_FROM_FP || operation == OP_LEAVE;
            if (operation == OP_BRANCH || operation == OP_JUMP)
                add_path(analysis->jumps, (Path){0}, find_node(analysis, target_of(node)));
            bool moves_sp = operation >= OP_PUSH && operation <= OP_LOSE_SP;
            if (operation >= OP_JUMP || gap->bytes.at[node->offset] == INT3 ||
                (touches_fp(node) && operation != OP_PUSH) || (is_frameless && moves_sp))
                break;
        }
    }
    return leaves_frame;
}

/* Some built-ins are jumped to, and run in the frame of the function that they end. */
static void try_frameless(Analysis *analysis, const Region *gap, uint32_t start)
{
    if (flood(analysis, gap, start, true))
        return;
    for (uint32_t i = 0; i < analysis->reached->len; i++) {
        reached_node(analysis, i)->kept = true;
        reached_node(analysis, i)->frame =
            (Frame){HEIGHT_AT_ENTRY, .saved = {UNWIND_SAME, UNWIND_LOST}};
    }
}

/* V8's built-ins jump into each other and move their arguments about, so that most trials fail.
 * The frame pointer serves for those, but not before it is set or after it is given back. */
static void keep_frameless_parts(Analysis *analysis, const Region *gap)
{
    g_array_set_size(analysis->jumps, 0);
    for (uint32_t i = 0; i < analysis->count; i++)
        if (operation_at(analysis, i) == OP_FP_FROM_SP && touches_fp(&analysis->nodes[i]))
            flood(analysis, gap, i + 1, false);

    for (uint32_t i = 1; i < analysis->count; i++) {
        Node *node = &analysis->nodes[i];
        const Node *last = node - 1;
        bool is_exit = operation_at(analysis, i - 2) == OP_SP_FROM_FP &&
                       last->instruction.operation == OP_POP && touches_fp(last);
        if (starts_built_in(gap, node) || is_exit)
            try_frameless(analysis, gap, i);
    }
    /* Between the two halves of a prologue. */
    for (Node *node = analysis->nodes + 1; node < analysis->nodes + analysis->count; node++) {
        const Node *last = node - 1;
        if (node->kept || !last->kept || last->instruction.operation != OP_PUSH ||
            !touches_fp(last))
            continue;
        node->frame = last->frame;
        node->kept = frame_apply(&node->frame, &last->instruction);
    }
}

static void add_rows(Table *table, const Machine *machine, const Region *gap,
                     const Analysis *analysis)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const char sigreturn[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    /* Without a rule the step follows the frame pointer, which in other code would skip frames. */
    struct unwind_rule unknown =
        RULE_OF_KIND(analysis->keeps_frame_pointers ? UNWIND_NONE : UNWIND_OPAQUE);
    for (uint32_t i = 0; i < analysis->count; i++) {
        const Node *node = &analysis->nodes[i];
        uint64_t address = gap->address + node->offset;
        if (bytes_start_with(bytes_from(gap->bytes, node->offset), sigreturn,
                             sizeof(sigreturn) - 1)) {
            /* A handler's return address is looked up one byte early, like any other. */
            table_add(table, address - 1, machine_signal_rule(machine));
            i++;
        } else if (node->kept) {
            struct unwind_rule rule = frame_rule(machine, &node->frame);
            rule.flags |= follows_clone(analysis, gap, i) ? UNWIND_AFTER_CLONE : 0;
            table_add(table, address, rule.kind == UNWIND_UNSUPPORTED ? unknown : rule);
        } else if (node->instruction.operation != OP_PADDING) {
            table_add(table, address, unknown);
        }
    }
}

void x86_add_gap_rows(Table *table, const Machine *machine, const Region *gap, uint64_t entry)
{
    uint32_t count;
    g_autofree Node *nodes = decode_all(gap->bytes, &count);
    g_autoptr(GArray) reached = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(Path));
    g_autoptr(GArray) after_calls = g_array_new(false, false, sizeof(Path));
    Analysis analysis = {
        .nodes = nodes,
        .count = count,
        .visits_left = (int64_t)count * VISITS_PER_INSTRUCTION,
        .reached = reached,
        .jumps = jumps,
        .after_calls = after_calls,
    };
    analysis.keeps_frame_pointers = keeps_frame_pointers(&analysis);
    mark_functions(&analysis);
    /* Libraries name an entry too, for no reason. Theirs returns, and so fails the trial. */
    uint32_t root = find_node(&analysis, (int64_t)(entry - gap->address));
    if (root != NO_NODE)
        try_frame(&analysis, root, FRAME_OF_ROOT);
    try_all(&analysis);
    if (analysis.keeps_frame_pointers)
        keep_frameless_parts(&analysis, gap);
    add_rows(table, machine, gap, &analysis);
}
