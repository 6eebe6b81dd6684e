#include "profile/prune.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    float weight;
    uint32_t node;
} Ranked;

/* Ties go to the earlier node, so a parent always comes before its children. */
static int heaviest_first(const void *a, const void *b)
{
    const Ranked *left = a, *right = b;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return left->node < right->node ? -1 : 1;
}

/* The most nodes, from the start of the ranking, that fit together with their `other`s. */
static size_t count_fitting(const Trie *tree, const Ranked *ranked, size_t max_nodes)
{
    g_autofree uint32_t *cut_children = g_new0(uint32_t, tree->count);
    for (uint32_t i = 1; i < tree->count; i++)
        cut_children[tree->nodes[i].parent]++;

    size_t fitting = 1, others = 1;
    for (size_t i = 1; i < tree->count && i <= max_nodes; i++) {
        uint32_t node = ranked[i].node;
        others += cut_children[node] > 0;
        others -= --cut_children[tree->nodes[node].parent] == 0;
        if (i + others <= max_nodes)
            fitting = i + 1;
    }
    return fitting;
}

/* Floats of one sign are ordered as their bits are. */
static uint32_t bits_of(float weight)
{
    uint32_t bits;
    memcpy(&bits, &weight, sizeof bits);
    return bits;
}

/* The bits of the `*place`-th largest weight, found a byte at a time. Leaves in `place` its place
 * among its equals. */
static uint32_t find_cutoff(const float *weights, uint32_t count, uint32_t *place)
{
    uint32_t cutoff = 0;
    for (int shift = 3 * CHAR_BIT; shift >= 0; shift -= CHAR_BIT) {
        uint32_t sizes[UINT8_MAX + 1] = {0}, byte = UINT8_MAX;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t rest = (bits_of(weights[i]) ^ cutoff) >> shift;
            if (rest <= UINT8_MAX)
                sizes[rest]++;
        }
        while (sizes[byte] < *place)
            *place -= sizes[byte--];
        cutoff |= byte << shift;
    }
    return cutoff;
}

/* The `wanted` heaviest nodes, in order. Most of a large tree need not be sorted. */
static Ranked *rank(const float *weights, uint32_t count, uint32_t wanted)
{
    uint32_t ties = wanted, cutoff = find_cutoff(weights, count, &ties);
    Ranked *ranked = g_new(Ranked, wanted), *next = ranked;
    for (uint32_t i = 0; i < count; i++) {
        bool ties_in = bits_of(weights[i]) == cutoff && ties > 0;
        ties -= ties_in;
        if (ties_in || bits_of(weights[i]) > cutoff)
            *next++ = (Ranked){weights[i], i};
    }
    qsort(ranked, wanted, sizeof(Ranked), heaviest_first);
    return ranked;
}

bool *prune_choose(const Trie *tree, const float *weights, size_t max_nodes)
{
    g_autofree Ranked *ranked = rank(weights, tree->count, MIN(max_nodes, tree->count - 1) + 1);
    bool *kept = g_new0(bool, tree->count);
    for (size_t i = count_fitting(tree, ranked, max_nodes); i-- > 0;)
        kept[ranked[i].node] = true;
    return kept;
}
