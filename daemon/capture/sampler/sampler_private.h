/* Shared by the files of the sampler. */
#pragma once

#include "bpf/runtimes/perf_map_shared.h"
#include "capture/sampler/sampler.h"

#include "sampler.skel.h"

#define COUNT_MAPS (SPARE_COUNTS + 2)

struct Sampler {
    struct sampler_bpf *bpf;
    /* The same maps with the off-CPU programs, once they are needed. */
    struct sampler_bpf *_Atomic waits;
    int cpus; /* possible ones */
    int count_fds[COUNT_MAPS];
    size_t object_bytes; /* what libbpf keeps for each of the two */

    GMutex slab_lock;
    int *slab_fds;
    uint32_t slab_count;

    struct ring_buffer *ring;
    MessageHandler handle_message;
    void *message_context;
    unsigned messages_left;
    struct cpu_totals drained[2]; /* each slot's sums at its last drain */

    GMutex lock; /* over the query and the links */
};

/* Runs a program that is attached to nothing; false if it failed or returned 0. */
bool sampler_run(const struct bpf_program *program);
void sampler_close_slabs(Sampler *sampler);
int sampler_take_message(void *context, void *data, size_t size);
bool sampler_attach(const struct bpf_program *program, struct bpf_link **link, bool wanted,
                    GError **error);
