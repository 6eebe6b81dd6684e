/* A stripped file does not say where its functions start. So each instruction that no path has
 * reached yet begins a trial: assume a frame there, and follow every path. The trial's frames are
 * kept only if nothing contradicts them and something confirms them. */
#include "symbolizer/unwind/code/passes.h"

/* Failed trials may cover the same code again and again. This keeps the time linear. */
#define VISITS_PER_INSTRUCTION 16
#define MAX_STUB_INSTRUCTIONS 12
#define STACK_ALIGNMENT 16
#define NO_CALL UINT32_MAX

typedef struct {
    uint32_t node, frame;
    uint32_t last_call; /* the latest in `calls` that the path came through, or NO_CALL */
    bool has_grown;
} Path;

typedef struct {
    Listing *listing;
    const Machine *machine;
    int64_t visits_left;
    uint32_t at_entry, at_root; /* frames */
    /* The trial under way. */
    Path path;
    GArray *reached; /* node numbers */
    GArray *jumps;   /* paths to follow */
    GArray *calls;   /* paths at calls, which may never return */
    GArray *waiting; /* the numbers of those that have not been followed further */
    Path at_table;   /* the last jump through one, with a frame */
    bool confirmed, returns, breaks_abi;
    uint32_t at_switch; /* the frame of the last such jump in the function before, if any */
} Trial;

static const Frame *frame_of(const Trial *trial, uint32_t number)
{
    return listing_frame(trial->listing, number);
}

static int32_t height_of(const Trial *trial, uint32_t frame)
{
    return frame_height(trial->machine, frame_of(trial, frame));
}

static void add_path(GArray *paths, Path path, uint32_t node)
{
    path.node = node;
    g_array_append_val(paths, path);
}

/* The ABI aligns SP at a call, and a wrong guess of an entry is off by one word. Where a call
 * pushes nothing, a function saves its return address first. */
static bool is_ready_to_call(const Trial *trial, const Frame *frame)
{
    return trial->machine->call_pushes ? frame_height(trial->machine, frame) % STACK_ALIGNMENT == 0
                                       : frame->saved_at[FOLLOWED_RETURN].kind != VALUE_UNKNOWN;
}

/* A switch of stacks takes from the new one what it has put on the old. */
static bool has_switched(const Trial *trial, const Path *path)
{
    Value sp = frame_of(trial, path->frame)->registers[trial->machine->sp];
    return path->has_grown && sp.kind == VALUE_FROM_AREA &&
           -sp.offset == height_of(trial, trial->at_entry);
}

static void follow_call(Trial *trial, Path path, const Frame *frame)
{
    trial->confirmed |= is_ready_to_call(trial, frame);
    /* Only hand-written code calls without a frame, and it may well go on into what it calls. */
    if (frame_is_bare(trial->machine, frame) && trial->machine->call_pushes &&
        listing_target(trial->listing, path.node) != NO_NODE &&
        !trial->listing->keeps_frame_pointers)
        add_path(trial->jumps, path, path.node + 1);
    else if (listing_operation(trial->listing, path.node) != OP_LAST_CALL)
        g_array_append_val(trial->waiting, trial->calls->len);
    g_array_append_val(trial->calls, path);
}

/* What a function has been handed in a register of its caller's is no case of its own. */
static bool is_switch_in_frame(const Trial *trial, const Node *node)
{
    const Frame *frame = frame_of(trial, node->frame);
    uint8_t target = node->instruction.base;
    return node->instruction.operation == OP_JUMP_INDIRECT && !frame->is_root &&
           !frame_is_bare(trial->machine, frame) &&
           (target == NO_REGISTER || frame->registers[target].kind != VALUE_OF_CALLER);
}

