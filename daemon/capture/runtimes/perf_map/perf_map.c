/* Generated code that a perf map or a jitdump file names: the step runtime of last resort.
 *
 * An address means something only with its process and the moment of its sample. So in a pass of
 * naming, each such frame is given in its place the number of its process and that of its name. */
#include <stdlib.h>

#include "base/units.h"
#include "capture/runtimes/perf_map/jit.h"
#include "capture/runtimes/perf_map/tidy.h"
#include "profile/table.h"
#include "symbolizer/bisect.h"

#define JIT_MODULE "[jit]"
#define ANONYMOUS_MODULE "[anon]"
/* Number 0 stands for any process that is not known. */
#define MAX_NUMBERS (1u << (FRAME_TAG_SHIFT - JIT_ADDRESS_BITS))
/* A held stack that must end gets one frame more. */
#define STACK_BYTES (sizeof(Stack) + (MAX_USER_FRAMES + 1) * sizeof(uint64_t))
/* Enough for an address in the table, and later in the tenancy with its share of the names. */
#define BYTES_PER_ADDRESS 128
#define FORMAT_SHIFT 32

typedef struct {
    uint64_t id;
    Inquiry *inquiry;
    Table addresses; /* SampledAddress, until it has been asked */
    size_t held_bytes;
    bool is_asked, lacked_room;
} Numbered;

typedef struct {
    Jit *jit;
    Table processes;     /* Numbered, by id */
    int64_t patience_ns; /* what is left of the time to wait for files */
    Stack *stack;
} Pass;

static void *begin_pass(void *jit)
{
    Pass *pass = g_new(Pass, 1);
    *pass = (Pass){jit, table_make(sizeof(uint64_t), sizeof(Numbered)), jit_patience_ns(jit),
                   g_malloc(STACK_BYTES)};
    table_intern(&pass->processes, &(uint64_t){0});
    return pass;
}

static Numbered *process_at(const Pass *pass, uint64_t number)
{
    return table_at(&pass->processes, number);
}

static void end_pass(void *context)
{
    Pass *pass = context;
    for (guint i = 0; i < pass->processes.count; i++) {
        Numbered *process = process_at(pass, i);
        g_clear_pointer(&process->inquiry, jit_inquiry_unref);
        table_clear(&process->addresses);
        jit_hold(pass->jit, &process->held_bytes, 0, false);
    }
    table_clear(&pass->processes);
    g_free(pass->stack);
    g_free(pass);
}

static void prepare(Pass *pass, Numbered *process)
{
    int64_t deadline_ns = monotonic_ns() + pass->patience_ns;
    process->inquiry = jit_prepare(pass->jit, process->id, deadline_ns);
    pass->patience_ns = deadline_ns - monotonic_ns();
    process->addresses = table_make(sizeof(uint64_t), sizeof(SampledAddress));
    jit_hold(pass->jit, &process->held_bytes, inquiry_bytes(process->inquiry), false);
}

static uint64_t number_process(Pass *pass, const struct count_key *key)
{
    uint64_t id = PROCESS_ID(key);
    uint32_t number;
    if (!table_find(&pass->processes, &id, &number))
        number = key->pid && pass->processes.count < MAX_NUMBERS
                     ? table_intern(&pass->processes, &id)
                     : 0;
    if (!process_at(pass, number)->inquiry)
        prepare(pass, process_at(pass, number));
    return number;
}

static uint32_t first_generated(const Stack *stack)
{
    uint32_t first = 0;
    while (first < stack->depth && FRAME_TAG(stack->frames[first]) != TAG_ANONYMOUS)
        first++;
    return first;
}

static Stretch place(const Numbered *process, const struct count_key *key)
{
    return calendar_place(&process->inquiry->calendar,
                          (CodeMoment){key->code_time_ns, key->code_size});
}

/* An address must not come in late, because its stretch would lack the earlier samples. */
static void note_address(Pass *pass, Numbered *process, uint64_t address, Stretch stretch)
{
    uint32_t id;
    if (table_find(&process->addresses, &address, &id)) {
        Stretch *all = &((SampledAddress *)table_at(&process->addresses, id))->stretch;
        all->first = MIN(all->first, stretch.first);
        all->last = MAX(all->last, stretch.last);
    } else if (!process->lacked_room && jit_hold(pass->jit, &process->held_bytes,
                                                 process->held_bytes + BYTES_PER_ADDRESS, true)) {
        id = table_intern(&process->addresses, &address);
        ((SampledAddress *)table_at(&process->addresses, id))->stretch = stretch;
    } else {
        process->lacked_room = true;
    }
}

static void note_stack(void *pass, const Stack *stack, const struct count_key *key)
{
    uint32_t first = first_generated(stack);
    if (first == stack->depth)
        return;
    uint64_t number = number_process(pass, key);
    Numbered *process = process_at(pass, number);
    Stretch stretch = place(process, key);
    for (uint32_t i = first; i < stack->depth && process->inquiry->calendar.newest; i++)
        if (FRAME_TAG(stack->frames[i]) == TAG_ANONYMOUS)
            note_address(pass, process, FRAME_REST(stack->frames[i]), stretch);
}

