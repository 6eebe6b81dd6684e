#include "capture/naming/kernel_names.h"

#include "symbolizer/bisect.h"

#define MAX_CACHED 16384

/* An answer tells the extent of its function, whose other addresses will be sampled too. */
typedef struct {
    uint64_t start, end;
    const char *name; /* or NULL */
} Function;

struct KernelNames {
    Sampler *sampler;
    GArray *functions; /* sorted */
    GStringChunk *texts;
    size_t text_bytes;
};

KernelNames *kernel_names_new(Sampler *sampler)
{
    KernelNames *names = g_new0(KernelNames, 1);
    *names = (KernelNames){sampler, g_array_new(false, false, sizeof(Function)),
                           g_string_chunk_new(4096), 0};
    return names;
}

void kernel_names_free(KernelNames *names)
{
    if (!names)
        return;
    g_array_unref(names->functions);
    g_string_chunk_free(names->texts);
    g_free(names);
}

const char *kernel_function(const char *answer)
{
    /* The padding before a function, where its first instructions may be patched in. */
    static const char PADDING[] = "__pfx_";
    if (!*answer || g_str_has_prefix(answer, "0x"))
        return NULL;
    return g_str_has_prefix(answer, PADDING) ? answer + strlen(PADDING) : answer;
}

static size_t functions_up_to(const KernelNames *names, uint64_t address)
{
    const GArray *functions = names->functions;
    return COUNT_WHILE(i, functions->len, g_array_index(functions, Function, i).start <= address);
}

static const Function *find_function(const KernelNames *names, uint64_t address)
{
    size_t next = functions_up_to(names, address);
    const Function *before = next ? &g_array_index(names->functions, Function, next - 1) : NULL;
    return before && address < before->end ? before : NULL;
}

static void learn(KernelNames *names, const struct kernel_code *codes, size_t count)
{
    KernelName answers[KERNEL_NAME_BATCH];
    sampler_name_kernel(names->sampler, codes, count, answers);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = codes[i].address, offset = answers[i].offset, size = answers[i].size;
        const char *name = kernel_function(answers[i].text);
        /* A question that has failed is asked again in the next window. */
        if (!*answers[i].text || find_function(names, address))
            continue;
        Function function = {address, address + 1, NULL};
        if (offset < size)
            function = (Function){address - offset, address - offset + size, NULL};
        function.name = name ? g_string_chunk_insert(names->texts, name) : NULL;
        names->text_bytes += name ? strlen(name) + 1 : 0;
        g_array_insert_val(names->functions, functions_up_to(names, function.start), function);
    }
}

void kernel_names_find(KernelNames *names, const uint64_t *addresses, size_t count,
                       const char **found)
{
    if (names->functions->len > MAX_CACHED) {
        g_array_set_size(names->functions, 0);
        g_string_chunk_clear(names->texts);
        names->text_bytes = 0;
    }

    struct kernel_code batch[KERNEL_NAME_BATCH];
    for (size_t i = 0, unknown = 0; i < count; i++) {
        if (!find_function(names, addresses[i]))
            batch[unknown++] = (struct kernel_code){.address = addresses[i]};
        if (unknown == KERNEL_NAME_BATCH || (unknown && i + 1 == count)) {
            learn(names, batch, unknown);
            unknown = 0;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const Function *function = find_function(names, addresses[i]);
        found[i] = function ? function->name : NULL;
    }
}

size_t kernel_names_bytes(const KernelNames *names)
{
    return names->functions->len * sizeof(Function) + names->text_bytes;
}
