#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/lease.h"
#include "base/pages.h"
#include "base/units.h"
#include "capture/sampler/probe_link.h"
#include "capture/sampler/sampler_private.h"
#include "targets/cgroups.h"

#include "sampler_old.skel.h"

#define SPARE_COUNT_ENTRIES 512
/* A runtime's table of tasks has room for one in so many of the threads. */
#define RUNTIME_SHARE 8
/* While it loads programs, libbpf holds the kernel's types twice over. */
#define LOADING_BYTES (16 * MIB)
#define LOADING_PATIENCE_NS (20 * NS_PER_S)

static int log_libbpf(enum libbpf_print_level level, const char *format, va_list args)
{
    if (level != LIBBPF_WARN)
        return 0;
    g_autofree char *text = g_strdup_vprintf(format, args);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **line = lines; *line; line++)
        g_debug("%s", *line);
    return 0;
}

Part sampler_part_of(const char *name)
{
    static const char *const PREFIXES[PART_COUNT] = {
        [PART_OFF_CPU] = "off_cpu_",
        [PART_SLEEPERS] = "sleepers_",
        [PART_MEMORY] = "memory_",
        [PART_PROBES] = "probes_",
    };
    for (Part part = PART_CORE + 1; part < PART_COUNT; part++)
        if (g_str_has_prefix(name, PREFIXES[part]))
            return part;
    return PART_CORE;
}

static void choose_programs(struct sampler_bpf *bpf, Part part, uint32_t has)
{
    bpf_program__set_autoload(bpf->progs.look_up_symbol, has & FEATURE_SYMBOL_LOOKUP);
    bpf_program__set_autoload(bpf->progs.on_module_load, has & FEATURE_MODULES);
    bpf_program__set_autoload(bpf->progs.on_address_space_end, has & FEATURE_EXIT_MMAP);
    bpf_program__set_autoload(bpf->progs.on_task_free, !(has & FEATURE_TASK_STORAGE));
    bpf_program__set_autoload(bpf->progs.off_cpu_free, !(has & FEATURE_TASK_STORAGE));
    bpf_program__set_autoload(bpf->progs.off_cpu_resume, has & FEATURE_RESUME);
    if (has & FEATURE_MANY_PROBES)
        bpf_program__set_expected_attach_type(bpf->progs.probes_hit, PROBE_LINK_TYPE);

    for (struct bpf_program *one = NULL; (one = bpf_object__next_program(bpf->obj, one));)
        if (sampler_part_of(bpf_program__name(one)) != part)
            bpf_program__set_autoload(one, false);
}

static void replace_task_storage(struct bpf_map *map, unsigned entries)
{
    bpf_map__set_type(map, BPF_MAP_TYPE_HASH);
    bpf_map__set_map_flags(map, 0);
    bpf_map__set_key_size(map, sizeof(uint64_t));
    bpf_map__set_max_entries(map, entries);
}

/* A part makes its own maps, and shares those of the parts that are loaded. */
static void choose_maps(struct sampler_bpf *bpf, Part part, const Sampler *sampler)
{
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(bpf->obj, map));) {
        Part owner = sampler_part_of(bpf_map__name(map));
        const struct sampler_bpf *maker = owner == PART_CORE ? sampler->bpf : sampler->parts[owner];
        if (owner != part && !maker)
            bpf_map__set_autocreate(map, false);
        else if (owner != part && (map == bpf->maps.bss || !bpf_map__is_internal(map)))
            bpf_map__reuse_fd(map, bpf_object__find_map_fd_by_name(maker->obj, bpf_map__name(map)));
        else if (bpf_map__type(map) == BPF_MAP_TYPE_TASK_STORAGE &&
                 !(sampler->features & FEATURE_TASK_STORAGE))
            replace_task_storage(
                map, sampler->budget.threads /
                         (owner == PART_CORE && map != bpf->maps.notes ? RUNTIME_SHARE : 1));
    }
}

static void configure(struct sampler_bpf *bpf, const Sampler *sampler)
{
    const Budget *budget = &sampler->budget;
    bpf->rodata->features = sampler->features;
    bpf->rodata->takes_shortcuts = !g_getenv("SMOLDER_REFERENCE");
    bpf->rodata->cgroup_hierarchy = sampler->hierarchy;
    bpf->rodata->hash_seed = (uint64_t)g_random_int() << 32 | g_random_int();
    bpf->rodata->ring_bytes = budget->ring;
    bpf->rodata->keys_before_waking = MAX(8, budget->counts / 2 / sysconf(_SC_NPROCESSORS_ONLN));
    bpf->rodata->max_depth = budget->depth;
    bpf->rodata->page_shift = g_bit_storage(sysconf(_SC_PAGESIZE)) - 1;
    bpf->rodata->sent_mask = budget->sent_ids - 1;
    bpf->rodata->watched_cgroup_id = sampler->cgroup_id;
    bpf->bss->generation = GENERATION(FIRST_EPOCH, 0);

    bpf_map__set_max_entries(bpf->maps.row_pool, sampler->slab_count);
    bpf_map__set_max_entries(bpf->maps.ring, budget->ring);
    bpf_map__set_max_entries(bpf->maps.sent, budget->sent_ids);
    bpf_map__set_max_entries(bpf->maps.files, budget->known_files);
    bpf_map__set_max_entries(bpf->maps.code_watches, budget->jit_processes);
    bpf_map__set_max_entries(bpf->maps.verdicts, budget->verdicts);
}

