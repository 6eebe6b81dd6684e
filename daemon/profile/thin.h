/* Makes a profile smaller without changing its answers: the result is the same profile, as if it
 * had been sampled at a lower rate.
 *
 * Each service keeps its heavy stacks as they are, and a random choice of the light ones, which
 * stand for all of them. Every service may keep the same number of stacks, so a small one loses
 * nothing. What stays true:
 * - In every summed column, each service's total is exact, and so is that under each root marker.
 * - Each service keeps its longest wait.
 * - Any function's value is unbiased, with a variance of at most the coarsest grain times the
 *   larger of that value and that grain.
 * Where there is no room for even one stack each, the lightest services keep only their totals,
 * under MARKER_NO_ROOM.
 * The choice is seeded by the profile's size and span, so equal profiles give equal results. */
#pragma once

#include "profile/footprint.h"

/* A copy, with no unused frames, whose profile_work_bytes is at most `work_bytes`. It is larger
 * only where the services' names and totals alone take more. */
Profile *profile_thinned_to(const Profile *profile, size_t work_bytes);
/* The same by any other measure of size. */
typedef size_t (*FootprintSize)(const Footprint *footprint);
Profile *profile_thinned_by(const Profile *profile, FootprintSize size_of, size_t max_size);
/* The same, to `keep` (0 to 1) of the work bytes beyond PROFILE_LEAST_WORK_BYTES. */
Profile *profile_thinned(const Profile *profile, double keep);
/* The work bytes that profile_thinned keeps. */
size_t profile_share_of_work(const Profile *profile, double keep);
/* As profile_thinned_by. `new_ids` gets an array to free, which has for each FrameId the copy's
 * plus one, or 0 if the copy lacks the frame; or NULL if nothing had to be thinned. */
Profile *profile_thinned_mapping(const Profile *profile, FootprintSize size_of, size_t max_size,
                                 FrameId **new_ids);
