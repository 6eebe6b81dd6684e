#include "capture/intake/held_stacks.h"

#include "base/secret_pool.h"

/* What GLib keeps for a stack: for its arrays, and for each of its frames and blocks. */
#define LIST_BYTES 256
#define ITEM_BYTES 48

/* The outer part of a stack is the same from one sample to the next, so blocks are shared. */
typedef struct {
    unsigned users;
    struct block_message copy;
} Block;

typedef struct {
    uint64_t id;
    GPtrArray *blocks;
} Arrival;

typedef struct {
    uint64_t number;
    uint32_t awaited_file;
    GPtrArray *blocks;
    GArray *frames;
    Lease lists;
    const RowPool *rows;
    struct unfinished_message walk;
} Held;

typedef Held UnwindContext;

static bool unwind_read(Held *stack, __u64 address, __u64 *word)
{
    for (guint i = 0; i < stack->blocks->len && address % 8 == 0; i++) {
        const Block *block = stack->blocks->pdata[i];
        if (address - block->copy.address < STACK_BLOCK_BYTES) {
            *word = block->copy.words[(address - block->copy.address) / 8];
            return true;
        }
    }
    return false;
}

static const __u32 *unwind_pool(Held *stack, __u32 index)
{
    return row_pool_unit(stack->rows, index);
}

#include "bpf/native/coroutine.h"

struct HeldStacks {
    Files *files;
    RowPool *rows;
    StackHandler handle;
    void *context;
    unsigned max_depth;

    SecretPool *pool;
    GHashTable *blocks; /* by their `copy` */
    GArray *arrivals;   /* for each sender, the stack that it is sending */
    GQueue stacks;      /* the oldest first */
    uint64_t next_number;
};

#define BLOCK_CONTENTS(message) &((const struct block_message *)(message))->address
#define BLOCK_CONTENT_WORDS (1 + STACK_BLOCK_BYTES / 8)

static guint hash_block(const void *message)
{
    const __u64 *words = BLOCK_CONTENTS(message);
    uint64_t hash = 0;
    for (int i = 0; i < BLOCK_CONTENT_WORDS; i++)
        hash = hash * 31 + words[i];
    return hash ^ hash >> 32;
}

static gboolean same_block(const void *a, const void *b)
{
    return memcmp(BLOCK_CONTENTS(a), BLOCK_CONTENTS(b), 8 * BLOCK_CONTENT_WORDS) == 0;
}

static void free_blocks(HeldStacks *held, GPtrArray *blocks)
{
    for (guint i = 0; blocks && i < blocks->len; i++) {
        Block *block = blocks->pdata[i];
        if (--block->users)
            continue;
        g_hash_table_remove(held->blocks, &block->copy);
        secret_pool_give(held->pool, block);
    }
    g_clear_pointer(&blocks, g_ptr_array_unref);
}

static void free_lists(HeldStacks *held, Held *stack)
{
    g_array_unref(stack->frames);
    free_blocks(held, stack->blocks);
    lease_end(&stack->lists);
}

HeldStacks *held_stacks_new(const Budget *budget, Files *files, RowPool *rows, StackHandler handle,
                            void *context)
{
    HeldStacks *held = g_new0(HeldStacks, 1);
    *held = (HeldStacks){files, rows, handle, context, .max_depth = budget->depth};
    held->pool = secret_pool_new(MAX(sizeof(Held), sizeof(Block)), budget->held_stacks);
    held->blocks = g_hash_table_new(hash_block, same_block);
    held->arrivals = g_array_new(false, true, sizeof(Arrival));
    return held;
}

void held_stacks_free(HeldStacks *held)
{
    if (!held)
        return;
    for (Held *stack; (stack = g_queue_pop_head(&held->stacks));) {
        free_lists(held, stack);
    }
    for (guint i = 0; i < held->arrivals->len; i++)
        free_blocks(held, g_array_index(held->arrivals, Arrival, i).blocks);
    g_array_unref(held->arrivals);
    g_hash_table_unref(held->blocks);
    secret_pool_free(held->pool);
    g_free(held);
}