static void follow_indirect_jump(Trial *trial, Path path, const Frame *frame)
{
    const Listing *listing = trial->listing;
    if (is_switch_in_frame(trial, &listing->nodes[path.node]))
        trial->at_table = path;
    if (!frame_is_bare(trial->machine, frame))
        return;
    /* A tail call after an epilogue, or as all that a function does; or a switch without a frame,
     * unless this code may itself be a case. */
    bool is_all =
        trial->reached->len == 1 && listing_operation(listing, path.node - 1) == OP_PADDING;
    bool is_switch = listing->nodes[path.node].instruction.base != NO_REGISTER && !trial->at_switch;
    trial->confirmed |= path.has_grown || is_all || is_switch;
}

/* Notes where the path goes from its instruction. Returns whether it goes on to the next one. */
static bool follow_flow(Trial *trial, Path path)
{
    const Listing *listing = trial->listing;
    const Instruction *instruction = &listing->nodes[path.node].instruction;
    Operation operation = instruction->operation;
    if (operation < OP_CALL)
        return true;
    const Frame *frame = frame_of(trial, path.frame);
    bool is_bare = frame_is_bare(trial->machine, frame);
    trial->returns |= frame_is_left_by(trial->machine, frame, instruction);
    trial->breaks_abi |= operation != OP_BRANCH && frame_has_lost_registers(trial->machine, frame);

    if (is_call(operation)) {
        follow_call(trial, path, frame);
    } else if (is_direct_jump(operation)) {
        uint32_t target = listing_target(listing, path.node);
        if (target == NO_NODE)
            trial->confirmed |= is_bare;
        else if (!frame->is_root || !listing->nodes[target].starts_function)
            add_path(trial->jumps, path, target);
    } else if (operation == OP_JUMP_GLOBAL) {
        trial->confirmed |= is_bare || listing_operation(listing, path.node - 1) == OP_PUSH_GLOBAL;
    } else if (operation == OP_RETURN) {
        trial->returns |= has_switched(trial, &path);
    } else if (operation == OP_JUMP_INDIRECT && !listing->keeps_frame_pointers) {
        follow_indirect_jump(trial, path, frame);
    }
    return operation == OP_BRANCH;
}

/* Assembly that has aligned SP may do without the pointer. */
static bool calls_without_frame(const Trial *trial, const Node *node)
{
    const Frame *frame = frame_of(trial, node->frame);
    const Value *saved_at = frame->saved_at;
    if (!is_call(node->instruction.operation) || frame->is_root)
        return false;
    return frame_has_pointer(trial->machine, frame)
               ? saved_at[FOLLOWED_FP].offset + 8 != saved_at[FOLLOWED_RETURN].offset
               : height_of(trial, node->frame) != HEIGHT_UNKNOWN;
}

/* Gives the path what it has in common with those that came here before. */
static bool join(Trial *trial, Path *path, const Node *node)
{
    if (path->frame == node->frame)
        return true;
    Frame frame = *frame_of(trial, node->frame);
    if (!frame_meet(trial->machine, &frame, frame_of(trial, path->frame)))
        return false;
    path->frame = listing_add_frame(trial->listing, &frame);
    return true;
}

static bool pass_instruction(Trial *trial, Path *path, const Instruction *instruction)
{
    if (frame_ignores(frame_of(trial, path->frame), instruction))
        return true;
    Frame frame = *frame_of(trial, path->frame);
    if (!frame_apply(trial->machine, &frame, instruction))
        return false;
    path->frame = listing_add_frame(trial->listing, &frame);
    path->has_grown |= height_of(trial, path->frame) > height_of(trial, trial->at_entry);
    return true;
}

static bool follow_path(Trial *trial)
{
    for (Path *path = &trial->path; path->node < trial->listing->count; path->node++) {
        Node *node = &trial->listing->nodes[path->node];
        if (path->frame == trial->at_root && node->is_entry && trial->reached->len)
            break;
        if (node->is_called && height_of(trial, path->frame) > height_of(trial, trial->at_entry))
            return false;
        if (node->reached) {
            trial->confirmed |= node->kept && node->frame != NO_FRAME;
            trial->returns |= node->kept && node->returns;
            if (!join(trial, path, node))
                return false;
            if (node->kept || path->frame == node->frame)
                return true;
        } else {
            g_array_append_val(trial->reached, path->node);
        }
        node->frame = path->frame;
        node->reached = true;
        if (--trial->visits_left < 0 || !pass_instruction(trial, path, &node->instruction))
            return false;
        if (trial->listing->keeps_frame_pointers && calls_without_frame(trial, node))
            return false;
        if (!follow_flow(trial, *path))
            break;
    }
    return true;
}

