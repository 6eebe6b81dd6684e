/* Whatever came before, code that runs on to a return shows how large its frame is. That serves
 * where no function is seen to begin, and after a switch of stacks. */
#include "symbolizer/unwind/code/passes.h"

/* Each follows one more backward jump on the way to a return. */
#define MAX_PASSES 8

/* Where frame pointers are kept, following that one is better than a rule that loses it. */
static bool is_useful(const Listing *listing, const Frame *frame)
{
    struct unwind_rule rule = frame_rule(listing->machine, frame);
    return rule.kind == UNWIND_CALL &&
           !(listing->keeps_frame_pointers && rule.fp_offset == UNWIND_LOST);
}

/* The number of its frame, if that gives a rule. */
static uint32_t known_frame(const Listing *listing, uint32_t index)
{
    return index < listing->count && listing->nodes[index].returns ? listing->nodes[index].frame
                                                                   : NO_FRAME;
}

static Frame at_return(const Machine *machine, const Instruction *instruction)
{
    Frame frame = frame_at_entry(machine);
    if (!machine->call_pushes) {
        Value address = frame.registers[machine->link];
        frame.registers[machine->link] = (Value){0};
        frame.registers[instruction->base] = address;
    }
    return frame;
}

static bool is_jumped_to(const Listing *listing, uint32_t index)
{
    index = listing_skip_padding(listing, index);
    return index == listing->count || listing->nodes[index].is_target;
}

static uint32_t find_frame(Listing *listing, uint32_t index)
{
    const Instruction *instruction = &listing->nodes[index].instruction;
    Operation operation = instruction->operation;
    if (operation == OP_RETURN && index && listing->nodes[index - 1].instruction.step < 0)
        return NO_FRAME; /* a jump to what has been pushed */
    if (operation == OP_RETURN) {
        Frame frame = at_return(listing->machine, instruction);
        return listing_add_frame(listing, &frame);
    }
    uint32_t next = ends_flow(operation) || operation == OP_LAST_CALL
                        ? NO_FRAME
                        : known_frame(listing, index + 1);
    if (next == NO_FRAME && is_direct_jump(operation))
        next = known_frame(listing, listing_target(listing, index));
    if (next == NO_FRAME)
        return NO_FRAME;

    Frame frame = *listing_frame(listing, next);
    /* The call may never return, and be followed by another function or another branch. */
    if (is_call(operation) &&
        (frame_is_bare(listing->machine, &frame) || is_jumped_to(listing, index + 1)))
        return NO_FRAME;
    frame_undo(listing->machine, &frame, instruction);
    return is_useful(listing, &frame) ? listing_add_frame(listing, &frame) : NO_FRAME;
}

void exits_trace(Listing *listing)
{
    g_autofree bool *gives_rule = g_new(bool, listing->frames->len);
    for (uint32_t i = 0; i < listing->frames->len; i++)
        gives_rule[i] =
            frame_rule(listing->machine, listing_frame(listing, i)).kind != UNWIND_OPAQUE;
    for (Node *node = listing->nodes; node < listing->nodes + listing->count; node++)
        if (!gives_rule[node->frame])
            node->kept = node->returns = false;

    bool has_grown = true;
    for (int pass = 0; pass < MAX_PASSES && has_grown; pass++) {
        has_grown = false;
        for (uint32_t i = listing->count; i-- > 0;) {
            Node *node = &listing->nodes[i];
            if (!node->kept && (node->frame = find_frame(listing, i)) != NO_FRAME)
                has_grown = node->kept = node->returns = true;
        }
    }
}
