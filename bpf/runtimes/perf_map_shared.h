/* How the daemon has the sampler date the samples of a process with generated code.
 *
 * The sampler wakes the daemon at the first such sample, by a message whose id is the PROCESS_ID.
 * The daemon opens the file that names the code, and puts a watch on it. From then on a sample's
 * key carries the file's change time and size, and a change wakes the daemon, so that it sees the
 * lines before they can be overwritten. The daemon keeps the file open for as long as the watch is
 * there. */
#pragma once

#include <linux/types.h>

/* Values of a key's `code_size` that are no size. Its time is then on the monotonic clock. */
#define CODE_SAMPLED_AT 0xffffffff
#define CODE_SAMPLED_SINCE 0xfffffffe
/* Added to a size while the change time is so recent that further changes may get the same. */
#define CODE_FRESH (1u << 30)

/* Without an inode, samples carry `since_ns`, which lets them share keys, or if that is 0 the time.
 */
struct code_watch {
    __u64 inode;
    __u64 seen_time_ns, seen_size; /* what the daemon knows of the file */
    __u64 quiet_until_ns;          /* it does not want to hear of a change before then */
    __u64 remind_at_ns;            /* it wants to hear of the first sample after this, unless 0 */
    __u64 since_ns;
    __u64 stale_offset_ns; /* change times up to the monotonic clock plus this are not fresh */
};

struct code_watch_request {
    __u64 process; /* a PROCESS_ID */
    __s64 fd;      /* the caller's, for the inode; or -1 */
    struct code_watch watch;
};
