/* What memory a profile takes, from the numbers of its parts alone, so that it is known of a copy
 * before that is made. The bytes are resident ones, under pages_back_large_blocks: the room that a
 * large array has to grow in costs nothing until it is written. */
#pragma once

#include "profile/profile.h"

typedef struct {
    size_t columns, services, service_labels;
    size_t strings, text_bytes;
    size_t frames, nodes, stacks;
    size_t listed; /* the sum of stack_listing over all stacks */
} Footprint;

Footprint profile_footprint(const Profile *profile);
size_t footprint_held_bytes(const Footprint *footprint);
/* What thinning or copying takes beside the profile and its copy. */
size_t footprint_scratch_bytes(const Footprint *footprint);
/* As profile_work_bytes. */
size_t footprint_work_bytes(const Footprint *footprint);
