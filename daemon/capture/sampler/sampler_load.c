#include <bpf/bpf.h>
#include <bpf/btf.h>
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
#include "capture/sampler/own_maps.h"
#include "capture/sampler/sampler_private.h"

#define SPARE_COUNT_ENTRIES 512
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

/* These take as long to verify as all the rest, and most hosts never need them. */
static void choose_programs(struct sampler_bpf *bpf, bool for_waits)
{
    for (struct bpf_program *one = NULL; (one = bpf_object__next_program(bpf->obj, one));) {
        bool is_for_waits = one == bpf->progs.on_switch || one == bpf->progs.on_resume ||
                            bpf_program__expected_attach_type(one) == BPF_TRACE_ITER;
        bpf_program__set_autoload(one, is_for_waits == for_waits);
    }
}

static bool fail_to_load(GError **error)
{
    return fail(
        error,
        "cannot load the BPF program: %s. See \"smolder check\", or set SMOLDER_DEBUG=1 for "
        "the kernel's reasons.",
        g_strerror(errno));
}

static bool load_waits(Sampler *sampler, GError **error)
{
    struct sampler_bpf *bpf = sampler_bpf__open();
    if (!bpf)
        return fail_to_load(error);
    choose_programs(bpf, true);
    memcpy(bpf->rodata, sampler->bpf->rodata, sizeof(*bpf->rodata));
    /* Linux 6.16 added it. */
    bpf_program__set_autoload(bpf->progs.on_resume,
                              libbpf_find_vmlinux_btf_id("sched_exit_tp", BPF_TRACE_RAW_TP) > 0);
    for (struct bpf_map *map = NULL, *shared = NULL; (map = bpf_object__next_map(bpf->obj, map));) {
        shared = bpf_object__next_map(sampler->bpf->obj, shared);
        if (map == bpf->maps.bss || !bpf_map__is_internal(map))
            bpf_map__reuse_fd(map, bpf_map__fd(shared));
    }
    if (sampler_bpf__load(bpf) == 0)
        sampler->waits = g_steal_pointer(&bpf);
    else
        fail_to_load(error);
    sampler_bpf__destroy(bpf);
    return sampler->waits;
}

bool sampler_load_waits(Sampler *sampler, GError **error)
{
    if (sampler->waits)
        return true;
    g_auto(Lease) work = {ACCOUNT_WORK, 0};
    size_t bytes = MIN(LOADING_BYTES, memory_floor(ACCOUNT_WORK));
    if (!lease_await(&work, bytes, bytes, LOADING_PATIENCE_NS))
        return memory_fail_as_busy(error);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler->lock);
    return sampler->waits || load_waits(sampler, error);
}

size_t sampler_loader_bytes(const Sampler *sampler)
{
    return sampler->object_bytes * (sampler->waits ? 2 : 1);
}

static void configure(Sampler *sampler, const CaptureOptions *options, const Budget *budget)
{
    struct sampler_bpf *bpf = sampler->bpf;
    bpf->rodata->hash_seed = (uint64_t)g_random_int() << 32 | g_random_int();
    bpf->rodata->ring_bytes = budget->ring;
    bpf->rodata->keys_before_waking = MAX(8, budget->counts / 2 / sysconf(_SC_NPROCESSORS_ONLN));
    bpf->rodata->max_depth = budget->depth;
    bpf->rodata->page_shift = g_bit_storage(sysconf(_SC_PAGESIZE)) - 1;
    bpf->rodata->sent_mask = budget->sent_ids - 1;
    struct stat cgroup;
    if (options->cgroup && stat(options->cgroup, &cgroup) == 0)
        bpf->rodata->watched_cgroup_id = cgroup.st_ino;
    bpf->bss->generation = GENERATION(FIRST_EPOCH, 0);

    sampler->slab_count = ROW_SLABS_FOR(budget->row_pool / 16);
    size_t fd_bytes = sampler->slab_count * sizeof(int);
    sampler->slab_fds = memset(g_malloc(fd_bytes), -1, fd_bytes);
    bpf_map__set_max_entries(bpf->maps.row_pool, sampler->slab_count);
    bpf_map__set_max_entries(bpf->maps.ring, budget->ring);
    bpf_map__set_max_entries(bpf->maps.sent, budget->sent_ids);
    bpf_map__set_max_entries(bpf->maps.files, budget->known_files);
    bpf_map__set_max_entries(bpf->maps.code_watches, budget->jit_processes);
    bpf_map__set_max_entries(bpf->maps.verdicts, budget->verdicts);

    choose_programs(bpf, false);
    /* A kernel built without modules has no such tracepoint. */
    bpf_program__set_autoload(bpf->progs.on_module_load, access("/proc/modules", F_OK) == 0);
}

