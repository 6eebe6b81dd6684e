/* The addresses of the kernel's symbols, and the names of its addresses. */
#include <bpf/bpf.h>
#include <stdio.h>

#include "base/fd.h"
#include "capture/sampler/sampler_private.h"

/* KSYM_SYMBOL_LEN, rounded up. */
#define MAX_LINE_BYTES 768

/* A line is "ADDRESS TYPE NAME". The addresses are 0 where the kernel hides them. */
static void search_kallsyms(const char *const *names, size_t count, uint64_t *addresses)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    char line[MAX_LINE_BYTES];
    while (file && fgets(line, sizeof(line), file)) {
        const char *name = strrchr(g_strchomp(line), ' ') ?: " ";
        for (size_t i = 0; i < count; i++)
            if (g_str_equal(name + 1, names[i]))
                addresses[i] = g_ascii_strtoull(line, NULL, 16);
    }
    if (file)
        fclose(file);
}

void sampler_find_symbols(Sampler *sampler, const char *const *names, size_t count,
                          uint64_t *addresses)
{
    memset(addresses, 0, count * sizeof(*addresses));
    if (!(sampler->features & FEATURE_SYMBOL_LOOKUP)) {
        search_kallsyms(names, count, addresses);
        return;
    }
    struct query *query = &sampler->bpf->bss->query;
    for (size_t i = 0; i < count; i++) {
        g_strlcpy(query->symbol, names[i], sizeof(query->symbol));
        if (sampler_run(sampler->bpf->progs.look_up_symbol))
            addresses[i] = query->address;
    }
}

/* "function+0x1f/0x80 [module]" */
static void parse_name(const char *line, KernelName *name)
{
    const char *place = strchr(line, '+');
    if (!place)
        return;
    char *rest;
    name->offset = g_ascii_strtoull(place + 1, &rest, 16) - 1;
    name->size = g_ascii_strtoull(rest + (*rest == '/'), &rest, 16);
    g_snprintf(name->text, sizeof(name->text), "%.*s%s", (int)(place - line), line, rest);
}

void sampler_name_kernel(Sampler *sampler, const struct kernel_code *codes, size_t count,
                         KernelName *names)
{
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&sampler->naming_lock);
    struct query *query = &sampler->bpf->bss->query;
    memset(query->to_name, 0, sizeof(query->to_name));
    memcpy(query->to_name, codes, count * sizeof(*codes));

    g_autofree char *text = g_malloc0(count * MAX_LINE_BYTES + 1);
    g_auto(Fd) answer = bpf_iter_create(bpf_link__fd(sampler->bpf->links.name_kernel_code));
    if (read(answer, text, count * MAX_LINE_BYTES) < 0)
        g_debug("cannot name the kernel's addresses: %s", g_strerror(errno));
    char *rest = text;
    for (size_t i = 0; i < count; i++) {
        names[i] = (KernelName){0};
        parse_name(strsep(&rest, "\n") ?: "", &names[i]);
    }
}

uint64_t sampler_kernel_text(Sampler *sampler)
{
    return sampler->bpf->bss->kernel.text_start;
}
