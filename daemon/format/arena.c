#include "format/arena.h"

#include <sys/param.h>

#include "base/units.h"

#define BLOCK_BYTES (64 * KIB)

static void *take_block(Arena *arena, size_t bytes)
{
    if (bytes > arena->budget) {
        arena->exhausted = true;
        return NULL;
    }
    arena->budget -= bytes;
    void *block = g_malloc(bytes);
    g_ptr_array_add(arena->blocks, block);
    return block;
}

static void *take(void *context, size_t bytes)
{
    Arena *arena = context;
    if (bytes > BLOCK_BYTES / 4)
        return take_block(arena, bytes);
    bytes = roundup(bytes, sizeof(uint64_t));
    if (!arena->next || bytes > arena->room) {
        arena->room = BLOCK_BYTES;
        if (!(arena->next = take_block(arena, BLOCK_BYTES)))
            return NULL;
    }
    arena->room -= bytes;
    arena->next += bytes;
    return arena->next - bytes;
}

static void keep(G_GNUC_UNUSED void *context, G_GNUC_UNUSED void *memory)
{
}

void arena_init(Arena *arena, size_t max_bytes)
{
    *arena = (Arena){
        .allocator = {.alloc = take, .free = keep, .allocator_data = arena},
        .blocks = g_ptr_array_new_with_free_func(g_free),
        .budget = max_bytes,
    };
}

void arena_clear(Arena *arena)
{
    g_clear_pointer(&arena->blocks, g_ptr_array_unref);
}
