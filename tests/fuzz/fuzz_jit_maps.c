// Covers: daemon/capture/runtimes/perf_map/[cert]*.c
/* The input is read as a perf map and as a jitdump file: half written, whole, and overwritten with
 * its second half. */
#include <sys/mman.h>

#include "base/fd.h"
#include "base/units.h"
#include "capture/runtimes/perf_map/code_map.h"
#include "capture/runtimes/perf_map/tidy.h"

static const uint64_t ADDRESSES[] = {0, 0x1000, 0x1008, 0x2000, 0x3000};
#define COUNT G_N_ELEMENTS(ADDRESSES)

static void check_index(const CodeIndex *index, size_t max_bytes)
{
    g_assert(code_index_bytes(index) <= max_bytes);
    for (size_t i = 1; i < index->count; i++)
        g_assert(code_entry_end(&index->entries[i - 1]) <= index->entries[i].start);
}

static void ask(CodeMap *map, const CodeFile *file, uint32_t epoch, size_t max_bytes)
{
    CodeLimits limits = {max_bytes, max_bytes + KIB, INT64_MAX};
    if (!code_map_look(map, file, limits, NULL))
        return;
    code_map_begin_epoch(map, epoch);
    SampledAddress sampled[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        sampled[i] = (SampledAddress){ADDRESSES[i], STRETCH_ALL};
    g_autoptr(Tenancy) tenancy = code_map_answer(map, file, sampled, COUNT, limits, NULL);
    Stretch now = calendar_place(&map->calendar, calendar_last_look(&map->calendar));
    for (size_t i = 0; tenancy && i < COUNT; i++) {
        uint32_t number = tenancy_find(tenancy, ADDRESSES[i], now);
        g_auto(TidyName) name = tidy_name(number ? tenancy_name(tenancy, number) : "");
        g_assert(name.function);
    }
    for (guint i = 0; i < map->editions->len; i++)
        check_index(&g_array_index(map->editions, Edition, i).index, max_bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t max_bytes = size % 2 ? MIB : 512, half = size / 2;
    for (JitFormat format = 0; format < JIT_FORMAT_COUNT; format++) {
        g_auto(Fd) fd = memfd_create("map", 0);
        /* The file stands in for the process's memory too. */
        CodeFile file = {format, fd, .memory_fd = fd};
        CodeMap map = {.calendar.is_snapshot = size % 3 == 0};
        g_assert(write(fd, data, half) >= 0);
        ask(&map, &file, 1, max_bytes);
        g_assert(write(fd, data + half, size - half) >= 0);
        ask(&map, &file, 3, max_bytes);
        g_assert(pwrite(fd, data + half, size - half, 0) >= 0);
        ask(&map, &file, 5, max_bytes);
        code_map_clear(&map);
    }
    return 0;
}
