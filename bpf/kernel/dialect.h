/* How to write C that the verifiers of all our kernels accept. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline
/* The verifier checks a global function once, whatever calls it, which keeps loading fast. It
 * takes a pointer argument for one that may be NULL, and Linux 6.1 takes no map's key from it.
 * Calls, bpf_loop's included, may nest eight deep; tests/e2e/bpf_room.py keeps two to spare. */
#define GLOBAL __attribute__((noinline))
/* Keeps the compiler from moving a bounds check off the register that the verifier looks at. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* An index that the verifier knows to be below the limit. */
#define BELOW(limit, index)                                                                        \
    ({                                                                                             \
        __u64 bounded = (index);                                                                   \
        OPAQUE(bounded);                                                                           \
        bounded < (limit) ? bounded : 0;                                                           \
    })

#define MAP(name, map_type, key_type, value_type, entries, flags)                                  \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##map_type);                                                     \
        __uint(max_entries, entries);                                                              \
        __uint(map_flags, flags);                                                                  \
        __type(key, key_type);                                                                     \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")
