/* bench_rows FILE: the time and memory that a file's unwind table takes to build, beside what libdw
 * takes to visit the same rows. Each runs in a process of its own, on a warm page cache. */
#include <elfutils/libdw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "symbolizer/unwind/image.h"
#include "tests/unit/unwind_rig.h"

#define RUNS 5

static size_t build_rows(Elf *elf)
{
    g_autoptr(GBytes) table = rig_build(elf);
    const struct unwind_header *header = g_bytes_get_data(table, NULL);
    return ((const uint32_t *)(header + 1))[header->page_count];
}

static size_t visit_with_libdw(Elf *elf)
{
    Image image;
    g_assert_true(image_init(&image, elf));
    Region text = image_section(&image, ".text");
    Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
    size_t rows = 0;
    for (Dwarf_Addr at = text.address; at < region_end(&text);) {
        Dwarf_Frame *frame;
        if (dwarf_cfi_addrframe(cfi, at, &frame) != 0) {
            at = (at | 15) + 1; /* padding */
            continue;
        }
        dwarf_frame_info(frame, NULL, &at, NULL);
        free(frame);
        rows++;
    }
    return rows;
}

/* The peak counts the pages of the file that were read, too. */
static double peak_megabytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024 / 1e6;
}

static void measure(const char *name, size_t (*work)(Elf *), const char *path)
{
    fflush(stdout);
    if (fork()) {
        wait(NULL);
        return;
    }
    double megabytes = peak_megabytes();
    int64_t start = g_get_monotonic_time();
    size_t rows = work(rig_open(path));
    printf("%-8s %8zu rows %7.0f ms %6.1f MB\n", name, rows,
           (double)(g_get_monotonic_time() - start) / 1e3, peak_megabytes() - megabytes);
    exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: bench_rows FILE\n", stderr);
        return 2;
    }
    for (int run = 0; run < RUNS; run++) {
        measure("smolder", build_rows, argv[1]);
        measure("libdw", visit_with_libdw, argv[1]);
    }
    return 0;
}
