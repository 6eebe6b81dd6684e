#include "profile/order.h"

#include "profile/profile_private.h"

void profile_tree_order(const Profile *profile, uint32_t *order, uint32_t *starts)
{
    const Trie *tree = &profile->tree;
    /* First the number of stacks below each node, then the next free place among them. */
    g_autofree uint32_t *places = g_new0(uint32_t, tree->count);
    for (uint32_t i = tree->count - 1; i > 0; i--) {
        places[i] += tree->nodes[i].data != 0;
        places[tree->nodes[i].parent] += places[i];
    }
    places[0] = 0;
    for (uint32_t i = 1; i < tree->count; i++) {
        const TrieNode *node = &tree->nodes[i];
        uint32_t below = places[i];
        places[i] = places[node->parent];
        places[node->parent] += below;
        if (!node->parent)
            starts[node->key] = places[i];
        if (node->data)
            order[places[i]++] = node->data - 1;
    }
}

void profile_sort_stacks(Profile *profile)
{
    g_autofree uint32_t *order = g_new0(uint32_t, profile->stack_nodes->len);
    g_autofree uint32_t *starts = g_new0(uint32_t, profile->services->len);
    profile_tree_order(profile, order, starts);
    for (ServiceId service = 0; service < profile->services->len; service++) {
        GArray *stacks = service_at(profile, service)->stacks;
        for (guint i = 0; i < stacks->len; i++)
            g_array_index(stacks, uint32_t, i) = order[starts[service] + i];
    }
}
