#include "capture/intake.h"

G_STATIC_ASSERT((int)ENDING_COMPLETE == STACK_IS_COMPLETE &&
                (int)ENDING_TRUNCATED == STACK_IS_TRUNCATED &&
                (int)ENDING_INCOMPLETE == STACK_IS_INCOMPLETE);

/* Keeps what it takes to name a stack that has just been stored. */
static void keep_sources(Intake *intake, const Segment *segment, const uint64_t *frames,
                         uint32_t depth)
{
    if (depth && FRAME_TAG(frames[0]) < TAG_KERNEL_NAME)
        files_use(intake->tables->files, frames, depth, segment->epoch);
    for (uint32_t i = 0; i < depth; i++)
        if (FRAME_TAG(frames[i]) == TAG_KERNEL_NAME)
            dictionary_touch(intake->tables->dictionary, frames[i], segment->epoch);
        else if (FRAME_TAG(frames[i]) == TAG_PYTHON)
            dictionary_touch(intake->tables->python_code, PYTHON_CODE(frames[i]), segment->epoch);
}

static void store_shared(Intake *intake, Segment *segment, uint64_t id, StackState state,
                         const uint64_t *frames, uint32_t depth)
{
    if (stack_store_add_shared(segment->stacks, id, state, frames, depth))
        keep_sources(intake, segment, frames, depth);
}

/* Its count may be in either segment, and for a wait in both. */
static void take_held_stack(uint64_t id, StackState state, const uint64_t *frames, uint32_t depth,
                            void *context)
{
    Intake *intake = context;
    store_shared(intake, intake->open, id, state, frames, depth);
    if (intake->closing)
        store_shared(intake, intake->closing, id, state, frames, depth);
}

Intake *intake_new(const Tables *tables, const char *spill_dir)
{
    Intake *intake = g_new0(Intake, 1);
    intake->tables = tables;
    intake->open = segment_new(&tables->budget, spill_dir);
    intake->open->epoch = FIRST_EPOCH;
    intake->spare = segment_new(&tables->budget, spill_dir);
    intake->held =
        held_stacks_new(&tables->budget, tables->files, tables->rows, take_held_stack, intake);
    return intake;
}

void intake_free(Intake *intake)
{
    if (!intake)
        return;
    held_stacks_free(intake->held);
    segment_free(intake->open);
    segment_free(intake->spare);
    g_free(intake);
}

static char *join_path(const struct path_message *message)
{
    GString *path = g_string_new(NULL);
    for (const char *name = message->names; name < message->names + message->length;
         name += strlen(name) + 1)
        g_string_prepend_c(g_string_prepend(path, name), '/');
    return g_string_free(path->len ? path : g_string_append_c(path, '/'), false);
}

static void take_path(Intake *intake, const struct path_message *message)
{
    const Tables *tables = intake->tables;
    g_autofree char *path = join_path(message);
    if (message->head.type == MESSAGE_FILE)
        files_report(tables->files, message, path);
    else if (dictionary_put(tables->dictionary, message->head.id, path, message->head.epoch) &&
             message->head.type == MESSAGE_CGROUP)
        services_notice_cgroup(tables->services, message->head.id);
}

static void take_stack(Intake *intake, const struct stack_message *message)
{
    bool is_late = intake->closing && message->head.epoch == intake->closing->epoch;
    Segment *segment = is_late ? intake->closing : intake->open;
    const uint64_t *frames = (const void *)(message + 1);
    if (stack_store_add(segment->stacks, message->head.id, message->ending, frames, message->depth))
        keep_sources(intake, segment, frames, message->depth);
}