static const struct mapping *find_mapping(const Held *stack)
{
    uint64_t address = unwind_address(&stack->walk.cursor);
    for (uint64_t i = 0; i < stack->walk.mapping_count; i++) {
        const struct mapping *mapping = &stack->walk.mappings[i];
        if (mapping_holds(mapping, address))
            return mapping;
    }
    return NULL;
}

static void add_frame(Held *stack, const struct mapping *mapping)
{
    uint64_t frame = mapping_frame(mapping, unwind_address(&stack->walk.cursor));
    g_array_append_val(stack->frames, frame);
}

/* What cannot be read here was not copied. */
static enum ending end_failed_walk(Held *stack, bool has_left_code)
{
    enum ending failure = stack->walk.cursor.failure;
    bool may_lack_mapping = has_left_code && stack->walk.mapping_count == MAX_UNFINISHED_MAPPINGS;
    enum unwind_base base =
        unwind_find_base(stack, &stack->walk.cursor, has_left_code && !may_lack_mapping);
    if (base == UNWIND_BASE_IS_BEFORE_LAST && stack->frames->len)
        g_array_set_size(stack->frames, stack->frames->len - 1);
    if (base != UNWIND_NO_BASE)
        return ENDING_COMPLETE;
    return may_lack_mapping || failure == ENDING_UNREADABLE_STACK ? ENDING_SHORT_COPY : failure;
}

/* The twin of walk_frame() in the sampler. ENDING_TABLE_NOT_LOADED means that a table is awaited.
 */
static enum ending walk(HeldStacks *held, Held *stack)
{
    static const struct unwind_rule NO_RULE = {.kind = UNWIND_NONE};
    while (stack->frames->len < held->max_depth) {
        const struct mapping *found = find_mapping(stack);
        if (!found)
            return end_failed_walk(stack, true);
        struct mapping mapping = *found;
        files_place_moved_code(held->files, &mapping, unwind_address(&stack->walk.cursor));
        if (mapping.file != FILE_NONE)
            mapping.table = files_table(held->files, mapping.file);
        stack->awaited_file = mapping.origin ?: mapping.file;
        if (mapping.table == TABLE_NOT_LOADED)
            return ENDING_TABLE_NOT_LOADED;
        if (mapping.table == TABLE_JIT)
            mapping.file = FILE_NONE;

        add_frame(stack, &mapping);
        if (mapping.table == TABLE_UNUSABLE)
            return ENDING_NO_TABLE;
        uint32_t offset = unwind_address(&stack->walk.cursor) - mapping.bias;
        unwind_note_frame(&stack->walk.cursor, has_rows(mapping.table), mapping.table, offset);
        const struct unwind_rule *rule =
            mapping.table == TABLE_JIT ? NULL : unwind_find_rule(stack, mapping.table, offset);
        enum unwind_result result = unwind_step(stack, &stack->walk.cursor, rule ?: &NO_RULE);
        if (result != UNWIND_MOVED)
            return result == UNWIND_AT_ROOT ? ENDING_COMPLETE : end_failed_walk(stack, false);
    }
    return ENDING_TRUNCATED;
}

/* Returns whether the stack has ended. */
static bool try_to_end(HeldStacks *held, Held *stack, bool must_end)
{
    row_pool_begin_reading(held->rows);
    enum ending ending = walk(held, stack);
    row_pool_end_reading(held->rows);
    size_t list_bytes = LIST_BYTES + ITEM_BYTES * (stack->frames->len + stack->blocks->len);
    if (ending == ENDING_TABLE_NOT_LOADED && !must_end && lease_resize(&stack->lists, list_bytes))
        return false;
    if (ending == ENDING_TABLE_NOT_LOADED)
        add_frame(stack, find_mapping(stack));

    held->handle(stack->walk.head.id, ending, (const uint64_t *)stack->frames->data,
                 stack->frames->len, held->context);
    free_lists(held, stack);
    return true;
}

