/* Chooses the nodes that a call tree keeps under --max-nodes. */
#pragma once

#include <stdbool.h>

#include "profile/trie.h"

/* For each node, whether it stays. The heaviest do, as many as fit in `max_nodes` (the root aside)
 * together with one `other` for each node that loses children. No weight may be negative, or above
 * its parent's. */
bool *prune_choose(const Trie *tree, const float *weights, size_t max_nodes);
