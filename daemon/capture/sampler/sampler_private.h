/* The sampler as its own files see it, and the kinds and runtimes that have programs in it. */
#pragma once

#include "bpf/runtimes/perf_map_shared.h" /* for the skeleton */
#include "capture/sampler/sampler.h"

#include "sampler.skel.h"

#define COUNT_MAPS (SPARE_COUNTS + 2)

struct Sampler {
    struct sampler_bpf *bpf;
    /* The same maps with the programs of a kind that has a flag, once they are needed. */
    struct sampler_bpf *_Atomic kinds[KIND_COUNT];
    _Atomic uint32_t refused_runtimes; /* a bit for each */
    Budget budget;
    uint64_t cgroup_id; /* the one that is watched, or 0 */
    int cpus;           /* possible ones */
    int count_fds[COUNT_MAPS];
    size_t object_bytes; /* what libbpf keeps for each of them */

    int *slab_fds; /* the row pool's, under its lock */
    uint32_t slab_count;
    _Atomic size_t slab_bytes; /* of all */

    struct ring_buffer *ring;
    MessageHandler handle_message;
    void *message_context;
    unsigned messages_left;
    struct cpu_totals drained[2]; /* each slot's sums at its last drain */

    GMutex lock; /* over the query, and the scratch space of the programs that we run */
};

/* Runs a program that is attached to nothing; false if it failed or returned 0. */
bool sampler_run(const struct bpf_program *program);
/* Runs an iterator over all tasks, and calls `catch_up` whenever it has written `batch` bytes. */
void sampler_visit_tasks(Sampler *sampler, const struct bpf_program *program, size_t batch,
                         void (*catch_up)(void *context), void *context);
size_t sampler_bytes_of_map(const Sampler *sampler, int fd);
void sampler_close_slabs(Sampler *sampler);
int sampler_take_message(void *context, void *data, size_t size);
bool sampler_attach(const struct bpf_program *program, struct bpf_link **link, bool wanted,
                    GError **error);
