#include <elf.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/units.h"
#include "capture/capture_private.h"

#define PATIENCE_NS (2 * NS_PER_S)
#define POLL_US 500

static void load_file_at(Capture *capture, const void *address)
{
    uint32_t id = sampler_introduce(capture->tables.sampler, address);
    drain_catch_up(capture->drain);
    int64_t deadline = monotonic_ns() + PATIENCE_NS;
    while (files_table(capture->tables.files, id) == TABLE_NOT_LOADED && monotonic_ns() < deadline)
        g_usleep(POLL_US);
}

void capture_prepare_for(Capture *capture, const char *program)
{
    load_file_at(capture, (const void *)getauxval(AT_BASE));
    load_file_at(capture, gnu_get_libc_version());

    g_auto(Fd) fd = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return;
    /* A script or a 32-bit program has no table. */
    static const char WANTED[] = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64};
    char start[sizeof(WANTED)];
    if (read(fd, start, sizeof(start)) == sizeof(start) && !memcmp(start, WANTED, sizeof(start)))
        load_file_at(capture, page);
    munmap(page, 1);
}
