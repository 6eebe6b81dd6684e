/* The named samples of one stream, gathered from segment after segment until they are taken. The
 * profile grows on a lease, and is thinned when that is refused. Not thread-safe. */
#pragma once

#include "capture/frame_names.h"

typedef struct Harvest Harvest;

/* No later job on a profile, such as reading it again, takes more than `max_work_bytes`. */
Harvest *harvest_new(enum stream stream, size_t max_work_bytes, uint64_t period_ns, bool off_cpu);
void harvest_free(Harvest *harvest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Harvest, harvest_free)

/* Names the segment's samples of this stream, and adds them up in `ledger` too. */
void harvest_add(Harvest *harvest, Segment *segment, const NameSources *sources, Ledger *ledger);

/* These give the profile its span, which ends at `end_ns` on the monotonic clock. Its lease covers
 * holding it, and for a window that is taken also storing it. */
Profile *harvest_copy(const Harvest *harvest, int64_t end_ns);
/* The next profile starts where this one ends. */
Profile *harvest_take(Harvest *harvest, int64_t end_ns);

/* For the samples to come. Columns are only ever added to a profile in the making. */
void harvest_configure(Harvest *harvest, uint64_t period_ns, bool off_cpu);
size_t harvest_bytes(const Harvest *harvest);
