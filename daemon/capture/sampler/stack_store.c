#include "capture/sampler/stack_store.h"

#include <string.h>

#include "base/lease.h"
#include "base/pages.h"

#define FIRST_SLOT_COUNT 256
#define FETCHED_WORDS 32
#define WORDS_IN_A_CACHE_LINE 8
/* The ending of an entry whose one frame is the id of the stack that it stands for. */
#define ALIAS (ENDING_OVERFLOW + 1)

struct StackStore {
    size_t max_bytes;
    Lease lease;
    uint64_t seed;
    uint64_t *arena;
    size_t used_words;
    uint32_t *slots; /* open addressing: a stack's place in the arena plus one, or 0 */
    size_t slot_count, stack_count;
};

static const Stack OVERFLOW_STACK = {.ending = ENDING_OVERFLOW};

static size_t stack_words(uint32_t depth)
{
    return sizeof(Stack) / 8 + depth;
}

static size_t first_slot(const StackStore *store, uint64_t id)
{
    return id * 0x9e3779b97f4a7c15ULL >> 32 & (store->slot_count - 1);
}

static uint32_t *find_slot(const StackStore *store, uint64_t id)
{
    for (size_t i = first_slot(store, id);; i++) {
        uint32_t *slot = &store->slots[i & (store->slot_count - 1)];
        if (!*slot || store->arena[*slot - 1] == id)
            return slot;
    }
}

static const Stack *next_stack(const StackStore *store, const Stack *previous)
{
    const uint64_t *next = previous ? previous->frames + previous->depth : store->arena;
    return next < store->arena + store->used_words ? (const Stack *)next : NULL;
}

static void index_stacks(StackStore *store, size_t slot_count)
{
    g_free(store->slots);
    store->slots = g_new0(uint32_t, slot_count);
    store->slot_count = slot_count;
    for (const Stack *stack = NULL; (stack = next_stack(store, stack));)
        *find_slot(store, stack->id) = (const uint64_t *)stack - store->arena + 1;
}

StackStore *stack_store_new(size_t max_bytes)
{
    StackStore *store = g_new0(StackStore, 1);
    store->max_bytes = MIN(max_bytes, UINT32_MAX);
    store->lease.account = ACCOUNT_STACKS;
    store->seed = (uint64_t)g_random_int() << 32 | g_random_int();
    store->arena = pages_reserve(store->max_bytes);
    index_stacks(store, FIRST_SLOT_COUNT);
    return store;
}

void stack_store_free(StackStore *store)
{
    if (!store)
        return;
    pages_free(store->arena, store->max_bytes);
    g_free(store->slots);
    lease_end(&store->lease);
    g_free(store);
}

bool stack_store_add(StackStore *store, uint64_t id, enum ending ending, const uint64_t *frames,
                     uint32_t depth)
{
    uint32_t *slot = find_slot(store, id);
    if (*slot)
        return false;
    size_t slot_count = store->slot_count << (store->stack_count >= store->slot_count / 2);
    size_t words = store->used_words + stack_words(depth);
    size_t bytes = words * 8 + slot_count * sizeof(*store->slots);
    if (bytes > store->max_bytes || !lease_resize(&store->lease, bytes))
        return false;
    if (slot_count != store->slot_count) {
        index_stacks(store, slot_count);
        slot = find_slot(store, id);
    }

    Stack *stack = (Stack *)(store->arena + store->used_words);
    *stack = (Stack){id, ending, depth};
    if (depth)
        memcpy(stack->frames, frames, depth * sizeof(*frames));
    *slot = store->used_words + 1;
    store->used_words = words;
    store->stack_count++;
    return true;
}

static const Stack *find_entry(const StackStore *store, uint64_t id)
{
    uint32_t slot = *find_slot(store, id);
    return slot ? (const Stack *)(store->arena + slot - 1) : &OVERFLOW_STACK;
}

bool stack_store_add_shared(StackStore *store, uint64_t id, enum ending ending,
                            const uint64_t *frames, uint32_t depth)
{
    if (*find_slot(store, id))
        return false;
    uint64_t hash = (store->seed + ending) * 0x9e3779b97f4a7c15ULL;
    for (uint32_t i = 0; i < depth; i++)
        hash = (hash ^ hash >> 29 ^ frames[i]) * 0x9e3779b97f4a7c15ULL + 1;
    return (*find_slot(store, hash) || stack_store_add(store, hash, ending, frames, depth)) &&
           stack_store_add(store, id, ALIAS, &hash, 1);
}

const Stack *stack_store_find(const StackStore *store, uint64_t id)
{
    const Stack *entry = find_entry(store, id);
    return entry->ending == ALIAS ? find_entry(store, entry->frames[0]) : entry;
}

void stack_store_fetch_place(const StackStore *store, uint64_t id)
{
    __builtin_prefetch(&store->slots[first_slot(store, id)]);
}

void stack_store_fetch(const StackStore *store, uint64_t id)
{
    size_t first = first_slot(store, id);
    for (size_t i = first; i < MIN(first + 2, store->slot_count) && store->slots[i]; i++)
        for (size_t word = 0; word < FETCHED_WORDS; word += WORDS_IN_A_CACHE_LINE)
            __builtin_prefetch(store->arena + store->slots[i] - 1 + word);
}

size_t stack_store_bytes(const StackStore *store)
{
    return store->used_words * 8 + store->slot_count * sizeof(*store->slots);
}

size_t stack_store_capacity(const StackStore *store)
{
    return MIN(store->max_bytes, stack_store_bytes(store) + memory_room(ACCOUNT_STACKS));
}

void stack_store_clear(StackStore *store)
{
    pages_release(store->arena, store->used_words * 8);
    store->used_words = store->stack_count = 0;
    index_stacks(store, FIRST_SLOT_COUNT);
    lease_end(&store->lease);
}
