/* The slabs of the row pool. Each is a BPF array of its own, so that the pool can grow and shrink.
 */
#include <bpf/bpf.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/pages.h"
#include "capture/sampler/sampler_private.h"

static void close_slab(Sampler *sampler, uint32_t slab)
{
    g_auto(Fd) fd = g_steal_fd(&sampler->slab_fds[slab]);
    if (fd >= 0)
        sampler->slab_bytes -= sampler_bytes_of_map(sampler, fd);
}

static bool make_slab(Sampler *sampler, uint32_t slab, void *memory)
{
    LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE);
    int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "row_slab", sizeof(uint32_t),
                            ROW_SLAB_BYTES / ROW_SLAB_UNITS, ROW_SLAB_UNITS, &options);
    sampler->slab_fds[slab] = fd;
    sampler->slab_bytes += fd < 0 ? 0 : sampler_bytes_of_map(sampler, fd);
    return fd >= 0 && mmap(memory, ROW_SLAB_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                           fd, 0) != MAP_FAILED;
}

bool sampler_add_slabs(Sampler *sampler, uint32_t first, uint32_t count, void *memory)
{
    uint32_t made = 0;
    while (made < count && make_slab(sampler, first + made, memory + made * ROW_SLAB_BYTES))
        made++;
    if (made == count && sampler_install_maps(sampler, sampler->bpf->maps.row_pool, first, count,
                                              sampler->slab_fds + first))
        return true;
    for (uint32_t slab = first; slab < first + count; slab++)
        sampler_remove_slab(sampler, slab);
    pages_renew(memory, count * ROW_SLAB_BYTES);
    return false;
}

void sampler_remove_slab(Sampler *sampler, uint32_t slab)
{
    bpf_map_delete_elem(bpf_map__fd(sampler->bpf->maps.row_pool), &slab);
    close_slab(sampler, slab);
}

void sampler_close_slabs(Sampler *sampler)
{
    for (uint32_t slab = 0; slab < sampler->slab_count; slab++)
        close_slab(sampler, slab);
    g_free(sampler->slab_fds);
}