void intake_take_message(const struct message *message, size_t size, void *context)
{
    Intake *intake = context;
    const void *body = message;
    switch ((enum message_type)message->type) {
    case MESSAGE_STACK:
        take_stack(intake, body);
        break;
    case MESSAGE_STACK_BLOCK:
        held_stacks_add_block(intake->held, body);
        break;
    case MESSAGE_UNFINISHED_STACK:
        held_stacks_add(intake->held, body);
        break;
    case MESSAGE_FILE:
    case MESSAGE_EXECUTABLE:
    case MESSAGE_CGROUP:
        take_path(intake, body);
        break;
    case MESSAGE_KERNEL_NAME:
        dictionary_put(intake->tables->dictionary, message->id,
                       ((const struct kernel_name_message *)body)->text, message->epoch);
        break;
    case MESSAGE_PYTHON_CODE:
        dictionary_put_bytes(intake->tables->python_code, message->id, message + 1,
                             size - sizeof(*message), message->epoch);
        break;
    case MESSAGE_JIT_PROCESS:
        jit_notice(intake->tables->jit, message->id, message->epoch);
        break;
    case MESSAGE_VERDICT_WANTED:
        services_judge(intake->tables->services, body);
        break;
    case MESSAGE_COUNTS_FILLING:
        intake->new_keys += message->id;
        break;
    }
}

static void count_in(Segment *segment, const struct count_key *key, const struct count *count)
{
    if (count->weight_ns)
        segment_count(segment, key, (Tally){count->samples, count->weight_ns, count->longest_ns});
}

void intake_take_count(const struct count_key *key, const struct count *count, void *context)
{
    count_in(((Intake *)context)->open, key, count);
}

void intake_take_closing_count(const struct count_key *key, const struct count *count,
                               void *context)
{
    count_in(((Intake *)context)->closing, key, count);
}

static void copy_stack(Intake *intake, const Segment *from, Segment *to, uint64_t id)
{
    const Stack *stack = stack_store_find(from->stacks, id);
    if (stack->state != STACK_IS_OVERFLOW)
        store_shared(intake, to, id, stack->state, stack->frames, stack->depth);
}

/* Waits may last for ever, so they leave half of the store to new samples. */
static void share_stack(Intake *intake, uint64_t id)
{
    Segment *open = intake->open;
    copy_stack(intake, open, intake->closing, id);
    size_t before = stack_store_bytes(open->stacks);
    if (open->inherited_bytes < stack_store_capacity(open->stacks) / 2)
        copy_stack(intake, intake->closing, open, id);
    open->inherited_bytes += stack_store_bytes(open->stacks) - before;
}

/* A wait's stacks were sent when it began. The closing epoch gets the time so far, and the open one
 * the stacks, for the rest. */
void intake_take_late_count(const struct count_key *key, const struct count *count, void *context)
{
    Intake *intake = context;
    if (key->kind == SAMPLE_CPU) {
        count_in(intake->open, key, count);
        return;
    }
    share_stack(intake, key->kernel_stack);
    share_stack(intake, key->user_stack);
    dictionary_touch(intake->tables->dictionary, key->cgroup, intake->open->epoch);
    dictionary_touch(intake->tables->dictionary, key->executable, intake->open->epoch);
    count_in(intake->closing, key, count);
}

/* Up to half of the map may not have been told of yet. */
bool intake_counts_are_filling(const Intake *intake)
{
    return intake->new_keys > 0 && intake->new_keys >= intake->tables->budget.counts / 4;
}

bool intake_is_crowded(const Intake *intake)
{
    return segment_is_crowded(intake->open) || dictionary_is_crowded(intake->tables->dictionary) ||
           dictionary_is_crowded(intake->tables->python_code) ||
           files_are_crowded(intake->tables->files) || jit_is_crowded(intake->tables->jit);
}

void intake_begin_closing(Intake *intake)
{
    intake->closing = intake->open;
    intake->open = g_steal_pointer(&intake->spare);
    intake->open->epoch = intake->closing->epoch + 1;
}

Segment *intake_finish_closing(Intake *intake)
{
    return g_steal_pointer(&intake->closing);
}

void intake_recycle(Intake *intake, Segment *segment)
{
    files_finish_epoch(intake->tables->files, segment->epoch);
    dictionary_finish_epoch(intake->tables->dictionary, segment->epoch);
    dictionary_finish_epoch(intake->tables->python_code, segment->epoch);
    jit_finish_epoch(intake->tables->jit, segment->epoch);
    segment_clear(segment);
    intake->spare = segment;
}
