/* The daemon's stages from the drain to the named profile, fed by a made-up host. */
#pragma once

#include <bpf/bpf.h>
#include <malloc.h>

#include "base/units.h"
#include "capture/naming/profile_builder.h"
#include "capture/sampler/sampler_private.h"
#include "capture/setup.h"
#include "profile/table.h"
#include "tests/bench/made_up_host.h"

typedef struct {
    Tables tables;
    NameSources sources;
    Host host;
    ProfileBuilder *builder; /* the caller makes it */
    Ledger ledger;
    unsigned epochs;
    bool
        waits_at_swaps; /* as the daemon must, for some milliseconds, though no program runs here */
    int64_t sampler_ns; /* the CPU time of making up samples and filling the maps */
    Table distinct;     /* the hashes of the counts' keys, if the caller makes it */
} Replay;

static struct stream_settings cpu_stream(uint64_t period_ns)
{
    return (struct stream_settings){period_ns, .spells[KIND_CPU] = 1};
}

/* Does the sampler's work: takes up to `*left` samples, until the counts are half full, and puts
 * those in the kernel's map. Returns how many it took. */
static uint64_t fill_maps(Replay *replay, uint64_t *left)
{
    int64_t began_ns = thread_cpu_ns();
    Host *host = &replay->host;
    uint64_t taken = 0;
    for (; *left && g_hash_table_size(host->counts) < replay->tables.budget.counts / 2; --*left) {
        take_sample(host);
        taken++;
    }

    const Sampler *sampler = replay->tables.sampler;
    int map = sampler->count_fds[sampler->bpf->bss->generation & 1];
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, host->counts);
    for (Counted *counted; g_hash_table_iter_next(&iter, (void **)&counted, NULL);) {
        if (bpf_map_update_elem(map, &counted->key, &counted->count, BPF_NOEXIST) < 0)
            g_error("cannot fill the kernel's counts: %s", g_strerror(errno));
        if (replay->distinct.key_bytes)
            table_intern(&replay->distinct,
                         &(uint64_t){hash_bytes((char *)&counted->key, sizeof(counted->key))});
    }
    g_hash_table_remove_all(host->counts);
    replay->sampler_ns += thread_cpu_ns() - began_ns;
    return taken;
}

static void drain_counts(Replay *replay, CountHandler take, RawEpoch *owner)
{
    Sampler *sampler = replay->tables.sampler;
    Router *router = replay->host.router;
    if (replay->waits_at_swaps)
        sampler_swap(sampler, router->open->epoch);
    else
        sampler->bpf->bss->generation ^= 1;
    read_ring(&replay->host);
    sampler_drain(sampler, take, router, owner->taken);
}

static void end_epoch(Replay *replay)
{
    Router *router = replay->host.router;
    router_begin_closing(router);
    drain_counts(replay, router_take_closing_count, router->closing);
    RawEpoch *raw = router_finish_closing(router);
    builder_add(replay->builder, raw, &replay->sources, &replay->ledger);
    router_recycle(router, raw);
    malloc_trim(0);
    replay->epochs++;
}

/* The drain looks up at least whenever the counts are half full. */
static void replay_samples(Replay *replay, uint64_t count)
{
    Router *router = replay->host.router;
    for (;;) {
        router->open->taken[replay->host.stream] += fill_maps(replay, &count);
        if (!count)
            break;
        drain_counts(replay, router_take_count, router->open);
        if (router_is_crowded(router))
            end_epoch(replay);
    }
    end_epoch(replay);
}

/* The sampler is loaded, for its maps and the kernel's names, but no timer drives it. */
static bool start_stages(Replay *replay, unsigned cpus, GError **error)
{
    CaptureOptions options = {.limits.memory_bytes = budget_default_memory(cpus),
                              .symbolizer.recurring = true};
    Tables *tables = &replay->tables;
    tables->budget = budget_plan(&options.limits);
    if (!(tables->sampler = sampler_new(NULL, false, &tables->budget, error)) ||
        !budget_enforce(&tables->budget, sampler_map_bytes(tables->sampler), error))
        return false;
    setup_tables(tables, &replay->sources, &options);
    services_configure(tables->services, NULL);
    return true;
}

/* The caller has set the host's stream, rate and tail. `files` are libc, then the programs. */
static void start_host(Replay *replay, const char *spill_dir, char **files)
{
    Sampler *sampler = replay->tables.sampler;
    Host *host = &replay->host;
    host->router = router_new(&replay->tables, spill_dir);
    host->libc = code_open(*files, sampler);
    host->programs = g_new0(Code, g_strv_length(files));
    host->sent = g_new0(uint64_t, replay->tables.budget.sent_ids);
    host->ring = g_byte_array_new();
    host->counts = g_hash_table_new_full(hash_counted, same_counted, g_free, NULL);
    while (*++files)
        host->programs[host->program_count++] = code_open(*files, sampler);
    report_files(host);
    while (files_use_now(replay->tables.files).opening)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}