/* After a call that never returns comes other code: often the next function. */
static bool may_return_to(Trial *trial, Path path)
{
    uint32_t next = listing_skip_padding(trial->listing, path.node);
    trial->visits_left -= next - path.node;
    if (next >= trial->listing->count)
        return false;
    const Node *node = &trial->listing->nodes[next];
    return node->reached ? !node->kept && join(trial, &path, node) : !node->starts_function;
}

static bool take_path(Trial *trial)
{
    if (trial->jumps->len) {
        trial->path = g_array_index(trial->jumps, Path, trial->jumps->len - 1);
        g_array_set_size(trial->jumps, trial->jumps->len - 1);
        return true;
    }
    while (trial->waiting->len) {
        uint32_t call = g_array_index(trial->waiting, uint32_t, trial->waiting->len - 1);
        g_array_set_size(trial->waiting, trial->waiting->len - 1);
        trial->path = g_array_index(trial->calls, Path, call);
        trial->path.node++;
        trial->path.last_call = call;
        if (may_return_to(trial, trial->path))
            return true;
    }
    return false;
}

static bool follow_all_paths(Trial *trial)
{
    while (take_path(trial))
        if (!follow_path(trial))
            return false;
    return true;
}

/* A function may do nothing that confirms it before it jumps through a table. Its first case is
 * mostly next. */
static bool follow_first_case(Trial *trial)
{
    if (trial->confirmed || trial->returns || trial->at_table.frame == NO_FRAME)
        return true;
    trial->path = trial->at_table;
    trial->path.node++;
    if (may_return_to(trial, trial->path))
        g_array_append_val(trial->jumps, trial->path);
    return follow_all_paths(trial);
}

/* A path that runs through a call into the next function fails with the height of that call.
 * Looks for such a call on the last path, and marks the function. */
static bool blame_a_call(Trial *trial)
{
    for (uint32_t number = trial->path.last_call; number != NO_CALL;) {
        const Path *call = &g_array_index(trial->calls, Path, number);
        Node *next = &trial->listing->nodes[listing_skip_padding(trial->listing, call->node + 1)];
        if (height_of(trial, call->frame) == height_of(trial, trial->path.frame) &&
            !next->starts_function)
            return next->starts_function = true;
        number = call->last_call;
    }
    return false;
}

static bool try_frame(Trial *trial, uint32_t start, uint32_t frame)
{
    Node *nodes = trial->listing->nodes;
    bool kept, again;
    do {
        GArray *lists[] = {trial->reached, trial->jumps, trial->calls, trial->waiting};
        for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
            g_array_set_size(lists[i], 0);
        bool is_given = frame == trial->at_root || nodes[start].is_entry;
        trial->confirmed = is_given;
        trial->returns = trial->breaks_abi = false;
        trial->at_table.frame = NO_FRAME;
        add_path(trial->jumps, (Path){.frame = frame, .last_call = NO_CALL}, start);

        bool consistent = follow_all_paths(trial) && follow_first_case(trial);
        /* The lesser signs rest on the ABI, which Haskell's code, for one, does not keep. */
        kept =
            consistent && (is_given || trial->returns || (trial->confirmed && !trial->breaks_abi));
        again = !consistent && trial->visits_left > 0 && blame_a_call(trial);
        for (uint32_t i = 0; i < trial->reached->len; i++) {
            Node *node = &nodes[g_array_index(trial->reached, uint32_t, i)];
            node->reached = node->kept = kept;
            node->returns = kept && trial->returns;
            node->lacks_pointer = consistent && is_given &&
                                  height_of(trial, node->frame) == HEIGHT_UNKNOWN &&
                                  !frame_has_pointer(trial->machine, frame_of(trial, node->frame));
        }
    } while (again);
    return kept;
}

