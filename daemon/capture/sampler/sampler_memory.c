/* How much memory the sampler's maps take. */
#include <bpf/bpf.h>

#include "capture/sampler/sampler_private.h"

/* Before Linux 6.4 the kernel's figure leaves out the ring's pages and each CPU's copies. */
size_t sampler_bytes_of_map(const Sampler *sampler, int fd)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fdinfo/%d", fd), *text = NULL;
    const char *line = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, "memlock:") : 0;
    size_t bytes = line ? g_ascii_strtoull(line + strlen("memlock:"), NULL, 10) : 0;

    struct bpf_map_info info = {0};
    uint32_t size = sizeof(info);
    bpf_obj_get_info_by_fd(fd, &info, &size);
    if (info.type == BPF_MAP_TYPE_PERCPU_ARRAY)
        return MAX(bytes, (size_t)info.value_size * info.max_entries * sampler->cpus);
    return info.type == BPF_MAP_TYPE_RINGBUF ? MAX(bytes, info.max_entries) : bytes;
}

void sampler_visit_maps_of(const Sampler *sampler, const struct sampler_bpf *bpf, Part part,
                           MapVisitor visit, void *context)
{
    for (struct bpf_map *map = NULL; bpf && (map = bpf_object__next_map(bpf->obj, map));)
        if (bpf_map__autocreate(map) && sampler_part_of(bpf_map__name(map)) == part)
            visit(bpf_map__name(map), sampler_bytes_of_map(sampler, bpf_map__fd(map)), context);
}

void sampler_visit_maps(Sampler *sampler, MapVisitor visit, void *context)
{
    for (Part part = 0; part < PART_COUNT; part++)
        sampler_visit_maps_of(sampler, part == PART_CORE ? sampler->bpf : sampler->parts[part],
                              part, visit, context);
    for (int i = 0; i < COUNT_MAPS; i++)
        visit("counts", sampler_bytes_of_map(sampler, sampler->count_fds[i]), context);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        visit("open_events", sampler->tables[stream].bytes, context);
    visit("row_pool", sampler->slab_bytes, context);
}

void sampler_add_bytes(const char *name G_GNUC_UNUSED, size_t bytes, void *sum)
{
    *(size_t *)sum += bytes;
}

size_t sampler_map_bytes(Sampler *sampler)
{
    size_t bytes = 0;
    sampler_visit_maps(sampler, sampler_add_bytes, &bytes);
    return bytes;
}
