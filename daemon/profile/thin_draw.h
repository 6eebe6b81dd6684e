/* The statistics of thinning: which stacks of one service stay, and with what values. */
#pragma once

#include "profile/profile_private.h"

/* Columns that tell of the same events, and so are thinned together: by `leader`, with perhaps a
 * count before or after it, and then maximums from `summed_end`. CPU time is one measure, and
 * waiting another. */
typedef struct {
    size_t first, leader, summed_end, end;
} Measure;

/* The measure that starts at the column. */
Measure measure_at(const Profile *profile, size_t first);

/* A stack's root marker, or 0. Totals are kept apart by it. */
#define ROOT_KINDS 4

typedef struct {
    const Profile *profile;
    Measure measure;
    const uint32_t *stacks; /* of one service, in the tree's order */
    const uint8_t *roots;   /* by stack number */
    size_t count;
    uint8_t *fates; /* the result, for each of `stacks` */
    uint64_t seed;
} Draw;

/* Chooses about `wanted` stacks, and at least one under each root. */
void draw_choose(Draw *draw, size_t wanted);
bool draw_keeps(const Draw *draw, size_t position);

/* `values` has one for each of the profile's columns. */
typedef void (*KeptStack)(uint32_t stack, const int64_t *values, void *context);
/* Shares out what the dropped stacks had. Fills the measure's `grains`, if any was dropped. */
void draw_settle(const Draw *draw, KeptStack keep, void *context, double *grains);