/* A coroutine's first function is called by, or returns to, a few instructions that nothing calls
 * or jumps to. They set up no frame, make a call, and end there. */
static bool may_begin_coroutine(const Listing *listing, uint32_t start)
{
    if (listing_flows_to(listing, start) || listing->keeps_frame_pointers)
        return false;
    bool has_called = false, calls_helper = false;
    for (uint32_t i = start; i < start + MAX_STUB_INSTRUCTIONS; i++) {
        if (listing_operation(listing, i) == OP_TRAP)
            return has_called;
        if (i == listing->count || (i > start && listing->nodes[i].is_entry))
            return has_called && !calls_helper;
        const Node *node = &listing->nodes[i];
        if (node->reached || node->is_target || node->is_called ||
            node->instruction.operation >= OP_BRANCH ||
            node->instruction.written & register_bit(listing->machine->sp))
            return false;
        has_called |= is_call(node->instruction.operation);
        calls_helper |= listing_target(listing, i) != NO_NODE;
    }
    return false;
}

static bool try_start(Trial *trial, uint32_t start)
{
    /* A case of a switch may look the same. */
    bool is_root = !trial->at_switch && may_begin_coroutine(trial->listing, start);
    return try_frame(trial, start, is_root ? trial->at_root : trial->at_entry);
}

static bool may_start(const Listing *listing, uint32_t index)
{
    Operation operation = listing_operation(listing, index);
    /* The head of a PLT is reached from its stubs, which have pushed a word. */
    return !listing->nodes[index].reached && operation != OP_PADDING &&
           operation != OP_PUSH_GLOBAL && listing_operation(listing, index - 1) != OP_PUSH_GLOBAL;
}

static void try_the_rest(Trial *trial)
{
    const Listing *listing = trial->listing;
    /* The cases of a switch are reached through a table, with the frame of the jump. */
    for (uint32_t i = 0; i < listing->count && trial->visits_left > 0; i++) {
        const Node *node = &listing->nodes[i];
        if (node->kept && node->is_entry && !listing_flows_to(listing, i))
            trial->at_switch = NO_FRAME;
        if (may_start(listing, i) && !listing_flows_to(listing, i)) {
            if (try_start(trial, i))
                trial->at_switch = NO_FRAME;
            else if (trial->at_switch && !node->starts_function && !listing->keeps_frame_pointers)
                try_frame(trial, i, trial->at_switch);
        } else if (may_start(listing, i) && node->starts_function) {
            try_frame(trial, i, trial->at_entry);
        }
        if (node->kept && is_switch_in_frame(trial, node))
            trial->at_switch = node->frame;
    }
}

void trials_run(Listing *listing, uint64_t entry)
{
    g_autoptr(GArray) reached = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(Path));
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(Path));
    g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(uint32_t));
    Frame at_entry = frame_at_entry(listing->machine);
    Trial trial = {
        .listing = listing,
        .machine = listing->machine,
        .visits_left = (int64_t)listing->count * VISITS_PER_INSTRUCTION,
        .at_entry = listing_add_frame(listing, &at_entry),
        .at_root = listing_add_frame(listing, &FRAME_OF_ROOT),
        .reached = reached,
        .jumps = jumps,
        .calls = calls,
        .waiting = waiting,
    };
    /* Libraries name an entry too, for no reason. Theirs returns, and so fails the trial. */
    uint32_t root = listing_find(listing, entry);
    if (root != NO_NODE)
        try_frame(&trial, root, trial.at_root);
    for (uint32_t i = 0; i < listing->count && trial.visits_left > 0; i++)
        if (listing->nodes[i].is_entry && !listing->nodes[i].reached)
            try_start(&trial, i);
    try_the_rest(&trial);
}
