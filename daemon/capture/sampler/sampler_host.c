/* What the sampler learns of the kernel at start-up, and the checks that it may run there. */
#include "base/error.h"
#include "capture/sampler/host.h"
#include "capture/sampler/sampler_private.h"

/* The compiler may have moved the call to a function of its own, which lies nearby. */
#define USERCOPY_REACH 4096

#ifdef __aarch64__
#define IS_ARM64 true
#else
#define IS_ARM64 false
#endif

enum {
    TEXT_START,
    TEXT_END,
    CHECK_OBJECT,
    FIND_AREA,
    SYMBOL_COUNT
};
static const char *const SYMBOLS[] = {"_stext", "_etext", "__check_object_size", "find_vmap_area"};

static bool read_kernel(Sampler *sampler, uint64_t address, uint8_t *bytes, size_t size)
{
    struct query *query = &sampler->bpf->bss->query;
    for (size_t at = 0; at < size; at += KERNEL_READ_BYTES) {
        query->address = address + at;
        if (!sampler_run(sampler->bpf->progs.read_kernel))
            return false;
        memcpy(bytes + at, query->kernel_bytes, KERNEL_READ_BYTES);
    }
    return true;
}

/* The function around an offset, as far as the code has it. */
static MachineCode function_around(Sampler *sampler, const MachineCode *code, size_t at)
{
    KernelName name;
    sampler_name_kernel(sampler, &(struct kernel_code){.address = code->address + at}, 1, &name);
    size_t start = at - MIN(name.offset, at), end = MIN(at - name.offset + name.size, code->size);
    return (MachineCode){code->bytes + start, end - start, code->address + start, code->is_arm64};
}

static UsercopyCode inspect_usercopy(Sampler *sampler, const uint64_t symbols[SYMBOL_COUNT])
{
    uint8_t bytes[2 * USERCOPY_REACH];
    MachineCode code = {bytes, sizeof(bytes), symbols[CHECK_OBJECT] - USERCOPY_REACH, IS_ARM64};
    if (symbols[TEXT_START] && !symbols[CHECK_OBJECT])
        return USERCOPY_UNCHECKED;
    if (!symbols[TEXT_START] || !read_kernel(sampler, code.address, bytes, sizeof(bytes)))
        return USERCOPY_UNSEEN;
    size_t call = symbols[FIND_AREA] ? usercopy_find_call(&code, symbols[FIND_AREA]) : code.size;
    if (call == code.size)
        return USERCOPY_NO_CALL;
    MachineCode caller = function_around(sampler, &code, call);
    if (!caller.size)
        return USERCOPY_UNSEEN;
    return usercopy_reads_field(&caller, sampler->bpf->bss->kernel.pagefault_flag_at)
               ? USERCOPY_FIXED
               : USERCOPY_DEADLOCKS;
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
            return fail_as(error, ERROR_KERNEL,
                           "this kernel keeps a process's mappings in a way that smolder does "
                           "not know. Look for a newer smolder, or report the kernel's version.");
    }
    return true;
}

bool sampler_learn_host(Sampler *sampler, bool allow_unsafe_kernel, GError **error)
{
    struct sampler_bpf__bss *shared = sampler->bpf->bss;
    shared->query.address = (uintptr_t)__builtin_frame_address(0);
    if (!sampler_run(sampler->bpf->progs.learn_host))
        return fail_as(error, ERROR_KERNEL,
                       "this kernel keeps a thread's registers in a way that smolder does not "
                       "know. Look for a newer smolder, or report the kernel's version.");

    uint64_t symbols[SYMBOL_COUNT];
    sampler_find_symbols(sampler, SYMBOLS, SYMBOL_COUNT, symbols);
    shared->kernel.text_start = symbols[TEXT_START];
    shared->kernel.text_end = symbols[TEXT_END];
    sampler->usercopy = inspect_usercopy(sampler, symbols);
    Host host = host_inspect();
    return (allow_unsafe_kernel ||
            host_check_usercopy(&host, sampler->usercopy, sampler->features & FEATURE_FOLIOS,
                                error)) &&
           check_mapping_lookup(sampler, error);
}

char *sampler_describe_kernel(const Sampler *sampler)
{
    static const char *const USERCOPY[] = {
        [USERCOPY_UNSEEN] = "its code is hidden",
        [USERCOPY_UNCHECKED] = "its code has no usercopy checks",
        [USERCOPY_NO_CALL] = "its code shows no cause of the usercopy deadlock",
        [USERCOPY_FIXED] = "its code has the fix for the usercopy deadlock",
        [USERCOPY_DEADLOCKS] = "its code has the usercopy deadlock",
    };
    g_autofree char *missing = features_describe_missing(sampler->features);
    return g_strconcat(USERCOPY[sampler->usercopy], *missing ? "; does without " : "", missing,
                       NULL);
}
