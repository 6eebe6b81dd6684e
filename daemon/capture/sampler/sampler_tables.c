/* The streams' tables of open events, which exist only while a kind needs them. */
#include <bpf/bpf.h>

#include "base/error.h"
#include "capture/sampler/sampler_private.h"

/* For each of the kernel's counts. A window's events end with it. */
static const unsigned ENTRIES_PER_COUNT[STREAM_COUNT] = {
    [STREAM_CONTINUOUS] = 1, [STREAM_BURST] = 8};
#define MAX_ENTRIES (1 << 17)
/* With the kernel's header, and a bucket or two. */
#define ENTRY_BYTES (sizeof(struct open_key) + sizeof(struct open_event) + 80)
/* Sampling grows no coarser in a table this small: what finds no room is overflow. */
#define LEAST_ROOMY_SAMPLES 4096

static bool install(Sampler *sampler, enum stream stream, unsigned entries, GError **error)
{
    EventTable *table = &sampler->tables[stream];
    table->fd = bpf_map_create(BPF_MAP_TYPE_HASH, "open_events", sizeof(struct open_key),
                               sizeof(struct open_event), entries, NULL);
    return (table->fd >= 0 &&
            sampler_install_maps(sampler, sampler->bpf->maps.open_events, stream, 1, &table->fd)) ||
           fail_errno(error, "cannot make a BPF map of %u open events", entries);
}

bool sampler_open_table(Sampler *sampler, enum stream stream, uint64_t mean_bytes, GError **error)
{
    EventTable *table = &sampler->tables[stream];
    if (table->lease.bytes)
        return true;
    size_t wanted = MIN(sampler->budget.counts * ENTRIES_PER_COUNT[stream], MAX_ENTRIES);
    if (!lease_await(&table->lease, (wanted + 1) / 2 * ENTRY_BYTES, wanted * ENTRY_BYTES, 0))
        return memory_fail_as_busy(error);
    unsigned entries = table->lease.bytes / ENTRY_BYTES;
    if (!install(sampler, stream, entries, error)) {
        sampler_close_table(sampler, stream);
        return false;
    }
    table->bytes = sampler_bytes_of_map(sampler, table->fd);

    struct open_table *shared = &sampler->bpf->bss->open_tables[stream];
    *shared =
        (struct open_table){mean_bytes, .roomy_samples = MAX(entries / 4, LEAST_ROOMY_SAMPLES),
                            .max_samples = entries - entries / 8, .serial = shared->serial + 1};
    __atomic_store_n(&shared->is_on, true, __ATOMIC_SEQ_CST);
    return true;
}

void sampler_close_table(Sampler *sampler, enum stream stream)
{
    EventTable *table = &sampler->tables[stream];
    if (!table->lease.bytes)
        return;
    sampler->bpf->bss->open_tables[stream].is_on = false;
    bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.open_events), &(uint32_t){stream});
    if (table->fd >= 0)
        close(table->fd);
    table->bytes = 0;
    lease_end(&table->lease);
}
