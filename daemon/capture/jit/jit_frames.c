#include "capture/jit/jit_frames.h"

/* Number 0 stands for any process that is not known. */
#define MAX_NUMBERS (1u << (FRAME_TAG_SHIFT - JIT_ADDRESS_BITS))
#define ADDRESS_MASK ((1ULL << JIT_ADDRESS_BITS) - 1)
/* A held stack that must end gets one frame more. */
#define STACK_BYTES (sizeof(Stack) + (MAX_USER_FRAMES + 1) * sizeof(uint64_t))

typedef struct {
    uint64_t id;
    bool lacks_frame_pointers;
} Numbered;

struct JitFrames {
    Jit *jit;
    int64_t deadline_ns; /* set by the first question */
    GHashTable *number_of;
    GArray *processes; /* Numbered */
    Stack *stack;
};

JitFrames *jit_frames_new(Jit *jit)
{
    JitFrames *frames = g_new(JitFrames, 1);
    *frames = (JitFrames){jit, 0, g_hash_table_new(NULL, NULL),
                          g_array_new(false, true, sizeof(Numbered)), g_malloc(STACK_BYTES)};
    g_array_set_size(frames->processes, 1);
    return frames;
}

void jit_frames_free(JitFrames *frames)
{
    if (!frames)
        return;
    g_hash_table_unref(frames->number_of);
    g_array_unref(frames->processes);
    g_free(frames->stack);
    g_free(frames);
}

static uint64_t number_process(JitFrames *frames, const struct count_key *key)
{
    Numbered process = {PROCESS_ID(key), false};
    void *number = g_hash_table_lookup(frames->number_of, GSIZE_TO_POINTER(process.id));
    if (!number && key->pid && frames->processes->len < MAX_NUMBERS) {
        number = GSIZE_TO_POINTER(frames->processes->len);
        g_hash_table_insert(frames->number_of, GSIZE_TO_POINTER(process.id), number);
        g_array_append_val(frames->processes, process);
    }
    return GPOINTER_TO_SIZE(number);
}

const Stack *jit_frames_number(JitFrames *frames, const Stack *stack, const struct count_key *key)
{
    uint32_t first = 0;
    while (first < stack->depth && FRAME_TAG(stack->frames[first]) != TAG_ANONYMOUS)
        first++;
    if (first == stack->depth)
        return stack;

    Stack *copy = memcpy(frames->stack, stack, sizeof(Stack) + stack->depth * sizeof(uint64_t));
    uint64_t number = number_process(frames, key);
    for (uint64_t *frame = copy->frames + first; frame < copy->frames + copy->depth; frame++)
        if (FRAME_TAG(*frame) == TAG_ANONYMOUS)
            *frame = number << JIT_ADDRESS_BITS | (*frame > ADDRESS_MASK ? 0 : *frame);
    if (g_array_index(frames->processes, Numbered, number).lacks_frame_pointers) {
        copy->depth = first + 1;
        copy->state = STACK_IS_INCOMPLETE;
    }
    return copy;
}

JitAnswer *jit_frames_ask(JitFrames *frames, const uint64_t *numbered, size_t count)
{
    g_autofree uint64_t *addresses = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = numbered[i] & ADDRESS_MASK;
    Numbered *process = &g_array_index(frames->processes, Numbered, *numbered >> JIT_ADDRESS_BITS);
    frames->deadline_ns = frames->deadline_ns ?: jit_deadline_ns(frames->jit);
    JitAnswer *answer = jit_ask(frames->jit, process->id, addresses, count, frames->deadline_ns);
    process->lacks_frame_pointers = answer->report.lacks_frame_pointers;
    return answer;
}
