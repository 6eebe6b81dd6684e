#include "capture/naming/splice.h"

typedef struct {
    const FrameRole *roles;
    uint32_t depth;
    uint32_t next_script; /* `depth` once all have their places */
    uint32_t *order;
    uint32_t count;
} Splice;

FrameRole splice_native_role(const struct runtime_facts *facts, uint32_t offset)
{
    if (facts->refusal)
        return ROLE_NATIVE;
    for (size_t i = 0; i < RUNTIME_LOOP_PARTS; i++)
        if (offset >= facts->loop[i].start && offset < facts->loop[i].end)
            return ROLE_EVAL_LOOP;
    return ROLE_INTERPRETER;
}

static bool is_script(FrameRole role)
{
    return role == ROLE_SCRIPT || role == ROLE_SCRIPT_ENTRY;
}

static void seek_script(Splice *splice, uint32_t from)
{
    while (from < splice->depth && !is_script(splice->roles[from]))
        from++;
    splice->next_script = from;
}

static bool has_script_left(const Splice *splice)
{
    return splice->next_script < splice->depth;
}

static void place_group(Splice *splice)
{
    for (bool ended = false; !ended && has_script_left(splice);) {
        ended = splice->roles[splice->next_script] == ROLE_SCRIPT_ENTRY;
        splice->order[splice->count++] = splice->next_script;
        seek_script(splice, splice->next_script + 1);
    }
}

/* A fiber, such as a greenlet, has a chain of frames of its own, on top of the native stack of its
 * parent. */
static bool may_be_fiber(const FrameRole *roles, uint32_t depth)
{
    uint32_t loops = 0;
    for (uint32_t i = depth; i-- && loops < 2;) {
        loops += roles[i] == ROLE_EVAL_LOOP;
        if (loops && roles[i] == ROLE_NATIVE)
            return true;
    }
    return false;
}

/* The innermost loop may not have linked its first frame yet, or have unlinked it already. */
static bool has_idle_loop(const FrameRole *roles, uint32_t depth)
{
    uint32_t loops = 0, groups = 0;
    bool is_open = false;
    for (uint32_t i = 0; i < depth; i++) {
        loops += roles[i] == ROLE_EVAL_LOOP;
        groups += roles[i] == ROLE_SCRIPT_ENTRY;
        if (is_script(roles[i]))
            is_open = roles[i] == ROLE_SCRIPT;
    }
    return loops == groups + is_open + 1 && !may_be_fiber(roles, depth);
}

uint32_t splice_frames(const FrameRole *roles, uint32_t depth, bool is_complete, uint32_t *order)
{
    Splice splice = {roles, depth, .order = order};
    seek_script(&splice, 0);
    uint32_t first_script = splice.next_script;
    bool skip_loop = is_complete && has_idle_loop(roles, depth);

    for (uint32_t i = 0; i < depth; i++) {
        bool is_between_groups = splice.next_script > first_script && has_script_left(&splice);
        if (roles[i] == ROLE_EVAL_LOOP && has_script_left(&splice) && !skip_loop)
            place_group(&splice);
        else if (!is_script(roles[i]) && !(roles[i] == ROLE_INTERPRETER && is_between_groups))
            order[splice.count++] = i;
        skip_loop &= roles[i] != ROLE_EVAL_LOOP;
    }
    /* Their loops lie beyond where the native walk ended. */
    while (has_script_left(&splice))
        place_group(&splice);
    return splice.count;
}
