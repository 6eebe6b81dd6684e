#include "capture/naming/splice.h"

typedef struct {
    const FrameRole *roles;
    uint32_t depth;
    uint32_t next_python; /* `depth` once all have their places */
    uint32_t *order;
    uint32_t count;
} Splice;

FrameRole python_native_role(const PythonInterpreter *python, uint32_t offset)
{
    if (python->support != PYTHON_SUPPORTED)
        return ROLE_NATIVE;
    for (size_t i = 0; i < PYTHON_LOOP_PARTS; i++)
        if (offset >= python->loop[i].start && offset < python->loop[i].end)
            return ROLE_EVAL_LOOP;
    return ROLE_INTERPRETER;
}

static bool is_python(FrameRole role)
{
    return role == ROLE_PYTHON || role == ROLE_PYTHON_ENTRY;
}

static void seek_python(Splice *splice, uint32_t from)
{
    while (from < splice->depth && !is_python(splice->roles[from]))
        from++;
    splice->next_python = from;
}

static bool has_python_left(const Splice *splice)
{
    return splice->next_python < splice->depth;
}

static void place_group(Splice *splice)
{
    for (bool ended = false; !ended && has_python_left(splice);) {
        ended = splice->roles[splice->next_python] == ROLE_PYTHON_ENTRY;
        splice->order[splice->count++] = splice->next_python;
        seek_python(splice, splice->next_python + 1);
    }
}

/* A greenlet has a chain of frames of its own, on top of the native stack of its parent. */
static bool may_be_greenlet(const FrameRole *roles, uint32_t depth)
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
        groups += roles[i] == ROLE_PYTHON_ENTRY;
        if (is_python(roles[i]))
            is_open = roles[i] == ROLE_PYTHON;
    }
    return loops == groups + is_open + 1 && !may_be_greenlet(roles, depth);
}

uint32_t python_splice(const FrameRole *roles, uint32_t depth, bool is_complete, uint32_t *order)
{
    Splice splice = {roles, depth, .order = order};
    seek_python(&splice, 0);
    uint32_t first_python = splice.next_python;
    bool skip_loop = is_complete && has_idle_loop(roles, depth);

    for (uint32_t i = 0; i < depth; i++) {
        bool is_between_groups = splice.next_python > first_python && has_python_left(&splice);
        if (roles[i] == ROLE_EVAL_LOOP && has_python_left(&splice) && !skip_loop)
            place_group(&splice);
        else if (!is_python(roles[i]) && !(roles[i] == ROLE_INTERPRETER && is_between_groups))
            order[splice.count++] = i;
        skip_loop &= roles[i] != ROLE_EVAL_LOOP;
    }
    /* Their loops lie beyond where the native walk ended. */
    while (has_python_left(&splice))
        place_group(&splice);
    return splice.count;
}
