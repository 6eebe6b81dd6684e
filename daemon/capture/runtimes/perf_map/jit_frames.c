#include "capture/runtimes/perf_map/jit_frames.h"

#include <stdlib.h>

#include "base/units.h"
#include "profile/table.h"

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

struct JitFrames {
    Jit *jit;
    Table processes;     /* Numbered, by id */
    int64_t patience_ns; /* what is left of the time to wait for files */
    Stack *stack;
};

JitFrames *jit_frames_new(Jit *jit)
{
    JitFrames *frames = g_new(JitFrames, 1);
    *frames = (JitFrames){jit, table_make(sizeof(uint64_t), sizeof(Numbered)), jit_patience_ns(jit),
                          g_malloc(STACK_BYTES)};
    table_intern(&frames->processes, &(uint64_t){0});
    return frames;
}

static Numbered *process_at(const JitFrames *frames, uint64_t number)
{
    return table_at(&frames->processes, number);
}

void jit_frames_free(JitFrames *frames)
{
    if (!frames)
        return;
    for (guint i = 0; i < frames->processes.count; i++) {
        Numbered *process = process_at(frames, i);
        g_clear_pointer(&process->inquiry, jit_inquiry_unref);
        table_clear(&process->addresses);
        jit_hold(frames->jit, &process->held_bytes, 0, false);
    }
    table_clear(&frames->processes);
    g_free(frames->stack);
    g_free(frames);
}

static void prepare(JitFrames *frames, Numbered *process)
{
    int64_t deadline_ns = monotonic_ns() + frames->patience_ns;
    process->inquiry = jit_prepare(frames->jit, process->id, deadline_ns);
    frames->patience_ns = deadline_ns - monotonic_ns();
    process->addresses = table_make(sizeof(uint64_t), sizeof(SampledAddress));
    jit_hold(frames->jit, &process->held_bytes, inquiry_bytes(process->inquiry), false);
}

static uint64_t number_process(JitFrames *frames, const struct count_key *key)
{
    uint64_t id = PROCESS_ID(key);
    uint32_t number;
    if (!table_find(&frames->processes, &id, &number))
        number = key->pid && frames->processes.count < MAX_NUMBERS
                     ? table_intern(&frames->processes, &id)
                     : 0;
    if (!process_at(frames, number)->inquiry)
        prepare(frames, process_at(frames, number));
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
static void note_address(JitFrames *frames, Numbered *process, uint64_t address, Stretch stretch)
{
    uint32_t id;
    if (table_find(&process->addresses, &address, &id)) {
        Stretch *all = &((SampledAddress *)table_at(&process->addresses, id))->stretch;
        all->first = MIN(all->first, stretch.first);
        all->last = MAX(all->last, stretch.last);
    } else if (!process->lacked_room && jit_hold(frames->jit, &process->held_bytes,
                                                 process->held_bytes + BYTES_PER_ADDRESS, true)) {
        id = table_intern(&process->addresses, &address);
        ((SampledAddress *)table_at(&process->addresses, id))->stretch = stretch;
    } else {
        process->lacked_room = true;
    }
}

void jit_frames_note(JitFrames *frames, const Stack *stack, const struct count_key *key)
{
    uint32_t first = first_generated(stack);
    if (first == stack->depth)
        return;
    uint64_t number = number_process(frames, key);
    Numbered *process = process_at(frames, number);
    Stretch stretch = place(process, key);
    for (uint32_t i = first; i < stack->depth && process->inquiry->calendar.newest; i++)
        if (FRAME_TAG(stack->frames[i]) == TAG_ANONYMOUS)
            note_address(frames, process, FRAME_REST(stack->frames[i]), stretch);
}

static int compare_addresses(const void *a, const void *b)
{
    uint64_t x = ((const SampledAddress *)a)->address, y = ((const SampledAddress *)b)->address;
    return (x > y) - (x < y);
}

/* The room that was held for the addresses is what the answer may use. */
static void ask(JitFrames *frames, Numbered *process)
{
    Inquiry *inquiry = process->inquiry;
    inquiry->count = process->addresses.count;
    if (inquiry->count) {
        inquiry->addresses =
            g_memdup2(table_at(&process->addresses, 0), inquiry->count * sizeof(SampledAddress));
        qsort(inquiry->addresses, inquiry->count, sizeof(SampledAddress), compare_addresses);
    }
    table_clear(&process->addresses);
    jit_hold(frames->jit, &process->held_bytes, 0, false);

    int64_t deadline_ns = monotonic_ns() + frames->patience_ns;
    jit_ask(frames->jit, process->id, &process->inquiry, deadline_ns);
    frames->patience_ns = deadline_ns - monotonic_ns();
    jit_hold(frames->jit, &process->held_bytes, inquiry_bytes(process->inquiry), false);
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

const Stack *jit_frames_number(JitFrames *frames, const Stack *stack, const struct count_key *key)
{
    uint32_t first = first_generated(stack);
    if (first == stack->depth)
        return stack;
    uint64_t number = number_process(frames, key);
    Numbered *process = process_at(frames, number);
    if (!process->is_asked)
        ask(frames, process);

    Stack *copy = memcpy(frames->stack, stack, sizeof(Stack) + stack->depth * sizeof(uint64_t));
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

static const Inquiry *inquiry_of(const JitFrames *frames, uint64_t frame)
{
    return process_at(frames, FRAME_REST(frame) >> JIT_ADDRESS_BITS)->inquiry;
}

const char *jit_frames_name(const JitFrames *frames, uint64_t frame)
{
    JitFormat format = frame % (1ULL << JIT_ADDRESS_BITS) >> FORMAT_SHIFT;
    uint32_t name = frame;
    return name ? tenancy_name(inquiry_of(frames, frame)->tenancies[format], name) : NULL;
}

const SourceReport *jit_frames_report(const JitFrames *frames, uint64_t frame)
{
    return &inquiry_of(frames, frame)->report;
}