/* The same for one in a slot, which is gone then. */
static bool advance(HeldStacks *held, Held *stack, bool must_end)
{
    bool has_ended = try_to_end(held, stack, must_end);
    if (has_ended)
        secret_pool_give(held->pool, stack);
    return has_ended;
}

static void *take_slot(HeldStacks *held)
{
    void *slot;
    while (!(slot = secret_pool_take(held->pool)) && held->stacks.length)
        advance(held, g_queue_pop_head(&held->stacks), true);
    return slot;
}

/* Blocks under another id are left from a stack whose last message found the ring full. */
static Arrival *find_arrival(HeldStacks *held, const struct message *head)
{
    if (head->sender >= held->arrivals->len)
        g_array_set_size(held->arrivals, head->sender + 1);
    Arrival *arrival = &g_array_index(held->arrivals, Arrival, head->sender);
    if (!arrival->blocks || arrival->id != head->id) {
        free_blocks(held, arrival->blocks);
        *arrival = (Arrival){head->id, g_ptr_array_new()};
    }
    return arrival;
}

void held_stacks_add_block(HeldStacks *held, const struct block_message *message)
{
    Arrival *arrival = find_arrival(held, &message->head);
    Block *block = g_hash_table_lookup(held->blocks, message);
    if (!block && (block = take_slot(held))) {
        *block = (Block){0, *message};
        g_hash_table_insert(held->blocks, &block->copy, block);
    }
    if (block) {
        block->users++;
        g_ptr_array_add(arrival->blocks, block);
    }
}

void held_stacks_add(HeldStacks *held, const struct unfinished_message *message)
{
    const struct stack_message *so_far = (const void *)(message + 1);
    const uint64_t *frames = (const void *)(so_far + 1);
    GPtrArray *blocks = g_steal_pointer(&find_arrival(held, &message->head)->blocks);
    /* Without a slot it gets as far as it can at once. */
    Held passing, *stack = take_slot(held) ?: &passing;
    stack->number = held->next_number++;
    stack->blocks = blocks;
    stack->frames = g_array_new(false, false, sizeof(uint64_t));
    g_array_append_vals(stack->frames, frames, so_far->depth);
    stack->lists = (Lease){ACCOUNT_COPIES, 0};
    stack->rows = held->rows;
    stack->walk = *message;

    /* Keep open what the rest of the walk may need. */
    files_use(held->files, frames, so_far->depth, message->head.epoch);
    for (uint64_t i = 0; i < message->mapping_count; i++) {
        uint64_t frame = mapping_frame(&message->mappings[i], message->mappings[i].start);
        files_use(held->files, &frame, 1, message->head.epoch);
    }
    if (stack == &passing)
        try_to_end(held, stack, true);
    else if (!advance(held, stack, false))
        g_queue_push_tail(&held->stacks, stack);
}

void held_stacks_advance(HeldStacks *held)
{
    uint32_t still_awaited = FILE_NONE;
    for (GList *link = held->stacks.head, *next; link; link = next) {
        next = link->next;
        Held *stack = link->data;
        if (stack->awaited_file == still_awaited)
            continue;
        if (advance(held, stack, false))
            g_queue_delete_link(&held->stacks, link);
        else
            still_awaited = stack->awaited_file;
    }
}

uint64_t held_stacks_mark(const HeldStacks *held)
{
    return held->next_number;
}

bool held_stacks_any_before(const HeldStacks *held, uint64_t mark)
{
    return held->stacks.head && ((Held *)held->stacks.head->data)->number < mark;
}

void held_stacks_end_before(HeldStacks *held, uint64_t mark)
{
    while (held_stacks_any_before(held, mark))
        advance(held, g_queue_pop_head(&held->stacks), true);
}

size_t held_stacks_bytes(const HeldStacks *held)
{
    return secret_pool_bytes(held->pool);
}
