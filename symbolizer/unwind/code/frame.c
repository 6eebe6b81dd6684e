#include "symbolizer/unwind/code/frame.h"

#include <glib.h>

#define UNKNOWN ((Value){0})
#define MAX_OFFSET (1 << 27)
#define WORD_BYTES 8

static bool is_address(Value value)
{
    return value.kind == VALUE_FROM_CFA || value.kind == VALUE_FROM_AREA;
}

static bool are_same(Value a, Value b)
{
    return a.kind && a.kind == b.kind && a.offset == b.offset;
}

static Value plus(Value value, int64_t distance)
{
    int64_t offset = value.offset + distance;
    if (distance && (!is_address(value) || ABS(offset) > MAX_OFFSET))
        return UNKNOWN;
    return (Value){offset, value.kind};
}

static Value of_caller(Followed which)
{
    return (Value){which, VALUE_OF_CALLER};
}

static Value value_of(const Frame *frame, uint8_t reg)
{
    return reg < REGISTER_COUNT ? frame->registers[reg] : UNKNOWN;
}

static void set(Frame *frame, uint8_t reg, Value value)
{
    if (reg < REGISTER_COUNT)
        frame->registers[reg] = value;
}

static void forget(Frame *frame, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        frame->registers[__builtin_ctz(registers)] = UNKNOWN;
}

static bool is_like(Value value, Value like)
{
    return is_address(like) ? value.kind == like.kind : are_same(value, like);
}

/* A register with this value or, for an address, one from the same base. Of those that the walk
 * does not follow, the highest is mostly the old SP, and a lower one a step on the way to the new.
 */
static uint8_t find_register(const Machine *machine, const Frame *frame, Value like)
{
    const uint8_t followed[] = {machine->sp, machine->fp, machine->aux, machine->link};
    for (size_t i = 0; i < G_N_ELEMENTS(followed); i++)
        if (is_like(frame->registers[followed[i]], like))
            return followed[i];
    uint8_t best = NO_REGISTER;
    for (uint8_t reg = 0; reg < REGISTER_COUNT; reg++)
        if (is_like(frame->registers[reg], like) &&
            (best == NO_REGISTER || frame->registers[reg].offset >= frame->registers[best].offset))
            best = reg;
    return best;
}

static int32_t entry_height(const Machine *machine)
{
    return machine->call_pushes ? WORD_BYTES : 0;
}

Frame frame_at_entry(const Machine *machine)
{
    Frame frame = {0};
    Value sp = frame.registers[machine->sp] = (Value){-entry_height(machine), VALUE_FROM_CFA};
    frame.registers[machine->fp] = of_caller(FOLLOWED_FP);
    frame.registers[machine->aux] = of_caller(FOLLOWED_AUX);
    if (machine->call_pushes)
        frame.saved_at[FOLLOWED_RETURN] = sp;
    else
        frame.registers[machine->link] = of_caller(FOLLOWED_RETURN);
    return frame;
}

int32_t frame_height(const Machine *machine, const Frame *frame)
{
    Value sp = frame->registers[machine->sp];
    return sp.kind == VALUE_FROM_CFA && sp.offset <= 0 ? -sp.offset : HEIGHT_UNKNOWN;
}

bool frame_is_bare(const Machine *machine, const Frame *frame)
{
    return frame_height(machine, frame) == entry_height(machine);
}

bool frame_has_pointer(const Machine *machine, const Frame *frame)
{
    Value fp = frame->registers[machine->fp];
    return fp.kind == VALUE_FROM_CFA && are_same(fp, frame->saved_at[FOLLOWED_FP]);
}

bool frame_has_lost_registers(const Machine *machine, const Frame *frame)
{
    struct unwind_rule rule = frame_rule(machine, frame);
    return rule.fp_offset == UNWIND_LOST || rule.aux_offset == UNWIND_LOST;
}

bool frame_is_left_by(const Machine *machine, const Frame *frame, const Instruction *instruction)
{
    bool returns = machine->call_pushes ? instruction->operation == OP_RETURN
                                        : ends_flow(instruction->operation) &&
                                              are_same(value_of(frame, instruction->base),
                                                       of_caller(FOLLOWED_RETURN));
    return returns && frame_is_bare(machine, frame);
}

