#include "capture/intake/router.h"

#include "capture/intake/pager.h"
#include "capture/kinds/kinds.h"

#define KEPT_BITS 6

/* Keeps what it takes to name a stack that has just been stored. */
static void keep_sources(Router *router, const RawEpoch *raw, const uint64_t *frames,
                         uint32_t depth)
{
    if (depth && FRAME_TAG(frames[0]) < TAG_KERNEL_NAME)
        files_use(router->tables->files, frames, depth, raw->epoch);
    /* A deep stack is mostly a recursion, which has the same frames again and again. */
    uint64_t kept[1 << KEPT_BITS] = {0};
    for (const uint64_t *frame = frames; frame < frames + depth; frame++) {
        if (FRAME_TAG(*frame) == TAG_KERNEL_NAME) {
            dictionary_touch(router->tables->dictionary, *frame, raw->epoch);
        } else if (runtime_of_frame(*frame)) {
            uint64_t *place = &kept[*frame * 0x9e3779b97f4a7c15ULL >> (64 - KEPT_BITS)];
            if (*place != *frame)
                runtimes_keep_frame(router->tables->runtimes, *place = *frame, raw->epoch);
        }
    }
}

static void store_shared(Router *router, RawEpoch *raw, uint64_t id, enum ending ending,
                         const uint64_t *frames, uint32_t depth)
{
    if (stack_store_add_shared(raw->stacks, id, ending, frames, depth))
        keep_sources(router, raw, frames, depth);
}

/* Its count may be in either epoch, and for a wait in both. */
static void take_held_stack(uint64_t id, enum ending ending, const uint64_t *frames, uint32_t depth,
                            void *context)
{
    Router *router = context;
    store_shared(router, router->open, id, ending, frames, depth);
    if (router->closing)
        store_shared(router, router->closing, id, ending, frames, depth);
}

Router *router_new(const Tables *tables, const char *spill_dir)
{
    Router *router = g_new0(Router, 1);
    router->tables = tables;
    router->open = raw_epoch_new(&tables->budget, spill_dir);
    router->open->epoch = FIRST_EPOCH;
    router->spare = raw_epoch_new(&tables->budget, spill_dir);
    router->held =
        held_stacks_new(&tables->budget, tables->files, tables->rows, take_held_stack, router);
    return router;
}

void router_free(Router *router)
{
    if (!router)
        return;
    held_stacks_free(router->held);
    raw_epoch_free(router->open);
    raw_epoch_free(router->spare);
    g_free(router);
}

static char *join_path(const struct path_message *message)
{
    GString *path = g_string_new(NULL);
    for (const char *name = message->names; name < message->names + message->length;
         name += strlen(name) + 1)
        g_string_prepend_c(g_string_prepend(path, name), '/');
    return g_string_free(path->len ? path : g_string_append_c(path, '/'), false);
}

static void take_path(Router *router, const struct path_message *message)
{
    const Tables *tables = router->tables;
    g_autofree char *path = join_path(message);
    if (message->head.type == MESSAGE_FILE)
        files_report(tables->files, message, path);
    else if (message->head.type == MESSAGE_EXECUTABLE)
        services_note_executable(tables->services, message, path);
    else if (dictionary_put(tables->dictionary, message->head.id, path, message->head.epoch))
        services_notice_cgroup(tables->services, message->head.id);
}

static void take_stack(Router *router, const struct stack_message *message)
{
    bool is_late = router->closing && message->head.epoch == router->closing->epoch;
    RawEpoch *raw = is_late ? router->closing : router->open;
    const uint64_t *frames = (const void *)(message + 1);
    if (stack_store_add(raw->stacks, message->head.id, message->ending, frames, message->depth))
        keep_sources(router, raw, frames, message->depth);
}

static void take_kernel_code(Router *router, const struct kernel_code_message *message)
{
    KernelName name;
    sampler_name_kernel(router->tables->sampler, &message->code, 1, &name);
    dictionary_put(router->tables->dictionary, message->head.id, name.text, message->head.epoch);
}

