#include "profile/trie.h"

#include <stddef.h>

typedef struct {
    uint32_t parent, key, child;
} Branch;

void trie_grow(Trie *trie)
{
    trie->capacity = MAX(64, 2 * trie->capacity);
    trie->nodes = g_renew(TrieNode, trie->nodes, trie->capacity);
}

Trie trie_make(void)
{
    Trie trie = {.branches = table_make(offsetof(Branch, child), sizeof(Branch))};
    trie_append(&trie, 0, 0);
    return trie;
}

void trie_clear(Trie *trie)
{
    g_clear_pointer(&trie->nodes, g_free);
    table_clear(&trie->branches);
}

uint32_t trie_branch(Trie *trie, uint32_t parent, uint32_t key)
{
    uint32_t id = table_intern(&trie->branches, &(Branch){.parent = parent, .key = key});
    Branch *branch = table_at(&trie->branches, id);
    if (!branch->child)
        branch->child = trie_append(trie, parent, key);
    return branch->child;
}

size_t trie_bytes(const Trie *trie)
{
    return trie->count * sizeof(TrieNode) + table_bytes(&trie->branches);
}
