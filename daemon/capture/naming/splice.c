#include "capture/naming/splice.h"

typedef struct {
    FrameRole *roles;
    uint32_t depth;
    uint32_t next_script; /* `depth` once all have their places */
    uint32_t *order;
    uint32_t count;
} Splice;

static bool holds(const struct code_range parts[RUNTIME_LOOP_PARTS], uint32_t offset)
{
    for (size_t i = 0; i < RUNTIME_LOOP_PARTS; i++)
        if (offset >= parts[i].start && offset < parts[i].end)
            return true;
    return false;
}

FrameRole splice_native_role(const struct runtime_facts *facts, uint32_t offset)
{
    return facts->refusal                     ? ROLE_NATIVE
           : holds(facts->loop, offset)       ? ROLE_EVAL_LOOP
           : holds(facts->inner_loop, offset) ? ROLE_INNER_LOOP
                                              : ROLE_INTERPRETER;
}

static bool is_script(FrameRole role)
{
    return role >= ROLE_SCRIPT;
}

static bool is_loop(FrameRole role)
{
    return role == ROLE_EVAL_LOOP || role == ROLE_INNER_LOOP;
}

/* The first script frame, or native one, from there on; or `depth`. */
static uint32_t seek(const Splice *splice, uint32_t from, bool script)
{
    while (from < splice->depth && is_script(splice->roles[from]) != script)
        from++;
    return MIN(from, splice->depth);
}

/* The first frame with a role in that range, or `depth`. */
static uint32_t find_role(const Splice *splice, FrameRole least, FrameRole most)
{
    uint32_t at = 0;
    while (at < splice->depth && (splice->roles[at] < least || splice->roles[at] > most))
        at++;
    return at;
}

/* Generated code that a loop has called is its JIT's, and what has called a loop is a trampoline.
 */
static void absorb_generated_code(Splice *splice)
{
    FrameRole *callee = NULL;
    for (uint32_t i = seek(splice, 0, false); i < splice->depth; i = seek(splice, i + 1, false)) {
        FrameRole *role = &splice->roles[i];
        if (callee && *callee == ROLE_GENERATED && is_loop(*role))
            *callee = ROLE_INNER_LOOP;
        if (callee && *callee == ROLE_EVAL_LOOP && *role == ROLE_GENERATED)
            *role = ROLE_INNER_LOOP;
        callee = role;
    }
}

/* Joins up to `most` loops to those that have called them through so many of the interpreter's
 * functions, and returns how many it did. */
static int join_loops(Splice *splice, uint32_t distance, int most)
{
    int joined = 0;
    uint32_t inner = splice->depth, between = 0;
    for (uint32_t i = seek(splice, 0, false); i < splice->depth; i = seek(splice, i + 1, false)) {
        FrameRole role = splice->roles[i];
        if (role == ROLE_EVAL_LOOP && inner < i && between == distance && joined < most) {
            for (joined++; inner < i; inner = seek(splice, inner + 1, false))
                splice->roles[inner] = ROLE_INNER_LOOP;
        }
        between = role == ROLE_INTERPRETER ? between + 1 : 0;
        if (role != ROLE_INTERPRETER)
            inner = role == ROLE_EVAL_LOOP ? i : splice->depth;
    }
    return joined;
}

/* In a whole chain, what is outside of the last entry has no loop of its own, such as a method in C
 * with which a fiber begins. It joins that group. */
static void close_last_group(Splice *splice)
{
    FrameRole *last = NULL, *entry = NULL;
    for (uint32_t i = splice->next_script; i < splice->depth; i = seek(splice, i + 1, true)) {
        last = &splice->roles[i];
        entry = *last == ROLE_SCRIPT_ENTRY ? last : entry;
    }
    if (entry)
        *entry = ROLE_SCRIPT;
    *last = ROLE_SCRIPT_ENTRY;
}

