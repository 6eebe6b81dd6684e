/* The sampler as its own files see it, and the kinds and runtimes that have programs in it. */
#pragma once

/* The first two are for the skeleton. */
#include "bpf/kinds/open_events_shared.h"
#include "bpf/runtimes/perf_map_shared.h"
#include "capture/sampler/features.h"
#include "capture/sampler/sampler.h"
#include "capture/sampler/usercopy.h"

#include "sampler.skel.h"

#define COUNT_MAPS (SPARE_COUNTS + 2)

typedef struct {
    Lease lease; /* empty while there is none */
    int fd;
    _Atomic size_t bytes;
} EventTable;

struct Sampler {
    struct sampler_bpf *bpf;
    /* The same maps with the programs of each part but PART_CORE, once they are needed. */
    struct sampler_bpf *_Atomic parts[PART_COUNT];
    _Atomic uint32_t refused_runtimes; /* a bit for each */
    uint32_t features;
    UsercopyCode usercopy;
    Budget budget;
    uint64_t cgroup_id; /* the one that is watched, or 0 */
    unsigned hierarchy; /* the number of the one that names services */
    bool has_cgroups;
    int cpus; /* possible ones */
    int count_fds[COUNT_MAPS];
    EventTable tables[STREAM_COUNT];
    Lease part_maps;     /* for those that came with a part, after the limit was set */
    size_t object_bytes; /* what libbpf keeps for each of them */

    int *slab_fds; /* the row pool's, under its lock */
    uint32_t slab_count;
    _Atomic size_t slab_bytes; /* of all */

    struct ring_buffer *ring;
    MessageHandler handle_message;
    void *message_context;
    unsigned messages_left;
    struct cpu_totals drained[2]; /* each slot's sums at its last drain */

    GMutex lock;         /* over the query, and the scratch space of the programs that we run */
    GMutex loading_lock; /* over the loading of a part, which may wait for memory */
    GMutex naming_lock;  /* over query.to_name instead */
};

/* Runs a program that is attached to nothing; false if it failed or returned 0. */
bool sampler_run(const struct bpf_program *program);
/* Whose program or map has that name. */
Part sampler_part_of(const char *name);
/* A part takes long to verify, and most hosts never need it. The first time this may wait for
 * memory, so hold no lock that an epoch's end needs. */
bool sampler_load_part(Sampler *sampler, Part part, GError **error);
bool sampler_learn_host(Sampler *sampler, bool allow_unsafe_kernel, GError **error);
/* An address is 0 if the kernel has no such symbol, or hides it. Only before threads start. */
void sampler_find_symbols(Sampler *sampler, const char *const *names, size_t count,
                          uint64_t *addresses);
/* Puts maps in a map of maps. */
bool sampler_install_maps(const Sampler *sampler, const struct bpf_map *outer, uint32_t first,
                          uint32_t count, const int *fds);
/* Does nothing if it is open. Never waits for memory. */
bool sampler_open_table(Sampler *sampler, enum stream stream, uint64_t mean_bytes, GError **error);
void sampler_close_table(Sampler *sampler, enum stream stream);
/* Reading is what runs it. */
int sampler_open_iterator(const struct bpf_program *program);
/* Runs an iterator over all tasks, and calls `catch_up` whenever it has written `batch` bytes. */
void sampler_visit_tasks(Sampler *sampler, const struct bpf_program *program, size_t batch,
                         void (*catch_up)(void *context), void *context);
size_t sampler_bytes_of_map(const Sampler *sampler, int fd);
void sampler_visit_maps_of(const Sampler *sampler, const struct sampler_bpf *bpf, Part part,
                           MapVisitor visit, void *context);
/* A MapVisitor that adds to a size_t. */
void sampler_add_bytes(const char *name, size_t bytes, void *sum);
void sampler_close_slabs(Sampler *sampler);
int sampler_take_message(void *context, void *data, size_t size);
bool sampler_attach(const struct bpf_program *program, struct bpf_link **link, bool wanted,
                    GError **error);
