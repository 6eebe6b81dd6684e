/* V8's built-ins jump into each other and move their arguments about, so that most trials fail.
 * The frame pointer serves for those, but not before it is set or after it is given back. */
#include "symbolizer/unwind/code/passes.h"

/* V8 fills the space before a built-in with int3. */
#define V8_ALIGNMENT 32

static bool starts_built_in(const Listing *listing, uint32_t index)
{
    uint32_t offset = listing->nodes[index].offset;
    const uint8_t *code = listing->code.bytes.at + offset;
    return offset && listing_address(listing, index) % V8_ALIGNMENT == 0 && code[-1] == X86_INT3 &&
           code[0] != X86_INT3;
}

/* Marks what follows `start` in its built-in until FP changes; without a frame, until SP does too.
 * Lists that code in `reached`, and returns whether it takes down a frame. */
static bool flood(Listing *listing, uint32_t start, bool is_frameless, GArray *reached)
{
    const Machine *machine = listing->machine;
    uint32_t watched = register_bit(machine->fp) | (is_frameless ? register_bit(machine->sp) : 0);
    bool leaves_frame = false;
    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(uint32_t));
    g_array_append_val(jumps, start);
    g_array_set_size(reached, 0);
    for (uint32_t jump = 0; jump < jumps->len; jump++) {
        uint32_t i = g_array_index(jumps, uint32_t, jump);
        for (; i < listing->count && !listing->nodes[i].reached; i++) {
            Node *node = &listing->nodes[i];
            Operation operation = node->instruction.operation;
            if (i != start && starts_built_in(listing, i))
                break;
            node->reached = true;
            g_array_append_val(reached, i);
            leaves_frame |= listing_moves(listing, i, OP_COPY, machine->sp, machine->fp) ||
                            operation == OP_LEAVE;
            if (is_direct_jump(operation))
                g_array_append_vals(jumps, &(uint32_t){listing_target(listing, i)}, 1);
            if (ends_flow(operation) || node->instruction.written & watched)
                break;
        }
    }
    return leaves_frame;
}

/* Some built-ins are jumped to, and run in the frame of the function that they end. */
static void try_frameless(Listing *listing, uint32_t start, GArray *reached)
{
    if (flood(listing, start, true, reached))
        return;
    Frame frame = frame_at_entry(listing->machine);
    frame.registers[listing->machine->aux] = (Value){0};
    uint32_t number = listing_add_frame(listing, &frame);
    for (uint32_t i = 0; i < reached->len; i++) {
        Node *node = &listing->nodes[g_array_index(reached, uint32_t, i)];
        node->kept = true;
        node->frame = number;
    }
}

void built_ins_mark(Listing *listing)
{
    uint8_t sp = listing->machine->sp, fp = listing->machine->fp;
    g_autoptr(GArray) reached = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 0; i < listing->count; i++)
        if (listing_moves(listing, i, OP_COPY, fp, sp))
            flood(listing, i + 1, false, reached);

    for (uint32_t i = 1; i < listing->count; i++) {
        bool is_exit = listing_moves(listing, i - 2, OP_COPY, sp, fp) &&
                       listing_moves(listing, i - 1, OP_LOAD, fp, sp);
        if (starts_built_in(listing, i) || is_exit)
            try_frameless(listing, i, reached);
    }
    /* Between the two halves of a prologue. */
    for (uint32_t i = 1; i < listing->count; i++) {
        Node *node = &listing->nodes[i];
        if (node->kept || !node[-1].kept || !listing_moves(listing, i - 1, OP_STORE, fp, sp))
            continue;
        Frame frame = *listing_frame(listing, node[-1].frame);
        node->kept = frame_apply(listing->machine, &frame, &node[-1].instruction);
        node->frame = listing_add_frame(listing, &frame);
    }
}