/* The room that was held for the addresses is what the answer may use. */
static void ask(Pass *pass, Numbered *process)
{
    Inquiry *inquiry = process->inquiry;
    inquiry->count = process->addresses.count;
    if (inquiry->count) {
        inquiry->addresses =
            g_memdup2(table_at(&process->addresses, 0), inquiry->count * sizeof(SampledAddress));
        qsort(inquiry->addresses, inquiry->count, sizeof(SampledAddress), compare_addresses);
    }
    table_clear(&process->addresses);
    jit_hold(pass->jit, &process->held_bytes, 0, false);

    int64_t deadline_ns = monotonic_ns() + pass->patience_ns;
    jit_ask(pass->jit, process->id, &process->inquiry, deadline_ns);
    pass->patience_ns = deadline_ns - monotonic_ns();
    jit_hold(pass->jit, &process->held_bytes, inquiry_bytes(process->inquiry), false);
    process->is_asked = true;
    if (process->lacked_room) {
        g_free(process->inquiry->report.unnamed_reason);
        process->inquiry->report.unnamed_reason =
            g_strdup("too much of it was sampled at once: raise memory in [limits]");
    }
}

static uint64_t number_name(const Inquiry *inquiry, uint64_t address, Stretch stretch)
{
    for (JitFormat format = 0; format < JIT_FORMAT_COUNT; format++) {
        const Tenancy *tenancy = inquiry->tenancies[format];
        uint32_t name = tenancy ? tenancy_find(tenancy, address,
                                               format == inquiry->format ? stretch : STRETCH_ALL)
                                : 0;
        if (name)
            return (uint64_t)format << FORMAT_SHIFT | name;
    }
    return 0;
}

/* The stacks of a process that is known to keep no frame pointers end at their first generated
 * frame: the walk may have skipped callers. */
static const Stack *number_stack(void *context, const Stack *stack, const struct count_key *key)
{
    Pass *pass = context;
    uint32_t first = first_generated(stack);
    if (first == stack->depth)
        return stack;
    uint64_t number = number_process(pass, key);
    Numbered *process = process_at(pass, number);
    if (!process->is_asked)
        ask(pass, process);

    Stack *copy = memcpy(pass->stack, stack, sizeof(Stack) + stack->depth * sizeof(uint64_t));
    if (process->inquiry->report.lacks_frame_pointers) {
        copy->depth = first + 1;
        copy->ending = ENDING_NO_RULE;
    }
    Stretch stretch = place(process, key);
    for (uint64_t *frame = copy->frames + first; frame < copy->frames + copy->depth; frame++)
        if (FRAME_TAG(*frame) == TAG_ANONYMOUS)
            *frame = MAKE_FRAME(TAG_ANONYMOUS,
                                number << JIT_ADDRESS_BITS |
                                    number_name(process->inquiry, FRAME_REST(*frame), stretch));
    return copy;
}

/* The frames of one process. */
static void name(void *pass, const uint64_t *frames, size_t count, FrameSink *sink)
{
    const Inquiry *inquiry = process_at(pass, FRAME_REST(*frames) >> JIT_ADDRESS_BITS)->inquiry;
    const SourceReport *report = &inquiry->report;
    sink->blame(sink, report->title, report->unnamed_reason, report->incomplete_reason);
    for (size_t i = 0; i < count; i++) {
        JitFormat format = frames[i] % (1ULL << JIT_ADDRESS_BITS) >> FORMAT_SHIFT;
        uint32_t number = frames[i];
        const char *label = number ? tenancy_name(inquiry->tenancies[format], number) : NULL;
        g_auto(TidyName) tidy = tidy_name(label ?: ANONYMOUS_MODULE);
        sink->add(sink, i,
                  (Frame){tidy.function, .file = tidy.file, .line = tidy.line, .kind = FRAME_JIT,
                          .module = label ? JIT_MODULE : ANONYMOUS_MODULE, .unnamed = !label});
    }
}

/* Some compilers, .NET's among them, write code through one mapping of a memory file and run it
 * from another. .NET's assemblies hold code that its compiler made in advance. */
static bool generates_code_in(const char *path, bool is_read)
{
    return is_read ? g_str_has_prefix(path, "/memfd:") || g_str_has_suffix(path, ".dll")
                   : g_str_equal(path, "/memfd:doublemapper");
}

const Runtime PERF_MAP_RUNTIME = {
    .title = "generated code",
    .follower =
        &(const ProcessFollower){jit_new, jit_free, jit_notice, jit_is_crowded, jit_finish_epoch,
                                 jit_close_unused, jit_list_tables, jit_has_processes, begin_pass,
                                 note_stack, number_stack, end_pass},
    .group_mask = ~0ULL << JIT_ADDRESS_BITS,
    .name = name,
    .generates_code_in = generates_code_in,
};