/* Both objects have the same programs, maps and variables, so one header serves for both. */
static struct sampler_bpf *open_object(uint32_t features)
{
    if (features_allow_new_dialect(features))
        return sampler_bpf__open();
    struct sampler_bpf *bpf = calloc(1, sizeof(*bpf));
    if (bpf && sampler_bpf__create_skeleton(bpf) == 0) {
        bpf->skeleton->data = (void *)sampler_old_bpf__elf_bytes(&bpf->skeleton->data_sz);
        if (bpf_object__open_skeleton(bpf->skeleton, NULL) == 0)
            return bpf;
    }
    sampler_bpf__destroy(bpf);
    return NULL;
}

/* Sets errno on failure. */
static struct sampler_bpf *try_to_load(Sampler *sampler, Part part, uint32_t runtimes)
{
    struct sampler_bpf *bpf = open_object(sampler->features);
    if (!bpf)
        return NULL;
    if (sampler->bpf)
        memcpy(bpf->rodata, sampler->bpf->rodata, sizeof(*bpf->rodata));
    else
        configure(bpf, sampler);
    bpf->rodata->runtimes_on = runtimes;
    bpf->rodata->walks_sleepers = part == PART_SLEEPERS;
    choose_programs(bpf, part, sampler->features);
    choose_maps(bpf, part, sampler);
    int status = sampler_bpf__load(bpf);
    if (status < 0)
        g_clear_pointer(&bpf, sampler_bpf__destroy);
    errno = -status;
    return bpf;
}

static bool can_load(Sampler *sampler, Part part, uint32_t runtimes)
{
    struct sampler_bpf *bpf = try_to_load(sampler, part, runtimes);
    if (bpf)
        sampler_bpf__destroy(bpf);
    return bpf != NULL;
}

/* A runtime that the kernel refuses costs only its own frames. */
static struct sampler_bpf *load(Sampler *sampler, Part part, GError **error)
{
    struct sampler_bpf *bpf = try_to_load(sampler, part, ~sampler->refused_runtimes);
    if (!bpf && can_load(sampler, part, 0)) {
        uint32_t accepted = 0;
        for (uint32_t bit = 1 << (RUNTIME_NONE + 1); bit < 1 << RUNTIME_COUNT; bit <<= 1)
            if (can_load(sampler, part, accepted | bit))
                accepted |= bit;
            else
                sampler->refused_runtimes |= bit;
        bpf = try_to_load(sampler, part, accepted);
    }
    if (!bpf)
        fail(error,
             "cannot load the BPF program: %s. See \"smolder check\", or set SMOLDER_DEBUG=1 for "
             "the kernel's reasons.",
             g_strerror(errno));
    return bpf;
}

static struct sampler_bpf *load_on_lease(Sampler *sampler, Part part, GError **error)
{
    g_auto(Lease) work = {ACCOUNT_WORK, 0};
    size_t bytes = MIN(LOADING_BYTES, memory_floor(ACCOUNT_WORK));
    if (lease_await(&work, bytes, bytes, LOADING_PATIENCE_NS))
        return load(sampler, part, error);
    memory_fail_as_busy(error);
    return NULL;
}

bool sampler_load_part(Sampler *sampler, Part part, GError **error)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler->loading_lock);
    if (sampler->parts[part])
        return true;
    struct sampler_bpf *bpf = load_on_lease(sampler, part, error);
    if (!bpf)
        return false;
    size_t bytes = sampler->part_maps.bytes;
    sampler_visit_maps_of(sampler, bpf, part, sampler_add_bytes, &bytes);
    if (!lease_await(&sampler->part_maps, bytes, bytes, LOADING_PATIENCE_NS)) {
        sampler_bpf__destroy(bpf);
        return memory_fail_as_busy(error);
    }
    sampler->parts[part] = bpf;
    return true;
}

size_t sampler_loader_bytes(const Sampler *sampler)
{
    size_t objects = 1;
    for (Part part = 0; part < PART_COUNT; part++)
        objects += sampler->parts[part] != NULL;
    return objects * sampler->object_bytes;
}

