/* A stripped file does not say where its functions start. So each instruction that no path has
 * reached yet begins a trial: assume a frame there, and follow every path. The trial's frames are
 * kept only if nothing contradicts them and something confirms them. */
#include "symbolizer/unwind/gaps.h"
#include "symbolizer/unwind/x86_frame.h"

/* Failed trials may cover the same code again and again. This keeps the time linear. */
#define VISITS_PER_INSTRUCTION 16
#define NO_NODE UINT32_MAX

typedef struct {
    uint32_t offset;
    Instruction instruction;
    Frame frame; /* before the instruction, once it is reached */
    bool reached;
    bool kept;
    bool starts_function;
} Node;

typedef struct {
    uint32_t node;
    Frame frame;
} Path;

typedef struct {
    Node *nodes;
    uint32_t count;
    int64_t visits_left;
    /* The trial under way. */
    GArray *reached;     /* node numbers */
    GArray *jumps;       /* paths to follow */
    GArray *after_calls; /* likewise, but later: the call may never return */
    bool confirmed;
    Frame failed_with;
} Analysis;

static Operation operation_at(const Analysis *analysis, uint32_t index)
{
    return index < analysis->count ? analysis->nodes[index].instruction.operation : OP_INVALID;
}

/* The first instruction at or after an offset; NO_NODE outside the gap. */
static uint32_t find_node(const Analysis *analysis, int64_t offset)
{
    uint32_t low = 0, high = analysis->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (analysis->nodes[middle].offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return offset < 0 || low == analysis->count ? NO_NODE : low;
}

static uint32_t find_target(const Analysis *analysis, const Node *node)
{
    const Instruction *instruction = &node->instruction;
    return find_node(analysis, (int64_t)node->offset + instruction->length + instruction->value);
}

static uint32_t skip_padding(Analysis *analysis, uint32_t index)
{
    while (operation_at(analysis, index) == OP_PADDING && --analysis->visits_left > 0)
        index++;
    return index;
}

static void add_path(GArray *paths, uint32_t node, Frame frame)
{
    Path path = {node, frame};
    g_array_append_val(paths, path);
}

/* Notes where control goes from an instruction. Returns whether it goes on to the next one. */
static bool follow_flow(Analysis *analysis, uint32_t index, Frame frame)
{
    const Node *node = &analysis->nodes[index];
    bool leaves_cleanly = frame.height == HEIGHT_AT_ENTRY;
    switch (node->instruction.operation) {
    case OP_CALL:
    case OP_CALL_INDIRECT:
        /* The ABI aligns SP at a call. A wrong guess of an entry is off by one word. */
        analysis->confirmed |= frame.height != HEIGHT_UNKNOWN && frame.height % 16 == 0;
        add_path(analysis->after_calls, index + 1, frame);
        return false;
    case OP_BRANCH:
    case OP_JUMP: {
        uint32_t target = find_target(analysis, node);
        if (target == NO_NODE)
            analysis->confirmed |= leaves_cleanly;
        else if (!frame.is_root || !analysis->nodes[target].starts_function)
            add_path(analysis->jumps, target, frame);
        return node->instruction.operation == OP_BRANCH;
    }
    case OP_JUMP_GLOBAL:
        analysis->confirmed |=
            leaves_cleanly || operation_at(analysis, index - 1) == OP_PUSH_GLOBAL;
        return false;
    case OP_RETURN:
        analysis->confirmed |= leaves_cleanly;
        return false;
    case OP_JUMP_INDIRECT:
        analysis->confirmed |= leaves_cleanly && operation_at(analysis, index - 1) == OP_POP;
        return false;
    default:
        return node->instruction.operation != OP_TRAP;
    }
}

static bool follow_path(Analysis *analysis, Path path)
{
    Frame *frame = &analysis->failed_with;
    *frame = path.frame;
    for (uint32_t index = path.node; index < analysis->count; index++) {
        Node *node = &analysis->nodes[index];
        if (node->reached) {
            analysis->confirmed |= node->kept;
            return frames_agree(&node->frame, frame);
        }
        node->frame = *frame;
        node->reached = true;
        g_array_append_val(analysis->reached, index);
        if (--analysis->visits_left < 0 || !frame_apply(frame, &node->instruction))
            return false;
        if (!follow_flow(analysis, index, *frame))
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
        Path path = take_path(is_jump ? analysis->jumps : analysis->after_calls);
        if ((is_jump || may_return_to(analysis, path.node)) && !follow_path(analysis, path))
            return false;
    }
    return true;
}

static Node *reached_node(const Analysis *analysis, uint32_t number)
{
    return &analysis->nodes[g_array_index(analysis->reached, uint32_t, number)];
}

/* A trial that runs through a call into the next function is too high by the height at that call.
 * Looks for such a call, and marks the function. */
static bool blame_a_call(Analysis *analysis)
{
    const Frame *failed = &analysis->failed_with;
    for (uint32_t i = analysis->reached->len; i-- > 0;) {
        const Node *call = reached_node(analysis, i);
        uint32_t index = call - analysis->nodes;
        if (operation_at(analysis, index) != OP_CALL || call->frame.height != failed->height)
            continue;
        uint32_t next = skip_padding(analysis, index + 1);
        if (next < analysis->count && analysis->nodes[next].reached &&
            !analysis->nodes[next].starts_function)
            return analysis->nodes[next].starts_function = true;
    }
    return false;
}

static bool try_frame(Analysis *analysis, uint32_t start, Frame frame)
{
    bool kept, again;
    do {
        g_array_set_size(analysis->reached, 0);
        g_array_set_size(analysis->jumps, 0);
        g_array_set_size(analysis->after_calls, 0);
        analysis->confirmed = frame.is_root;
        add_path(analysis->jumps, start, frame);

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
        bool may_start = !node->reached && operation != OP_PADDING && operation != OP_PUSH_GLOBAL;
        if (may_start && try_frame(analysis, i, FRAME_AT_ENTRY))
            at_switch = NULL;
        else if (may_start && at_switch && !node->starts_function)
            try_frame(analysis, i, *at_switch);
        if (node->kept && operation == OP_JUMP_INDIRECT && node->frame.height != HEIGHT_AT_ENTRY &&
            !node->frame.is_root)
            at_switch = &node->frame;
    }
}

static GArray *decode_all(Bytes code)
{
    GArray *nodes = g_array_new(false, false, sizeof(Node));
    for (uint32_t offset = 0; offset < code.left;) {
        Node node = {.offset = offset, .instruction = x86_decode(bytes_from(code, offset))};
        g_array_append_val(nodes, node);
        offset += node.instruction.length;
    }
    return nodes;
}

static void mark_functions(Analysis *analysis)
{
    for (Node *node = analysis->nodes; node < analysis->nodes + analysis->count; node++) {
        uint32_t target =
            node->instruction.operation == OP_CALL ? find_target(analysis, node) : NO_NODE;
        if (target != NO_NODE)
            analysis->nodes[target].starts_function = true;
        if (node->instruction.operation == OP_LANDING)
            node->starts_function = true;
    }
}

static void add_rows(Table *table, const Machine *machine, const Region *gap,
                     const Analysis *analysis)
{
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const char sigreturn[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    for (uint32_t i = 0; i < analysis->count; i++) {
        const Node *node = &analysis->nodes[i];
        uint64_t address = gap->address + node->offset;
        if (bytes_start_with(bytes_from(gap->bytes, node->offset), sigreturn,
                             sizeof(sigreturn) - 1)) {
            /* A handler's return address is looked up one byte early, like any other. */
            table_add(table, address - 1, machine_signal_rule(machine));
            i++;
        } else if (node->kept) {
            table_add(table, address, frame_rule(machine, &node->frame));
        } else if (node->instruction.operation != OP_PADDING) {
            table_add(table, address, RULE_OF_KIND(UNWIND_NONE));
        }
    }
}

void x86_add_gap_rows(Table *table, const Machine *machine, const Region *gap, uint64_t entry)
{
    g_autoptr(GArray) nodes = decode_all(gap->bytes);
    g_autoptr(GArray) reached = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(Path));
    g_autoptr(GArray) after_calls = g_array_new(false, false, sizeof(Path));
    Analysis analysis = {
        .nodes = (Node *)nodes->data,
        .count = nodes->len,
        .visits_left = (int64_t)nodes->len * VISITS_PER_INSTRUCTION,
        .reached = reached,
        .jumps = jumps,
        .after_calls = after_calls,
    };
    mark_functions(&analysis);
    /* Libraries name an entry too, for no reason. Theirs returns, and so fails the trial. */
    if (entry >= gap->address && entry < region_end(gap))
        try_frame(&analysis, find_node(&analysis, entry - gap->address), FRAME_OF_ROOT);
    try_all(&analysis);
    add_rows(table, machine, gap, &analysis);
}
