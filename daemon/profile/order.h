/* The tree's order of stacks, in which those with a common start are neighbours. */
#pragma once

#include "profile/profile.h"

/* Fills `order` with every stack's index, each service's together, and `starts` with where in it
 * each service begins. */
void profile_tree_order(const Profile *profile, uint32_t *order, uint32_t *starts);
/* From now on the stacks are visited in that order, which makes their pprof gzip a quarter better.
 */
void profile_sort_stacks(Profile *profile);
