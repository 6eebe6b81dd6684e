#include "report/waits/wait.h"

#define NAMED_CALLERS 3
#define NONE SIZE_MAX

typedef struct {
    const Profile *profile;
    const FrameId *frames;
    const WaitRole *roles;
    size_t count;      /* without a final [preempted] */
    size_t user_count; /* the kernel's frames follow these */
    /* The application's frames from here on only carry out a known wait, as a library's would. */
    size_t plumbing;
    bool has_scripts, is_whole;
} Stack;

static Frame frame_at(const Stack *stack, size_t i)
{
    return profile_frame(stack->profile, stack->frames[i]);
}

static Provenance provenance_at(const Stack *stack, size_t i)
{
    return stack->roles[i].provenance;
}

static Origin origin_at(const Stack *stack, size_t i)
{
    Origin origin = origin_in_stack(provenance_at(stack, i), stack->has_scripts);
    return origin == ORIGIN_APPLICATION && i >= stack->plumbing ? ORIGIN_STANDARD : origin;
}

/* The innermost frame of that origin in [from, to). */
static size_t last_of(const Stack *stack, Origin origin, size_t from, size_t to)
{
    for (size_t i = to; i-- > from;)
        if (origin_at(stack, i) == origin)
            return i;
    return NONE;
}

static Stack read_stack(const Profile *profile, const Sample *sample, const WaitRole *roles)
{
    Stack stack = {profile, sample->frames, roles, sample->frame_count, .plumbing = NONE};
    stack.count -= stack.count && roles[stack.count - 1].known_kind == WAIT_CPU;
    stack.is_whole = stack.count && roles[0].provenance.origin != ORIGIN_MARKER;
    for (size_t i = 0; i < stack.count; i++) {
        Provenance frame = roles[i].provenance;
        stack.has_scripts |= frame.is_script;
        if (frame.origin < ORIGIN_KERNEL)
            stack.user_count = i + 1;
        if (frame.origin == ORIGIN_APPLICATION && (frame.is_script || roles[i].known_kind))
            stack.plumbing = frame.is_script ? NONE : i;
    }
    return stack;
}

/* The disk anywhere; else what a function beneath the application is known to wait for; else what
 * the innermost frame usually does. */
static WaitKind find_kind(const Stack *stack)
{
    WaitKind known = WAIT_OTHER, usual = WAIT_OTHER;
    for (size_t i = stack->count; i-- > 0 && origin_at(stack, i) != ORIGIN_APPLICATION;) {
        if (stack->roles[i].usual_kind == WAIT_DISK)
            return WAIT_DISK;
        known = known ?: stack->roles[i].known_kind;
        usual = usual ?: stack->roles[i].usual_kind;
    }
    return known ?: usual;
}

static size_t named_callee(const Stack *stack, size_t caller)
{
    for (size_t i = caller + 1; i < stack->user_count; i++)
        if (provenance_at(stack, i).is_script == provenance_at(stack, caller).is_script &&
            !provenance_at(stack, i).unnamed)
            return i;
    return NONE;
}

static bool waits_for_work_at(const Stack *stack, size_t at)
{
    const IdlePlace *place = wait_role_place(&stack->roles[at]);
    if (!place || !place->callees)
        return place;
    size_t callee = named_callee(stack, at);
    if (callee == NONE)
        return name_is_among("", place->callees);
    /* A signal handler runs beneath the call that it has interrupted. */
    if (origin_at(stack, callee) != ORIGIN_APPLICATION &&
        last_of(stack, ORIGIN_APPLICATION, callee, stack->user_count) != NONE)
        return false;
    Frame frame = frame_at(stack, callee);
    return name_is_among(frame_plain_name(&frame), place->callees);
}

/* As when a request's handler starts an event loop of its own, to make one call. */
static bool is_inside_a_job(const Stack *stack, size_t at)
{
    size_t application = last_of(stack, ORIGIN_APPLICATION, 0, at);
    for (size_t i = 0; application != NONE && i < application; i++) {
        const IdlePlace *place = wait_role_place(&stack->roles[i]);
        if (place && place->kind != PLACE_WAITS)
            return true;
    }
    return false;
}

