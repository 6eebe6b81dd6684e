#include "capture/naming/kernel_names.h"

#define MAX_CACHED 16384
#define BYTES_PER_ADDRESS 40

struct KernelNames {
    Sampler *sampler;
    GHashTable *by_address;
    GStringChunk *texts;
};

KernelNames *kernel_names_new(Sampler *sampler)
{
    KernelNames *names = g_new0(KernelNames, 1);
    *names = (KernelNames){sampler, g_hash_table_new(NULL, NULL), g_string_chunk_new(4096)};
    return names;
}

void kernel_names_free(KernelNames *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->by_address);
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

static void learn(KernelNames *names, const struct kernel_code *codes, size_t count)
{
    KernelName answers[KERNEL_NAME_BATCH];
    sampler_name_kernel(names->sampler, codes, count, answers);
    for (size_t i = 0; i < count; i++) {
        const char *function = kernel_function(answers[i].text);
        g_hash_table_insert(names->by_address, GSIZE_TO_POINTER(codes[i].address),
                            function ? g_string_chunk_insert_const(names->texts, function) : NULL);
    }
}

void kernel_names_find(KernelNames *names, const uint64_t *addresses, size_t count,
                       const char **found)
{
    if (g_hash_table_size(names->by_address) > MAX_CACHED) {
        g_hash_table_remove_all(names->by_address);
        g_string_chunk_clear(names->texts);
    }

    struct kernel_code batch[KERNEL_NAME_BATCH];
    for (size_t i = 0, unknown = 0; i < count; i++) {
        if (!g_hash_table_contains(names->by_address, GSIZE_TO_POINTER(addresses[i])))
            batch[unknown++] = (struct kernel_code){.address = addresses[i]};
        if (unknown == KERNEL_NAME_BATCH || (unknown && i + 1 == count)) {
            learn(names, batch, unknown);
            unknown = 0;
        }
    }
    for (size_t i = 0; i < count; i++)
        found[i] = g_hash_table_lookup(names->by_address, GSIZE_TO_POINTER(addresses[i]));
}

size_t kernel_names_bytes(const KernelNames *names)
{
    return g_hash_table_size(names->by_address) * BYTES_PER_ADDRESS;
}
