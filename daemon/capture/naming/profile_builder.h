/* The named samples of one stream, gathered from epoch after epoch until they are taken. The
 * profile grows on a lease, and is thinned when that is refused. Not thread-safe. */
#pragma once

#include "capture/naming/frame_names.h"

typedef struct ProfileBuilder ProfileBuilder;

/* No later job on a profile, such as reading it again, takes more than `max_work_bytes`. */
ProfileBuilder *builder_new(enum stream stream, size_t max_work_bytes,
                            struct stream_settings settings);
void builder_free(ProfileBuilder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ProfileBuilder, builder_free)

/* Names the epoch's samples of this stream, and adds them up in `ledger` too. */
void builder_add(ProfileBuilder *builder, RawEpoch *raw, const NameSources *sources,
                 Ledger *ledger);

/* These give the profile its span, which ends at `end_ns` on the monotonic clock. Its lease covers
 * holding it, and for a window that is taken also storing it. */
Profile *builder_copy(const ProfileBuilder *builder, int64_t end_ns);
/* The next profile starts where this one ends. */
Profile *builder_take(ProfileBuilder *builder, int64_t end_ns);

/* For the samples to come. Columns are only ever added to a profile in the making. */
void builder_configure(ProfileBuilder *builder, struct stream_settings settings);
/* Notes that these CPUs have had no timer for some of the profile's span. */
void builder_note_left_out(ProfileBuilder *builder, const CpuSet *cpus);
size_t builder_bytes(const ProfileBuilder *builder);