static bool add_count_maps(Sampler *sampler, const Budget *budget, GError **error)
{
    /* Each update of the outer map waits for the running programs, but a batch does so once. */
    uint32_t indexes[COUNT_MAPS], count = COUNT_MAPS;
    for (uint32_t i = 0; i < COUNT_MAPS; i++) {
        unsigned entries = i < SPARE_COUNTS ? budget->counts : SPARE_COUNT_ENTRIES;
        indexes[i] = i;
        sampler->count_fds[i] =
            bpf_map_create(BPF_MAP_TYPE_HASH, "counts", sizeof(struct count_key),
                           sizeof(struct count), entries, NULL);
        if (sampler->count_fds[i] < 0)
            return fail_errno(error, "cannot make a BPF map of %u counts", entries);
    }
    return bpf_map_update_batch(bpf_map__fd(sampler->bpf->maps.count_maps), indexes,
                                sampler->count_fds, &count, NULL) == 0 ||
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
        g_autofree char *mount = cgroup_mount_point();
        return fail(error, "%s is not a folder of the cgroup v2 mount, which is %s.", folder,
                    mount ?: "missing on this host");
    }
    uint32_t zero = 0;
    return bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.watched_cgroup), &zero, &fd, 0) ==
               0 ||
           fail_errno(error, "cannot watch the cgroup %s", folder);
}

/* The sampler reads a structure that is private to the kernel, and that a new one might change. */
static bool check_mapping_lookup(Sampler *sampler, GError **error)
{
    g_autoptr(GArray) mappings = own_maps_read(error);
    if (!mappings)
        return false;

    struct query *query = &sampler->bpf->bss->query;
    for (guint i = 0; i < mappings->len; i++) {
        const OwnMapping *own = &g_array_index(mappings, OwnMapping, i);
        query->address = own->end - 1;
        if (own->is_file_code &&
            !(sampler_run(sampler->bpf->progs.describe_own_mapping) &&
              query->mapping.start == own->start && query->mapping.end == own->end &&
              query->mapping.bias == own->start - own->offset))
            return fail(error,
                        "this kernel keeps a process's mappings in a way that smolder does "
                        "not know. Look for a newer smolder, or report the kernel's version.");
    }
    return true;
}

Sampler *sampler_new(const CaptureOptions *options, const Budget *budget, GError **error)
{
    libbpf_set_print(log_libbpf);
    g_autoptr(Sampler) sampler = g_new0(Sampler, 1);
    memset(sampler->count_fds, -1, sizeof(sampler->count_fds));
    sampler->cpus = libbpf_num_possible_cpus();
    size_t heap_bytes = pages_heap_bytes();
    struct sampler_bpf *bpf = sampler->bpf = sampler_bpf__open();
    if (bpf)
        configure(sampler, options, budget);
    if (!bpf || sampler_bpf__load(bpf) < 0) {
        fail_to_load(error);
        return NULL;
    }
    sampler->object_bytes = MAX(pages_heap_bytes(), heap_bytes) - heap_bytes;

    if (!sampler_run(bpf->progs.learn_host)) {
        fail_errno(error, "cannot run a BPF program");
        return NULL;
    }
    if (!add_count_maps(sampler, budget, error) || !open_ring(sampler, error) ||
        (options->cgroup && !watch_cgroup(sampler, options->cgroup, error)) ||
        !check_mapping_lookup(sampler, error) ||
        !sampler_attach(bpf->progs.on_task_exit, &bpf->links.on_task_exit, true, error) ||
        !sampler_attach(bpf->progs.on_address_space_end, &bpf->links.on_address_space_end, true,
                        error) ||
        !sampler_attach(bpf->progs.on_module_load, &bpf->links.on_module_load,
                        bpf_program__autoload(bpf->progs.on_module_load), error))
        return NULL;
    return g_steal_pointer(&sampler);
}

void sampler_free(Sampler *sampler)
{
    if (!sampler)
        return;
    ring_buffer__free(sampler->ring);
    sampler_close_slabs(sampler);
    for (int i = 0; i < COUNT_MAPS; i++)
        if (sampler->count_fds[i] >= 0)
            close(sampler->count_fds[i]);
    sampler_bpf__destroy(sampler->waits);
    sampler_bpf__destroy(sampler->bpf);
    g_free(sampler);
}
