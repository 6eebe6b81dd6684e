// Covers: daemon/capture/jit/records.c daemon/capture/jit/code_*.c daemon/capture/jit/tidy.c
/* The input is read as a perf map and as a jitdump file, first half written and then whole. */
#include <sys/mman.h>

#include "base/fd.h"
#include "capture/jit/code_map.h"
#include "capture/jit/tidy.h"

static const uint64_t ADDRESSES[] = {0, 0x1000, 0x1008, 0x2000, 0x3000};

static void ask(CodeMap *map, JitFormat format, int fd, size_t max_bytes)
{
    char *names[G_N_ELEMENTS(ADDRESSES)] = {0};
    CodeQuestion question = {ADDRESSES, G_N_ELEMENTS(ADDRESSES), names, max_bytes, INT64_MAX};
    code_map_answer(map, format, fd, &question, NULL);
    for (size_t i = 0; i < question.count; i++) {
        g_autoptr(GRefString) label = names[i];
        g_auto(TidyName) name = tidy_name(label ?: "");
        g_assert(name.function);
    }
    g_assert(code_index_bytes(&map->index) <= max_bytes || map->index.count <= question.count);
    for (size_t i = 1; i < map->index.count; i++) {
        const CodeEntry *entry = &map->index.entries[i];
        g_assert((uint64_t)entry[-1].start + entry[-1].size <= entry->start);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (JitFormat format = 0; format < JIT_FORMAT_COUNT; format++) {
        g_auto(Fd) fd = memfd_create("map", 0);
        CodeMap map = {0};
        g_assert(write(fd, data, size / 2) >= 0);
        ask(&map, format, fd, SIZE_MAX);
        g_assert(write(fd, data + size / 2, size - size / 2) >= 0);
        ask(&map, format, fd, size % 2 ? SIZE_MAX : 2 * sizeof(CodeEntry));
        code_map_clear(&map);
    }
    return 0;
}
