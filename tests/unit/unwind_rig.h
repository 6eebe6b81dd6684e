/* The unwind step in user space, over a table and a stack that the test supplies. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "bpf/arch.h"
#include "symbolizer/unwind/rows.h"

typedef struct UnwindContext UnwindContext;
struct UnwindContext {
    GBytes *table;
    bool (*read)(UnwindContext *context, __u64 address, __u64 *word);
    void *data;
};

static inline bool unwind_read(UnwindContext *context, __u64 address, __u64 *word)
{
    return context->read(context, address, word);
}

static inline const __u32 *unwind_pool(UnwindContext *context, __u32 index)
{
    size_t size;
    const __u32 *words = g_bytes_get_data(context->table, &size);
    return index < size / 16 ? words + 4 * (size_t)index : NULL;
}

#include "bpf/native/unwind.h"

static inline struct unwind_rule rig_rule(UnwindContext *context, uint64_t offset)
{
    const struct unwind_rule *rule = unwind_find_rule(context, 0, offset);
    return rule ? *rule : (struct unwind_rule){.kind = UNWIND_NONE};
}

static inline Elf *rig_open(const char *path)
{
    elf_version(EV_CURRENT);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        g_error("cannot open %s", path);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    g_assert_cmpint(elf_cntl(elf, ELF_C_FDREAD), ==, 0);
    close(fd);
    return elf;
}

static inline GBytes *rig_build(Elf *elf)
{
    g_autoptr(GError) error = NULL;
    GBytes *table = rows_build(elf, &error);
    g_assert_no_error(error);
    return table;
}

/* Runs a command that must succeed, and returns its output without the last newline. */
static inline char *rig_shell(const char *command)
{
    char *output = NULL;
    int status = -1;
    g_spawn_sync(NULL, (char *[]){"/bin/sh", "-ec", (char *)command, NULL}, NULL, 0, NULL, NULL,
                 &output, NULL, &status, NULL);
    g_assert_cmpint(status, ==, 0);
    return g_strchomp(output);
}
