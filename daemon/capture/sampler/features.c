#include "capture/sampler/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "capture/sampler/probe_link.h"

#define LEAST_LOCKED_BYTES (64 * MIB)

static const GDebugKey NAMES[] = {
    {"loops", FEATURE_LOOPS},
    {"exchange", FEATURE_EXCHANGE},
    {"task-storage", FEATURE_TASK_STORAGE},
    {"task-registers", FEATURE_TASK_REGISTERS},
    {"snprintf", FEATURE_SNPRINTF},
    {"symbol-lookup", FEATURE_SYMBOL_LOOKUP},
    {"switch-state", FEATURE_SWITCH_STATE},
    {"batch-of-maps", FEATURE_BATCH_OF_MAPS},
    {"exit-mmap", FEATURE_EXIT_MMAP},
    {"many-probes", FEATURE_MANY_PROBES},
};

static bool may_call(enum bpf_prog_type caller, enum bpf_func_id helper)
{
    return libbpf_probe_bpf_helper(caller, helper, NULL) > 0;
}

/* Without a JIT for the instruction, as on arm64 before 5.18, the kernel refuses or interprets. */
static bool compiles_exchange(void)
{
    const struct bpf_insn code[] = {
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_0, -8, 0},
        {BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_10, BPF_REG_0, -8, BPF_XCHG},
        {.code = BPF_JMP | BPF_EXIT},
    };
    g_auto(Fd) fd =
        bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", code, G_N_ELEMENTS(code), NULL);
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);
    return fd >= 0 && bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.jited_prog_len;
}

static bool updates_maps_in_batches(void)
{
    g_auto(Fd) inner = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, 4, 4, 1, NULL);
    LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = inner);
    g_auto(Fd) outer = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, NULL, 4, 4, 1, &options);
    /* A lookup came with the update, and waits for nothing. */
    uint32_t none = 0;
    return bpf_map_lookup_batch(outer, NULL, NULL, NULL, NULL, &none, NULL) == 0;
}

/* With the tracepoint's own first one, or 0 if there is no such tracepoint. */
static int count_arguments(const struct btf *types, const char *tracepoint)
{
    g_autofree char *name = g_strconcat("btf_trace_", tracepoint, NULL);
    int id = btf__find_by_name_kind(types, name, BTF_KIND_TYPEDEF);
    if (id < 0)
        return 0;
    const struct btf_type *pointer = btf__type_by_id(types, btf__type_by_id(types, id)->type);
    return btf_vlen(btf__type_by_id(types, pointer->type));
}

static bool has_function(const struct btf *types, const char *name)
{
    return btf__find_by_name_kind(types, name, BTF_KIND_FUNC) > 0;
}

static uint32_t probe(const struct btf *types)
{
    const enum bpf_prog_type tick = BPF_PROG_TYPE_PERF_EVENT;
    return FEATURE_LOOPS * may_call(tick, BPF_FUNC_loop) | FEATURE_EXCHANGE * compiles_exchange() |
           FEATURE_TASK_STORAGE * may_call(tick, BPF_FUNC_task_storage_get) |
           FEATURE_TASK_REGISTERS * may_call(tick, BPF_FUNC_task_pt_regs) |
           FEATURE_SNPRINTF * may_call(tick, BPF_FUNC_snprintf) |
           FEATURE_SYMBOL_LOOKUP * has_function(types, "bpf_kallsyms_lookup_name") |
           FEATURE_SWITCH_STATE * (count_arguments(types, "sched_switch") > 4) |
           FEATURE_BATCH_OF_MAPS * updates_maps_in_batches() |
           FEATURE_EXIT_MMAP * !!count_arguments(types, "exit_mmap") |
           FEATURE_MODULES * !!count_arguments(types, "module_load") |
           FEATURE_RESUME * !!count_arguments(types, "sched_exit_tp") |
           FEATURE_USER_PATH * has_function(types, "backing_file_user_path") |
           FEATURE_FOLIOS * (btf__find_by_name_kind(types, "folio", BTF_KIND_STRUCT) > 0);
}

static uint32_t unwanted(void)
{
    return g_parse_debug_string(g_getenv("SMOLDER_WITHOUT"), NAMES, G_N_ELEMENTS(NAMES));
}

bool features_link_many_probes(void)
{
    return !(unwanted() & FEATURE_MANY_PROBES) && probe_links_work();
}

bool features_allow_new_dialect(uint32_t features)
{
    return (features & NEW_DIALECT_FEATURES) == NEW_DIALECT_FEATURES;
}

/* Copies of stacks count as locked memory, and before Linux 5.11 so do maps and programs. */
static bool lift_locked_limit(bool counts_maps, GError **error)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(RLIMIT_MEMLOCK, &limit) < 0) {
        getrlimit(RLIMIT_MEMLOCK, &limit);
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_MEMLOCK, &limit);
    }
    return !counts_maps || limit.rlim_cur >= LEAST_LOCKED_BYTES ||
           fail(error,
                "this kernel counts BPF maps as locked memory, of which too little is allowed. "
                "Lift that limit, with \"ulimit -l unlimited\" or LimitMEMLOCK=infinity.");
}

static bool check_essentials(const struct btf *types, GError **error)
{
    if (!has_function(types, "bpf_prog_test_run_raw_tp"))
        return fail_as(error, ERROR_KERNEL,
                       "this kernel is too old: the sampler needs the BPF of Linux 5.10 or later.");
    return lift_locked_limit(has_function(types, "bpf_map_charge_init"), error);
}

typedef struct btf Btf;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Btf, btf__free)

bool features_probe(uint32_t *features, GError **error)
{
    g_autoptr(Btf) types = btf__load_vmlinux_btf();
    if (!types)
        return fail_errno(error, "cannot read the kernel's BTF");
    if (!check_essentials(types, error))
        return false;

    *features = (probe(types) & ~unwanted()) | FEATURE_MANY_PROBES * features_link_many_probes();
    if (!(*features & FEATURE_TASK_STORAGE))
        *features &= ~FEATURE_TASK_REGISTERS;
    if (!features_allow_new_dialect(*features))
        *features &= ~FEATURE_RESUME;
    return true;
}

char *features_describe_missing(uint32_t features)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        if (!(features & NAMES[i].value))
            g_string_append_printf(text, "%s%s", text->len ? "," : "", NAMES[i].key);
    return g_string_free(text, false);
}