static bool add_count_maps(Sampler *sampler, const Budget *budget, GError **error)
{
    for (uint32_t i = 0; i < COUNT_MAPS; i++) {
        unsigned entries = i < SPARE_COUNTS ? budget->counts : SPARE_COUNT_ENTRIES;
        sampler->count_fds[i] =
            bpf_map_create(BPF_MAP_TYPE_HASH, "counts", sizeof(struct count_key),
                           sizeof(struct count), entries, NULL);
        if (sampler->count_fds[i] < 0)
            return fail_errno(error, "cannot make a BPF map of %u counts", entries);
    }
    return sampler_install_maps(sampler, sampler->bpf->maps.count_maps, 0, COUNT_MAPS,
                                sampler->count_fds) ||
           fail_errno(error, "cannot install the BPF count maps");
}

static bool open_ring(Sampler *sampler, GError **error)
{
    sampler->ring =
        ring_buffer__new(bpf_map__fd(sampler->bpf->maps.ring), sampler_take_message, sampler, NULL);
    return sampler->ring || fail_errno(error, "cannot map the BPF ring buffer");
}

static bool watch_cgroup(Sampler *sampler, const char *folder, GError **error)
{
    g_auto(Fd) fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs system;
    if (fd < 0 || fstatfs(fd, &system) < 0)
        return fail_errno(error, "cannot open the cgroup %s", folder);
    if (system.f_type != CGROUP2_SUPER_MAGIC) {
        Hierarchy unified = unified_hierarchy();
        return fail(error, "%s is not a folder of the cgroup v2 mount, which is %s.", folder,
                    *unified.mount ? unified.mount : "missing on this host");
    }
    uint32_t zero = 0;
    return bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.watched_cgroup), &zero, &fd, 0) ==
               0 ||
           fail_errno(error, "cannot watch the cgroup %s", folder);
}

static bool attach_hooks(struct sampler_bpf *bpf, GError **error)
{
#define ATTACH(name)                                                                               \
    sampler_attach(bpf->progs.name, &bpf->links.name, bpf_program__autoload(bpf->progs.name), error)
    return ATTACH(on_fork) && ATTACH(on_task_exit) && ATTACH(on_task_free) &&
           ATTACH(on_address_space_end) && ATTACH(on_module_load) && ATTACH(name_kernel_code);
}

Sampler *sampler_new(const char *cgroup, bool allow_unsafe_kernel, const Budget *budget,
                     GError **error)
{
    libbpf_set_print(log_libbpf);
    g_autoptr(Sampler) sampler = g_new0(Sampler, 1);
    memset(sampler->count_fds, -1, sizeof(sampler->count_fds));
    sampler->cpus = libbpf_num_possible_cpus();
    sampler->budget = *budget;
    Hierarchy hierarchy = naming_hierarchy(cgroup);
    sampler->hierarchy = hierarchy.number;
    sampler->has_cgroups = hierarchy.number || *hierarchy.mount;
    struct stat folder;
    if (cgroup && stat(cgroup, &folder) == 0)
        sampler->cgroup_id = folder.st_ino;
    sampler->slab_count = ROW_SLABS_FOR(budget->row_pool / 16);
    size_t fd_bytes = sampler->slab_count * sizeof(int);
    sampler->slab_fds = memset(g_malloc(fd_bytes), -1, fd_bytes);

    if (!features_probe(&sampler->features, error))
        return NULL;

    size_t heap_bytes = pages_heap_bytes();
    struct sampler_bpf *bpf = sampler->bpf = load(sampler, PART_CORE, error);
    if (!bpf)
        return NULL;
    sampler->object_bytes = MAX(pages_heap_bytes(), heap_bytes) - heap_bytes;

    if (!add_count_maps(sampler, budget, error) || !open_ring(sampler, error) ||
        (cgroup && !watch_cgroup(sampler, cgroup, error)) || !attach_hooks(bpf, error) ||
        !sampler_learn_host(sampler, allow_unsafe_kernel, error))
        return NULL;
    return g_steal_pointer(&sampler);
}

void sampler_free(Sampler *sampler)
{
    if (!sampler)
        return;
    ring_buffer__free(sampler->ring);
    sampler_close_slabs(sampler);
    for (enum stream stream = 0; stream < STREAM_COUNT; stream++)
        sampler_close_table(sampler, stream);
    for (int i = 0; i < COUNT_MAPS; i++)
        if (sampler->count_fds[i] >= 0)
            close(sampler->count_fds[i]);
    for (Part part = 0; part < PART_COUNT; part++)
        sampler_bpf__destroy(sampler->parts[part]);
    sampler_bpf__destroy(sampler->bpf);
    lease_end(&sampler->part_maps);
    g_free(sampler);
}