static size_t find_idle_place(const Stack *stack)
{
    for (size_t i = stack->user_count; i-- > 0;)
        if (waits_for_work_at(stack, i))
            return wait_role_place(&stack->roles[i])->kind == PLACE_EVENT_LOOP &&
                           is_inside_a_job(stack, i)
                       ? NONE
                       : i;
    return NONE;
}

/* A collector, a compiler or the like, which runs none of the application's code. It waits for work
 * on a lock or a timer. At a descriptor it is doing a job, as when libuv's pool resolves a name. */
static bool is_engines_resting_thread(const Stack *stack, WaitKind kind)
{
    if (kind == WAIT_NETWORK || kind == WAIT_PIPE)
        return false;
    bool has_own_threads = false;
    for (size_t i = 0; i < stack->user_count; i++)
        has_own_threads |= stack->roles[i].has_own_threads;
    return has_own_threads && stack->is_whole && !stack->has_scripts &&
           last_of(stack, ORIGIN_APPLICATION, 0, stack->user_count) == NONE;
}

/* A thread whose outermost function takes from a queue is a worker between jobs. One that waits
 * deeper down, or the main thread, is in the middle of something. */
static bool is_parked_worker(const Stack *stack, size_t call)
{
    if (!stack->is_whole || call == NONE || !stack->roles[call].takes_work ||
        provenance_at(stack, call).is_script != stack->has_scripts)
        return false;
    size_t functions = 0;
    for (size_t i = 0; i < call; i++) {
        const WaitRole *role = &stack->roles[i];
        if (role->provenance.is_launcher)
            return false;
        functions += role->provenance.is_script
                         ? !role->starts_thread
                         : origin_at(stack, i) <= ORIGIN_PACKAGE && !role->inlined;
    }
    return functions <= 1;
}

/* The innermost frame of the kernel that says anything. */
static size_t kernel_call(const Stack *stack)
{
    for (size_t i = stack->count; i-- > stack->user_count;)
        if (origin_at(stack, i) == ORIGIN_KERNEL && !stack->roles[i].is_scheduler)
            return i;
    return NONE;
}

/* What the code at `caller` asked for. An engine's frames are the same for every call. */
static size_t find_call(const Stack *stack, size_t caller)
{
    for (size_t i = caller + 1; i < stack->user_count; i++)
        if (stack->roles[i].known_kind ||
            (!provenance_at(stack, i).unnamed && origin_at(stack, i) < ORIGIN_ENGINE))
            return i;
    return kernel_call(stack);
}

/* Whose frames a row names. */
typedef enum {
    CALLERS_APPLICATION,
    CALLERS_PACKAGES, /* where the application is itself installed as one */
    CALLERS_SCRIPTS,
    CALLERS_ENGINE,
    CALLERS_KERNEL,
} Callers;

static bool is_caller(const Stack *stack, size_t i, Callers callers)
{
    Origin origin = origin_at(stack, i);
    bool is_script = provenance_at(stack, i).is_script;
    switch (callers) {
    case CALLERS_APPLICATION:
        return origin == ORIGIN_APPLICATION;
    case CALLERS_PACKAGES:
        return origin <= ORIGIN_PACKAGE && is_script == stack->has_scripts;
    case CALLERS_SCRIPTS:
        return is_script;
    case CALLERS_ENGINE:
        return origin == ORIGIN_ENGINE;
    default:
        return origin == ORIGIN_KERNEL && stack->is_whole && !stack->user_count &&
               i < kernel_call(stack);
    }
}

static size_t nearest_caller(const Stack *stack, size_t below, Callers callers)
{
    for (size_t i = below; i-- > 0;)
        if (is_caller(stack, i, callers))
            return i;
    return NONE;
}