bool frame_ignores(const Frame *frame, const Instruction *instruction)
{
    if (instruction->operation > OP_SYSTEM_CALL && !is_direct_jump(instruction->operation) &&
        (instruction->operation == OP_CLEAR_FP || instruction->operation > OP_MODIFY ||
         value_of(frame, instruction->base).kind))
        return false;
    for (uint32_t written = instruction->written; written; written &= written - 1)
        if (frame->registers[__builtin_ctz(written)].kind)
            return false;
    return true;
}

static void forget_area(Frame *frame)
{
    for (int reg = 0; reg < REGISTER_COUNT; reg++)
        if (frame->registers[reg].kind == VALUE_FROM_AREA ||
            frame->registers[reg].kind == VALUE_DISTANCE)
            frame->registers[reg] = UNKNOWN;
    frame->anchor = frame->anchor_at = UNKNOWN;
}

static Value load(const Frame *frame, Value address)
{
    for (Followed i = 0; i < FOLLOWED_COUNT; i++)
        if (are_same(address, frame->saved_at[i]))
            return of_caller(i);
    return are_same(address, frame->anchor_at) ? frame->anchor : UNKNOWN;
}

static void overwrite(Frame *frame, Value address)
{
    for (Followed i = 0; i < FOLLOWED_COUNT; i++)
        if (are_same(address, frame->saved_at[i]))
            frame->saved_at[i] = UNKNOWN;
    if (are_same(address, frame->anchor_at))
        frame->anchor = frame->anchor_at = UNKNOWN;
}

/* The first place of each value is the one that lasts. */
static void store(Frame *frame, Value address, Value value)
{
    overwrite(frame, address);
    if (value.kind == VALUE_OF_CALLER && address.kind == VALUE_FROM_CFA &&
        !frame->saved_at[value.offset].kind)
        frame->saved_at[value.offset] = address;
    if ((value.kind == VALUE_FROM_CFA || value.kind == VALUE_DISTANCE) &&
        address.kind == VALUE_FROM_AREA && !frame->anchor.kind) {
        frame->anchor = value;
        frame->anchor_at = address;
    }
}

static Value word_address(Value base, const Instruction *instruction, int word)
{
    return plus(base, (int64_t)instruction->value + (int64_t)WORD_BYTES * word);
}

static int count_words(const Instruction *instruction)
{
    return instruction->registers[1] == NO_REGISTER ? 1 : 2;
}

/* Code aligns SP and keeps its old value, or subtracts from it and keeps the difference. */
static void calculate(const Machine *machine, Frame *frame, const Frame *before,
                      const Instruction *instruction)
{
    uint8_t to = instruction->registers[0];
    Value base = value_of(before, instruction->base), sp = before->registers[machine->sp];
    Operation operation = instruction->operation;
    if (operation == OP_COPY) {
        set(frame, to, plus(base, instruction->value));
    } else if (sp.kind == VALUE_FROM_CFA &&
               (operation == OP_ALIGN ? base.kind == VALUE_FROM_CFA
                                      : operation == OP_SUBTRACT && to == machine->sp)) {
        forget_area(frame);
        if (operation == OP_SUBTRACT)
            set(frame, instruction->base, (Value){sp.offset, VALUE_DISTANCE});
        set(frame, to, (Value){0, VALUE_FROM_AREA});
    } else if (operation == OP_ADD && to == machine->sp && sp.kind == VALUE_FROM_AREA &&
               base.kind == VALUE_DISTANCE) {
        set(frame, to, plus((Value){base.offset, VALUE_FROM_CFA}, sp.offset));
    }
}

static void move_data(const Machine *machine, Frame *frame, const Instruction *instruction)
{
    const Frame before = *frame;
    Value base = value_of(&before, instruction->base);
    forget(frame, instruction->written);
    if (instruction->step)
        set(frame, instruction->base, plus(base, instruction->step));
    for (int i = 0; i < count_words(instruction); i++) {
        uint8_t reg = instruction->registers[i];
        if (instruction->operation == OP_LOAD)
            set(frame, reg, load(&before, word_address(base, instruction, i)));
        else if (instruction->operation == OP_STORE)
            store(frame, word_address(base, instruction, i), value_of(&before, reg));
    }
    /* Not the saved registers: a fence is an `or` of zero with the top of the stack. */
    if (instruction->operation == OP_MODIFY &&
        are_same(word_address(base, instruction, 0), frame->anchor_at))
        frame->anchor = frame->anchor_at = UNKNOWN;
    calculate(machine, frame, &before, instruction);
}

