/* The daemon's stages from the drain to the named profile, fed by a made-up host. */
#pragma once

#include "capture/naming/profile_builder.h"
#include "capture/setup.h"
#include "tests/bench/made_up_host.h"

typedef struct {
    Tables tables;
    NameSources sources;
    Host host;
    ProfileBuilder *builder; /* the caller makes it */
    Ledger ledger;
    unsigned epochs;
} Replay;

static struct stream_settings cpu_stream(uint64_t period_ns)
{
    return (struct stream_settings){period_ns, .spells[KIND_CPU] = 1};
}

static void end_epoch(Replay *replay)
{
    Router *router = replay->host.router;
    router_begin_closing(router);
    drain_counts(&replay->host, router_take_closing_count, router->closing);
    RawEpoch *raw = router_finish_closing(router);
    builder_add(replay->builder, raw, &replay->sources, &replay->ledger);
    router_recycle(router, raw);
    replay->epochs++;
}

/* The drain looks up at least whenever the counts are half full. */
static void replay_samples(Replay *replay, uint64_t count)
{
    Host *host = &replay->host;
    for (uint64_t i = 0; i < count; i++) {
        take_sample(host);
        if (g_hash_table_size(host->counts) < replay->tables.budget.counts / 2)
            continue;
        drain_counts(host, router_take_count, host->router->open);
        if (router_is_crowded(host->router))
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
    host->programs = g_new(Code, g_strv_length(files));
    host->sent = g_new0(uint64_t, replay->tables.budget.sent_ids);
    host->counts = g_hash_table_new_full(hash_counted, same_counted, g_free, NULL);
    while (*++files)
        host->programs[host->program_count++] = code_open(*files, sampler);
    report_files(host);
    while (files_use_now(replay->tables.files).opening)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}