static Callers choose_callers(const Stack *stack)
{
    Callers callers = CALLERS_APPLICATION;
    while (callers < CALLERS_KERNEL && nearest_caller(stack, stack->count, callers) == NONE)
        callers++;
    size_t nearest = nearest_caller(stack, stack->count, callers);
    /* What a launcher has started is more likely the application than the launcher is. */
    if (callers == CALLERS_APPLICATION && provenance_at(stack, nearest).is_launcher &&
        stack->has_scripts && nearest_caller(stack, stack->count, CALLERS_PACKAGES) != nearest)
        return CALLERS_PACKAGES;
    return callers;
}

static void add_to_site(Wait *wait, size_t position)
{
    if (position != NONE && wait->site_count < WAIT_SITE_FRAMES)
        wait->site[wait->site_count++] = position;
}

/* Whether a caller says nothing after the last one taken, if another that does can be had. */
static bool is_redundant(const Stack *stack, size_t i, size_t last, Callers callers)
{
    Frame frame = frame_at(stack, i), taken = frame_at(stack, last);
    if (frame.unnamed || g_str_equal(frame.function, taken.function))
        return true;
    if (provenance_at(stack, i).is_launcher)
        return last_of(stack, ORIGIN_PACKAGE, i, last + 1) != NONE;
    return callers == CALLERS_PACKAGES && frames_share_package(&frame, &taken);
}

static void add_callers(const Stack *stack, Callers callers, Wait *wait)
{
    size_t last = nearest_caller(stack, stack->count, callers), first = wait->site_count;
    if (last == NONE)
        return;
    add_to_site(wait, last);
    size_t limit = first + NAMED_CALLERS + provenance_at(stack, last).unnamed;
    for (size_t i = last;
         wait->site_count < limit && (i = nearest_caller(stack, i, callers)) != NONE;)
        if (!is_redundant(stack, i, last, callers))
            add_to_site(wait, last = i);
    /* A stripped program, or a single package. */
    if (wait->site_count == first + 1 && (callers != CALLERS_APPLICATION || !stack->has_scripts))
        while (wait->site_count < first + NAMED_CALLERS &&
               (last = nearest_caller(stack, last, callers)) != NONE)
            add_to_site(wait, last);
}

static unsigned find_unseen(const Stack *stack)
{
    unsigned unseen = 0;
    for (size_t i = 0; i < stack->user_count; i++) {
        const IdlePlace *place = wait_role_place(&stack->roles[i]);
        unseen |= (stack->roles[i].is_go ? UNSEEN_GOROUTINES : 0) |
                  (place && place->kind == PLACE_EVENT_LOOP ? UNSEEN_TASKS : 0);
    }
    return unseen;
}

Wait wait_read(const Profile *profile, const Sample *sample, const WaitRole *roles)
{
    Stack stack = read_stack(profile, sample, roles);
    bool is_preempted = stack.count < sample->frame_count;
    Wait wait = {.kind = is_preempted ? WAIT_CPU : find_kind(&stack),
                 .unseen = find_unseen(&stack)};

    bool may_be_idle = wait.kind != WAIT_CPU && wait.kind != WAIT_DISK;
    size_t place = may_be_idle ? find_idle_place(&stack) : NONE;
    /* An event loop may be run just to wait for a child. */
    if (place != NONE &&
        !(wait.kind == WAIT_CHILD && wait_role_place(&roles[place])->kind == PLACE_EVENT_LOOP)) {
        wait.kind = WAIT_IDLE;
        size_t callee = named_callee(&stack, place);
        add_to_site(&wait, callee != NONE ? callee : find_call(&stack, place));
        add_to_site(&wait, place);
        return wait;
    }

    Callers callers = choose_callers(&stack);
    /* NONE + 1 is the root. */
    size_t call = find_call(&stack, nearest_caller(&stack, stack.count, callers));
    if (may_be_idle &&
        (is_engines_resting_thread(&stack, wait.kind) || is_parked_worker(&stack, call) ||
         (call != NONE && roles[call].is_kernel_loop)))
        wait.kind = WAIT_IDLE;
    add_to_site(&wait, is_preempted ? stack.count : call);
    add_callers(&stack, callers, &wait);
    if (!stack.is_whole && stack.count)
        add_to_site(&wait, 0);
    return wait;
}