/* Loops less groups. */
static int count_spare_loops(const Splice *splice)
{
    int spare = 0;
    bool is_open = false;
    for (uint32_t i = 0; i < splice->depth; i++) {
        spare += (splice->roles[i] == ROLE_EVAL_LOOP) - (splice->roles[i] == ROLE_SCRIPT_ENTRY);
        if (is_script(splice->roles[i]))
            is_open = splice->roles[i] == ROLE_SCRIPT;
    }
    return spare - is_open;
}

/* Something other than the interpreter has called the second outermost loop. */
static bool may_be_fiber(const Splice *splice)
{
    uint32_t loops = 0;
    for (uint32_t i = splice->depth; i-- && loops < 2;) {
        loops += splice->roles[i] == ROLE_EVAL_LOOP;
        if (loops && splice->roles[i] == ROLE_NATIVE)
            return true;
    }
    return false;
}

static bool has_script_left(const Splice *splice)
{
    return splice->next_script < splice->depth;
}

static void take_group(Splice *splice, bool is_shown)
{
    for (bool ended = false; !ended && has_script_left(splice);) {
        ended = splice->roles[splice->next_script] == ROLE_SCRIPT_ENTRY;
        if (is_shown)
            splice->order[splice->count++] = splice->next_script;
        splice->next_script = seek(splice, splice->next_script + 1, true);
    }
}

/* Takes the native frames before `end`. The innermost `idle_loops` run no group. */
static void merge(Splice *splice, uint32_t end, int idle_loops)
{
    uint32_t first_script = splice->next_script;
    for (uint32_t i = seek(splice, 0, false); i < end; i = seek(splice, i + 1, false)) {
        FrameRole role = splice->roles[i];
        bool is_between_groups = splice->next_script > first_script && has_script_left(splice);
        if (role == ROLE_EVAL_LOOP && has_script_left(splice) && idle_loops-- <= 0)
            take_group(splice, true);
        else if (role != ROLE_INNER_LOOP && !(role == ROLE_INTERPRETER && is_between_groups))
            splice->order[splice->count++] = i;
    }
    /* Their loops lie beyond where the native walk ended. */
    while (has_script_left(splice))
        take_group(splice, true);
}

uint32_t splice_frames(FrameRole *roles, uint32_t depth, ChainHabits habits, bool *is_complete,
                       uint32_t *order)
{
    Splice splice = {roles, depth, .order = order};
    splice.next_script = seek(&splice, 0, true);
    if (!has_script_left(&splice)) {
        for (uint32_t i = 0; i < depth; i++)
            order[i] = i;
        return depth;
    }
    uint32_t first_entry = find_role(&splice, ROLE_SCRIPT_ENTRY, ROLE_SCRIPT_ENTRY);
    bool may_be_early =
        habits & CHAIN_LINKS_EARLY &&
        (habits & CHAIN_LINKS_MANY || first_entry == splice.next_script || first_entry == depth);
    absorb_generated_code(&splice);
    if (*is_complete)
        close_last_group(&splice);
    int spare = count_spare_loops(&splice);
    /* Through two functions it may also be a call of other code. */
    if (habits & CHAIN_LOOP_RESTARTS) {
        spare -= join_loops(&splice, 1, INT_MAX);
        spare -= join_loops(&splice, 2, spare);
    }

    /* A step out of generated code is a guess. */
    uint32_t guess = find_role(&splice, ROLE_GENERATED, ROLE_GENERATED), end = depth;
    if (spare < 0 && guess < depth) {
        end = guess + 1;
        *is_complete = false;
    } else if (spare == -1 && *is_complete && may_be_early) {
        take_group(&splice, false);
    } else if (spare < 0 && *is_complete) {
        end = MIN(find_role(&splice, ROLE_INTERPRETER, ROLE_EVAL_LOOP) + 1, depth);
        *is_complete = false;
    }
    /* The innermost loop may not have linked its first frame yet, or have unlinked it already. */
    bool is_fiber = habits & CHAIN_SHARES_STACK && (spare > 1 || may_be_fiber(&splice));
    merge(&splice, end, *is_complete && !is_fiber ? spare : 0);
    return splice.count;
}
