/* What the sampler's open events share with the daemon: pages and blocks until they are freed, and
 * calls until they return. Whoever deletes one from its table counts it. */
#pragma once

#include "bpf/shared.h"

struct open_key {
    __u64 owner, place;
};

struct open_event {
    struct count_key key; /* of KIND_CPU where there is nothing to count */
    __u64 began_ns;
    __u64 image;          /* of its process, for what probes have seen */
    __u64 return_address; /* of a call */
    union {
        struct {
            __u64 bytes, objects; /* that the sample stands for */
            __u64 sp, place;      /* of a call that will give a block; its first argument */
        };
        struct {
            __u64 nest, nested_ns, probes_ns; /* see calls.h */
            __u8 owns_nest, may_vanish;
            __u16 links, last_function, jumps_to; /* in the first of a chain of tail calls */
        };
    };
    __u8 signature;     /* of such a call */
    __u8 outlasts_exit; /* its process was asked for by name, so what it has at its exit counts */
};

#define PLACE_CLASSES 512
#define PLACE_CLASS(place) (((place) >> 6) % PLACE_CLASSES)

/* Each stream has one table, while a kind needs it. */
struct open_table {
    __u64 mean_bytes; /* between two samples, while the table has much room */
    __u64 samples;    /* of pages or blocks, now in it */
    __u64 roomy_samples, max_samples;
    __u32 serial;      /* changes with the table */
    __u32 is_on;       /* it takes new events */
    __u64 moved_bytes; /* of sampled pages whose contents the kernel has put elsewhere */
    /* `samples` by PLACE_CLASS, which spares most frees a lookup. */
    __u64 samples_at[PLACE_CLASSES];
};

/* The `detail` of KIND_CALLS is one of these, or a range of lengths; or 0 in an overflow. */
enum {
    CALL_WITHOUT_RETURN = 1,
    CALL_WITHOUT_ENTRY,
    FIRST_LENGTH_RANGE,
};

/* Each doubling of a call's length has 32 ranges, so none is wider than 3.2%. */
#define LENGTH_RANGE_BITS 5

static inline __u32 length_range(__u64 ns)
{
    __u32 doublings = 0;
#pragma GCC unroll 6
    for (__u32 step = 32; step; step /= 2) {
        /* Without a branch, of which the verifier would follow each side. */
        __u64 above = ns >> doublings >> step >> LENGTH_RANGE_BITS;
        doublings += step * (-above >> 63);
    }
    return FIRST_LENGTH_RANGE + (doublings << LENGTH_RANGE_BITS) + (ns >> doublings);
}

static inline __u64 length_range_start(__u32 range)
{
    range -= FIRST_LENGTH_RANGE;
    __u32 doublings = range >> LENGTH_RANGE_BITS;
    doublings -= doublings > 0;
    return (__u64)(range - (doublings << LENGTH_RANGE_BITS)) << doublings;
}
