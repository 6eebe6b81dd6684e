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
#include "capture/sampler/sampler_private.h"
#include "profile/kinds.h"
#include "targets/targets.h"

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

/* KIND_CPU also for those that serve all kinds. */
static enum kind kind_of(const struct bpf_program *program)
{
    g_autofree char *name = g_strdelimit(g_strdup(bpf_program__name(program)), "_", '-');
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        if (KINDS[kind].flag && g_str_has_prefix(name, KINDS[kind].flag))
            return kind;
    return KIND_CPU;
}

static bool has_tracepoint(const struct bpf_program *program)
{
    const char *name = strchr(bpf_program__section_name(program), '/') + 1;
    return libbpf_find_vmlinux_btf_id(name, BPF_TRACE_RAW_TP) > 0;
}

static void choose_programs(struct sampler_bpf *bpf, enum kind kind)
{
    for (struct bpf_program *one = NULL; (one = bpf_object__next_program(bpf->obj, one));)
        bpf_program__set_autoload(one, kind_of(one) == kind &&
                                           (bpf_program__autoload(one) || has_tracepoint(one)));
    /* A kernel built without modules has no such tracepoint. */
    if (access("/proc/modules", F_OK) < 0)
        bpf_program__set_autoload(bpf->progs.on_module_load, false);
}

static void configure(struct sampler_bpf *bpf, const Sampler *sampler)
{
    const Budget *budget = &sampler->budget;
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

static void share_maps(struct sampler_bpf *bpf, const struct sampler_bpf *first)
{
    memcpy(bpf->rodata, first->rodata, sizeof(*bpf->rodata));
    for (struct bpf_map *map = NULL, *shared = NULL; (map = bpf_object__next_map(bpf->obj, map));) {
        shared = bpf_object__next_map(first->obj, shared);
        if (map == bpf->maps.bss || !bpf_map__is_internal(map))
            bpf_map__reuse_fd(map, bpf_map__fd(shared));
    }
}

/* Sets errno on failure. */
static struct sampler_bpf *try_to_load(Sampler *sampler, enum kind kind, uint32_t runtimes)
{
    struct sampler_bpf *bpf = sampler_bpf__open();
    if (!bpf)
        return NULL;
    if (sampler->bpf)
        share_maps(bpf, sampler->bpf);
    else
        configure(bpf, sampler);
    bpf->rodata->runtimes_on = runtimes;
    choose_programs(bpf, kind);
    int status = sampler_bpf__load(bpf);
    if (status < 0)
        g_clear_pointer(&bpf, sampler_bpf__destroy);
    errno = -status;
    return bpf;
}

static bool can_load(Sampler *sampler, enum kind kind, uint32_t runtimes)
{
    struct sampler_bpf *bpf = try_to_load(sampler, kind, runtimes);
    if (bpf)
        sampler_bpf__destroy(bpf);
    return bpf != NULL;
}

/* A runtime that the kernel refuses costs only its own frames. */
static struct sampler_bpf *load(Sampler *sampler, enum kind kind, GError **error)
{
    struct sampler_bpf *bpf = try_to_load(sampler, kind, ~sampler->refused_runtimes);
    if (!bpf && can_load(sampler, kind, 0)) {
        uint32_t accepted = 0;
        for (uint32_t bit = 1 << (RUNTIME_NONE + 1); bit < 1 << RUNTIME_COUNT; bit <<= 1)
            if (can_load(sampler, kind, accepted | bit))
                accepted |= bit;
            else
                sampler->refused_runtimes |= bit;
        bpf = try_to_load(sampler, kind, accepted);
    }
    if (!bpf)
        fail(error,
             "cannot load the BPF program: %s. See \"smolder check\", or set SMOLDER_DEBUG=1 for "
             "the kernel's reasons.",
             g_strerror(errno));
    return bpf;
}

bool sampler_load_kind(Sampler *sampler, enum kind kind, GError **error)
{
    if (sampler->kinds[kind])
        return true;
    g_auto(Lease) work = {ACCOUNT_WORK, 0};
    size_t bytes = MIN(LOADING_BYTES, memory_floor(ACCOUNT_WORK));
    if (!lease_await(&work, bytes, bytes, LOADING_PATIENCE_NS))
        return memory_fail_as_busy(error);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler->lock);
    if (!sampler->kinds[kind])
        sampler->kinds[kind] = load(sampler, kind, error);
    return sampler->kinds[kind] != NULL;
}

size_t sampler_loader_bytes(const Sampler *sampler)
{
    size_t objects = 1;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        objects += sampler->kinds[kind] != NULL;
    return objects * sampler->object_bytes;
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
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/self/maps", &text, NULL, error))
        return false;

    struct query *query = &sampler->bpf->bss->query;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        /* START-END rwxp OFFSET DEVICE INODE PATH */
        char *at = *line;
        uint64_t start = g_ascii_strtoull(at, &at, 16), end = g_ascii_strtoull(at + 1, &at, 16);
        query->address = end - 1;
        if (at[3] == 'x' && strchr(at, '/') &&
            !(sampler_run(sampler->bpf->progs.describe_own_mapping) &&
              query->mapping.start == start && query->mapping.end == end &&
              query->mapping.bias == start - g_ascii_strtoull(at + 5, NULL, 16)))
            return fail(error,
                        "this kernel keeps a process's mappings in a way that smolder does "
                        "not know. Look for a newer smolder, or report the kernel's version.");
    }
    return true;
}

Sampler *sampler_new(const char *cgroup, const Budget *budget, GError **error)
{
    libbpf_set_print(log_libbpf);
    g_autoptr(Sampler) sampler = g_new0(Sampler, 1);
    memset(sampler->count_fds, -1, sizeof(sampler->count_fds));
    sampler->cpus = libbpf_num_possible_cpus();
    sampler->budget = *budget;
    struct stat folder;
    if (cgroup && stat(cgroup, &folder) == 0)
        sampler->cgroup_id = folder.st_ino;
    sampler->slab_count = ROW_SLABS_FOR(budget->row_pool / 16);
    size_t fd_bytes = sampler->slab_count * sizeof(int);
    sampler->slab_fds = memset(g_malloc(fd_bytes), -1, fd_bytes);

    size_t heap_bytes = pages_heap_bytes();
    struct sampler_bpf *bpf = sampler->bpf = load(sampler, KIND_CPU, error);
    if (!bpf)
        return NULL;
    sampler->object_bytes = MAX(pages_heap_bytes(), heap_bytes) - heap_bytes;

    if (!sampler_run(bpf->progs.learn_host)) {
        fail_errno(error, "cannot run a BPF program");
        return NULL;
    }
    if (!add_count_maps(sampler, budget, error) || !open_ring(sampler, error) ||
        (cgroup && !watch_cgroup(sampler, cgroup, error)) ||
        !check_mapping_lookup(sampler, error) ||
        !sampler_attach(bpf->progs.on_fork, &bpf->links.on_fork, true, error) ||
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
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        sampler_bpf__destroy(sampler->kinds[kind]);
    sampler_bpf__destroy(sampler->bpf);
    g_free(sampler);
}
