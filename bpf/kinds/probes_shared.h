/* What the sampler's probes share with the daemon. */
#pragma once

#include <linux/types.h>

#include "symbolizer/probe_site.h"

/* As in a struct file_key, whose change time moves while a probe stays. */
struct site_key {
    __u64 device, inode, size;
    __u64 offset;
};

/* What a hit costs beside the program, by its instruction. */
enum trap {
    TRAP_EMULATED,
    TRAP_RETURN,
    TRAP_STEPPED,
    TRAP_COUNT,
};

/* One for each CPU. */
struct probe_costs {
    __u64 hits;
    __u64 cost_ns;
    __u64 ran_ns; /* the CPU time of the threads that have had the hits, since each one's last */
    __u64 unseen_returns; /* of an allocator */
    __u64 lost_hits;      /* whose site could not be told */
};

#define VANISHED_CALLS 16

/* Where a call that has vanished would have been seen to end. The daemon takes it and clears it. */
struct vanished_call {
    __u64 pid, return_address;
};

/* What probes_list writes for each process of the burst. */
struct listed_process {
    __u64 birth; /* tells its first thread, to which probes belong, from any other */
    __u64 image;
    __u64 code_pages; /* changes when it maps a library */
    __u64 pid;
};
