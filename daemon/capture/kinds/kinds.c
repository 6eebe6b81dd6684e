#include "capture/kinds/kinds.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/units.h"
#include "capture/sampler/sampler_private.h"
#include "format/quantity.h"

#define EVENTS_AT_ONCE 256

/* The timers that drive it are each stream's own. */
static const KindDriver CPU_DRIVER = {0};
extern const KindDriver OFF_CPU_DRIVER, MEMORY_DRIVER, BLOCKS_DRIVER, CALLS_DRIVER;

const KindDriver *const KIND_DRIVERS[KIND_COUNT] = {
    [KIND_CPU] = &CPU_DRIVER,         [KIND_OFF_CPU] = &OFF_CPU_DRIVER,
    [KIND_RESIDENT] = &MEMORY_DRIVER, [KIND_FAULTED] = &MEMORY_DRIVER,
    [KIND_IN_USE] = &BLOCKS_DRIVER,   [KIND_ALLOCATED] = &BLOCKS_DRIVER,
    [KIND_SELF_TIME] = &CALLS_DRIVER, [KIND_CALLS] = &CALLS_DRIVER,
};

/* NULL unless the kind is the first that has this driver, and its programs are loaded. */
static const KindDriver *loaded_driver(const Sampler *sampler, enum kind kind)
{
    const KindDriver *driver = KIND_DRIVERS[kind];
    bool is_first = kind == 0 || driver != KIND_DRIVERS[kind - 1];
    return is_first && sampler->parts[driver->part] ? driver : NULL;
}

static bool is_on(const KindDriver *driver, const struct stream_settings *stream)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (KIND_DRIVERS[kind] == driver && stream->spells[kind])
            return true;
    return false;
}

/* A stream has at most one such. */
static const KindDriver *driver_with_table(const struct stream_settings *stream)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (stream->spells[kind] && KIND_DRIVERS[kind]->settle)
            return KIND_DRIVERS[kind];
    return NULL;
}

bool kinds_load(Sampler *sampler, const bool wanted[KIND_COUNT], bool adopts, GError **error)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        if (!wanted[kind] || !KINDS[kind].flag)
            continue;
        Part more = adopts ? KIND_DRIVERS[kind]->adopting_part : 0;
        if (!sampler_load_part(sampler, KIND_DRIVERS[kind]->part, error) ||
            (more && !sampler_load_part(sampler, more, error)))
            return false;
    }
    return true;
}

bool kinds_follow(Sampler *sampler, const struct stream_settings streams[STREAM_COUNT],
                  GError **error)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const KindDriver *driver = loaded_driver(sampler, kind);
        bool wanted[STREAM_COUNT] = {is_on(driver, &streams[0]), is_on(driver, &streams[1])};
        if (driver && driver->follow && !driver->follow(sampler, wanted, error))
            return false;
    }
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const KindDriver *driver = driver_with_table(&streams[stream]);
        if (!driver)
            sampler_close_table(sampler, stream);
        else if (!sampler_open_table(sampler, stream, driver->mean_bytes[stream], error))
            return false;
    }
    return true;
}

void kinds_adopt_running(Sampler *sampler, const bool wanted[KIND_COUNT], CatchUp catch_up)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (wanted[kind] && KIND_DRIVERS[kind]->adopt_running)
            KIND_DRIVERS[kind]->adopt_running(sampler, catch_up);
}

void kinds_stop_burst(Sampler *sampler, GString *remarks)
{
    struct open_table *table = &sampler->bpf->bss->open_tables[STREAM_BURST];
    if (!__atomic_exchange_n(&table->is_on, false, __ATOMIC_SEQ_CST))
        return;
    sampler_wait(sampler);
    if (table->moved_bytes)
        g_string_append_printf(remarks,
                               "The kernel has moved %s to other pages. That counts as resident, "
                               "even if it was given back later.\n",
                               quantity_rounded((double)table->moved_bytes, "bytes").text);
}

/* The sampler may end it at the same moment, and then counts it. One that stays gets an empty
 * count, which keeps its stacks. */
static void carry_out(Fate fate, const Settling *settling, const struct open_key *place,
                      struct count_key key, CatchUp catch_up)
{
    Sampler *sampler = settling->sampler;
    if (!fate.ends && key.kind != KIND_CPU)
        catch_up.take(&key, &(struct count){0}, catch_up.context);
    if (!fate.ends || bpf_map_delete_elem(sampler->tables[settling->stream].fd, place) < 0)
        return;
    struct open_table *table = &sampler->bpf->bss->open_tables[settling->stream];
    __atomic_sub_fetch(&table->samples, fate.is_sample, __ATOMIC_SEQ_CST);
    __atomic_sub_fetch(&table->samples_at[PLACE_CLASS(place->place)], fate.is_sample,
                       __ATOMIC_SEQ_CST);
    for (key.kind = 0; key.kind < KIND_COUNT; key.kind++)
        if (fate.kinds >> key.kind & 1)
            catch_up.take(&key, &fate.count, catch_up.context);
}

static void settle_table(Sampler *sampler, enum stream stream, const KindDriver *driver,
                         CatchUp catch_up)
{
    Settling settling = {sampler, stream, !sampler->bpf->bss->open_tables[stream].is_on,
                         .began_ns = monotonic_ns()};
    g_autoptr(GArray) processes =
        driver->part == PART_PROBES ? sampler_list_processes(sampler) : NULL;
    settling.processes = processes;
    struct open_key places[EVENTS_AT_ONCE];
    g_autofree struct open_event *events = g_new(struct open_event, EVENTS_AT_ONCE);
    uint32_t position = 0;
    for (int status = 0; status == 0;) {
        uint32_t count = EVENTS_AT_ONCE;
        status = bpf_map_lookup_batch(sampler->tables[stream].fd, &position, &position, places,
                                      events, &count, NULL);
        /* Their stacks may still be in the ring. */
        catch_up.call(catch_up.context);
        for (uint32_t i = 0; i < count && (status == 0 || status == -ENOENT); i++)
            carry_out(driver->settle(&settling, &places[i], &events[i]), &settling, &places[i],
                      events[i].key, catch_up);
    }
}

bool kinds_count_open(Sampler *sampler, CatchUp catch_up)
{
    bool any = false;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const KindDriver *driver = loaded_driver(sampler, kind);
        any |= driver && driver->count_open && driver->count_open(sampler, catch_up);
    }
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++) {
        const KindDriver *driver = driver_with_table(&sampler->bpf->bss->streams[stream]);
        if (driver)
            settle_table(sampler, stream, driver, catch_up);
        any |= driver != NULL;
    }
    return any;
}
