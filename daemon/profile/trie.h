/* A tree of numbers that only grows. Node 0 is the root, and a parent is numbered before its
 * children, so a loop up or down the array stands in for recursion. */
#pragma once

#include "profile/table.h"

typedef struct {
    uint32_t parent, key;
    uint32_t data; /* the owner's; starts as 0 */
} TrieNode;

/* Most nodes of a call tree are only children, made right after their parent and found there. Only
 * the others are hashed: at most one for each path. */
typedef struct {
    TrieNode *nodes;
    uint32_t count, capacity;
    Table branches;
} Trie;

Trie trie_make(void);
void trie_clear(Trie *trie);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trie, trie_clear)

size_t trie_bytes(const Trie *trie);

/* The rare cases of trie_child. */
void trie_grow(Trie *trie);
uint32_t trie_branch(Trie *trie, uint32_t parent, uint32_t key);

static inline uint32_t trie_append(Trie *trie, uint32_t parent, uint32_t key)
{
    if (trie->count == trie->capacity)
        trie_grow(trie);
    trie->nodes[trie->count] = (TrieNode){.parent = parent, .key = key};
    return trie->count++;
}

/* Finds the child, or makes it. */
static inline uint32_t trie_child(Trie *trie, uint32_t parent, uint32_t key)
{
    uint32_t next = parent + 1;
    if (next == trie->count)
        return trie_append(trie, parent, key);
    if (trie->nodes[next].parent == parent && trie->nodes[next].key == key)
        return next;
    return trie_branch(trie, parent, key);
}