/* A place is given up when its register has the caller's value again. */
static void release(const Machine *machine, Frame *frame, Value sp)
{
    for (Followed i = 0; i < FOLLOWED_COUNT; i++)
        if (frame->saved_at[i].offset < sp.offset &&
            find_register(machine, frame, of_caller(i)) != NO_REGISTER)
            frame->saved_at[i] = UNKNOWN;
    if (frame->anchor.kind)
        forget_area(frame);
}

static bool settle_sp(const Machine *machine, Frame *frame, Value before)
{
    Value *sp = &frame->registers[machine->sp];
    if (sp->kind == VALUE_FROM_CFA) {
        if (before.kind != VALUE_FROM_CFA || sp->offset > before.offset)
            release(machine, frame, *sp);
        return -sp->offset >= entry_height(machine);
    }
    if (sp->kind && sp->kind != VALUE_FROM_AREA)
        return false;
    /* A new area, unless the old one still leads to the anchor. It goes on counting as before, so
     * that the pops after a switch of stacks can be seen to match the pushes. */
    if (!sp->kind &&
        (!frame->anchor.kind || find_register(machine, frame, frame->anchor_at) == NO_REGISTER)) {
        forget_area(frame);
        *sp = (Value){before.offset, VALUE_FROM_AREA};
    }
    return true;
}

static bool needs_other_registers(const Machine *machine, const Frame *frame)
{
    return frame_rule(machine, frame).flags & UNWIND_KEPT_REG;
}

bool frame_apply(const Machine *machine, Frame *frame, const Instruction *instruction)
{
    Operation operation = instruction->operation;
    /* The ABI has the outermost frame clear FP. Any other function would have saved it first. */
    if (operation == OP_CLEAR_FP && !frame->saved_at[FOLLOWED_FP].kind &&
        frame_is_bare(machine, frame))
        *frame = FRAME_OF_ROOT;
    if (frame->is_root || operation == OP_INVALID)
        return operation != OP_RETURN && operation != OP_INVALID;
    if (operation == OP_RETURN)
        return frame_is_left_by(machine, frame, instruction) ||
               frame_height(machine, frame) == HEIGHT_UNKNOWN;

    Value sp = frame->registers[machine->sp], fp = frame->registers[machine->fp];
    if (operation == OP_LEAVE) {
        frame->registers[machine->sp] = plus(fp, WORD_BYTES);
        frame->registers[machine->fp] = load(frame, fp);
    } else {
        move_data(machine, frame, instruction);
    }
    /* Hand-written code keeps what it needs in registers that it knows its callees to spare. */
    if (is_call(operation) && !needs_other_registers(machine, frame))
        forget(frame, machine->scratch);
    if (machine->call_pushes && !frame->saved_at[FOLLOWED_RETURN].kind)
        return false;
    return !(instruction->written & register_bit(machine->sp)) || settle_sp(machine, frame, sp);
}

void frame_undo(const Machine *machine, Frame *frame, const Instruction *instruction)
{
    const Frame after = *frame;
    Operation operation = instruction->operation;
    forget(frame, instruction->written | (is_call(operation) ? machine->scratch : 0));
    if (operation == OP_LEAVE) {
        Value fp = frame->registers[machine->fp] = plus(after.registers[machine->sp], -WORD_BYTES);
        store(frame, fp, after.registers[machine->fp]);
    }
    Value result = value_of(&after, instruction->registers[0]);
    if (operation == OP_COPY && result.kind)
        set(frame, instruction->base, plus(result, -(int64_t)instruction->value));
    if (instruction->step && instruction->registers[0] != instruction->base)
        set(frame, instruction->base,
            plus(value_of(&after, instruction->base), -instruction->step));

    for (int i = 0; i < count_words(instruction); i++) {
        Value address = word_address(value_of(frame, instruction->base), instruction, i);
        Value value = value_of(&after, instruction->registers[i]);
        if (operation == OP_LOAD && value.kind == VALUE_OF_CALLER)
            store(frame, address, value);
        if (operation == OP_STORE && load(&after, address).kind) {
            /* What is pushed for `ret` to take may be a jump's target. */
            if (!machine->call_pushes ||
                !are_same(load(&after, address), of_caller(FOLLOWED_RETURN)))
                set(frame, instruction->registers[i], load(&after, address));
            overwrite(frame, address);
        }
    }
}

static Value common(Value a, Value b)
{
    return are_same(a, b) ? a : UNKNOWN;
}

static bool has_rule(const Machine *machine, const Frame *frame)
{
    return frame_rule(machine, frame).kind != UNWIND_OPAQUE;
}

