/* Memory for protobuf-c to unpack into: quick to take, bounded, and freed all at once. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

typedef struct {
    ProtobufCAllocator allocator;
    GPtrArray *blocks;
    char *next;
    size_t room;   /* in the last block */
    size_t budget; /* what more may be taken */
    bool exhausted;
} Arena;

void arena_init(Arena *arena, size_t max_bytes);
void arena_clear(Arena *arena);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arena, arena_clear)
