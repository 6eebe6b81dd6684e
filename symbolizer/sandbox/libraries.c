#include "symbolizer/sandbox/libraries.h"

#include <glib.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* libcurl, libmicrohttpd, and the largest of those that they bring. Relocating them has dirtied
 * half of an idle child's memory. */
static bool is_for_the_network(const char *path)
{
    static const char *const NAMES[] = {
        "/libcrypto.",  "/libcurl.", "/libgnutls.",     "/libgssapi_krb5.",
        "/libkrb5.",    "/libldap",  "/libmicrohttpd.", "/libnghttp2.",
        "/libp11-kit.", "/libssh",   "/libssl.",        "/libunistring.",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        if (g_str_has_prefix(strrchr(path, '/') ?: "", NAMES[i]))
            return true;
    return false;
}

typedef struct {
    uintptr_t start, end;
} Pages;

static Pages pages_of(const struct dl_phdr_info *object, const ElfW(Phdr) * segment)
{
    uintptr_t mask = getpagesize() - 1, start = object->dlpi_addr + segment->p_vaddr;
    return (Pages){start & ~mask, (start + segment->p_memsz + mask) & ~mask};
}

static void release(uintptr_t start, uintptr_t end)
{
    if (start < end)
        madvise((void *)start, end - start, MADV_DONTNEED);
}

/* Code comes back when it is used, but data would come back without its relocations. The dynamic
 * section stays, since the loader reads that of every library to bind a function. */
static int release_library(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size,
                           G_GNUC_UNUSED void *context)
{
    const ElfW(Phdr) *segments = object->dlpi_phdr, *end = segments + object->dlpi_phnum;
    Pages dynamic = {0};
    for (const ElfW(Phdr) *segment = segments; segment < end; segment++)
        if (segment->p_type == PT_DYNAMIC)
            dynamic = pages_of(object, segment);

    for (const ElfW(Phdr) *segment = segments; segment < end; segment++) {
        if (segment->p_type != PT_LOAD ||
            (segment->p_flags & PF_W && !is_for_the_network(object->dlpi_name)))
            continue;
        Pages pages = pages_of(object, segment);
        release(pages.start, MIN(pages.end, dynamic.start));
        release(MAX(pages.start, dynamic.end), pages.end);
    }
    return 0;
}

void libraries_release(void)
{
    dl_iterate_phdr(release_library, NULL);
}