void router_take_message(const struct message *message, size_t size, void *context)
{
    Router *router = context;
    const void *body = message;
    switch (message->type) {
    case MESSAGE_STACK:
        take_stack(router, body);
        break;
    case MESSAGE_STACK_BLOCK:
        held_stacks_add_block(router->held, body);
        break;
    case MESSAGE_UNFINISHED_STACK:
        held_stacks_add(router->held, body);
        break;
    case MESSAGE_FILE:
    case MESSAGE_EXECUTABLE:
    case MESSAGE_CGROUP:
        take_path(router, body);
        break;
    case MESSAGE_KERNEL_NAME:
        dictionary_put(router->tables->dictionary, message->id,
                       ((const struct kernel_name_message *)body)->text, message->epoch);
        break;
    case MESSAGE_KERNEL_CODE:
        take_kernel_code(router, body);
        break;
    case MESSAGE_VERDICT_WANTED:
        services_judge(router->tables->services, body);
        break;
    case MESSAGE_COUNTS_FILLING:
        router->new_keys += message->id;
        break;
    case MESSAGE_ABSENT_PAGES:
        pager_fetch(body);
        break;
    default:
        runtimes_take_message(router->tables->runtimes, message, size);
    }
}

static void count_in(RawEpoch *raw, const struct count_key *key, const struct count *count)
{
    if (count->samples || count->weight)
        raw_epoch_count(raw, key, (Tally){count->samples, count->weight, count->heaviest});
}

void router_take_count(const struct count_key *key, const struct count *count, void *context)
{
    count_in(((Router *)context)->open, key, count);
}

void router_take_closing_count(const struct count_key *key, const struct count *count,
                               void *context)
{
    count_in(((Router *)context)->closing, key, count);
}

static void copy_stack(Router *router, const RawEpoch *from, RawEpoch *to, uint64_t id)
{
    const Stack *stack = stack_store_find(from->stacks, id);
    if (stack->ending != ENDING_OVERFLOW)
        store_shared(router, to, id, stack->ending, stack->frames, stack->depth);
}

/* Waits may last for ever, so they leave half of the store to new samples. */
static void share_stack(Router *router, uint64_t id)
{
    RawEpoch *open = router->open;
    copy_stack(router, open, router->closing, id);
    size_t before = stack_store_bytes(open->stacks);
    if (open->inherited_bytes < stack_store_capacity(open->stacks) / 2)
        copy_stack(router, router->closing, open, id);
    open->inherited_bytes += stack_store_bytes(open->stacks) - before;
}

/* The stacks of an open event, such as a wait, were sent when it began. The closing epoch gets the
 * time so far, and the open one the stacks, for the rest. */
void router_take_late_count(const struct count_key *key, const struct count *count, void *context)
{
    Router *router = context;
    if (!kind_has_open_events(key->kind)) {
        count_in(router->open, key, count);
        return;
    }
    share_stack(router, key->kernel_stack);
    share_stack(router, key->user_stack);
    dictionary_touch(router->tables->dictionary, key->cgroup, router->open->epoch);
    dictionary_touch(router->tables->dictionary, key->executable, router->open->epoch);
    count_in(router->closing, key, count);
}

/* Up to half of the map may not have been told of yet. */
bool router_counts_are_filling(const Router *router)
{
    return router->new_keys > 0 && router->new_keys >= router->tables->budget.counts / 4;
}

bool router_is_crowded(const Router *router)
{
    return raw_epoch_is_crowded(router->open) ||
           dictionary_is_crowded(router->tables->dictionary) ||
           files_are_crowded(router->tables->files) ||
           runtimes_are_crowded(router->tables->runtimes);
}

void router_begin_closing(Router *router)
{
    router->closing = router->open;
    router->open = g_steal_pointer(&router->spare);
    router->open->epoch = router->closing->epoch + 1;
}

RawEpoch *router_finish_closing(Router *router)
{
    return g_steal_pointer(&router->closing);
}

void router_recycle(Router *router, RawEpoch *raw)
{
    files_finish_epoch(router->tables->files, raw->epoch);
    dictionary_finish_epoch(router->tables->dictionary, raw->epoch);
    runtimes_finish_epoch(router->tables->runtimes, raw->epoch);
    raw_epoch_clear(raw);
    router->spare = raw;
}
