/* The sampler's side of uprobes. */
#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "capture/sampler/probe_link.h"
#include "capture/sampler/sampler_private.h"

GArray *sampler_list_processes(Sampler *sampler)
{
    g_auto(Fd) tasks = sampler_open_iterator(sampler->parts[PART_PROBES]->progs.probes_list);
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct listed_process));
    struct listed_process some[64];
    for (ssize_t size; (size = read(tasks, some, sizeof(some)));) {
        if (size > 0)
            g_array_append_vals(list, some, size / sizeof(*some));
        else if (errno != EAGAIN && errno != EINTR)
            return NULL;
    }
    return g_steal_pointer(&list);
}

void sampler_clear_sites(Sampler *sampler)
{
    int sites = bpf_map__fd(sampler->parts[PART_PROBES]->maps.probes_sites);
    for (struct site_key key; bpf_map_get_next_key(sites, NULL, &key) == 0;)
        bpf_map_delete_elem(sites, &key);
}

bool sampler_add_site(Sampler *sampler, const struct file_key *file, ProbeSite site)
{
    int sites = bpf_map__fd(sampler->parts[PART_PROBES]->maps.probes_sites);
    struct site_key key = {file->device, file->inode, file->size, site.offset};
    uint32_t before = 0;
    bpf_map_lookup_elem(sites, &key, &before);
    if (bpf_map_update_elem(sites, &key, &(uint32_t){before | site.site % (1u << SITE_BITS)}, 0) <
        0)
        return false;
    __atomic_add_fetch(&sampler->bpf->bss->sites_version, 1, __ATOMIC_SEQ_CST);
    return true;
}

struct vanished_call sampler_take_vanished_call(Sampler *sampler)
{
    struct vanished_call *all = sampler->bpf->bss->vanished_calls, call = {0};
    for (size_t i = 0; i < VANISHED_CALLS && !call.pid; i++)
        call = (struct vanished_call){__atomic_exchange_n(&all[i].pid, 0, __ATOMIC_SEQ_CST),
                                      all[i].return_address};
    return call;
}

void sampler_set_trap_costs(Sampler *sampler, const uint64_t *ns)
{
    memcpy(sampler->bpf->bss->trap_ns, ns, sizeof(sampler->bpf->bss->trap_ns));
}

GArray *sampler_probe_costs(Sampler *sampler)
{
    GArray *cpus =
        g_array_set_size(g_array_new(false, true, sizeof(struct probe_costs)), sampler->cpus);
    bpf_map_lookup_elem(bpf_map__fd(sampler->parts[PART_PROBES]->maps.probes_costs), &(uint32_t){0},
                        cpus->data);
    return cpus;
}

bool sampler_links_many_probes(const Sampler *sampler)
{
    return sampler->features & FEATURE_MANY_PROBES;
}

int sampler_link_probes(Sampler *sampler, PerfEvents *events, int pid, int file,
                        const uint64_t *offsets, size_t count)
{
    int program = bpf_program__fd(sampler->parts[PART_PROBES]->progs.probes_hit);
    if (sampler_links_many_probes(sampler))
        return probe_link_create(program, pid, file, offsets, count);
    /* The program runs though the event stays disabled, and for all the threads of the process. */
    g_auto(Fd) event = perf_events_open_probe(events, pid, file, *offsets);
    return event >= 0 && ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0 ? g_steal_fd(&event)
                                                                            : -1;
}
