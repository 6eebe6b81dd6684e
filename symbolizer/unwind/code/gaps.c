#include "symbolizer/unwind/code/gaps.h"

#include "symbolizer/unwind/code/idioms.h"
#include "symbolizer/unwind/code/passes.h"

/* For a gap that is too long for one listing. What a piece calls in another is not seen. */
#define PIECE_BYTES (1u << 20)
#define MAX_CALLEE_VISITS 4096

/* Whether a function, or one that it calls, may put a register away in order to use it. */
static bool may_save(const Listing *listing, uint32_t start, uint8_t reg, int *visits_left)
{
    for (uint32_t i = start, last = start; i < listing->count && --*visits_left > 0; i++) {
        const Instruction *instruction = &listing->nodes[i].instruction;
        Operation operation = instruction->operation;
        uint32_t target = listing_target(listing, i);
        if (operation == OP_STORE && memchr(instruction->registers, reg, 2))
            return true;
        if (is_direct_jump(operation) && target >= start && target != NO_NODE)
            last = MAX(last, target);
        else if (operation >= OP_CALL && operation < OP_RETURN &&
                 may_save(listing, target, reg, visits_left))
            return true;
        if (ends_flow(operation) && i >= last)
            return false;
    }
    return true;
}

/* A walk has a caller's other registers only as they were in the interrupted frame. They still are
 * so if the function relies on them to return, and its callee has not put them away. */
static bool spares_registers(const Listing *listing, uint32_t index, struct unwind_rule rule)
{
    uint8_t reg = rule.flags & UNWIND_RA_IN_REG ? rule.ra_reg : rule.cfa_reg;
    return listing->nodes[index].returns &&
           (register_bit(reg) & listing->machine->scratch ||
            !may_save(listing, listing_target(listing, index), reg, &(int){MAX_CALLEE_VISITS}));
}

static struct unwind_rule rule_at_call(const Listing *listing, uint32_t index)
{
    const Node *node = &listing->nodes[index];
    Frame frame = *listing_frame(listing, node->frame);
    frame_apply(listing->machine, &frame, &node->instruction);
    struct unwind_rule rule = frame_rule(listing->machine, &frame);
    return rule.flags & UNWIND_KEPT_REG && !spares_registers(listing, index, rule)
               ? RULE_OF_KIND(UNWIND_OPAQUE)
               : rule;
}

static void add_rows(Table *table, const Listing *listing, uint64_t entry)
{
    const Machine *machine = listing->machine;
    g_autofree struct unwind_rule *rules = g_new(struct unwind_rule, listing->frames->len);
    for (uint32_t i = 0; i < listing->frames->len; i++)
        rules[i] = frame_rule(machine, listing_frame(listing, i));

    uint64_t done = 0;
    for (uint32_t i = 0; i < listing->count; i++) {
        const Node *node = &listing->nodes[i];
        uint64_t address = listing_address(listing, i);
        if (address < done ||
            (done = idioms_add_rows(table, machine, &listing->code, address, entry)))
            continue;
        if (!node->kept && node->instruction.operation == OP_PADDING)
            continue;
        struct unwind_rule rule = !node->kept                            ? rules[NO_FRAME]
                                  : is_call(node->instruction.operation) ? rule_at_call(listing, i)
                                                                         : rules[node->frame];
        /* Without a rule the step follows the frame pointer, which in other code skips frames. */
        if (rule.kind == UNWIND_OPAQUE && listing->keeps_frame_pointers && !node->lacks_pointer)
            rule.kind = UNWIND_NONE;
        if (node->kept && node->follows_clone)
            rule.flags |= UNWIND_AFTER_CLONE;
        /* A root may be planted as a return address, and those are looked up one byte early. */
        bool is_planted = rule.kind == UNWIND_ROOT && i && !listing_flows_to(listing, i) &&
                          (node[-1].instruction.length > 1 || !node[-1].kept);
        table_add(table, address - is_planted, rule);
    }
}

void gaps_add_rows(Table *table, const Machine *machine, Region gap, uint64_t entry,
                   const GArray *exports)
{
    uint32_t piece_bytes = gap.bytes.left > LISTING_MAX_BYTES ? PIECE_BYTES : LISTING_MAX_BYTES;
    while (gap.bytes.left) {
        g_auto(Listing) listing;
        gap = listing_init(&listing, machine, gap, piece_bytes, exports);
        trials_run(&listing, entry);
        if (listing.keeps_frame_pointers && machine->call_pushes)
            built_ins_mark(&listing);
        else
            exits_trace(&listing);
        add_rows(table, &listing, entry);
    }
}