bool frame_meet(const Machine *machine, Frame *frame, const Frame *other)
{
    const Frame first = *frame;
    for (int reg = 0; reg < REGISTER_COUNT; reg++)
        frame->registers[reg] = common(first.registers[reg], other->registers[reg]);
    for (Followed i = 0; i < FOLLOWED_COUNT; i++)
        frame->saved_at[i] = common(first.saved_at[i], other->saved_at[i]);
    if (!are_same(first.anchor, other->anchor) || !are_same(first.anchor_at, other->anchor_at))
        frame->anchor = frame->anchor_at = UNKNOWN;

    if (first.is_root != other->is_root)
        return false;
    if (frame_height(machine, frame) == HEIGHT_UNKNOWN && !frame_has_pointer(machine, frame) &&
        frame_height(machine, &first) != HEIGHT_UNKNOWN &&
        frame_height(machine, other) != HEIGHT_UNKNOWN)
        return false;
    return has_rule(machine, frame) || !has_rule(machine, &first) || !has_rule(machine, other);
}

static bool is_followed(const Machine *machine, uint8_t reg)
{
    return reg == machine->sp || reg == machine->fp || reg == machine->aux;
}

/* A callee may use any register that its caller has put away, so memory comes before those. */
static bool set_cfa(const Machine *machine, const Frame *frame, struct unwind_rule *rule)
{
    uint8_t reg = find_register(machine, frame, (Value){0, VALUE_FROM_CFA});
    uint8_t in_area =
        frame->anchor.kind ? find_register(machine, frame, frame->anchor_at) : NO_REGISTER;
    if (frame_has_pointer(machine, frame))
        reg = machine->fp;
    bool is_distance = frame->anchor.kind == VALUE_DISTANCE;
    int32_t addend = -frame->anchor.offset - (is_distance ? value_of(frame, in_area).offset : 0);
    if (reg != machine->sp && !frame_has_pointer(machine, frame) && in_area != NO_REGISTER &&
        addend == (int16_t)addend) {
        reg = in_area;
        rule->flags |= UNWIND_CFA_DEREF | (is_distance ? UNWIND_CFA_DISTANCE : 0);
        rule->cfa_offset = frame->anchor_at.offset - frame->registers[reg].offset;
        rule->cfa_addend = addend;
    } else {
        rule->cfa_offset = -value_of(frame, reg).offset;
    }
    rule->cfa_reg = reg;
    rule->flags |= is_followed(machine, reg) ? 0 : UNWIND_KEPT_REG;
    return reg != NO_REGISTER;
}

static int16_t saved_offset(const Frame *frame, Followed which, uint8_t reg, int64_t origin)
{
    int64_t offset = frame->saved_at[which].offset - origin;
    if (frame->saved_at[which].kind && offset >= INT16_MIN && offset < UNWIND_LOST)
        return offset;
    return are_same(value_of(frame, reg), of_caller(which)) ? UNWIND_SAME : UNWIND_LOST;
}

struct unwind_rule frame_rule(const Machine *machine, const Frame *frame)
{
    struct unwind_rule rule = {.kind = UNWIND_CALL};
    if (frame->is_root || !set_cfa(machine, frame, &rule))
        return RULE_OF_KIND(frame->is_root ? UNWIND_ROOT : UNWIND_OPAQUE);

    int64_t origin = 0;
    if (frame->saved_at[FOLLOWED_RETURN].offset < INT16_MIN && !(rule.flags & UNWIND_CFA_DEREF)) {
        rule.flags |= UNWIND_LARGE_FRAME;
        origin = -(int64_t)rule.cfa_offset;
    }
    rule.fp_offset = saved_offset(frame, FOLLOWED_FP, machine->fp, origin);
    rule.aux_offset = saved_offset(frame, FOLLOWED_AUX, machine->aux, origin);
    rule.ra_offset = saved_offset(frame, FOLLOWED_RETURN, NO_REGISTER, origin);
    if (rule.ra_offset != UNWIND_LOST)
        return rule;

    uint8_t reg = find_register(machine, frame, of_caller(FOLLOWED_RETURN));
    rule.flags |= UNWIND_RA_IN_REG;
    rule.flags |= reg == machine->link || is_followed(machine, reg) ? 0 : UNWIND_KEPT_REG;
    rule.ra_reg = reg;
    return reg == NO_REGISTER ? RULE_OF_KIND(UNWIND_OPAQUE) : rule;
}
